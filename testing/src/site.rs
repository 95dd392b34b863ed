//! One installation of Setpiece: a database, its settings, and the commands that run on it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::clock::Clock;
use crate::endpoint::{PLANTED, SECRET};
use crate::postgres::{self, Postgres};
use crate::process::{Output, Process};
use crate::proxy::Proxy;
use crate::{Api, Endpoint, Engine, binary, free_port};

pub struct Site {
    pub env: BTreeMap<String, String>,
    pub postgres: Option<Postgres>,
    /// A folder with the binaries of another release, to run in place of this build's.
    pub binaries: Option<PathBuf>,
    folder: TempDir,
}

pub struct Server {
    pub process: Process,
    pub api: Api,
    pub port: u16,
}

pub fn recipe(name: &str) -> Value {
    json!({
        "name": name,
        "create": {
            "Shop": [{ "_alias": "shop", "name": "{{company}} {{testRunShortId}}" }],
            "User": [{ "email": "{{login}}", "password": "{{phrase}}", "shopId": { "_ref": "shop" } }],
        },
        "variables": {
            "company": { "strategy": "faker", "generator": "company.name" },
            "login": { "strategy": "derived", "source": "testRunId", "format": "owner-{testRunId}@example.test" },
            "phrase": { "strategy": "literal", "value": format!("{PLANTED}-password") },
        },
    })
}

impl Site {
    pub async fn new(engine: Engine) -> Self {
        let mut site = Self {
            env: BTreeMap::new(),
            postgres: None,
            binaries: None,
            folder: tempfile::tempdir().unwrap(),
        };
        for folder in ["work", "logs", "tmp"] {
            std::fs::create_dir(site.path(folder)).unwrap();
        }
        for (name, folder) in [("SETPIECE_HOME", "home"), ("TMPDIR", "tmp")] {
            site.set(name, site.path(folder).display());
        }
        site.set("SETPIECE_SDK_SECRET", SECRET)
            .set("BYPASS", format!("{PLANTED}-bypass"))
            .set("SETPIECE_LOG", "debug");
        if engine == Engine::Postgres {
            let postgres = Postgres::start().await;
            site.set("SETPIECE_DATABASE_URL", postgres::url(postgres.port))
                .set("SETPIECE_MASTER_KEY", "a1".repeat(32));
            site.postgres = Some(postgres);
        }
        site
    }

    /// With the app `shop` on a new endpoint, and its scenario `standard`.
    pub async fn with_app(engine: Engine) -> (Self, Endpoint) {
        let (site, endpoint) = (Self::new(engine).await, Endpoint::start().await);
        site.add_app(&endpoint.url("sdk")).await;
        site.push("", &json!([recipe("standard")])).await.exits(0);
        (site, endpoint)
    }

    /// Adds the app `shop`, whose endpoint is at this URL.
    pub async fn add_app(&self, url: &str) {
        let line = format!("app add shop --url {url} --header-env x-bypass=BYPASS");
        self.ok(&line).await;
    }

    pub fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.env.insert(name.into(), value.to_string());
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file into the folder that commands run in.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path("work").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn postgres(&mut self) -> &mut Postgres {
        self.postgres.as_mut().expect("this site is on PostgreSQL")
    }

    /// The commands that start from now on reach PostgreSQL through the returned proxy.
    pub async fn proxy_to_postgres(&mut self) -> Proxy {
        let proxy = Proxy::to(self.postgres().port).await;
        self.set("SETPIECE_DATABASE_URL", postgres::url(proxy.port));
        proxy
    }

    /// Gives the database a clock that can be stepped. SQLite's clock is that of its commands, so
    /// call this before any is running.
    pub async fn fake_clock(&mut self) -> Clock {
        let clock = Clock::start();
        match &mut self.postgres {
            Some(postgres) => postgres.use_clock(&clock).await,
            None => self.env.extend(clock.for_threads()),
        }
        clock
    }

    /// `line` is split at spaces, and is for `setpiece` unless it begins with another binary's name.
    /// What follows ` -- ` is run by a shell.
    pub fn command(&self, line: &str) -> Command {
        let (words, script) = match line.split_once(" -- ") {
            Some((words, script)) => (words, Some(script)),
            None => (line, None),
        };
        let mut words = words.split_whitespace().peekable();
        let program = words.next_if(|word| word.starts_with("setpiece-"));
        let program = program.unwrap_or("setpiece");
        let mut command = match &self.binaries {
            Some(folder) => Command::new(folder.join(program)),
            None => Command::new(binary(program)),
        };
        command.args(words);
        if let Some(script) = script {
            command.args(["--", "sh", "-c", script]);
        }
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .envs(&self.env)
            .current_dir(self.path("work"));
        command
    }

    pub fn spawn(&self, command: &mut Command) -> Process {
        Process::spawn(command, &self.path("logs"))
    }

    pub fn start(&self, line: &str) -> Process {
        self.spawn(&mut self.command(line))
    }

    pub async fn run(&self, line: &str) -> Output {
        self.start(line).output().await
    }

    pub async fn ok(&self, line: &str) -> Output {
        self.run(line).await.exits(0)
    }

    pub async fn json(&self, line: &str) -> Value {
        self.ok(&format!("{line} --json")).await.json()
    }

    pub async fn push(&self, flags: &str, file: &Value) -> Output {
        self.write("pushed.json", file.to_string());
        self.run(&format!("recipes push pushed.json {flags}")).await
    }

    pub async fn token(&self, flags: &str) -> String {
        self.ok(&format!("token create {flags}"))
            .await
            .stdout
            .trim()
            .to_owned()
    }

    pub async fn serve(&self, flags: &str) -> Server {
        self.serve_at(free_port(), &self.token("--role admin").await, flags)
            .await
    }

    pub async fn serve_at(&self, port: u16, token: &str, flags: &str) -> Server {
        let mut process = self.start(&format!("serve --listen 127.0.0.1:{port} {flags}"));
        process.until_logged("listening on").await;
        Server {
            process,
            api: Api::new(port, Some(token)),
            port,
        }
    }

    pub async fn worker(&self, flags: &str) -> Process {
        let mut worker = self.start(&format!("setpiece-worker {flags}"));
        worker.until_logged("the worker is ready").await;
        worker
    }

    /// A machine with no database of its own, whose commands go to this server.
    pub async fn remote(api: &Api) -> Self {
        let mut site = Self::new(Engine::Sqlite).await;
        site.set("SETPIECE_URL", &api.base)
            .set("SETPIECE_TOKEN", api.token.clone().unwrap_or_default());
        site
    }

    /// The files of the database, and the logs, that hold a planted secret.
    pub fn files_with_secrets(&self) -> Vec<String> {
        let mut grep = Command::new("grep");
        // A command's standard output is where credentials are meant to go, so it is left out.
        grep.args(["-rlsF", "--exclude=*.out", PLANTED]);
        grep.arg(self.path("home")).arg(self.path("logs"));
        if let Some(postgres) = &self.postgres {
            grep.arg(postgres.folder());
        }
        String::from_utf8_lossy(&grep.output().unwrap().stdout)
            .lines()
            .map(str::to_owned)
            .collect()
    }
}
