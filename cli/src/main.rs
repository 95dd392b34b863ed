//! `setpiece`: arguments in, API calls, output out.

mod args;
mod checks;
mod client;
mod commands;
mod context;
mod credentials;
mod demo;
mod embedded;
mod exit;
mod input;
mod lifecycle;
mod output;
mod signals;

use std::process::ExitCode;

use clap::Parser;
use setpiece_core::process;

use args::{Cli, Command};
use commands::Globals;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Cli { command, app, json } = Cli::parse();
    if let Command::Serve(args) = command {
        return process::run(|store, stop| commands::serve::serve(args, store, stop));
    }
    process::init_logging("warn");
    let runtime = process::runtime(false);
    let result = runtime.block_on(commands::dispatch(command, Globals { app, json }));
    runtime.shutdown_background();
    ExitCode::from(result.unwrap_or_else(|error| {
        output::note(format_args!("error: {}", describe(&error)));
        exit::of_error(&error)
    }))
}

/// Our own errors name their cause already, so the chain is not followed past them.
fn describe(error: &anyhow::Error) -> String {
    let ours = error
        .chain()
        .position(|cause| cause.is::<setpiece_core::Error>())
        .map_or(usize::MAX, |at| at + 1);
    error
        .chain()
        .take(ours)
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
