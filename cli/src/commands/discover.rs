//! `discover`.

use anyhow::Result;
use setpiece_core::sdk::Schema;

use crate::args::TargetArgs;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::{input, output};

pub async fn discover(context: &Context, target: &TargetArgs) -> Result<Code> {
    let client = &context.client;
    let (app, deployment) = input::deployment(context, target).await?;
    let call = client.post(&[&"apps", &app, &"deployments", &deployment, &"discover"]);
    let schema = output::while_waiting("Asking the endpoint", call.send::<Schema>()).await?;
    context.show(&schema, |schema| {
        let mut rows = Vec::new();
        for model in &schema.models {
            rows.push([model.name.clone(), model.field_names().join(", ")]);
        }
        output::table(["MODEL", "FIELDS"], rows, "The endpoint lists no models.");
    });
    Ok(exit::DONE)
}
