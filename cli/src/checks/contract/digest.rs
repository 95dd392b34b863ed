//! `contract digest` and `contract scaffold`.

use anyhow::Result;
use serde_json::json;
use setpiece_common::json;
use setpiece_contracts::openapi::{Digest, Filter, Level};

use crate::checks::openapi::read_document;
use crate::exit::usage;
use crate::output::{self, count};

#[derive(clap::Args)]
pub struct SpecArgs {
    /// A file or a URL: Swagger 2.0, or OpenAPI 3.0 to 3.2
    spec: String,
    /// Only operations with all these words in their method, path, id, summary or tags
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// Only operations with this tag
    #[arg(long)]
    tag: Option<String>,
}

#[derive(clap::Args)]
pub struct DigestArgs {
    #[command(flatten)]
    spec: SpecArgs,
    /// A page has 100 operations, or 10 with --details
    #[arg(long, default_value_t = 1, value_name = "NUMBER")]
    page: usize,
    /// Print JSON, with each operation's examples, schemas and constraints
    #[arg(long)]
    details: bool,
    /// Print only what this `$ref` stands for
    #[arg(long, value_name = "REF", conflicts_with_all = ["search", "tag", "page", "details"])]
    schema: Option<String>,
}

impl SpecArgs {
    fn filter(&self) -> Filter {
        Filter {
            search: self.search.clone(),
            tag: self.tag.clone(),
        }
    }
}

pub async fn digest(args: &DigestArgs, as_json: bool) -> Result<()> {
    let document = read_document(&args.spec.spec).await?;
    if let Some(reference) = &args.schema {
        let schema = document.schema(reference);
        output::print_exactly(
            schema.ok_or_else(|| usage(format!("the reference {reference} leads nowhere")))?,
        );
        return Ok(());
    }
    let level = if args.details {
        Level::Details
    } else {
        Level::Index
    };
    let digest = document
        .digest(&args.spec.filter(), level, args.page)
        .map_err(|error| usage(error.to_string()))?;
    if as_json || args.details {
        output::print_exactly(json::text(&digest));
    } else {
        print_index(&digest);
    }
    Ok(())
}

fn print_index(digest: &Digest) {
    for warning in &digest.warnings {
        output::warn(warning);
    }
    let mut operations = count(digest.operation_count, "operation");
    if digest.match_count < digest.operation_count {
        operations = format!("{} of {operations}", digest.match_count);
    }
    output::print(format_args!(
        "{} (OpenAPI {}): {operations}",
        digest.title, digest.openapi
    ));
    for operation in &digest.operations {
        let statuses: Vec<_> = operation.statuses.iter().copied().collect();
        let summary = operation.summary.as_deref().or(operation.operation_id);
        output::print(format_args!(
            "{:<8}{}  [{}]  {}",
            operation.method,
            operation.path,
            statuses.join(" "),
            summary.unwrap_or_default().replace('\n', " ")
        ));
    }
    if digest.page_count > 1 {
        output::print(format_args!(
            "Page {} of {}. Choose with --page, --search or --tag.",
            digest.page, digest.page_count
        ));
    }
    if digest.page_count > 1 && !digest.tags.is_empty() {
        let tags: Vec<_> = digest.tags.keys().map(String::as_str).collect();
        output::print(format_args!("Tags: {}", tags.join(", ")));
    }
}

pub async fn scaffold(args: &SpecArgs, as_json: bool) -> Result<()> {
    let document = read_document(&args.spec).await?;
    for warning in document.warnings() {
        output::warn(warning);
    }
    let yaml = document.scaffold(&args.filter());
    if as_json {
        output::print_exactly(json!({ "yaml": yaml }));
    } else {
        output::print_exactly(yaml.trim_end());
    }
    Ok(())
}
