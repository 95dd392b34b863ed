//! `discover`.

use anyhow::Result;

use crate::args::TargetArgs;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::{input, output};

pub async fn discover(context: &Context, target: &TargetArgs) -> Result<Code> {
    let schema = input::discover(context, target).await?;
    context.show(&schema, |schema| {
        let mut rows = Vec::new();
        for model in &schema.models {
            rows.push([model.name.clone(), model.field_names().join(", ")]);
        }
        output::table(["MODEL", "FIELDS"], rows, "The endpoint lists no models.");
    });
    Ok(exit::DONE)
}
