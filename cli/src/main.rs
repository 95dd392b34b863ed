//! `setpiece`: arguments in, API calls, output out.

mod args;
mod checks;
mod commands;
mod context;
mod demo;
mod exit;
mod globals;
mod input;
mod output;
mod signals;

use std::process::ExitCode;

use clap::Parser;
use setpiece_queue::process;

use args::{Cli, Command};
use globals::Globals;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Cli { command, app, json } = Cli::parse();
    if let Command::Serve(args) = command {
        return process::run(|store, stop| commands::serve(args, store, stop));
    }
    process::init_logging("warn");
    let runtime = process::command_runtime();
    let result = runtime.block_on(commands::dispatch(command, Globals { app, json }));
    runtime.shutdown_background();
    match result {
        Ok(code) => {
            signals::die_if_signalled(code);
            ExitCode::from(code)
        }
        Err(error) => {
            output::note(format_args!("error: {}", output::describe(&error)));
            ExitCode::from(exit::of_error(&error))
        }
    }
}
