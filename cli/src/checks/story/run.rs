//! `story run`, `judge` and `report`.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use setpiece_checks::files::write_whole;
use setpiece_checks::source::Invalid;
use setpiece_core::json;
use setpiece_core::queue::Role;
use setpiece_stories::config::{MOST_RUNS, Require};
use setpiece_stories::judge::Judge;
use setpiece_stories::runner::{Performer, Progress, Runner};
use setpiece_stories::score::Summary;
use setpiece_stories::store::{Manifest, Run, Script, Setup, Store};
use setpiece_stories::{Plan, Status, page};
use tokio_util::sync::CancellationToken;

use super::library::Library;
use super::troupe::{ActingArgs, Troupe};
use super::{Choice, JudgeArgs, model, storage};
use crate::checks::report::{ReportArgs, write_report};
use crate::context::Context;
use crate::exit::{Code, usage};
use crate::globals::Globals;
use crate::output;
use crate::signals::Signals;

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    choice: Choice,
    /// Trajectories for each story. By default, the config's `trajectories_per_scenario`, or 10
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_RUNS)))]
    runs: Option<u32>,
    /// Inject the same faults as the run that had this seed. By default, a random one
    #[arg(long, conflicts_with = "resume")]
    seed: Option<u32>,
    #[command(flatten)]
    judging: JudgingArgs,
    #[command(flatten)]
    acting: ActingArgs,
}

#[derive(clap::Args)]
pub struct JudgeAgainArgs {
    /// By default, the last
    run: Option<String>,
    #[command(flatten)]
    judging: JudgingArgs,
}

#[derive(clap::Args)]
struct JudgingArgs {
    /// Add this to the same command, to finish a run that was interrupted or lacks verdicts
    #[arg(long)]
    resume: bool,
    /// How many criteria a trajectory must meet, whatever the stories say. By default, all
    #[arg(long, value_name = "all|any", value_parser = require)]
    require: Option<Require>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    judge: JudgeArgs,
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// Write the HTML report here, as well as into the run's folder
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    report: ReportArgs,
}

fn require(text: &str) -> Result<Require, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "give `all` or `any`")
}

/// What `run` and `judge` share, once the stories are known.
struct Sitting<'a> {
    store: &'a Store,
    plan: &'a Plan<'a>,
    judge: Judge<'a>,
    args: &'a JudgingArgs,
    jobs: usize,
    stop: CancellationToken,
    as_json: bool,
}

