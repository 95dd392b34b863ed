//! Reading a reply's body, up to a limit.

use reqwest::Response;
use reqwest::header::{CONTENT_ENCODING, CONTENT_LENGTH};

use super::decode::{Coding, decode, parse_codings};

/// Appends the body. Stops and returns false if it is over `limit` bytes, as sent or as decoded.
///
/// A compressed body is decoded, and the headers that describe its compressed form are removed.
/// One that cannot be decoded is given as it came, since a proxy may only have mislabelled it.
pub async fn read_capped(
    response: &mut Response,
    body: &mut Vec<u8>,
    limit: usize,
) -> reqwest::Result<bool> {
    let Some(codings) = codings_of(response) else {
        return read_as_sent(response, body, limit).await;
    };
    let room = limit.saturating_sub(body.len());
    let mut sent = Vec::new();
    if !read_as_sent(response, &mut sent, room).await? {
        return Ok(false);
    }

    // A large body takes too long to decode on the event loop.
    let decoding = tokio::task::spawn_blocking(move || (decode(&sent, &codings, room), sent));
    let Ok((decoded, mut sent)) = decoding.await else {
        // The runtime is shutting down, or the decoder has panicked. The body is not whole.
        return Ok(false);
    };
    let Some(mut decoded) = decoded else {
        body.append(&mut sent);
        return Ok(true);
    };
    response.headers_mut().remove(CONTENT_ENCODING);
    response.headers_mut().remove(CONTENT_LENGTH);
    let is_whole = decoded.len() <= room;
    decoded.truncate(room);
    body.append(&mut decoded);
    Ok(is_whole)
}

fn codings_of(response: &Response) -> Option<Vec<Coding>> {
    let mut lists = Vec::new();
    for value in response.headers().get_all(CONTENT_ENCODING) {
        lists.push(value.to_str().ok()?);
    }
    parse_codings(&lists.join(","))
}

async fn read_as_sent(
    response: &mut Response,
    body: &mut Vec<u8>,
    limit: usize,
) -> reqwest::Result<bool> {
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Ok(false);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(true)
}
