//! `app`, `deployment`, `pattern` and `discover`.

use anyhow::Result;
use setpiece_api::routes::apps::{App, AppLimits, NewApp, NewSecret};
use setpiece_api::routes::deployments::{Deployment, DeploymentSettings};
use setpiece_api::routes::patterns::{NewPattern, Pattern};
use setpiece_core::sdk::Schema;

use crate::args::{AppCommand, DeploymentCommand, PatternCommand};
use crate::context::Context;
use crate::exit::{self, Code};
use crate::lifecycle::TEARDOWN_WAIT;
use crate::{input, output};

pub async fn app(context: &Context, command: AppCommand) -> Result<Code> {
    let client = &context.client;
    let named = async |name: Option<String>| {
        Context {
            app: name.or(context.app.clone()),
            ..context.clone()
        }
        .app()
        .await
    };
    let (call, done) = match command {
        AppCommand::Add {
            name,
            endpoint,
            max_live,
        } => {
            let new = NewApp {
                name,
                url: endpoint.url,
                headers: endpoint.headers.read()?,
                secret: input::secret()?,
                max_concurrent: endpoint.max_concurrent,
                max_live,
            };
            (
                client.post(&[&"apps"]).json(&new),
                "was added. Next, upload its recipes with `setpiece recipes push FILE`",
            )
        }
        AppCommand::Set { name, max_live } => (
            client
                .put(&[&"apps", &named(name).await?, &"limits"])
                .json(&AppLimits {
                    max_live: Some(max_live).filter(|cap| *cap != 0),
                }),
            "was changed",
        ),
        AppCommand::RotateSecret { name } => (
            client
                .put(&[&"apps", &named(name).await?, &"secret"])
                .json(&NewSecret {
                    secret: input::secret()?,
                }),
            "has its new secret. `setpiece discover` tries it",
        ),
        AppCommand::Rm { name } => (client.delete(&[&"apps", &name]), "was removed"),
        AppCommand::Ls => {
            let row = |app: &App| {
                [
                    app.name.clone(),
                    app.active_snapshot.clone(),
                    app.max_live.map(|cap| cap.to_string()).unwrap_or_default(),
                    app.created_at.to_string(),
                ]
            };
            context.show(&client.get(&[&"apps"]).send::<Vec<App>>().await?, |apps| {
                output::table(
                    ["NAME", "SNAPSHOT", "MAX LIVE", "CREATED"],
                    apps.iter().map(row),
                    "No apps.",
                )
            });
            return Ok(exit::DONE);
        }
    };
    context.show(
        &output::while_waiting("Working", call.send::<App>()).await?,
        |app| output::print(format_args!("The app `{}` {done}.", app.name)),
    );
    Ok(exit::DONE)
}

pub async fn deployment(context: &Context, command: DeploymentCommand) -> Result<Code> {
    let (client, app) = (&context.client, context.app().await?);
    match command {
        DeploymentCommand::Add { name, endpoint } => {
            let new = DeploymentSettings {
                name,
                url: endpoint.url,
                headers: endpoint.headers.read()?,
                max_concurrent: endpoint.max_concurrent,
            };
            let added = output::while_waiting(
                "Asking the endpoint",
                client
                    .post(&[&"apps", &app, &"deployments"])
                    .json(&new)
                    .send::<Deployment>(),
            )
            .await?;
            context.show(&added, |added| {
                output::print(format_args!(
                    "The deployment `{}` points at {}.",
                    added.name, added.url
                ))
            });
        }
        DeploymentCommand::Ls => {
            let row = |it: &Deployment| {
                [
                    format!("{}{}", it.name, if it.closed { " (closed)" } else { "" }),
                    it.url.clone(),
                    it.max_concurrent.to_string(),
                    it.headers.join(", "),
                ]
            };
            let deployments = client
                .get(&[&"apps", &app, &"deployments"])
                .send::<Vec<Deployment>>()
                .await?;
            context.show(&deployments, |all| {
                output::table(
                    ["NAME", "URL", "MAX CONCURRENT", "HEADERS"],
                    all.iter().map(row),
                    "No deployments.",
                )
            });
        }
        DeploymentCommand::Rm { name } => {
            let removal = client
                .delete(&[&"apps", &app, &"deployments", &name])
                .wait(TEARDOWN_WAIT)
                .send::<Deployment>();
            let removed = output::while_waiting("Tearing down its instances", removal).await?;
            let outcome = if removed.is_pending {
                "takes no more ups, but its teardowns stay queued. It goes once they have ended"
            } else {
                "was removed"
            };
            context.show(&removed, |_| {
                output::print(format_args!("The deployment `{name}` {outcome}."))
            });
            return Ok(exit::unless(!removed.is_pending));
        }
    }
    Ok(exit::DONE)
}

pub async fn pattern(context: &Context, command: PatternCommand) -> Result<Code> {
    let (client, app) = (&context.client, context.app().await?);
    let (call, done) = match command {
        PatternCommand::Add {
            pattern,
            headers,
            max_concurrent,
        } => {
            let new = NewPattern {
                pattern,
                headers: headers.read()?,
                secret: input::secret()?,
                max_concurrent,
            };
            (
                client.post(&[&"apps", &app, &"patterns"]).json(&new),
                "may now",
            )
        }
        PatternCommand::Rm { pattern } => (
            client.delete(&[&"apps", &app, &"patterns", &pattern]),
            "may no longer",
        ),
        PatternCommand::Ls => {
            let row = |it: &Pattern| {
                [
                    it.pattern.clone(),
                    it.max_concurrent.to_string(),
                    it.headers.join(", "),
                ]
            };
            let patterns = client
                .get(&[&"apps", &app, &"patterns"])
                .send::<Vec<Pattern>>()
                .await?;
            context.show(&patterns, |all| {
                output::table(
                    ["PATTERN", "MAX CONCURRENT", "HEADERS"],
                    all.iter().map(row),
                    "No patterns.",
                )
            });
            return Ok(exit::DONE);
        }
    };
    context.show(&call.send::<Pattern>().await?, |it| {
        output::print(format_args!(
            "CI tokens of `{app}` {done} name URLs at {}.",
            it.pattern
        ))
    });
    Ok(exit::DONE)
}

pub async fn discover(context: &Context, deployment: &str) -> Result<Code> {
    let call = context.client.post(&[
        &"apps",
        &context.app().await?,
        &"deployments",
        &deployment,
        &"discover",
    ]);
    context.show(
        &output::while_waiting("Asking the endpoint", call.send::<Schema>()).await?,
        |schema| {
            let rows = schema
                .models
                .iter()
                .map(|model| [model.name.clone(), model.field_names().join(", ")]);
            output::table(["MODEL", "FIELDS"], rows, "The endpoint lists no models.");
        },
    );
    Ok(exit::DONE)
}
