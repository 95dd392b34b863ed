//! From arguments to the command that they name.

mod admin;
mod apps;
mod doctor;
mod instances;
mod leaks;
mod recipes;
mod run;
pub mod serve;
mod sweep;

use anyhow::Result;
use clap::CommandFactory;
use setpiece_core::queue::Role;
use setpiece_core::settings::Settings;
use setpiece_core::vault::MasterKey;

use crate::args::{ApiCommand, Cli, Command, KeyCommand, RecipesCommand};
use crate::client::Client;
use crate::context::Context;
use crate::embedded::{Embedded, start_detached_sweep};
use crate::exit::{self, Code};
use crate::output;
use crate::signals::Signals;

/// The options that every command takes.
pub struct Globals {
    pub app: Option<String>,
    pub json: bool,
}

pub async fn dispatch(command: Command, globals: Globals) -> Result<Code> {
    match command {
        Command::Serve(_) => unreachable!("`serve` has a runtime of its own"),
        Command::Contract(command) => crate::checks::contract::contract(command, &globals).await,
        Command::Drill(command) => crate::checks::drill::drill(command, &globals).await,
        Command::Story(args) => crate::checks::story::story(args, &globals).await,
        Command::Mcp => crate::checks::mcp::serve().await,
        Command::Demo => crate::demo::demo().await,
        Command::Recipes(RecipesCommand::Check { file }) => recipes::check(&file, globals.json),
        Command::Recipes(RecipesCommand::Resolve { file, scenario, id }) => {
            recipes::resolve(&file, &scenario, id)
        }
        Command::Recipes(RecipesCommand::Push { file, snapshot }) => {
            globals
                .connect(Role::Command, async |context| {
                    recipes::push(context, &file, snapshot).await
                })
                .await
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "setpiece", &mut script);
            output::print_exactly(String::from_utf8_lossy(&script));
            Ok(exit::DONE)
        }
        Command::Key(KeyCommand::Generate) => {
            output::print(MasterKey::generate().expose());
            Ok(exit::DONE)
        }
        Command::Key(KeyCommand::Rotate) => admin::rotate_key(&globals).await,
        Command::Doctor => {
            let findings = globals.connect(Role::Command, doctor::examine).await;
            Ok(doctor::report(
                &findings.unwrap_or_else(|error| vec![doctor::Finding::of_start(&error)]),
                globals.json,
            ))
        }
        Command::Api(command) => {
            let role = if matches!(command, ApiCommand::Sweep) {
                Role::Sweep
            } else {
                Role::Command
            };
            globals
                .connect(role, async |context| call_api(context, command).await)
                .await
        }
    }
}

impl Globals {
    /// Runs `work` against the server in `SETPIECE_URL`, or against an embedded one.
    pub async fn connect<T>(
        &self,
        role: Role,
        work: impl AsyncFnOnce(&Context) -> Result<T>,
    ) -> Result<T> {
        let context = |client| Context {
            client,
            app: self.app.clone().filter(|app| !app.is_empty()),
            json: self.json,
        };
        if let Some(client) = Client::remote_from_env()? {
            return work(&context(client)).await;
        }
        let (embedded, client) = Embedded::start(&Settings::from_env()?, role).await?;
        let result = work(&context(client)).await;
        if embedded.stop().await {
            start_detached_sweep();
        }
        result
    }
}

async fn call_api(context: &Context, command: ApiCommand) -> Result<Code> {
    // Commands that leave calls in flight catch signals, so that those calls are seen through.
    let shielded = async |work: std::pin::Pin<Box<dyn Future<Output = Result<Code>> + '_>>| {
        let mut signals = Signals::catch()?;
        signals
            .unless_interrupted(work)
            .await
            .unwrap_or_else(|| Ok(signals.exit_code()))
    };
    match command {
        ApiCommand::Run { up, command } => {
            run::run(context, up, command, &mut Signals::catch()?).await
        }
        ApiCommand::Up {
            up,
            no_wait,
            output,
        } => instances::up(context, up, no_wait, output.output, &mut Signals::catch()?).await,
        ApiCommand::DryRun {
            scenario,
            deployment,
            snapshot,
        } => {
            recipes::dry_run(
                context,
                scenario,
                deployment,
                snapshot,
                &mut Signals::catch()?,
            )
            .await
        }
        ApiCommand::Down(args) => shielded(Box::pin(instances::down(context, args))).await,
        ApiCommand::Sweep => shielded(Box::pin(sweep::sweep(context))).await,
        ApiCommand::Leaks { action, list } => {
            shielded(Box::pin(leaks::leaks(context, action, list))).await
        }
        ApiCommand::Deployment(command) => {
            shielded(Box::pin(apps::deployment(context, command))).await
        }
        ApiCommand::Ls(args) => instances::ls(context, args).await,
        ApiCommand::Show { id, output } => instances::show(context, id, output.output).await,
        ApiCommand::Calls { id } => instances::calls(context, id).await,
        ApiCommand::Discover { deployment } => apps::discover(context, &deployment).await,
        ApiCommand::Scenarios { snapshot } => recipes::scenarios(context, snapshot).await,
        ApiCommand::App(command) => apps::app(context, command).await,
        ApiCommand::Pattern(command) => apps::pattern(context, command).await,
        ApiCommand::Snapshot(command) => recipes::snapshot(context, command).await,
        ApiCommand::Pool(command) => admin::pool(context, command).await,
        ApiCommand::Token(command) => admin::token(context, command).await,
    }
}
