//! Asking for instances, looking at them, and tearing them down.

use axum::Json;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use setpiece_core::lifecycle::{self, Event, Status};
use setpiece_core::queue::{Goal, Wait};
use setpiece_core::sdk::CallKind;
use setpiece_core::store::calls::{CallError, ShownCall};
use setpiece_core::store::instances::Selection;
use setpiece_core::{Error, InstanceId, limits, names};
use utoipa::{IntoParams, ToSchema};

use crate::access::Session;
use crate::extract::{Body, Path, Query, Waiting};
use crate::problem::Result;
use crate::provision::{Delivery, InstanceRequest};
use crate::view::{Instance, Subject, Time};

/// Ask for an instance
#[utoipa::path(post, path = "/v1/apps/{app}/instances", tag = "instances", request_body = InstanceRequest,
    params(("app" = String, Path), Waiting, ("Idempotency-Key" = Option<String>, Header), ("traceparent" = Option<String>, Header)),
    responses((status = 200, description = "`up` has ended, well or not", body = Instance), (status = 202, description = "Stored, and still under way", body = Instance)))]
pub async fn create_instance(
    session: Session,
    Path(app): Path<String>,
    Query(waiting): Query<Waiting>,
    delivery: Delivery,
    Body(asked): Body<InstanceRequest>,
) -> Result<Response> {
    let instance = session
        .provision(&app, &asked, delivery, waiting.until(Goal::UpEnded)?)
        .await?;
    Instance::response(session.store(), &instance, Goal::UpEnded).await
}

/// Get an instance, with its credentials
#[utoipa::path(get, path = "/v1/instances/{id}", tag = "instances", params(("id" = Uuid, Path), Waiting),
    responses((status = 200, description = "The instance, once no `up` or `down` is pending or the wait is over", body = Instance)))]
pub async fn get_instance(
    session: Session,
    Path(id): Path<InstanceId>,
    Query(waiting): Query<Waiting>,
) -> Result<Response> {
    let wait = waiting.until(Goal::Settled)?;
    let instance = session
        .queue()
        .watch(session.store().instance(id, session.scope()).await?, wait)
        .await?;
    Ok((
        StatusCode::OK,
        Instance::response(session.store(), &instance, Goal::Settled).await?,
    )
        .into_response())
}

/// Tear an instance down, or try a failed teardown again
#[utoipa::path(delete, path = "/v1/instances/{id}", tag = "instances", params(("id" = Uuid, Path), Waiting),
    responses((status = 200, description = "The teardown has ended, well or not", body = Instance), (status = 202, description = "Stored, and still under way", body = Instance)))]
pub async fn delete_instance(
    session: Session,
    Path(id): Path<InstanceId>,
    Query(waiting): Query<Waiting>,
) -> Result<Response> {
    let wait = waiting.until(Goal::Settled)?;
    let instance = session
        .queue()
        .tell(id, session.scope(), session.down_asked(wait), wait)
        .await?;
    Instance::response(session.store(), &instance, Goal::Settled).await
}

impl Session {
    /// A command that does not wait leaves its job to the workers.
    pub fn down_asked(&self, wait: Wait) -> Event {
        Event::DownAsked {
            owner: self.queue().owner().filter(|_| !wait.limit.is_zero()),
        }
    }
}

/// Say that the run which uses an instance is alive
#[utoipa::path(post, path = "/v1/instances/{id}/heartbeat", tag = "instances", params(("id" = Uuid, Path)),
    responses((status = 200, description = "The instance, without credentials", body = Instance)))]
pub async fn heartbeat(session: Session, Path(id): Path<InstanceId>) -> Result<Json<Instance>> {
    let instance = session
        .queue()
        .tell(id, session.scope(), Event::Heartbeat, Wait::NO)
        .await?;
    Instance::summary(session.store(), &instance)
        .await
        .map(Json)
}

#[derive(Default, Clone, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    pub app: Option<String>,
    /// Needs `app`.
    pub deployment: Option<String>,
    pub scenario: Option<String>,
    #[param(inline)]
    pub status: Option<Status>,
    /// `kind:id`. Needs `app`.
    pub subject: Option<String>,
    /// The id of the last item of the page before.
    #[param(value_type = Option<Uuid>)]
    pub cursor: Option<InstanceId>,
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

impl Filter {
    pub fn limit(&self) -> Result<usize> {
        Ok(names::check_range("`limit`", self.limit.unwrap_or(50), 1, limits::PAGE)? as usize)
    }

    async fn narrow(&self, session: &Session, selection: Selection) -> Result<Selection> {
        let app = session.narrowed(self.app.as_deref()).await?;
        if app.is_none() && (self.deployment.is_some() || self.subject.is_some()) {
            return Err(Error::invalid(
                "a deployment or a subject belongs to one app: name it too",
            )
            .into());
        }
        let deployment = app
            .as_ref()
            .zip(self.deployment.as_ref())
            .map(|(app, name)| app.deployment(name).map(|found| found.row.id))
            .transpose()?;
        let subject = self
            .subject
            .as_deref()
            .map(str::parse::<Subject>)
            .transpose()
            .map_err(Error::invalid)?
            .map(|subject| subject.to_string());
        let selection = selection
            .app(app.map(|app| app.row.id))
            .deployment(deployment)
            .subject(subject.as_deref());
        Ok(selection
            .scenario(self.scenario.as_deref())
            .status(self.status)
            .before(self.cursor))
    }

