//! What `story run` and `story judge` share once the stories are known: opening a run, showing its
//! progress, and storing its results.

use anyhow::Result;
use setpiece_stories::catalog::Catalog;
use setpiece_stories::judge::Judge;
use setpiece_stories::manifest::Setup;
use setpiece_stories::model::Model;
use setpiece_stories::runner::{Progress, Runner, TrajectorySource};
use setpiece_stories::score::Summary;
use setpiece_stories::store::{Run, Store};
use setpiece_stories::{Plan, Require, storage};
use tokio_util::sync::CancellationToken;

use super::args::JudgeArgs;
use super::results::OutputArgs;
use crate::exit::{Code, usage};
use crate::output;
use crate::signals::Signals;

#[derive(clap::Args)]
pub struct JudgingArgs {
    /// Add this to the same command, to finish a run that was interrupted or lacks verdicts
    #[arg(long)]
    resume: bool,
    /// How many criteria a trajectory must meet, whatever the stories say. By default, all
    #[arg(long, value_name = "all|any", value_parser = require)]
    require: Option<Require>,
    /// Send the judge the screenshots of --browser too. Its model must take images
    #[arg(long)]
    judge_screenshots: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    pub judge: JudgeArgs,
}

fn require(text: &str) -> Result<Require, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "give `all` or `any`")
}

pub struct RunSession<'a> {
    store: &'a Store,
    plan: &'a Plan<'a>,
    judge: Judge<'a>,
    args: &'a JudgingArgs,
    /// The most trajectories at once.
    pub jobs: usize,
    pub stop: CancellationToken,
    as_json: bool,
}

impl<'a> RunSession<'a> {
    pub fn new(
        store: &'a Store,
        catalog: &'a Catalog,
        plan: &'a Plan<'a>,
        model: &'a Model,
        args: &'a JudgingArgs,
        as_json: bool,
    ) -> Self {
        let mut overrides = args.judge.overrides(args.require);
        overrides.screenshots = args.judge_screenshots.then_some(true);
        Self {
            store,
            plan,
            judge: Judge {
                model,
                catalog,
                overrides,
            },
            args,
            jobs: args.judge.jobs(),
            stop: CancellationToken::new(),
            as_json,
        }
    }

    /// Starts a new run, or with `--resume` finds the one to go on with.
    pub fn open(&self, setup: Setup, seed: u32, acted_in: Option<String>) -> Result<Run> {
        let judging = self.plan.judging(&self.judge);
        if self.args.resume {
            let unfinished = self
                .store
                .find_unfinished(&setup, &judging, acted_in.as_deref())?;
            return unfinished.ok_or_else(|| usage("there is no unfinished run with the same stories, app, actor, judge and `--runs`"));
        }
        storage::make_folder(self.store)?;
        Ok(self.store.start_run(setup, judging, seed, acted_in)?)
    }

    pub async fn carry_out(
        &self,
        run: &Run,
        source: &impl TrajectorySource,
        signals: &mut Signals,
    ) -> Result<Code> {
        let store = self.store;
        let _lock = run.lock()?;
        let history = store.history()?;
        for story in &self.plan.stories {
            for warning in &story.warnings {
                output::warn(warning);
            }
            if let Some(warning) = history.stale_version(story) {
                output::warn(warning);
            }
        }

        let bar = output::bar(self.plan.trajectories(run.manifest.setup.runs));
        let on_progress = &|progress: Progress| match progress {
            Progress::Trajectory(tokens) => {
                bar.set_message(tokens.to_string());
                bar.inc(1);
            }
            Progress::Scored(score) if !self.as_json => output::print(score),
            Progress::Scored(_) => {}
        };
        let runner = Runner {
            plan: self.plan,
            judge: &self.judge,
            source,
            run,
            history: &history,
            jobs: self.jobs,
            stop: &self.stop,
            on_progress,
        };
        let summary = signals.cancelling(&self.stop, runner.run()).await;
        bar.finish_and_clear();
        store.add_to_history(&run.manifest, summary.figures())?;
        run.end(&summary)?;

        self.warn_of_unused_chaos(&summary);
        let code = self
            .args
            .output
            .finish(store, run, &summary, self.as_json)?;
        if summary.lacks_verdicts() {
            output::note("To get the missing verdicts alone, repeat the command with `--resume`.");
        }
        if signals.first.is_some() {
            return Ok(signals.exit_code());
        }
        Ok(code)
    }

    fn warn_of_unused_chaos(&self, summary: &Summary) {
        for (story, score) in self.plan.scored.iter().zip(&summary.stories) {
            let parts = self.judge.catalog.with_parts(story);
            let has_chaos = parts.iter().any(|part| part.has_chaos());
            if has_chaos && score.faults_injected == 0 && score.figures.tally.judged > 0 {
                output::warn(format_args!(
                    "{}: no fault was injected; check each `target` and `probability`",
                    story.file
                ));
            }
        }
    }
}
