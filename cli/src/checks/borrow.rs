//! Lending an instance to a check, and tearing it down whatever happens.

use anyhow::{Result, anyhow};
use serde_json::Map;
use setpiece_checks::http::Actor;
use setpiece_client::{
    Acquired, InstanceFiles, Lifetime, Login, acquire, endpoint_url, parse_part, release,
};
use setpiece_common::text::variable_name;
use setpiece_core::settings::variable;
use url::Url;

use crate::args::{HeaderArgs, UpArgs};
use crate::context::Context;
use crate::globals::Globals;
use crate::input;
use crate::signals::Signals;

/// Where a check's instances come from.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Fresh data")]
pub struct BorrowArgs {
    /// Bring this scenario up first, act as its user, and tear it down afterwards
    #[arg(long, value_name = "NAME")]
    pub scenario: Option<String>,
    /// By default, `default`
    #[arg(long, conflicts_with = "url")]
    deployment: Option<String>,
    /// By default, the active one
    #[arg(long, conflicts_with = "recipes")]
    snapshot: Option<String>,
    /// An SDK endpoint to use with no set-up, as for `run`
    #[arg(long)]
    url: Option<String>,
    /// A recipe file, as for `run`
    #[arg(long, value_name = "FILE")]
    recipes: Option<std::path::PathBuf>,
    #[command(flatten)]
    headers: HeaderArgs,
}

/// A login that is given, so that no instance is needed.
pub fn fixed_login(tag: &str) -> Option<Actor> {
    let value = variable(&format!("SETPIECE_CREDENTIAL_{}", variable_name(tag)))?;
    Some(Actor {
        headers: vec![("authorization".into(), value)],
        ..Actor::default()
    })
}

impl BorrowArgs {
    /// What says where the instances come from.
    pub fn source(&self) -> [&Option<String>; 3] {
        [&self.deployment, &self.snapshot, &self.url]
    }

    /// Runs `work` as the user of a new instance of `--scenario`, or as nobody.
    pub async fn with_actor<T>(
        &self,
        globals: &Globals,
        signals: &mut Signals,
        work: impl AsyncFnOnce(Actor, &mut Signals) -> T,
    ) -> Result<T> {
        let Some(scenario) = &self.scenario else {
            return Ok(work(Actor::default(), signals).await);
        };
        let lend = async |context: &Context| {
            let mut loans = Loans::new(context, self, None, signals.fork());
            let result = match loans.borrow(scenario).await {
                Ok(actor) => Ok(work(actor, signals).await),
                Err(error) => Err(error),
            };
            loans.give_back().await;
            result
        };
        globals
            .connect(setpiece_core::queue::Role::Command, lend)
            .await
    }
}

/// The instances that one check has borrowed. `give_back` must follow.
pub struct Loans<'a> {
    context: Context,
    args: &'a BorrowArgs,
    pub signals: Signals,
    borrowed: Vec<Acquired>,
}

impl<'a> Loans<'a> {
    /// `app` counts unless the command line names one.
    pub fn new(
        context: &Context,
        args: &'a BorrowArgs,
        app: Option<&str>,
        signals: Signals,
    ) -> Self {
        Self {
            context: Context {
                app: context.app.clone().or(app.map(str::to_owned)),
                ..context.clone()
            },
            args,
            signals,
            borrowed: Vec::new(),
        }
    }

    pub async fn borrow(&mut self, scenario: &str) -> Result<Actor> {
        let BorrowArgs {
            deployment,
            snapshot,
            url,
            recipes,
            headers,
            ..
        } = self.args.clone();
        let up = UpArgs {
            scenario: scenario.to_owned(),
            deployment,
            snapshot,
            url,
            recipes,
            headers,
            ..UpArgs::default()
        };
        let interrupted = || anyhow!("interrupted");
        let request = self
            .signals
            .unless_interrupted(input::up_request(
                &self.context,
                up,
                Lifetime::WhileCallerLives,
            ))
            .await
            .ok_or_else(interrupted)??;
        let acquired = acquire(&self.context.client, &request, &mut self.signals)
            .await?
            .ok_or_else(interrupted)?;
        acquired.ensure_up()?;

        let instance = &acquired.instance.value;
        let login = Login::of(instance);
        let id = instance.id.to_string();
        let mut values = Map::from_iter([
            (
                "testRunShortId".into(),
                setpiece_core::ids::short_id(&id).into(),
            ),
            ("testRunId".into(), id.into()),
        ]);
        values.extend(
            parse_part(&instance.resolved_variables)
                .as_object()
                .cloned()
                .unwrap_or_default(),
        );
        values.extend(
            [
                ("refs", &instance.refs),
                ("auth", &instance.auth),
                ("metadata", &instance.metadata),
            ]
            .map(|(name, part)| (name.into(), parse_part(part))),
        );
        self.borrowed.push(acquired);
        Ok(Actor {
            headers: login.headers(),
            cookies: login.cookies(),
            values,
        })
    }

    /// The origin of the first instance's SDK endpoint, which is usually the app's.
    pub async fn origin(&self) -> Result<Option<Url>> {
        let Some(first) = self.borrowed.first() else {
            return Ok(None);
        };
        Ok(endpoint_url(&self.context.client, &first.instance.value)
            .await?
            .and_then(|url| url.join("/").ok()))
    }

    /// The first instance, for a command.
    pub async fn hand_over(&self, cookie_host: Option<&str>) -> Result<InstanceFiles> {
        let first = self
            .borrowed
            .first()
            .ok_or_else(|| anyhow!("no instance has been borrowed"))?;
        Ok(InstanceFiles::write(&self.context.client, &first.instance, cookie_host).await?)
    }

    pub async fn give_back(self) {
        let clean_up = async |acquired: &Acquired| {
            release(
                &self.context.client,
                acquired.instance.value.id,
                &mut self.signals.fork(),
            )
            .await
        };
        futures_util::future::join_all(self.borrowed.iter().map(clean_up)).await;
    }
}
