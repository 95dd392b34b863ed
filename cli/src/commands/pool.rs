//! `pool`.

use std::time::Duration;

use anyhow::Result;
use setpiece_queue::use_cases::operations::Status;
use setpiece_queue::use_cases::pools::{Pool, PoolSettings};

use crate::args::PoolCommand;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::{input, output};

pub async fn pool(context: &Context, command: PoolCommand) -> Result<Code> {
    let client = &context.client;
    let app = context.app().await?;
    let call = match command {
        PoolCommand::Ls => client.get(&[&"apps", &app, &"pools"]),
        PoolCommand::Set {
            scenario,
            size,
            deployment,
            max_age,
        } => {
            let max_age_seconds = max_age.map(setpiece_client::whole_seconds);
            let settings = PoolSettings {
                size,
                deployment: Some(input::stored_deployment(context, &deployment).await?),
                max_age_seconds,
            };
            client
                .put(&[&"apps", &app, &"pools", &scenario])
                .json(&settings)
        }
    };
    let pools = call.send::<Vec<Pool>>().await?;
    context.show(&pools, |pools| {
        let header = ["SCENARIO", "DEPLOYMENT", "READY", "STATE", "MAX AGE"];
        output::table(header, pools.iter().map(row), "No pools.");
    });

    if !pools.value.is_empty() {
        let status: Status = client.get(&[&"status"]).value().await?;
        if status.up_workers == 0 {
            output::warn("pools are filled only while `setpiece serve` or `setpiece-worker` runs");
        }
    }
    Ok(exit::DONE)
}

fn row(pool: &Pool) -> [String; 5] {
    let max_age = Duration::from_secs(pool.max_age_seconds.unsigned_abs());
    [
        pool.scenario.clone(),
        pool.deployment.clone(),
        format!("{} of {}", pool.ready, pool.size),
        pool.state.clone(),
        humantime::format_duration(max_age).to_string(),
    ]
}
