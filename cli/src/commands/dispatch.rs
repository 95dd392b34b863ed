//! From arguments to the command that they name.

use anyhow::Result;
use clap::CommandFactory;
use setpiece_queue::Role;

use super::{
    app, breaker, calls, database, deployment, discover, doctor, down, dry_run, extend, init, key,
    leaks, ls, pattern, pool, recipes, run, scenarios, show, snapshot, sweep, token, up, watch,
};
use crate::args::{ApiCommand, Cli, Command, KeyCommand};
use crate::context::Context;
use crate::exit::{self, Code};
use crate::globals::Globals;
use crate::output;
use crate::signals::Signals;

pub async fn dispatch(command: Command, globals: Globals) -> Result<Code> {
    match command {
        Command::Serve(_) => unreachable!("`serve` has a runtime of its own"),
        Command::Contract(command) => crate::checks::contract::contract(command, &globals).await,
        Command::Drill(command) => crate::checks::drill::drill(command, &globals).await,
        Command::Story(args) => crate::checks::story::story(args, &globals).await,
        Command::Mcp => crate::checks::mcp::serve().await,
        Command::Demo => crate::demo::demo().await,
        Command::Init(args) => init::init(args, &globals).await,
        Command::Endpoint(args) => database::endpoint(args).await,
        Command::Database(command) => database::database(command).await,
        Command::Recipes(command) => recipes::recipes(command, &globals).await,
        Command::Completions { shell } => Ok(print_completions(shell)),
        Command::Key(KeyCommand::Generate) => Ok(key::generate()),
        Command::Key(KeyCommand::Rotate) => key::rotate(&globals).await,
        Command::Backup { folder } => super::backup::backup(&globals, &folder).await,
        Command::Doctor => Ok(doctor::doctor(&globals).await),
        Command::Helper => super::helper::helper(&globals).await,
        Command::Watch => watch::watch(&globals).await,
        Command::Api(command) => {
            let role = match command {
                ApiCommand::Sweep => Role::Sweep,
                _ => Role::Command,
            };
            let call = async |context: &Context| call_api(context, command).await;
            globals.connect(role, call).await
        }
    }
}

fn print_completions(shell: clap_complete::Shell) -> Code {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "setpiece", &mut script);
    output::print_exactly(String::from_utf8_lossy(&script));
    exit::DONE
}

async fn call_api(context: &Context, command: ApiCommand) -> Result<Code> {
    match command {
        ApiCommand::Run(args) => run::run(context, args).await,
        ApiCommand::Up {
            scenario,
            up,
            no_wait,
            output,
        } => {
            if no_wait {
                up::queue_up(context, &scenario, &up, output).await
            } else {
                up::up(context, &scenario, &up, output).await
            }
        }
        ApiCommand::DryRun { scenario, source } => {
            dry_run::dry_run(context, scenario, &source).await
        }
        ApiCommand::Extend { id, ttl } => extend::extend(context, &id, ttl).await,
        ApiCommand::Breaker(command) => breaker::breaker(context, command).await,
        ApiCommand::Down(args) => until_signal(down::down(context, args)).await,
        ApiCommand::Sweep => until_signal(sweep::sweep(context)).await,
        ApiCommand::Leaks { action, list } => {
            until_signal(leaks::leaks(context, action, list)).await
        }
        ApiCommand::Deployment(command) => {
            until_signal(deployment::deployment(context, command)).await
        }
        ApiCommand::Ls(args) => ls::ls(context, args).await,
        ApiCommand::Show { id, output } => show::show(context, &id, output).await,
        ApiCommand::Calls { id } => calls::calls(context, &id).await,
        ApiCommand::Discover(target) => discover::discover(context, &target).await,
        ApiCommand::Scenarios { snapshot } => scenarios::scenarios(context, snapshot).await,
        ApiCommand::App(command) => app::app(context, command).await,
        ApiCommand::Pattern(command) => pattern::pattern(context, command).await,
        ApiCommand::Snapshot(command) => snapshot::snapshot(context, command).await,
        ApiCommand::Pool(command) => pool::pool(context, command).await,
        ApiCommand::Audit(args) => super::audit::audit(context, args).await,
        ApiCommand::Token(command) => token::token(context, command).await,
    }
}

/// For a command that makes calls to an endpoint. A signal ends the command but not the process,
/// so that an embedded worker can still finish the calls that it has in flight.
async fn until_signal(command: impl Future<Output = Result<Code>>) -> Result<Code> {
    let mut signals = Signals::catch()?;
    match signals.unless_interrupted(command).await {
        Some(result) => result,
        None => Ok(signals.exit_code()),
    }
}
