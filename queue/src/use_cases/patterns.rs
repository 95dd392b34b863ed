//! The preview URLs that CI tokens may name.

use serde::{Deserialize, Serialize};
use setpiece_core::endpoint::{self, Headers};
use setpiece_core::pattern::UrlPattern;
use setpiece_core::vault::Secret;
use setpiece_core::{Error, Refusal, Result};
use setpiece_store::{Access, App};
use utoipa::ToSchema;

use super::audit;
use super::session::{Admin, Session};
use super::targets::{HeaderFields, check_max_concurrent};

/// A rule that lets CI tokens name preview URLs.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pattern {
    /// Which URLs it allows.
    pub pattern: String,
    /// The names of its custom headers.
    pub headers: Vec<String>,
    /// How many calls each new preview may get at once.
    pub max_concurrent: i32,
}

/// A pattern to allow, or the new secret and headers of one that is allowed.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewPattern {
    /// Which URLs it allows.
    #[schema(example = "https://shop-pr-*.example.com")]
    pub pattern: String,
    /// The previews' own shared secret. It must differ from the app's.
    #[schema(value_type = String)]
    pub secret: Secret,
    /// Custom headers for each call to a preview.
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub headers: HeaderFields,
    /// How many calls each new preview may get at once.
    pub max_concurrent: Option<i32>,
}

impl From<&setpiece_store::Pattern> for Pattern {
    fn from(pattern: &setpiece_store::Pattern) -> Self {
        Self {
            pattern: pattern.pattern.to_string(),
            headers: pattern.access.headers.names(),
            max_concurrent: pattern.max_concurrent,
        }
    }
}

/// Allows a pattern, or replaces its secret and headers.
pub async fn add(admin: &Admin, app_name: &str, new: NewPattern) -> Result<Pattern> {
    let app = admin.app(app_name).await?;
    let pattern = UrlPattern::parse(&new.pattern)?;
    if new.secret == app.secret {
        let message = "a pattern needs a secret other than the app's: a stranger may hold a matching host, and could replay its signed calls against the app";
        return Err(Error::invalid(message));
    }
    let access = Access {
        secret: endpoint::check_secret(new.secret)?,
        headers: Headers::new(new.headers)?,
    };
    let max_concurrent = check_max_concurrent(new.max_concurrent)?;
    admin
        .store()
        .put_pattern(app.info.id, &pattern, access, max_concurrent)
        .await?;
    audit::record(admin, "pattern.set", Some(app_name), &pattern.to_string()).await;
    let changed = admin.app(app_name).await?;
    Ok(find(&changed, &pattern)?.into())
}

/// An app's patterns, in the order in which they are tried.
pub async fn list(session: &Session, app: &str) -> Result<Vec<Pattern>> {
    Ok(session
        .app(app)
        .await?
        .patterns
        .iter()
        .map(Pattern::from)
        .collect())
}

/// Removes a pattern. Its previews take no more ups.
pub async fn remove(admin: &Admin, app: &str, pattern: &str) -> Result<Pattern> {
    let app = admin.app(app).await?;
    let pattern = find(&app, &UrlPattern::parse(pattern)?)?;
    admin
        .store()
        .remove_pattern(app.info.id, pattern.id)
        .await?;
    let detail = pattern.pattern.to_string();
    audit::record(admin, "pattern.remove", Some(&app.info.name), &detail).await;
    Ok(pattern.into())
}

fn find<'a>(app: &'a App, pattern: &UrlPattern) -> Result<&'a setpiece_store::Pattern> {
    let found = app
        .patterns
        .iter()
        .find(|stored| stored.pattern == *pattern);
    found.ok_or_else(|| {
        Refusal::NotFound.because(
            "pattern_not_found",
            format!("the app has no pattern {pattern}"),
        )
    })
}
