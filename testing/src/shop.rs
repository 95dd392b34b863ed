//! The example shops, on the real SDKs.

use std::path::PathBuf;
use std::process::Command;

use crate::endpoint::SECRET;
use crate::process::Process;
use crate::{Api, Site, free_port, is_listening, repository, until_true};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sdk {
    Python,
    Node,
}

pub struct Shop {
    pub api: Api,
    pub recipes: PathBuf,
    _process: Process,
}

impl Shop {
    pub async fn start(site: &Site, sdk: Sdk, env: &[(&str, &str)]) -> Self {
        let folder = match sdk {
            Sdk::Python => "examples/python",
            Sdk::Node => "examples/node",
        };
        Self::start_app(site, sdk, folder, "shop", env).await
    }

    /// An endpoint alone, which has these models and takes any fields for them.
    pub async fn with_models(site: &Site, sdk: Sdk, models: &[&str]) -> Self {
        let env = [("MODELS", &*models.join(" "))];
        Self::start_app(site, sdk, "testing/apps", "any_models", &env).await
    }

    async fn start_app(
        site: &Site,
        sdk: Sdk,
        folder: &str,
        name: &str,
        env: &[(&str, &str)],
    ) -> Self {
        let port = free_port();
        let (program, args) = match sdk {
            Sdk::Python => (
                repository().join(".venv/bin/python"),
                format!("-B -m uvicorn {name}:app"),
            ),
            Sdk::Node => ("node".into(), format!("{name}.js")),
        };
        let folder = repository().join(folder);
        let mut command = Command::new(program);
        command
            .args(args.split(' '))
            .current_dir(&folder)
            .env_remove("NODE_ENV")
            .envs(["PORT", "UVICORN_PORT"].map(|name| (name, port.to_string())));
        command
            .env("AUTONOMA_SHARED_SECRET", SECRET)
            .env("AUTONOMA_SIGNING_SECRET", "known to the shop alone")
            .envs(env.iter().copied());
        let mut process = site.spawn(&mut command);
        until_true("the shop listens", async || {
            assert!(
                process.exit_code().is_none(),
                "the shop did not start; `scripts/setup` installs the SDKs\n{}",
                process.stderr()
            );
            is_listening(port).await
        })
        .await;
        Self {
            api: Api::new(port, None),
            recipes: folder.join("autonoma/scenario-recipes.json"),
            _process: process,
        }
    }

    pub fn url(&self) -> String {
        format!("{}/api/autonoma", self.api.base)
    }

    /// The flags of the form with no set-up.
    pub fn flags(&self, site: &Site) -> String {
        site.write("shop.json", std::fs::read(&self.recipes).unwrap());
        format!("--url {} --recipes shop.json", self.url())
    }

    pub async fn rows(&self) -> u64 {
        self.api.get("/rows").await.as_u64().unwrap()
    }
}
