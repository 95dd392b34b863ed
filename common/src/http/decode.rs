//! Undoing a `Content-Encoding`.
//!
//! reqwest's own decoding is not used. It would ask every endpoint to compress, and it fails a whole
//! reply whose label is wrong, which would lose the teardown token in it.

use std::io::Read;

use brotli_decompressor::Decompressor;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

/// Each coding can take as long to undo as a whole body, so a long list is not followed.
const MOST_CODINGS: usize = 3;
const BROTLI_BUFFER_BYTES: usize = 8_192;
/// The first byte of Brotli's large-window variant. HTTP does not allow it, and its decoder would
/// fill a buffer of up to 1 GiB before our limit could apply.
const BROTLI_LARGE_WINDOW: u8 = 0x11;

#[derive(Clone, Copy)]
pub enum Coding {
    Gzip,
    Deflate,
    Brotli,
}

/// Returns `None` if the header names nothing to undo, or something that we cannot undo.
pub fn parse_codings(header: &str) -> Option<Vec<Coding>> {
    let mut codings = Vec::new();
    for name in header.split(',') {
        match name.trim().to_ascii_lowercase().as_str() {
            "" | "identity" => {}
            "gzip" | "x-gzip" => codings.push(Coding::Gzip),
            "deflate" => codings.push(Coding::Deflate),
            "br" => codings.push(Coding::Brotli),
            _ => return None,
        }
    }
    if codings.is_empty() || codings.len() > MOST_CODINGS {
        return None;
    }
    Some(codings)
}

/// Returns `None` if the bytes are not in these codings. It stops one byte after `limit`, which is
/// enough for the caller to see that the body is too large.
pub fn decode(sent: &[u8], codings: &[Coding], limit: usize) -> Option<Vec<u8>> {
    let mut bytes = sent.to_vec();
    for coding in codings.iter().rev() {
        bytes = decode_once(&bytes, *coding, limit)?;
        if bytes.len() > limit {
            break;
        }
    }
    Some(bytes)
}

fn decode_once(bytes: &[u8], coding: Coding, limit: usize) -> Option<Vec<u8>> {
    let decoded = match coding {
        Coding::Gzip => return read_past(MultiGzDecoder::new(bytes), limit),
        // Some servers leave out the zlib wrapper that `deflate` is meant to have.
        Coding::Deflate => read_past(ZlibDecoder::new(bytes), limit)
            .or_else(|| read_past(DeflateDecoder::new(bytes), limit)),
        Coding::Brotli if bytes.first() == Some(&BROTLI_LARGE_WINDOW) => None,
        Coding::Brotli => read_past(Decompressor::new(bytes, BROTLI_BUFFER_BYTES), limit),
    };
    // These two have no signature, so plain text can pass for a stream that holds nothing.
    decoded.filter(|decoded| !decoded.is_empty())
}

fn read_past(decoder: impl Read, limit: usize) -> Option<Vec<u8>> {
    let mut decoded = Vec::new();
    let most = (limit as u64).saturating_add(1);
    decoder.take(most).read_to_end(&mut decoded).ok()?;
    Some(decoded)
}
