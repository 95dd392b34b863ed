//! The system that a drill breaks: starting it, breaking it, restarting it, and asking how it is.

use std::time::{Duration, Instant};

use setpiece_checks::http::Request;
use setpiece_common::text::shell_quoted;
use url::Url;

use crate::compose;
use crate::drill::{Drill, Kind};
use crate::error::AttemptError;
use crate::files::Files;
use crate::manifest::Manifest;
use crate::meta::{BreakStep, Fault, Injection, Success};
use crate::programs;
use crate::scripts::Scripts;
use crate::services::Services;
use crate::workspace::Workspace;

/// How long containers get to show a fault, or a repair.
const CONTAINERS_SETTLE: Duration = Duration::from_secs(90);
const PROCESSES_SETTLE: Duration = Duration::from_secs(10);

pub struct System<'a> {
    pub drill: &'a Drill,
    pub workspace: &'a Workspace,
    pub services: &'a Services<'a>,
    pub scripts: Scripts<'a>,
    /// A Compose drill has none.
    pub base_url: Option<Url>,
}

/// What the `success_condition` of `meta.json` says of the system.
#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Healthy,
    Broken,
}

impl System<'_> {
    pub async fn start(&self) -> Result<(), AttemptError> {
        let Some(Manifest { scenario, .. }) = &self.drill.manifest else {
            compose::up(self.workspace).await?;
            return self.wait_until(Health::Healthy).await;
        };
        self.require(&scenario.requires)?;
        self.boot()?;
        if let Some(setup) = &scenario.setup {
            self.scripts.run(setup).await?;
        }
        self.services.start_all(|_| true).await
    }

    fn require(&self, names: &[String]) -> Result<(), AttemptError> {
        programs::require(names.iter().map(String::as_str))?;
        let Some(sandbox) = &self.workspace.sandbox else {
            return Ok(());
        };
        let folders = sandbox.view.search_path();
        for name in names {
            let is_inside = self.workspace.tools.join("bin").join(name).is_file()
                || folders.iter().any(|it| sandbox.view.shows(&it.join(name)));
            if !is_inside && let Some(path) = programs::find(name, &programs::search_path()) {
                return Err(AttemptError::OutsideSandbox(path));
            }
        }
        Ok(())
    }

    /// Makes a new sandbox on the same disk. With no sandbox there is nothing to do.
    pub fn boot(&self) -> Result<(), AttemptError> {
        let sandbox = self.workspace.sandbox.as_ref();
        let booted = sandbox.map_or(Ok(()), |sandbox| sandbox.boot());
        booted.map_err(AttemptError::cannot("start the sandbox"))
    }

    pub async fn inject(&self, fault: &Fault) -> Result<(), AttemptError> {
        let steps = match &fault.injection {
            Injection::Script(name) => return self.scripts.run(name).await.map(drop),
            Injection::Steps(steps) => steps,
        };
        for step in steps {
            if self.drill.kind() == Kind::Compose {
                compose::run_break_step(self.workspace, &self.drill.copy, step).await?;
            } else {
                self.run_break_step(step).await?;
            }
        }
        Ok(())
    }

    async fn run_break_step(&self, step: &BreakStep) -> Result<(), AttemptError> {
        match step {
            BreakStep::Cp { src, dest, .. } => {
                let content = self.drill.copy.file(src).unwrap_or_default();
                self.copy_in(content, dest.trim_start_matches('/')).await
            }
            BreakStep::Exec { service, cmd } => {
                let service = self.services.find(service)?;
                let words: Vec<_> = cmd.words().iter().map(|word| shell_quoted(word)).collect();
                let mut command = self.services.command(service, &words.join(" "))?;
                self.workspace.run_to_success(&mut command, "exec").await
            }
            BreakStep::Restart { service } => {
                let service = self.services.find(service)?;
                self.services.stop(service).await;
                // That it does not come up may be the fault.
                _ = self.services.start(service).await;
                Ok(())
            }
        }
    }

    /// The writing is done inside, so that no `dest` can lead out of the sandbox.
    async fn copy_in(&self, content: &[u8], dest: &str) -> Result<(), AttemptError> {
        let private = &self.workspace.private;
        let source = Files::single("copied", content)
            .write_to(private)
            .and_then(|()| std::fs::File::open(private.join("copied")))
            .map_err(AttemptError::cannot("copy a file"))?;
        let mut line = r#"mkdir -p "$(dirname "./$0")" && cat >"./$0""#.to_owned();
        if Files::is_script(dest, content) {
            line += r#" && chmod 755 "./$0""#;
        }
        let mut command = self.workspace.shell(&line);
        command.arg(dest).stdin(source);
        self.workspace.run_to_success(&mut command, "cp").await
    }

    pub async fn wait_for_services(&self, names: &[String]) -> Result<(), AttemptError> {
        for name in names {
            let service = self.services.find(name)?;
            if self.services.until_ready(service).await.is_err() {
                // A service that has just ended gets the time to be started again.
                tokio::time::sleep(Duration::from_millis(1_500)).await;
                self.services.until_ready(service).await?;
            }
        }
        Ok(())
    }

    pub async fn wait_until(&self, wanted: Health) -> Result<(), AttemptError> {
        let limit = match self.drill.kind() {
            Kind::Compose => CONTAINERS_SETTLE,
            _ => PROCESSES_SETTLE,
        };
        let started = Instant::now();
        while self.health().await? != wanted {
            if started.elapsed() > limit {
                return Err(match wanted {
                    Health::Healthy => AttemptError::StillBroken(limit),
                    Health::Broken => AttemptError::StillHealthy(limit),
                });
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(())
    }

    pub async fn health(&self) -> Result<Health, AttemptError> {
        let Some(meta) = &self.drill.meta else {
            return Err(AttemptError::VerifyOnly);
        };
        let holds = match meta.success_condition {
            Success::ExitZero => self.scripts.run_apart("check.sh").await.is_ok(),
            Success::Http200 => {
                let target = meta.success_target.as_deref().unwrap_or_default();
                let url = Url::options()
                    .base_url(self.base_url.as_ref())
                    .parse(target)
                    .map_err(AttemptError::SuccessTarget)?;
                let request = Request {
                    timeout: Duration::from_secs(4),
                    ..Request::get(url)
                };
                request.send().await.is_ok_and(|it| it.status == 200)
            }
        };
        Ok(if holds {
            Health::Healthy
        } else {
            Health::Broken
        })
    }
}