pub async fn run(store: &Store, args: RunArgs, globals: &Globals) -> Result<Code> {
    let library = Library::open(store, &args.choice.stories)?;
    let (catalog, chosen) = (
        &library.catalog,
        library.chosen(|story| story.status == Status::Active)?,
    );
    if chosen.is_empty() {
        library.all_chosen()?;
        return Err(usage(
            "no story is active; name one, or set its `status` to `active`",
        ));
    }
    let (plan, model) = (catalog.plan(&chosen)?, model()?);
    catalog.warnings.iter().for_each(output::warn);
    let (stories, mut acting, login) = (
        &plan.stories,
        args.acting.acting(catalog, &model).await?,
        args.acting.login()?,
    );
    let used: HashSet<_> = stories.iter().map(|story| story.id.as_str()).collect();
    let idle: Vec<_> = library
        .all_chosen()?
        .into_iter()
        .map(|story| story.id.as_str())
        .filter(|id| !used.contains(id))
        .collect();
    if !idle.is_empty() {
        output::note(format_args!(
            "Not active, and so left out: {}.",
            idle.join(", ")
        ));
    }
    let unaimed: Vec<_> = stories
        .iter()
        .flat_map(|story| acting.check(story))
        .collect();
    anyhow::ensure!(unaimed.is_empty(), Invalid(unaimed));

    let scenario = args.acting.borrow.scenario.clone();
    // Trajectories that share their data would get in each other's way.
    let jobs = if scenario.is_none() {
        args.judging.judge.jobs.unwrap_or(1).into()
    } else {
        args.judging.judge.jobs()
    };
    let judge = Judge {
        model: &model,
        catalog,
        overrides: args.judging.judge.overrides(args.judging.require),
    };
    let sitting = Sitting {
        store,
        plan: &plan,
        judge,
        args: &args.judging,
        jobs,
        stop: CancellationToken::new(),
        as_json: globals.json,
    };
    let setup = Setup {
        actor: args.acting.label(&model),
        scenario,
        target: args.acting.target(globals.app.as_deref()),
        runs: args.runs.unwrap_or(catalog.config.runs()),
        roots: plan.roots.iter().map(|story| story.id.clone()).collect(),
        stories: stories.iter().copied().map(Script::from).collect(),
    };
    let mut signals = Signals::catch()?;
    let borrows = setup.scenario.is_some();
    let carry_out = async |context: Option<&Context>| {
        let run = sitting.open(setup, args.seed.unwrap_or_else(rand::random), None)?;
        acting.seed = run.manifest.seed;
        let troupe = Troupe {
            acting: &acting,
            args: &args.acting,
            login,
            context,
            signals: signals.fork(),
            stop: &sitting.stop,
        };
        let code = sitting.carry_out(&run, &troupe, &mut signals).await;
        if acting.has_guessed() {
            output::warn(
                "the app gave no `openapi.json`, so the model had only the story to go by; give `--openapi`",
            );
        }
        code
    };
    if borrows {
        globals
            .connect(Role::Command, async |context| {
                carry_out(Some(context)).await
            })
            .await
    } else {
        carry_out(None).await
    }
}

pub async fn judge_again(store: &Store, args: JudgeAgainArgs, as_json: bool) -> Result<Code> {
    let origin = find_run(
        store,
        Some(&find_run(store, args.run.as_deref())?.manifest.acted_in),
    )?;
    let Manifest {
        id, setup, seed, ..
    } = origin.manifest.clone();
    let mut library = Library::open(store, &[])?;
    let outside = setup
        .stories
        .iter()
        .filter(|script| library.catalog.find(&script.id).is_none());
    let outside: Vec<_> = outside
        .map(|script| script.path.display().to_string())
        .collect();
    if !outside.is_empty() {
        library = Library::open(store, &outside)?;
        library.all_chosen()?;
    }
    let catalog = &library.catalog;
    let is_same = |script: &&Script| {
        catalog
            .find(&script.id)
            .is_some_and(|story| story.script_fingerprint() == script.fingerprint)
    };
    if let Some(changed) = setup.stories.iter().find(|script| !is_same(script)) {
        return Err(usage(format!(
            "what is acted out in `{}` has changed since run {id}, and not only its criteria; run it anew",
            changed.id
        )));
    }
    let (plan, model) = (
        catalog.plan(
            &setup
                .roots
                .iter()
                .filter_map(|id| catalog.find(id))
                .collect::<Vec<_>>(),
        )?,
        model()?,
    );
    let JudgingArgs { judge, require, .. } = &args.judging;
    let (jobs, judge) = (
        judge.jobs(),
        Judge {
            model: &model,
            catalog,
            overrides: judge.overrides(*require),
        },
    );
    let sitting = Sitting {
        store,
        plan: &plan,
        judge,
        args: &args.judging,
        jobs,
        stop: CancellationToken::new(),
        as_json,
    };
    sitting
        .carry_out(
            &sitting.open(setup, seed, Some(id))?,
            &origin,
            &mut Signals::catch()?,
        )
        .await
}

pub fn report(store: &Store, id: Option<&str>, args: &OutputArgs, as_json: bool) -> Result<Code> {
    let run = find_run(store, id)?;
    let unended = || {
        anyhow::anyhow!(
            "run {} has not ended; repeat its command with `--resume`",
            run.manifest.id
        )
    };
    let summary = run.summary()?.ok_or_else(unended)?;
    summary
        .stories
        .iter()
        .filter(|_| !as_json)
        .for_each(output::print);
    args.tell(store, &run, &summary, as_json)
}

