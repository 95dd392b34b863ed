//! From an endpoint's URL to a passing dry run.

use askama::Template;
use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use setpiece_core::sdk::Schema;
use setpiece_core::store::catalog::DEFAULT;

use super::form::Form;
use super::format;
use super::page::{Page, Section};
use crate::access::Session;
use crate::extract::{Body, Path, Query, RawBody};
use crate::onboarding::parse_headers;
use crate::problem::{Problem, Result};
use crate::routes::apps::{self, NewApp};
use crate::routes::deployments;
use crate::routes::dry_runs::{self, DryRun, DryRunRequest};
use crate::routes::recipes::{self, InSnapshot, Scenario, Upload};

/// The secret and the headers are never sent back, not even after a refusal.
#[derive(Template, Default)]
#[template(path = "onboarding.html")]
struct Connect {
    name: String,
    url: String,
    refusal: Option<Problem>,
}

#[derive(Deserialize)]
pub struct Endpoint {
    name: String,
    url: String,
    secret: String,
    #[serde(default)]
    headers: String,
}

#[derive(Template, Default)]
#[template(path = "setup.html")]
struct Setup {
    app: String,
    /// Absent if the app has no deployment `default` any more.
    schema: Option<Schema>,
    scenarios: Vec<Scenario>,
    /// A refused file, to be corrected.
    draft: String,
    upload: Option<Upload>,
    dry_run: Option<DryRun>,
    refusal: Option<Problem>,
}

#[derive(Deserialize)]
#[serde(tag = "step", rename_all = "kebab-case")]
pub enum Step {
    Discover,
    Upload { recipes: String },
    DryRun { scenario: String },
}

pub async fn start(Extension(session): Extension<Session>) -> Result<Page> {
    session.admin()?;
    Page::new(Section::Apps, "Add an app", &Connect::default())
}

pub async fn add_app(
    Extension(session): Extension<Session>,
    Form(given): Form<Endpoint>,
) -> Result<Response> {
    let admin = session.admin()?;
    let (name, url) = (given.name.trim().to_owned(), given.url.trim().to_owned());
    let added = async {
        let new = NewApp {
            name: name.clone(),
            url: url.clone(),
            secret: given.secret.into(),
            headers: parse_headers(given.headers.lines().filter(|line| !line.trim().is_empty()))?,
            max_concurrent: None,
            max_live: None,
        };
        apps::add_app(admin, Body(new)).await
    };
    let Err(problem) = added.await else {
        return Ok(Redirect::to(&format!("/ui/apps/{name}/setup")).into_response());
    };
    let form = Connect {
        name,
        url,
        refusal: Some(problem),
    };
    Ok(Page::new(Section::Apps, "Add an app", &form)?
        .refusing(form.refusal.as_ref())
        .into_response())
}

pub async fn setup(
    Extension(session): Extension<Session>,
    Path(app): Path<String>,
) -> Result<(StatusCode, Page)> {
    Setup {
        app,
        ..Setup::default()
    }
    .page(session)
    .await
}

pub async fn take_step(
    Extension(session): Extension<Session>,
    Path(app): Path<String>,
    Form(step): Form<Step>,
) -> Result<(StatusCode, Page)> {
    let mut setup = Setup {
        app,
        ..Setup::default()
    };
    setup.refusal = setup.take(session.clone(), step).await.err();
    setup.page(session).await
}

impl Setup {
    async fn take(&mut self, session: Session, step: Step) -> Result<()> {
        let app = self.app.clone();
        match step {
            Step::Discover => {
                _ = deployments::discover(session, Path((app, DEFAULT.into()))).await?
            }
            Step::Upload { recipes } => {
                self.draft = recipes.clone();
                let (to, file) = (Query(InSnapshot::default()), RawBody(recipes.into()));
                self.upload = Some(
                    recipes::upload_recipes(session, Path(app), to, file)
                        .await?
                        .0,
                );
                self.draft.clear();
            }
            Step::DryRun { scenario } => {
                let asked = DryRunRequest {
                    scenario,
                    deployment: None,
                    snapshot: None,
                };
                self.dry_run = Some(dry_runs::dry_run(session, Path(app), Body(asked)).await?.0);
            }
        }
        Ok(())
    }

    async fn page(mut self, session: Session) -> Result<(StatusCode, Page)> {
        let app = session.app(&self.app).await?;
        self.schema = app
            .deployment(DEFAULT)
            .ok()
            .map(|found| found.schema(&session.store().vault))
            .transpose()?
            .cloned();
        self.scenarios = recipes::list_scenarios(
            session,
            Path(self.app.clone()),
            Query(InSnapshot::default()),
        )
        .await?
        .0;
        self.scenarios.retain(|scenario| !scenario.disabled);
        Ok(
            Page::new(Section::Apps, &format!("Set up {}", self.app), &self)?
                .refusing(self.refusal.as_ref()),
        )
    }
}
