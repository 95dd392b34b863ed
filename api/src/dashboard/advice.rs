//! Refusals in the dashboard's words. The use cases' own messages name commands and flags.

use std::time::Duration;

use setpiece_core::{Refusal, Result};

use crate::problem::Problem;

/// Someone at a form would rather hear of a wrong address than wait out a cold start.
const PATIENCE: Duration = Duration::from_secs(8);

/// Words that show which field a message about invalid input is about. The first that fits decides.
const FIELD_WORDS: [(&str, &str); 7] = [
    ("header", "headers"),
    ("secret", "secret"),
    ("URL", "url"),
    ("name", "name"),
    ("`size`", "size"),
    ("`maxConcurrent`", "max_concurrent"),
    ("`app`", "app"),
];

pub struct Advice {
    /// The form's field that it belongs beside. Empty if it is about the form as a whole.
    pub field: &'static str,
    pub text: String,
}

pub fn about(problem: &Problem) -> Advice {
    let detail = problem.detail.as_str();
    let before = |advice: &str| detail.split(advice).next().unwrap_or_default();
    let (field, text) = match problem.code.as_str() {
        "invalid_signature" => (
            "secret",
            "the shared secret is wrong: it must equal the endpoint's `AUTONOMA_SHARED_SECRET`. All of an app's deployments use the one in its settings".into(),
        ),
        "deployment_protected" => (
            "url",
            format!(
                "{}. That is not the SDK's answer. First check the URL's path, which is often /api/autonoma. If the deployment is protected, add its bypass header under Custom headers",
                before(". Something in front")
            ),
        ),
        "rate_limited" => ("url", format!("{}. Try again in a while", before(". Something in front"))),
        "redirected" => (
            "url",
            "the address redirects elsewhere, where a signed call may not go. Give the final URL, or if it leads to a login, add the bypass header under Custom headers".into(),
        ),
        "app_exists" => ("name", format!("{}. Its URL can be changed in its settings", before("; `setpiece"))),
        "app_in_use" => (
            "",
            format!("{}. Remove its pools, tear the instances down and settle the leaks first", before(". Empty its")),
        ),
        "invalid_recipes" | "too_large" => ("file", detail.into()),
        "invalid_request" => {
            let named = FIELD_WORDS.iter().find(|(word, _)| detail.contains(word));
            (named.map_or("", |(_, field)| field), detail.into())
        }
        _ if problem.status == 424 => ("url", detail.into()),
        _ => ("", without_command(detail).into()),
    };
    Advice { field, text }
}

/// Cuts off a last clause such as "`setpiece app ls` lists them".
fn without_command(message: &str) -> &str {
    match message.rsplit_once("; ") {
        Some((cause, advice)) if advice.contains("`setpiece ") => cause,
        _ => message,
    }
}

/// Waits for work that asks an endpoint for its models, but not for long.
pub async fn promptly<T>(asking: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(PATIENCE, asking).await.unwrap_or_else(|_| {
        let message = format!(
            "the endpoint gave no usable answer within {} s. Check the URL, or try again if the app was only starting",
            PATIENCE.as_secs()
        );
        Err(Refusal::Endpoint.because("timeout", message))
    })
}
