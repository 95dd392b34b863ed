//! Fetching a document from a URL.

use bytes::Bytes;
use reqwest::StatusCode;
use setpiece_checks::http::{Request, SendError};
use url::Url;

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

/// Follows redirects to any host, since no credentials are sent.
pub async fn download(mut url: Url) -> Result<Bytes, DownloadError> {
    for _ in 0..MOST_REQUESTS {
        let response = Request::get(url.clone()).send().await?;
        if response.status.is_success() {
            return Ok(response.body);
        }
        if response.status.is_redirection()
            && let Some(location) = response.header("location")
            && let Ok(next) = url.join(&location)
        {
            url = next;
        } else {
            return Err(DownloadError::Status(response.status));
        }
    }
    Err(DownloadError::TooManyRedirects)
}
