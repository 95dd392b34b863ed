//! The preview URLs that CI tokens may name.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use setpiece_core::endpoint::{self, Headers};
use setpiece_core::pattern::UrlPattern;
use setpiece_core::store::{Access, catalog};
use setpiece_core::vault::Secret;
use setpiece_core::{Error, Refusal};
use utoipa::ToSchema;

use super::apps::check_max_concurrent;
use crate::access::{Admin, Session};
use crate::extract::{Body, Path};
use crate::onboarding::HeaderFields;
use crate::problem::Result;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pattern {
    pub pattern: String,
    /// The names of its custom headers.
    pub headers: Vec<String>,
    /// For each new preview.
    pub max_concurrent: i32,
}

impl From<&catalog::Pattern> for Pattern {
    fn from(pattern: &catalog::Pattern) -> Self {
        Self {
            pattern: pattern.row.pattern.clone(),
            headers: pattern.access.headers.names(),
            max_concurrent: pattern.row.max_concurrent,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewPattern {
    #[schema(example = "https://shop-pr-*.example.com")]
    pub pattern: String,
    /// The previews' own shared secret. It must differ from the app's.
    #[schema(value_type = String)]
    pub secret: Secret,
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub headers: HeaderFields,
    pub max_concurrent: Option<i32>,
}

fn find<'a>(app: &'a catalog::App, pattern: &UrlPattern) -> Result<&'a catalog::Pattern> {
    let found = app
        .patterns
        .iter()
        .find(|stored| stored.pattern == *pattern);
    Ok(found.ok_or_else(|| {
        Refusal::NotFound.because(
            "pattern_not_found",
            format!("the app has no pattern {pattern}"),
        )
    })?)
}

/// Allow a pattern, or replace its secret and headers
#[utoipa::path(post, path = "/v1/apps/{app}/patterns", tag = "deployments", params(("app" = String, Path)), request_body = NewPattern,
    responses((status = 201, description = "The pattern", body = Pattern)))]
pub async fn add_pattern(
    Admin(session): Admin,
    Path(name): Path<String>,
    Body(new): Body<NewPattern>,
) -> Result<(StatusCode, Json<Pattern>)> {
    let (app, pattern) = (session.app(&name).await?, UrlPattern::parse(&new.pattern)?);
    if new.secret == app.secret {
        let message = "a pattern needs a secret other than the app's: a stranger may hold a matching host, and could replay its signed calls against the app";
        return Err(Error::invalid(message).into());
    }
    let access = Access {
        secret: endpoint::check_secret(new.secret)?,
        headers: Headers::new(new.headers)?,
    };
    session
        .store()
        .put_pattern(
            app.row.id,
            &pattern,
            access,
            check_max_concurrent(new.max_concurrent)?,
        )
        .await?;
    Ok((
        StatusCode::CREATED,
        Json(find(&*session.app(&name).await?, &pattern)?.into()),
    ))
}

/// List an app's patterns
#[utoipa::path(get, path = "/v1/apps/{app}/patterns", tag = "deployments", params(("app" = String, Path)),
    responses((status = 200, description = "In the order in which they are tried", body = Vec<Pattern>)))]
pub async fn list_patterns(
    session: Session,
    Path(app): Path<String>,
) -> Result<Json<Vec<Pattern>>> {
    Ok(Json(
        session
            .app(&app)
            .await?
            .patterns
            .iter()
            .map(Pattern::from)
            .collect(),
    ))
}

/// Remove a pattern. Its previews take no more ups
#[utoipa::path(delete, path = "/v1/apps/{app}/patterns/{pattern}", tag = "deployments", params(("app" = String, Path), ("pattern" = String, Path)),
    responses((status = 200, description = "The pattern that was removed", body = Pattern)))]
pub async fn remove_pattern(
    Admin(session): Admin,
    Path((app, pattern)): Path<(String, String)>,
) -> Result<Json<Pattern>> {
    let app = session.app(&app).await?;
    let pattern = find(&app, &UrlPattern::parse(&pattern)?)?;
    session.store().remove_pattern(&pattern.row).await?;
    Ok(Json(pattern.into()))
}
