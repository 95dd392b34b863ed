//! From an endpoint's URL to a passing dry run.

use askama::Template;
use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use setpiece_core::sdk::Schema;
use setpiece_queue::use_cases::Session;
use setpiece_queue::use_cases::apps::{self, NewApp};
use setpiece_queue::use_cases::deployments::{self, parse_headers};
use setpiece_queue::use_cases::dry_runs::{self, DryRun};
use setpiece_queue::use_cases::provision::InstanceRequest;
use setpiece_queue::use_cases::recipes::{self, Scenario, Upload};
use setpiece_store::DEFAULT;

use super::form::Form;
use super::format;
use super::page::{Page, Section};
use crate::extract::Path;
use crate::problem::{Problem, Result};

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
    let name = given.name.trim().to_owned();
    let url = given.url.trim().to_owned();
    let added = async {
        let new = NewApp {
            name: name.clone(),
            url: url.clone(),
            secret: given.secret.into(),
            headers: parse_headers(given.headers.lines().filter(|line| !line.trim().is_empty()))?,
            max_concurrent: None,
            max_live: None,
        };
        apps::add(&admin, new).await
    };
    let Err(error) = added.await else {
        return Ok(Redirect::to(&format!("/ui/apps/{name}/setup")).into_response());
    };
    let form = Connect {
        name,
        url,
        refusal: Some(error.into()),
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
    .page(&session)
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
    setup.refusal = setup.take(&session, step).await.err();
    setup.page(&session).await
}

impl Setup {
    async fn take(&mut self, session: &Session, step: Step) -> Result<()> {
        match step {
            Step::Discover => {
                deployments::discover(session, &self.app, DEFAULT).await?;
            }
            Step::Upload { recipes } => {
                self.draft = recipes.clone();
                self.upload = Some(recipes::upload(session, &self.app, None, recipes).await?);
                self.draft.clear();
            }
            Step::DryRun { scenario } => {
                let asked = InstanceRequest {
                    scenario,
                    ..InstanceRequest::default()
                };
                self.dry_run = Some(dry_runs::dry_run(session, &self.app, asked).await?);
            }
        }
        Ok(())
    }

    async fn page(mut self, session: &Session) -> Result<(StatusCode, Page)> {
        self.schema = deployments::known_models(session, &self.app, DEFAULT).await?;
        self.scenarios = recipes::list_scenarios(session, &self.app, None).await?;
        self.scenarios.retain(|scenario| !scenario.disabled);
        Ok(
            Page::new(Section::Apps, &format!("Set up {}", self.app), &self)?
                .refusing(self.refusal.as_ref()),
        )
    }
}
