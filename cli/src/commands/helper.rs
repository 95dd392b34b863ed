//! `helper`: the hidden command that the npm and Python packages start, once in each test process.

use anyhow::Result;
use nix::unistd::{gethostname, getpgid, getppid};
use setpiece_client::helper::{Session, serve};
use setpiece_queue::Role;

use crate::args::SourceArgs;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::globals::Globals;
use crate::signals::Signals;
use crate::{input, output};

pub async fn helper(globals: &Globals) -> Result<Code> {
    let mut signals = Signals::catch()?;
    let work = async |context: &Context| {
        let context = context.clone();
        let start = async move || {
            let started = start_session(&context).await;
            started.map_err(|error| output::describe(&error))
        };
        let stop = async {
            signals.next().await;
        };
        serve(start, stop).await;
        Ok(exit::DONE)
    };
    globals.connect(Role::Command, work).await
}

async fn start_session(context: &Context) -> Result<Session> {
    let source = input::source(context, &SourceArgs::default()).await?;
    let started =
        Session::start(&context.client, context.project()?, source, &local_run_id()).await;
    started.map_err(anyhow::Error::msg)
}

/// A runner's workers are in its process group, so all of their helpers come to the same id.
fn local_run_id() -> String {
    let host = gethostname().unwrap_or_default();
    let group = getpgid(Some(getppid())).unwrap_or(getppid());
    format!("{}-{group}", host.to_string_lossy())
}
