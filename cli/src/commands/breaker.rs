//! `breaker`.

use anyhow::Result;
use setpiece_queue::use_cases::breakers::Breaker;

use crate::args::BreakerCommand;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::input;
use crate::output::{self, count};

pub async fn breaker(context: &Context, command: BreakerCommand) -> Result<Code> {
    let app = context.app().await?;
    let BreakerCommand::Reset { scenario, filter } = command else {
        return list(context, &app).await;
    };
    let closed = context
        .client
        .delete(&[&"apps", &app, &"breakers"])
        .query("scenario", scenario)
        .query(
            "deployment",
            input::deployment_filter(context, &filter).await?,
        )
        .send::<Vec<Breaker>>()
        .await?;
    context.show(&closed, |closed| {
        output::print(format_args!("Closed {}.", count(closed.len(), "breaker")));
    });
    Ok(exit::DONE)
}

async fn list(context: &Context, app: &str) -> Result<Code> {
    let call = context.client.get(&[&"apps", &app, &"breakers"]);
    context.show(&call.send::<Vec<Breaker>>().await?, |breakers| {
        if breakers.is_empty() {
            output::print("No breaker is open.");
        }
        for breaker in breakers {
            let scenario = format!("{} on {app}/{}", breaker.scenario, breaker.deployment);
            output::fields([
                ("Scenario", Some(scenario)),
                ("Failures", Some(format!("{} in a row", breaker.failures))),
                ("Open until", Some(breaker.open_until.to_string())),
                (
                    "Cause",
                    Some(format!("{}: {}", breaker.cause, breaker.message)),
                ),
            ]);
            output::print("");
        }
    });
    Ok(exit::DONE)
}
