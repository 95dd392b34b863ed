//! `pool`, `token` and `key`.

use anyhow::Result;
use setpiece_api::routes::operations::{Rotation, Status};
use setpiece_api::routes::pools::{Pool, PoolSettings};
use setpiece_api::routes::tokens::{NewToken, Role, Token};
use setpiece_core::home::Home;
use setpiece_core::queue;
use setpiece_core::settings::Settings;
use setpiece_core::store::Store;
use setpiece_core::vault::MasterKey;

use super::Globals;
use crate::args::{PoolCommand, TokenCommand};
use crate::client::Client;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::output;

pub async fn pool(context: &Context, command: PoolCommand) -> Result<Code> {
    let (client, app) = (&context.client, context.app().await?);
    let call = match command {
        PoolCommand::Ls => client.get(&[&"apps", &app, &"pools"]),
        PoolCommand::Set {
            scenario,
            size,
            deployment,
            max_age,
        } => {
            let max_age_seconds = max_age.map(|age| age.as_secs().try_into().unwrap_or(u32::MAX));
            client
                .put(&[&"apps", &app, &"pools", &scenario])
                .json(&PoolSettings {
                    size,
                    deployment,
                    max_age_seconds,
                })
        }
    };
    let pools = call.send::<Vec<Pool>>().await?;
    let row = |pool: &Pool| {
        let max_age = humantime::format_duration(std::time::Duration::from_secs(
            pool.max_age_seconds.unsigned_abs(),
        ));
        [
            pool.scenario.clone(),
            pool.deployment.clone(),
            format!("{} of {}", pool.ready, pool.size),
            pool.state.clone(),
            max_age.to_string(),
        ]
    };
    context.show(&pools, |pools| {
        output::table(
            ["SCENARIO", "DEPLOYMENT", "READY", "STATE", "MAX AGE"],
            pools.iter().map(row),
            "No pools.",
        )
    });
    if !pools.value.is_empty() && client.get(&[&"status"]).value::<Status>().await?.up_workers == 0
    {
        output::warn("pools are filled only while `setpiece serve` or `setpiece-worker` runs");
    }
    Ok(exit::DONE)
}

pub async fn token(context: &Context, command: TokenCommand) -> Result<Code> {
    let client = &context.client;
    match command {
        TokenCommand::Create { role, name } => {
            // `--app` with an admin's token is refused, but a SETPIECE_APP that happens to be set is not.
            let named = context.app.clone().filter(|app| {
                setpiece_core::settings::variable("SETPIECE_APP").as_ref() != Some(app)
            });
            let (role, app) = if role.eq_ignore_ascii_case("ci") {
                (Role::Ci, Some(context.app().await?))
            } else {
                (Role::Admin, named)
            };
            let created = client
                .post(&[&"tokens"])
                .json(&NewToken { role, app, name })
                .send::<Token>()
                .await?;
            context.show(&created, |created| {
                created
                    .token
                    .iter()
                    .for_each(|token| output::print(token.expose()))
            });
        }
        TokenCommand::Ls => {
            let row = |it: &Token| {
                [
                    it.id.to_string(),
                    it.app
                        .as_ref()
                        .map_or("admin".into(), |app| format!("ci ({app})")),
                    it.name.clone(),
                    it.created_at.to_string(),
                    output::time(it.revoked_at),
                ]
            };
            context.show(
                &client.get(&[&"tokens"]).send::<Vec<Token>>().await?,
                |all| {
                    output::table(
                        ["ID", "ROLE", "NAME", "CREATED", "REVOKED"],
                        all.iter().map(row),
                        "No tokens.",
                    )
                },
            );
        }
        TokenCommand::Revoke { id } => context.show(
            &client.delete(&[&"tokens", &id]).send::<Token>().await?,
            |_| output::print(format_args!("The token {id} was revoked.")),
        ),
    }
    Ok(exit::DONE)
}

/// Puts a new key in front of the home's others, unless a running process would be locked out.
async fn add_home_key(home: &Home) -> Result<()> {
    let old = home.read_keys()?;
    home.write_keys(&[&[MasterKey::generate()], &old[..]].concat(), true)?;
    match Store::open(&Settings::from_env()?).await {
        // Refused, so nothing depends on the new key.
        Err(error @ setpiece_core::Error::Setting(_)) => {
            home.write_keys(&old, true).and(Err(error))?
        }
        opened => opened.map(drop)?,
    }
    Ok(())
}

pub async fn rotate_key(globals: &Globals) -> Result<Code> {
    let home = if Client::remote_from_env()?.is_none() {
        Settings::from_env()?.key_home
    } else {
        None
    };
    let Some(home) = home else {
        return globals.connect(queue::Role::Command, reseal).await;
    };
    let _lock = home.lock_keys()?;
    add_home_key(&home).await?;
    let code = globals.connect(queue::Role::Command, reseal).await?;
    home.write_keys(&home.read_keys()?[..1], true)?;
    Ok(code)
}

async fn reseal(context: &Context) -> Result<Code> {
    let rotation = output::while_waiting(
        "Encrypting",
        context
            .client
            .post(&[&"keys", &"rotate"])
            .send::<Rotation>(),
    )
    .await?;
    context.show(&rotation, |Rotation { key_id, values }| match values {
        0 => output::print(format_args!("Nothing needed encrypting: the current key (id {key_id}) is the only one in use. To change it, make the new one SETPIECE_MASTER_KEY first.")),
        _ => output::print(format_args!("Encrypted {} anew. Only the key with id {key_id} is needed now.", output::count(*values, "value"))),
    });
    Ok(exit::DONE)
}
