//! `deployment`.

use anyhow::Result;
use setpiece_client::TEARDOWN_WAIT;
use setpiece_queue::use_cases::deployments::{Deployment, DeploymentSettings, Reset};

use crate::args::{DeploymentCommand, EndpointArgs};
use crate::context::Context;
use crate::exit::{self, Code};
use crate::{input, output};

pub async fn deployment(context: &Context, command: DeploymentCommand) -> Result<Code> {
    let app = context.app().await?;
    match command {
        DeploymentCommand::Add { name, endpoint } => add(context, &app, name, endpoint).await,
        DeploymentCommand::Ls => list(context, &app).await,
        DeploymentCommand::Rm { name } => remove(context, &app, &name).await,
        DeploymentCommand::Reset { name, filter } => {
            let name = match name {
                Some(name) => name,
                None => input::stored_deployment(context, &filter).await?,
            };
            reset(context, &app, &name).await
        }
    }
}

async fn add(context: &Context, app: &str, name: String, endpoint: EndpointArgs) -> Result<Code> {
    let settings = DeploymentSettings {
        name,
        url: endpoint.url,
        headers: input::headers(&endpoint.headers)?,
        max_concurrent: endpoint.max_concurrent,
    };
    let call = context
        .client
        .post(&[&"apps", &app, &"deployments"])
        .json(&settings);
    let added = output::while_waiting("Asking the endpoint", call.send::<Deployment>()).await?;
    context.show(&added, |Deployment { name, url, .. }| {
        output::print(format_args!("The deployment `{name}` points at {url}."));
    });
    Ok(exit::DONE)
}

async fn list(context: &Context, app: &str) -> Result<Code> {
    let call = context.client.get(&[&"apps", &app, &"deployments"]);
    let deployments = call.send::<Vec<Deployment>>().await?;
    context.show(&deployments, |deployments| {
        let header = ["NAME", "URL", "MAX CONCURRENT", "HEADERS"];
        output::table(header, deployments.iter().map(row), "No deployments.");
    });
    Ok(exit::DONE)
}

fn row(deployment: &Deployment) -> [String; 4] {
    let mut name = deployment.name.clone();
    if deployment.closed {
        name.push_str(" (closed)");
    }
    [
        name,
        deployment.url.clone(),
        deployment.max_concurrent.to_string(),
        deployment.headers.join(", "),
    ]
}

async fn remove(context: &Context, app: &str, name: &str) -> Result<Code> {
    let call = context
        .client
        .delete(&[&"apps", &app, &"deployments", &name])
        .wait(TEARDOWN_WAIT);
    let removed =
        output::while_waiting("Tearing down its instances", call.send::<Deployment>()).await?;
    let outcome = if removed.is_pending {
        "takes no more ups, but its teardowns stay queued. It goes once they have ended"
    } else {
        "was removed"
    };
    context.show(&removed, |_| {
        output::print(format_args!("The deployment `{name}` {outcome}."));
    });
    Ok(exit::unless(!removed.is_pending))
}

async fn reset(context: &Context, app: &str, name: &str) -> Result<Code> {
    let call = context
        .client
        .post(&[&"apps", &app, &"deployments", &name, &"reset"]);
    context.show(&call.send::<Reset>().await?, |reset| {
        let forgotten = output::count(reset.forgotten, "instance");
        output::print(format_args!(
            "Forgot {forgotten} of `{name}`, and sent no `down`."
        ));
        if reset.still_coming_up > 0 {
            let left = output::count(reset.still_coming_up, "instance");
            output::warn(format_args!(
                "{left} whose `up` had not ended will be torn down as usual"
            ));
        }
    });
    Ok(exit::DONE)
}
