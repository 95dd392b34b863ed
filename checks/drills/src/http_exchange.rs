//! Sending one of a step's requests, and telling whether its answer is the expected one.

use reqwest::Method;
use setpiece_checks::http::{Request, Response, SendError, Session};

use crate::step::Step;

const MOST_REDIRECTS: usize = 10;

/// replaybook follows a GET's redirects. We do too, within the origin.
pub async fn send(
    session: &Session,
    step: &Step,
    request: &Request,
) -> Result<Response, SendError> {
    let mut response = session.send(request).await?;
    let mut url = request.url.clone();
    for _ in 0..MOST_REDIRECTS {
        let is_wanted = step.expected_status == Some(response.status.as_u16());
        if is_wanted || !response.status.is_redirection() || request.method != Method::GET {
            break;
        }
        let Some(location) = response.header("location") else {
            break;
        };
        url = match url.join(&location) {
            Ok(next) if next.origin() == url.origin() => next,
            _ => break,
        };
        let redirected = Request {
            url: url.clone(),
            ..request.clone()
        };
        response = session.send(&redirected).await?;
    }
    Ok(response)
}

/// No answer counts as status 0 with an empty body.
pub fn is_expected(step: &Step, response: Option<&Response>) -> bool {
    let (status, body) = response
        .map(|response| (response.status.as_u16(), response.text()))
        .unwrap_or_default();
    status == step.expected_status.unwrap_or(200)
        && step
            .expected_body
            .as_ref()
            .is_none_or(|expected| *expected == body)
        && step
            .body_integer_min
            .is_none_or(|least| body.trim().parse().is_ok_and(|number: i64| number >= least))
}