    pub async fn page(
        &self,
        session: &Session,
        selection: Selection,
    ) -> Result<Vec<lifecycle::Instance>> {
        Ok(session
            .store()
            .instances(self.narrow(session, selection).await?, self.limit()? as u64)
            .await?)
    }

    /// A full page links to the next one.
    pub fn respond(
        &self,
        uri: &Uri,
        last: Option<InstanceId>,
        items: &[impl Serialize],
    ) -> Result<Response> {
        let next = serde_urlencoded::to_string(Self {
            cursor: last,
            ..self.clone()
        })
        .ok();
        let link = next
            .filter(|_| self.limit().is_ok_and(|limit| limit == items.len()))
            .map(|query| {
                [(
                    header::LINK,
                    format!("<{}?{query}>; rel=\"next\"", uri.path()),
                )]
            });
        Ok((link, Json(items)).into_response())
    }
}

pub async fn summaries(session: &Session, filter: &Filter) -> Result<Vec<Instance>> {
    let mut views = Vec::new();
    for instance in filter.page(session, Selection::all()).await? {
        views.push(Instance::summary(session.store(), &instance).await?);
    }
    Ok(views)
}

/// List instances, newest first
#[utoipa::path(get, path = "/v1/instances", tag = "instances", params(Filter),
    responses((status = 200, description = "One page. A `Link` header points at the next", body = Vec<Instance>)))]
pub async fn list_instances(
    session: Session,
    uri: Uri,
    Query(filter): Query<Filter>,
) -> Result<Response> {
    let instances = summaries(&session, &filter).await?;
    filter.respond(&uri, instances.last().map(|last| last.id), &instances)
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Teardown {
    pub subject: Option<Subject>,
    pub deployment: Option<String>,
}

/// Tear down all instances of a subject or of a deployment
#[utoipa::path(post, path = "/v1/apps/{app}/teardowns", tag = "instances", params(("app" = String, Path), Waiting), request_body = Teardown,
    responses((status = 200, description = "The instances, once their teardowns have ended or the wait is over", body = Vec<Instance>)))]
pub async fn tear_down_many(
    session: Session,
    Path(app): Path<String>,
    Query(waiting): Query<Waiting>,
    Body(which): Body<Teardown>,
) -> Result<Json<Vec<Instance>>> {
    let selection = match &which.subject {
        Some(subject) => names::check("`subject.id`", &subject.id, names::label)
            .map(|()| Selection::all().removable())?,
        None if which.deployment.is_some() => Selection::open(),
        None => return Err(Error::invalid("give a `subject`, a `deployment` or both").into()),
    };
    let filter = Filter {
        app: Some(app),
        deployment: which.deployment,
        subject: which.subject.map(|subject| subject.to_string()),
        ..Filter::default()
    };
    let mut views = Vec::new();
    for instance in session
        .tear_down(
            filter.narrow(&session, selection).await?,
            waiting.until(Goal::Settled)?,
        )
        .await?
    {
        views.push(Instance::summary(session.store(), &instance).await?);
    }
    Ok(Json(views))
}

impl Session {
    /// Asks for all the teardowns first, and then waits for them together.
    pub async fn tear_down(
        &self,
        selection: Selection,
        wait: Wait,
    ) -> Result<Vec<std::sync::Arc<lifecycle::Instance>>> {
        let asked = self
            .queue()
            .tell_all(selection, |_| Some(self.down_asked(wait)))
            .await?;
        let waits: Vec<_> = asked
            .into_iter()
            .map(|instance| self.queue().watch(instance, wait))
            .collect();
        Ok(futures_util::future::try_join_all(waits).await?)
    }
}

/// One call to an SDK endpoint, with its credentials masked.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    /// `discover`, `up` or `down`.
    pub action: String,
    pub started_at: Time,
    pub duration_ms: f64,
    /// Null if no answer came.
    pub status: Option<i16>,
    pub request: Value,
    pub response: Value,
    pub error: Option<CallError>,
}

impl From<ShownCall> for Call {
    fn from(call: ShownCall) -> Self {
        let action = match call.kind {
            CallKind::Discover => "discover",
            CallKind::Up => "up",
            CallKind::Down | CallKind::DownWithoutRefs => "down",
        };
        let ShownCall {
            started_at,
            duration_us,
            http_status,
            request,
            response,
            error,
            ..
        } = call;
        Self {
            action: action.into(),
            started_at: started_at.into(),
            duration_ms: duration_us as f64 / 1_000.0,
            status: http_status,
            request,
            response,
            error,
        }
    }
}

/// List an instance's SDK calls
#[utoipa::path(get, path = "/v1/instances/{id}/calls", tag = "instances", params(("id" = Uuid, Path)),
    responses((status = 200, description = "The last 200 calls, oldest first", body = Vec<Call>)))]
pub async fn instance_calls(
    session: Session,
    Path(id): Path<InstanceId>,
) -> Result<Json<Vec<Call>>> {
    let instance = session.store().instance(id, session.scope()).await?;
    let deployment = session.store().current_deployment(&instance).await?;
    Ok(Json(
        session
            .store()
            .calls(&deployment, Some(&instance))
            .await?
            .into_iter()
            .map(Call::from)
            .collect(),
    ))
}