fn find_run(store: &Store, id: Option<&str>) -> Result<Run> {
    let missing = || {
        usage(format!(
            "there is no run {}in {}",
            id.map(|id| format!("{id} ")).unwrap_or_default(),
            store.0.join("runs").display()
        ))
    };
    store
        .find_run(|run| id.is_none_or(|id| id == run.id))?
        .ok_or_else(missing)
}

impl Sitting<'_> {
    /// A new run, or the one to resume.
    fn open(&self, setup: Setup, seed: u32, acted_in: Option<String>) -> Result<Run> {
        let judging = self.plan.judging(&self.judge);
        if !self.args.resume {
            storage::make_folder(self.store)?;
            return Ok(self.store.start_run(setup, judging, seed, acted_in)?);
        }
        let is_this = |run: &Manifest| {
            let is_same_kind = acted_in.as_ref().map_or(run.acted_in == run.id, |id| {
                *id == run.acted_in && *id != run.id
            });
            !run.is_finished && is_same_kind && run.setup == setup && run.judging == judging
        };
        let none = || {
            usage(
                "there is no unfinished run with the same stories, app, actor, judge and `--runs`",
            )
        };
        self.store.find_run(is_this)?.ok_or_else(none)
    }

    async fn carry_out(
        &self,
        run: &Run,
        performer: &impl Performer,
        signals: &mut Signals,
    ) -> Result<Code> {
        let Self {
            store,
            plan,
            judge,
            stop,
            ..
        } = self;
        let (_lock, history) = (run.lock()?, store.history()?);
        plan.stories
            .iter()
            .flat_map(|story| {
                story
                    .warnings
                    .iter()
                    .cloned()
                    .chain(history.stale_version(story))
            })
            .for_each(output::warn);

        let bar = output::bar(plan.trajectories(run.manifest.setup.runs));
        let watcher = &|progress: Progress| match progress {
            Progress::Trajectory(tokens) => {
                bar.set_message(tokens.to_string());
                bar.inc(1);
            }
            Progress::Scored(score) if !self.as_json => output::print(score),
            Progress::Scored(_) => {}
        };
        let runner = Runner {
            plan,
            judge,
            performer,
            run,
            history: &history,
            jobs: self.jobs,
            stop,
            watcher,
        };
        let summary = signals.cancelling(stop, runner.run()).await;
        bar.finish_and_clear();
        store.remember(&run.manifest, summary.marks())?;
        run.end(&summary)?;

        for (story, score) in plan.scored.iter().zip(&summary.stories) {
            if score.faults_injected == 0
                && score.mark.tally.judged > 0
                && judge.catalog.family(story).iter().any(|it| it.has_chaos())
            {
                output::warn(format_args!(
                    "{}: no fault was injected; check each `target` and `probability`",
                    story.file
                ));
            }
        }
        let code = self.args.output.tell(store, run, &summary, self.as_json)?;
        if summary.lacks_verdicts() {
            output::note("To get the missing verdicts alone, repeat the command with `--resume`.");
        }
        Ok(if signals.first.is_some() {
            signals.exit_code()
        } else {
            code
        })
    }
}

impl OutputArgs {
    fn tell(&self, store: &Store, run: &Run, summary: &Summary, as_json: bool) -> Result<Code> {
        let page = page::render(run, summary, &store.history()?)?;
        write_whole(&run.report_path(), &page)?;
        self.html
            .iter()
            .try_for_each(|path| write_report(path, &page))?;
        if !as_json && summary.stories.len() > 1 {
            summary.domains.iter().for_each(|(domain, mean)| {
                output::print(format_args!("{:<8}{domain}: {mean}", "mean"))
            });
        }
        let code = self
            .report
            .finish(&summary.report(), as_json.then(|| json::text(summary)))?;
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
