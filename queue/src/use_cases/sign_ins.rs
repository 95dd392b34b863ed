//! Signing in to the dashboard, which trades a token for a cookie that ends.

use std::sync::Arc;

use setpiece_core::vault::Secret;
use setpiece_core::{Refusal, Result};

use super::session::{Service, Session};

/// What a request is for, which decides how much proof it needs.
pub enum Purpose<'a> {
    /// It only looks, so the cookie is enough.
    Look,
    /// It changes something. Browsers send a cookie to every port of a host, so it also needs the
    /// key that the browser keeps for this address alone.
    Change {
        /// The key that came with the request.
        browser_key: Option<&'a str>,
    },
}

/// Checks a token, and returns the value of a cookie that stands for it.
pub async fn start(
    service: &Arc<Service>,
    token: &str,
    browser_key: Option<&str>,
) -> Result<Secret> {
    let session = Session::open(service, Some(token)).await?;
    Ok(session
        .store()
        .start_sign_in(token.trim(), browser_key)
        .await?)
}

/// The session that a cookie stands for.
pub async fn resume(service: &Arc<Service>, cookie: &str, purpose: Purpose<'_>) -> Result<Session> {
    let Some(sign_in) = service.queue.store.sign_in(cookie).await? else {
        return Err(Refusal::Unauthorized.because("unauthorized", "your sign-in has ended"));
    };
    if let Purpose::Change { browser_key } = purpose
        && !sign_in.fits(browser_key)
    {
        let message = "this is not the browser that signed in; sign out, and sign in again";
        return Err(Refusal::Forbidden.because("other_browser", message));
    }
    Session::of_token_digest(service, sign_in.token_digest).await
}

/// Ends a sign-in, on every server.
pub async fn end(service: &Service, cookie: &str) -> Result<()> {
    Ok(service.queue.store.end_sign_in(cookie).await?)
}
