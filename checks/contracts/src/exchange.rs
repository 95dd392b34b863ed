//! Sending a step's request, and those that its redirects lead to.

use setpiece_checks::http::{Request, RequestError, Response, SendError, Session};

/// As many as a browser follows.
const MOST_REDIRECTS: usize = 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ExchangeError {
    #[error("the app redirects more than {MOST_REDIRECTS} times")]
    TooManyRedirects,
    #[error("the redirect is not followed")]
    Redirect(#[from] RequestError),
    #[error(transparent)]
    Send(#[from] SendError),
}

/// Each request with its answer. The last is the one that the step is about.
pub(crate) async fn send(
    session: &Session,
    mut request: Request,
    follows_redirects: bool,
) -> Result<Vec<(Request, Response)>, ExchangeError> {
    let mut exchanges = Vec::new();
    for _ in 0..=MOST_REDIRECTS {
        let response = session.send(&request).await?;
        let next = if follows_redirects {
            session.redirected(&request, &response)?
        } else {
            None
        };
        exchanges.push((request, response));
        match next {
            Some(next) => request = next,
            None => return Ok(exchanges),
        }
    }
    Err(ExchangeError::TooManyRedirects)
}
