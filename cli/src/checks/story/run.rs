//! `story run` and `story judge`.

use std::collections::HashSet;

use anyhow::Result;
use setpiece_queue::Role;
use setpiece_stories::Plan;
use setpiece_stories::config::MOST_RUNS;
use setpiece_stories::library::Library;
use setpiece_stories::manifest::{ActedStory, Setup};
use setpiece_stories::store::Store;

use super::acting::{ActingArgs, ProvisioningActor};
use super::args::Choice;
use super::browser::warn_of_blocked;
use super::model::model_from_env;
use super::results::find_run;
use super::session::{JudgingArgs, RunSession};
use crate::checks::instances::Teardowns;
use crate::context::Context;
use crate::exit::Code;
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

pub async fn run(store: &Store, args: RunArgs, globals: &Globals) -> Result<Code> {
    let library = Library::open(store, &args.choice.stories)?;
    let catalog = &library.catalog;
    let plan = catalog.plan(&library.chosen_to_run()?)?;
    let model = model_from_env()?;
    for warning in &catalog.warnings {
        output::warn(warning);
    }
    let mut acting = args.acting.acting(catalog, &model).await?;
    let login = args.acting.login()?;
    note_left_out(&library, &plan)?;
    acting.check_targets(&plan.stories)?;

    let scenario = &args.acting.instances.scenario;
    let mut session = RunSession::new(store, catalog, &plan, &model, &args.judging, globals.json);
    if scenario.is_none() && args.judging.judge.jobs.is_none() {
        // Trajectories that share their data would get in each other's way.
        session.jobs = 1;
    }
    let setup = Setup {
        actor: args.acting.label(&model),
        scenario: scenario.clone(),
        target: args.acting.target(globals.app.as_deref()),
        runs: args.runs.unwrap_or(catalog.config.runs()),
        roots: plan
            .roots
            .iter()
            .map(|story| story.id.value.clone())
            .collect(),
        stories: plan.stories.iter().copied().map(ActedStory::from).collect(),
    };

    let mut signals = Signals::catch()?;
    let carry_out = async |context: Option<&Context>| {
        let run = session.open(setup, args.seed.unwrap_or_else(rand::random), None)?;
        // A resumed run keeps the seed that it started with.
        acting.seed = run.manifest.seed;
        let teardowns = Teardowns::default();
        let actor = ProvisioningActor {
            acting: &acting,
            args: &args.acting,
            login,
            context,
            teardowns: &teardowns,
            signals: signals.fork(),
            stop: &session.stop,
        };
        let code = session.carry_out(&run, &actor, &mut signals).await;
        if acting.has_guessed() {
            output::warn(
                "the app gave no `openapi.json`, so the model had only the story to go by; give `--openapi`",
            );
        }
        warn_of_blocked(&acting.blocked_origins());
        Ok(teardowns.exit_code(code?))
    };
    if scenario.is_none() {
        return carry_out(None).await;
    }
    let connected = async |context: &Context| carry_out(Some(context)).await;
    globals.connect(Role::Command, connected).await
}

fn note_left_out(library: &Library, plan: &Plan) -> Result<()> {
    let planned: HashSet<_> = plan.stories.iter().map(|story| story.id.as_str()).collect();
    let mut left_out = Vec::new();
    for story in library.chosen()? {
        if !planned.contains(story.id.as_str()) {
            left_out.push(story.id.as_str());
        }
    }
    if !left_out.is_empty() {
        output::note(format_args!(
            "Not active, and so left out: {}.",
            left_out.join(", ")
        ));
    }
    Ok(())
}

pub async fn judge_again(store: &Store, args: JudgeAgainArgs, as_json: bool) -> Result<Code> {
    // The named run may itself have judged an earlier one's trajectories.
    let named = find_run(store, args.run.as_deref())?;
    let origin = find_run(store, Some(&named.manifest.acted_in))?;
    let manifest = origin.manifest.clone();

    let library = Library::open_for(store, &manifest)?;
    let catalog = &library.catalog;
    let roots: Vec<_> = manifest
        .setup
        .roots
        .iter()
        .filter_map(|id| catalog.find(id))
        .collect();
    let plan = catalog.plan(&roots)?;
    let model = model_from_env()?;
    let session = RunSession::new(store, catalog, &plan, &model, &args.judging, as_json);
    let run = session.open(manifest.setup, manifest.seed, Some(manifest.id))?;
    let mut signals = Signals::catch()?;
    session.carry_out(&run, &origin, &mut signals).await
}
