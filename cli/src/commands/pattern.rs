//! `pattern`.

use anyhow::Result;
use setpiece_queue::use_cases::patterns::{NewPattern, Pattern};

use crate::args::PatternCommand;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::{input, output};

pub async fn pattern(context: &Context, command: PatternCommand) -> Result<Code> {
    let client = &context.client;
    let app = context.app().await?;
    match command {
        PatternCommand::Add {
            pattern,
            headers,
            max_concurrent,
        } => {
            let new_pattern = NewPattern {
                pattern,
                headers: input::headers(&headers)?,
                secret: input::secret()?,
                max_concurrent,
            };
            let call = client.post(&[&"apps", &app, &"patterns"]);
            let added = call.json(&new_pattern).send().await?;
            context.show(&added, |Pattern { pattern, .. }| {
                output::print(format_args!(
                    "CI tokens of `{app}` may now name URLs at {pattern}."
                ));
            });
        }
        PatternCommand::Rm { pattern } => {
            let call = client.delete(&[&"apps", &app, &"patterns", &pattern]);
            let removed = call.send().await?;
            context.show(&removed, |Pattern { pattern, .. }| {
                output::print(format_args!(
                    "CI tokens of `{app}` may no longer name URLs at {pattern}."
                ));
            });
        }
        PatternCommand::Ls => {
            let call = client.get(&[&"apps", &app, &"patterns"]);
            let patterns = call.send::<Vec<Pattern>>().await?;
            context.show(&patterns, |patterns| {
                let header = ["PATTERN", "MAX CONCURRENT", "HEADERS"];
                output::table(header, patterns.iter().map(row), "No patterns.");
            });
        }
    }
    Ok(exit::DONE)
}

fn row(pattern: &Pattern) -> [String; 3] {
    [
        pattern.pattern.clone(),
        pattern.max_concurrent.to_string(),
        pattern.headers.join(", "),
    ]
}
