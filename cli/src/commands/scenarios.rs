//! `scenarios`.

use anyhow::Result;
use setpiece_queue::use_cases::recipes::Scenario;

use crate::context::Context;
use crate::exit::{self, Code};
use crate::output;

pub async fn scenarios(context: &Context, snapshot: Option<String>) -> Result<Code> {
    let app = context.app().await?;
    let scenarios = context
        .client
        .get(&[&"apps", &app, &"scenarios"])
        .query("snapshot", snapshot)
        .send::<Vec<Scenario>>()
        .await?;
    context.show(&scenarios, |scenarios| {
        output::table(
            ["NAME", "RECORDS", "UPLOADED", "DESCRIPTION"],
            scenarios.iter().map(row),
            "No scenarios. Upload some with `setpiece recipes push FILE`.",
        );
    });
    Ok(exit::DONE)
}

fn row(scenario: &Scenario) -> [String; 4] {
    let mut name = scenario.name.clone();
    if scenario.disabled {
        name.push_str(" (disabled)");
    }
    [
        name,
        scenario.records.to_string(),
        scenario.uploaded_at.to_string(),
        scenario.description.clone(),
    ]
}
