//! Showing a run's results, when it ends and with `story report`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use setpiece_checks::files::write_whole;
use setpiece_common::json;
use setpiece_stories::page;
use setpiece_stories::score::Summary;
use setpiece_stories::store::{Run, Store};

use crate::checks::report::{ReportArgs, write_report};
use crate::exit::{Code, usage};
use crate::output;

#[derive(clap::Args)]
pub struct OutputArgs {
    /// Write the HTML report here, as well as into the run's folder
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    report: ReportArgs,
}

pub fn report(store: &Store, id: Option<&str>, args: &OutputArgs, as_json: bool) -> Result<Code> {
    let run = find_run(store, id)?;
    let Some(summary) = run.summary()? else {
        bail!(
            "run {} has not ended; repeat its command with `--resume`",
            run.manifest.id
        );
    };
    if !as_json {
        for score in &summary.stories {
            output::print(score);
        }
    }
    args.finish(store, &run, &summary, as_json)
}

/// The run with this id, or with none, the last.
pub fn find_run(store: &Store, id: Option<&str>) -> Result<Run> {
    if let Some(run) = store.find_run(|run| id.is_none_or(|id| id == run.id))? {
        return Ok(run);
    }
    let folder = store.0.join("runs");
    Err(usage(match id {
        Some(id) => format!("there is no run {id} in {}", folder.display()),
        None => format!("there is no run in {}", folder.display()),
    }))
}

impl OutputArgs {
    /// Writes the reports, prints all that comes after the stories' scores, and gives the exit code.
    pub fn finish(
        &self,
        store: &Store,
        run: &Run,
        summary: &Summary,
        as_json: bool,
    ) -> Result<Code> {
        let page = page::render(run, summary, &store.history()?)?;
        write_whole(&run.report_path(), &page)?;
        if let Some(path) = &self.html {
            write_report(path, &page)?;
        }
        if !as_json && summary.stories.len() > 1 {
            for (domain, mean) in &summary.domains {
                output::print(format_args!("{:<8}{domain}: {mean}", "mean"));
            }
        }
        let json = as_json.then(|| json::text(summary));
        let code = self.report.finish(&summary.report(), json)?;
        let path = self.html.clone().unwrap_or(run.report_path());
        output::note(format_args!(
            "{}. Seed {}. The evidence is in {}",
            summary.tokens,
            summary.seed,
            path.display()
        ));
        Ok(code)
    }
}
