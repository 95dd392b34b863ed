//! Fetching a document from a URL.

use bytes::Bytes;
use reqwest::StatusCode;
use setpiece_checks::http::{Request, SendError};
use url::{Origin, Url};

const MOST_REQUESTS: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("the server answered {0}")]
    Status(StatusCode),
    #[error("the server keeps redirecting")]
    TooManyRedirects,
    #[error(transparent)]
    Send(#[from] SendError),
}

/// Gives the body, and the address that it came from in the end. No credentials are sent, so it
/// follows redirects to any host, unless it has to stay `within` an origin.
pub async fn download(
    mut url: Url,
    within: Option<&Origin>,
) -> Result<(Url, Bytes), DownloadError> {
    for _ in 0..MOST_REQUESTS {
        let response = Request::get(url.clone()).send().await?;
        if response.status.is_success() {
            return Ok((url, response.body));
        }
        if response.status.is_redirection()
            && let Some(location) = response.header("location")
            && let Ok(next) = url.join(&location)
            && within.is_none_or(|origin| *origin == next.origin())
        {
            url = next;
        } else {
            return Err(DownloadError::Status(response.status));
        }
    }
    Err(DownloadError::TooManyRedirects)
}
