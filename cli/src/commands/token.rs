//! `token`.

use anyhow::Result;
use setpiece_core::settings::variable;
use setpiece_queue::use_cases::tokens::{NewToken, Role, Token};

use crate::args::TokenCommand;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::output;

pub async fn token(context: &Context, command: TokenCommand) -> Result<Code> {
    let client = &context.client;
    match command {
        TokenCommand::Create {
            role,
            name,
            expires,
            no_active_upload,
        } => {
            let (role, app) = match role.to_ascii_lowercase().as_str() {
                "ci" => (Role::Ci, Some(context.app().await?)),
                "read" => (Role::Read, context.app.clone()),
                _ => (Role::Admin, app_from_flag(context)),
            };
            let new_token = NewToken {
                role,
                app,
                name,
                expires_in_seconds: expires.map(|lifetime| lifetime.as_secs()),
                uploads_to_active: no_active_upload.then_some(false),
            };
            let call = client.post(&[&"tokens"]).json(&new_token);
            let created = call.send::<Token>().await?;
            context.show(&created, |created| {
                if let Some(token) = &created.token {
                    output::print(token.expose());
                }
            });
        }
        TokenCommand::Ls => {
            let tokens = client.get(&[&"tokens"]).send::<Vec<Token>>().await?;
            context.show(&tokens, |tokens| {
                let header = [
                    "ID",
                    "ROLE",
                    "NAME",
                    "CREATED",
                    "REVOKED",
                    "EXPIRES",
                    "LAST USED",
                ];
                output::table(header, tokens.iter().map(row), "No tokens.");
            });
        }
        TokenCommand::Revoke { id } => {
            let revoked = client.delete(&[&"tokens", &id]).send::<Token>().await?;
            context.show(&revoked, |_| {
                output::print(format_args!("The token {id} was revoked."));
            });
        }
    }
    Ok(exit::DONE)
}

/// The API refuses an admin's token for one app. `--app` should get that refusal, but a
/// `SETPIECE_APP` that happens to be set should not.
fn app_from_flag(context: &Context) -> Option<String> {
    if context.app == variable("SETPIECE_APP") {
        None
    } else {
        context.app.clone()
    }
}

fn row(token: &Token) -> [String; 7] {
    [
        token.id.to_string(),
        token.rights_in_words(),
        token.name.clone(),
        token.created_at.to_string(),
        output::or_blank(token.revoked_at),
        output::or_blank(token.expires_at),
        output::or_blank(token.last_used_at),
    ]
}
