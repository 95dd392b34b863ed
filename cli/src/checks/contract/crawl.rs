//! `contract crawl`.

use std::time::Duration;

use anyhow::Result;
use setpiece_browser::Browser;
use setpiece_browser::crawl::{Crawl, Listing};
use setpiece_checks::http::parse_base_url;
use setpiece_common::http::parse_url;
use setpiece_common::json;
use url::Url;

use crate::args::duration;
use crate::checks::instances::{InstanceArgs, Teardowns, required_login};
use crate::checks::story::warn_of_blocked;
use crate::exit::{self, Code, NotCarriedOut, usage};
use crate::globals::Globals;
use crate::output::{self, count};
use crate::signals::Signals;

#[derive(clap::Args)]
pub struct CrawlArgs {
    /// The page to start from. The crawl stays within its origin
    #[arg(value_name = "URL")]
    start: String,
    /// The most pages to list
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1_000))]
    max_pages: u16,
    /// For the whole crawl
    #[arg(long, default_value = "2m", value_parser = duration)]
    time_limit: Duration,
    /// Load no address that has this text in its path or query. Can be repeated
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    skip: Vec<String>,
    /// Let pages load scripts, styles and data from this origin too. Can be repeated
    #[arg(long, value_name = "URL", value_parser = parse_base_url)]
    allow_origin: Vec<Url>,
    /// With no --scenario, log in with SETPIECE_CREDENTIAL_<TAG>
    #[arg(long, value_name = "TAG", conflicts_with = "scenario")]
    credential: Option<String>,
    #[command(flatten)]
    instances: InstanceArgs,
}

pub async fn crawl(args: CrawlArgs, globals: &Globals) -> Result<Code> {
    // clap would repeat a wrong URL, which may hold a password.
    let start = parse_url(&args.start).map_err(|rule| usage(format!("the URL {rule}")))?;
    let given_login = args.credential.as_deref().map(required_login).transpose()?;
    let crawl = Crawl {
        start,
        max_pages: args.max_pages.into(),
        time_limit: args.time_limit,
        other_origins: args.allow_origin,
        skips: args.skip,
    };
    let browser = Browser::start().await.map_err(not_carried_out)?;

    let mut signals = Signals::catch()?;
    let teardowns = Teardowns::default();
    let work = async |actor, signals: &mut Signals| {
        let actor = given_login.unwrap_or(actor);
        signals
            .unless_interrupted(crawl.run(&browser, &actor))
            .await
    };
    let crawling = args
        .instances
        .with_actor(globals, &teardowns, &mut signals, work);
    // Unboxed, this future nests deeper than the compiler allows.
    let crawled = Box::pin(crawling).await;
    if signals.has_any_come() {
        return Ok(signals.exit_code());
    }
    let listing = match crawled {
        Ok(Some(listing)) => listing.map_err(not_carried_out)?,
        Ok(None) => return Ok(signals.exit_code()),
        Err(error) if exit::of_error(&error) == exit::USAGE => return Err(error),
        Err(error) => return Err(not_carried_out(error)),
    };

    if globals.json {
        output::print_exactly(json::text(&listing));
    } else {
        print(&listing);
    }
    warn_of_blocked(&browser.blocked_origins());
    Ok(teardowns.exit_code(exit::DONE))
}

fn not_carried_out(error: impl Into<anyhow::Error>) -> anyhow::Error {
    NotCarriedOut(format!("{:#}", error.into())).into()
}

fn print(listing: &Listing) {
    for page in &listing.pages {
        output::print(page);
    }
    for skipped in &listing.skipped {
        output::print(format_args!("Skipped {}: {}", skipped.url, skipped.reason));
    }
    let mut summary = format!("{}.", count(listing.pages.len(), "page"));
    if listing.not_visited > 0 {
        summary += &format!(
            " {} more not visited; raise `--max-pages` or `--time-limit`.",
            listing.not_visited
        );
    }
    output::print(summary);
}
