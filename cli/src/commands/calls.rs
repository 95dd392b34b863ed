//! `calls`.

use anyhow::Result;
use setpiece_queue::use_cases::calls::Call;

use super::ids;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::output;

pub async fn calls(context: &Context, id: &str) -> Result<Code> {
    let id = ids::resolve(&context.client, id).await?;
    let request = context.client.get(&[&"instances", &id, &"calls"]);
    let calls = request.send::<Vec<Call>>().await?;
    context.show(&calls, |calls| {
        if calls.is_empty() {
            output::note("No call was made.");
        }
        for call in calls {
            print_call(call);
        }
    });
    Ok(exit::DONE)
}

fn print_call(call: &Call) {
    let status = match call.status {
        Some(status) => status.to_string(),
        None => "no answer".to_owned(),
    };
    let summary = format!(
        "{status} in {:.1} ms, at {}",
        call.duration_ms, call.started_at
    );
    let response = if call.response.is_null() {
        None
    } else {
        Some(call.response.to_string())
    };
    let error = call.error.as_ref().map(|error| error.message.clone());
    output::fields([
        (call.action.as_str(), Some(summary)),
        ("  request", Some(call.request.to_string())),
        ("  response", response),
        ("  error", error),
    ]);
}
