//! `app`.

use anyhow::Result;
use setpiece_client::Call;
use setpiece_queue::use_cases::apps::{App, AppLimits, NewApp, NewSecret};

use crate::args::AppCommand;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::{input, output};

pub async fn app(context: &Context, command: AppCommand) -> Result<Code> {
    let client = &context.client;
    match command {
        AppCommand::Add {
            name,
            endpoint,
            max_live,
        } => {
            let new_app = NewApp {
                name,
                url: endpoint.url,
                headers: input::headers(&endpoint.headers)?,
                secret: input::secret()?,
                max_concurrent: endpoint.max_concurrent,
                max_live,
            };
            let call = client.post(&[&"apps"]).json(&new_app);
            let outcome = "was added. Next, upload its recipes with `setpiece recipes push FILE`";
            change(context, call, outcome).await
        }
        AppCommand::Set { name, max_live } => {
            let name = named_or_default(context, name).await?;
            let max_live = if max_live == 0 { None } else { Some(max_live) };
            let call = client
                .put(&[&"apps", &name, &"limits"])
                .json(&AppLimits { max_live });
            change(context, call, "was changed").await
        }
        AppCommand::RotateSecret { name } => {
            let name = named_or_default(context, name).await?;
            let secret = input::secret()?;
            let call = client
                .put(&[&"apps", &name, &"secret"])
                .json(&NewSecret { secret });
            let outcome = "has its new secret. `setpiece discover` tries it";
            change(context, call, outcome).await
        }
        AppCommand::Rm { name } => {
            change(context, client.delete(&[&"apps", &name]), "was removed").await
        }
        AppCommand::Ls => list(context).await,
    }
}

async fn named_or_default(context: &Context, name: Option<String>) -> Result<String> {
    match name {
        Some(name) => Ok(name),
        None => context.app().await,
    }
}

/// Sends a call that changes an app, and says what came of it.
async fn change(context: &Context, call: Call<'_>, outcome: &str) -> Result<Code> {
    let app = output::while_waiting("Working", call.send::<App>()).await?;
    context.show(&app, |app| {
        output::print(format_args!("The app `{}` {outcome}.", app.name));
    });
    Ok(exit::DONE)
}

async fn list(context: &Context) -> Result<Code> {
    let apps = context.client.get(&[&"apps"]).send::<Vec<App>>().await?;
    context.show(&apps, |apps| {
        let header = ["NAME", "SNAPSHOT", "MAX LIVE", "CREATED"];
        output::table(header, apps.iter().map(row), "No apps.");
    });
    Ok(exit::DONE)
}

fn row(app: &App) -> [String; 4] {
    [
        app.name.clone(),
        app.active_snapshot.clone(),
        output::or_blank(app.max_live),
        app.created_at.to_string(),
    ]
}
