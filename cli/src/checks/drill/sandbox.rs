//! The flags that say what a repairer may reach, and whether drills get a sandbox at all.

use std::path::PathBuf;

use anyhow::{Result, bail};
use setpiece_drills::sandbox::{self, Access, AllowedHost};
use setpiece_drills::{Drill, Kind};

use crate::exit::{NotCarriedOut, usage};
use crate::output;

#[derive(clap::Args)]
#[command(next_help_heading = "Sandbox")]
pub struct SandboxArgs {
    /// Let the repairer connect to this server, such as a model's. The port is 443 by default. Can be repeated
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<String>,
    /// Let it read this file or folder. Can be repeated
    #[arg(long, value_name = "PATH")]
    allow_path: Vec<PathBuf>,
    /// Let it also change this file or folder. Can be repeated
    #[arg(long, value_name = "PATH")]
    allow_write: Vec<PathBuf>,
    /// Give it this variable of yours. Can be repeated
    #[arg(long, value_name = "NAME")]
    allow_env: Vec<String>,
    /// Run with your own rights, files, network and variables. The repairer can then find the answers
    #[arg(long)]
    no_sandbox: bool,
}

/// What to do about a drill that can get no sandbox, if the user has not said.
#[derive(Clone, Copy)]
pub enum WithoutSandbox {
    Refuse,
    Warn,
}

impl SandboxArgs {
    pub fn access(&self, drills: &[Drill]) -> Result<Access> {
        let mut access = Access {
            readable: self.allow_path.clone(),
            writable: self.allow_write.clone(),
            variables: self.allow_env.clone(),
            ..Access::default()
        };
        // It is parsed here since clap would print the text, which may be a URL with a key in it.
        for host in &self.allow_host {
            let host = host.parse::<AllowedHost>();
            access
                .hosts
                .push(host.map_err(|error| usage(format!("`--allow-host`: {error}")))?);
        }
        for drill in drills {
            access.hidden.extend(drill.copy.pack_folder.clone());
        }
        access.hidden.sort();
        access.hidden.dedup();
        if let Err(error) = access.check() {
            return Err(usage(format!("{:#}", anyhow::Error::new(error))));
        }
        Ok(access)
    }

    /// Whether the process drills among `drills` get a sandbox.
    pub fn has_sandbox(&self, drills: &[Drill], otherwise: WithoutSandbox) -> Result<bool> {
        if self.no_sandbox {
            return Ok(false);
        }
        let probed = sandbox::probe();
        let in_containers = drills.iter().find(|drill| drill.kind() == Kind::Compose);
        let reason = match (in_containers, &probed) {
            (Some(drill), _) => format!(
                "`{}` runs through Docker, which no sandbox can confine",
                drill.copy.id
            ),
            (None, Err(unavailable)) => unavailable.to_string(),
            (None, Ok(())) => return Ok(true),
        };
        match otherwise {
            WithoutSandbox::Refuse => bail!(NotCarriedOut(format!(
                "there is no sandbox: {reason}. To let the repairer run with your rights, where it can find the answers, add `--no-sandbox`"
            ))),
            WithoutSandbox::Warn => output::warn(format_args!(
                "there is no sandbox, so the drill runs with your rights: {reason}"
            )),
        }
        Ok(probed.is_ok())
    }
}
