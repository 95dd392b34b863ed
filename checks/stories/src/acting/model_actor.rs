//! The model as the user: it asks for one request at a time, and sees each answer without its credentials.

use std::time::Instant;

use reqwest::Method;
use reqwest::header::SET_COOKIE;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use setpiece_checks::error::describe;
use setpiece_checks::http::{
    Actor, Request, RequestError, Response, Session, parse_method, path_under,
};
use setpiece_checks::scope::{Place, Scope};
use setpiece_checks::source::Source;
use setpiece_checks::value::{Json, Rounding, parse_lenient};
use setpiece_common::json;
use setpiece_common::text::shortened;
use setpiece_contracts::openapi::{Document, Outline};
use tokio::sync::OnceCell;
use url::{Position, Url};

use super::environment::{Environment, Proxies};
use crate::chaos::Kind;
use crate::chat::{Chat, Tokens, object_schema, quoted};
use crate::composition::LeafStory;
use crate::error::{ActError, UnusableAnswer};
use crate::model::Model;
use crate::redactor::ModelRedactor;
use crate::trajectory::{Leg, cut_body};

const FINISH: &str = "FINISH";
const ACTIONS: [&str; 6] = ["GET", "POST", "PUT", "PATCH", "DELETE", FINISH];
/// The model may not set these, which could reach another site or make two requests of one.
const RESERVED_HEADERS: [&str; 3] = ["host", "content-length", "transfer-encoding"];
/// The limit on the API's outline, which goes with every call to the model.
const OUTLINE_BYTES: usize = 12_000;

pub struct ModelActor<'a> {
    pub model: &'a Model,
    /// The most requests for one story.
    pub steps: u16,
    /// The most characters of a body that are recorded.
    pub body_limit: usize,
    /// If it is empty, the app is asked for its `openapi.json`.
    pub outline: OnceCell<Outline>,
}

/// It lasts through all parts of a sequence, with its cookies and the model's memory.
pub struct ModelSession<'a> {
    actor: &'a ModelActor<'a>,
    app: Url,
    session: Session,
    chat: Chat,
}

#[derive(Deserialize)]
struct NextAction {
    thought: String,
    action: String,
    #[serde(default)]
    path: String,
    #[serde(default)]
    body: Json,
    #[serde(default)]
    headers: Vec<String>,
}

/// Why the request that the model asked for was not sent. The model is told, and may try another.
#[derive(Debug, thiserror::Error)]
enum NotSent {
    #[error("a header is written as `Name: value`")]
    MalformedHeader,
    #[error(transparent)]
    Request(#[from] RequestError),
}

/// One request as the trajectory records it, masked.
struct Exchange {
    asked: Map<String, Value>,
    answered: Map<String, Value>,
}

async fn published_outline(app: &Url) -> Option<Outline> {
    let session = Session::new(app.clone(), &Actor::default());
    let request = session.request(Method::GET, "openapi.json").ok()?;
    let response = request.send().await.ok()?;
    let source = Source::decode("openapi.json", &response.body).ok()?;
    Some(Document::parse(&source).ok()?.outline())
}

/// A link such as `next` or `?page=2` starts from the request's URL, and the model's paths do not.
fn from_root(request: &Url, link: String) -> String {
    if link.starts_with('/') || Url::parse(&link).is_ok() {
        return link;
    }
    match request.join(&link) {
        Ok(url) => url[Position::BeforePath..].to_owned(),
        Err(_) => link,
    }
}

/// An app that never answers has not been tried, and would meet any criterion that says what must not happen.
pub(super) fn check_app_answered(leg: &Leg) -> Result<(), ActError> {
    let injected = |kinds: &[Kind]| {
        leg.chaos_injected
            .iter()
            .filter(|fault| kinds.contains(&fault.kind))
            .count()
    };
    let having = |key| leg.events.iter().filter_map(move |event| event.get(key));
    // The proxy's own errors have a status too, and its hang-ups are recorded as errors.
    let is_answered = having("status").count() > injected(&[Kind::Error]);
    let hang_ups = injected(&[Kind::Timeout, Kind::PartialResponse]);
    if !is_answered && let Some(cause) = having("error").nth(hang_ups) {
        return Err(ActError::AppUnreached(json::plain(cause)));
    }
    Ok(())
}

impl ModelActor<'_> {
    pub(super) async fn start(
        &self,
        environment: &Environment,
        proxies: &Proxies,
        leaves: &[LeafStory<'_>],
    ) -> Result<ModelSession<'_>, ActError> {
        let app = environment.base_url.as_ref().ok_or(ActError::NoBaseUrl)?;
        let text = json!({ "type": "string" });
        let schema = object_schema([
            ("thought", text.clone()),
            ("action", json!({ "type": "string", "enum": ACTIONS })),
            ("path", text.clone()),
            ("body", text.clone()),
            ("headers", json!({ "type": "array", "items": text })),
        ]);
        let mut chat = Chat::new(
            &self.model.name,
            include_str!("../../prompts/actor.md").into(),
            "move",
            schema,
        );
        let outline = self
            .outline
            .get_or_init(async || published_outline(app).await.unwrap_or_default())
            .await;
        let topic: String = leaves
            .iter()
            .map(|leaf| leaf.story.briefing().to_string())
            .collect();
        let operations: Vec<_> = outline
            .about(&topic, OUTLINE_BYTES)
            .iter()
            .map(quoted)
            .collect();
        if !operations.is_empty() {
            chat.say(format!(
                "The app's API, in which * marks what is required:\n{}",
                operations.join("\n")
            ));
        }
        Ok(ModelSession {
            actor: self,
            app: app.clone(),
            session: Session::new(proxies.url_for(app).clone(), &environment.actor),
            chat,
        })
    }
}

impl ModelSession<'_> {
    pub(super) async fn act(
        &mut self,
        briefing: &str,
        leg: &mut Leg,
        redactor: &mut ModelRedactor,
        tokens: &mut Tokens,
    ) -> Result<(), ActError> {
        let steps = self.actor.steps;
        self.chat.say(format!(
            "You are this user, and may make up to {steps} requests for this intent: {briefing}"
        ));
        let is_known = |next: NextAction| {
            if ACTIONS.contains(&&*next.action) {
                Ok(next)
            } else {
                Err(UnusableAnswer::UnknownAction)
            }
        };
        for made in 0..=steps {
            let next = match self.actor.model.ask(&mut self.chat, tokens, is_known).await {
                Ok(next) => next,
                Err(error) if made == 0 => return Err(ActError::Model(error)),
                Err(error) => {
                    return Err(ActError::ModelMidway {
                        error,
                        requests_made: made,
                    });
                }
            };
            leg.thoughts.push(redactor.text(&next.thought));
            if next.action == FINISH {
                leg.events.push("The user stopped here.".into());
                break;
            }
            if made == steps {
                leg.events
                    .push("The user ran out of requests before being done.".into());
                break;
            }
            let Exchange { asked, answered } = self.send(&next, redactor).await;
            self.chat.say(format!(
                "The app's answer: {}\nRequests left: {}",
                quoted(&answered),
                steps - made - 1
            ));
            leg.events.push(asked.into_iter().chain(answered).collect());
        }
        Ok(())
    }

    async fn send(&self, next: &NextAction, redactor: &mut ModelRedactor) -> Exchange {
        let request = self.request(next, redactor);
        let mut asked = Map::new();
        let line = redactor.mask_text(&format!("{} {}", next.action, next.path));
        asked.insert("request".into(), line.into());

        let mut answered = Map::new();
        let request = match request {
            Ok(request) => request,
            Err(error) => {
                answered.insert("not_sent".into(), redactor.text(&describe(&error)).into());
                return Exchange { asked, answered };
            }
        };
        if let Some(body) = self.shown(&String::from_utf8_lossy(&request.body), redactor) {
            asked.insert("request_body".into(), body);
        }
        let started = Instant::now();
        match self.session.send(&request).await {
            Ok(response) => answered = self.observe(&request.url, &response, redactor),
            Err(error) => {
                answered.insert("error".into(), redactor.text(&describe(&error)).into());
            }
        }
        let duration_ms = started.elapsed().as_millis() as u64;
        answered.insert("duration_ms".into(), duration_ms.into());
        Exchange { asked, answered }
    }

    /// The request that the model asked for, with each handle replaced by its credential.
    fn request(&self, next: &NextAction, redactor: &ModelRedactor) -> Result<Request, NotSent> {
        let mut secrets = Scope::default();
        secrets.set("secret", &redactor.revealed());
        let mut request = self.addressed(next, &secrets)?;
        for header in &next.headers {
            if header.trim().is_empty() {
                continue;
            }
            let (name, value) = header.split_once(':').ok_or(NotSent::MalformedHeader)?;
            let name = name.trim();
            if !RESERVED_HEADERS.contains(&name.to_lowercase().as_str()) {
                let value = secrets
                    .fill(value.trim(), Place::Text)
                    .map_err(RequestError::Token)?;
                request.set_header(name, &value)?;
            }
        }
        let body = next.body.plain();
        let has_body = !next.body.is_null() && !body.trim().is_empty();
        if has_body && request.method != Method::GET {
            request
                .set_text_body(&body, |body, place| secrets.fill(body, place))
                .map_err(RequestError::Token)?;
        }
        Ok(request)
    }

    /// The model may give a whole link, a path from the origin, or a path from the base URL.
    fn addressed(&self, next: &NextAction, secrets: &Scope) -> Result<Request, RequestError> {
        let method = parse_method(&next.action)?;
        let link = secrets.fill(next.path.trim(), Place::Url)?;
        // The app's own links lead to the app, and have to go through the proxy as well.
        if let Some(path) = path_under(&link, &self.app.origin().ascii_serialization()) {
            return self.session.follow(method, path, None);
        }
        let base_path = self.app.path().trim_end_matches('/');
        if Url::parse(&link).is_ok() || path_under(&link, base_path).is_some() {
            return self.session.follow(method, &link, None);
        }
        self.session.request(method, &link)
    }

    /// What the model and the judge are shown of an answer.
    fn observe(
        &self,
        url: &Url,
        response: &Response,
        redactor: &mut ModelRedactor,
    ) -> Map<String, Value> {
        for value in response.headers.get_all(SET_COOKIE) {
            if let Ok(cookie) = value.to_str() {
                redactor.learn_cookies(cookie);
            }
        }
        // The body is masked first, since it may name a credential that a header repeats.
        let body = self.shown(&response.text(), redactor);

        let mut observed = Map::new();
        observed.insert("status".into(), response.status.as_u16().into());
        for name in ["location", "link", "retry-after", "content-disposition"] {
            let Some(mut value) = response.header(name) else {
                continue;
            };
            if name == "location" {
                value = from_root(url, value);
            }
            if let Some(shown) = self.shown(&value, redactor) {
                observed.insert(name.into(), shown);
            }
        }
        if let Some(body) = body {
            observed.insert("response_body".into(), body);
        }
        observed
    }

    /// It is masked before it is cut, so that no half of a credential is left.
    fn shown(&self, body: &str, redactor: &mut ModelRedactor) -> Option<Value> {
        let value = parse_lenient(body).unwrap_or_else(|| body.into());
        let masked = redactor.mask(value.to_value(Rounding::KeepDigits));
        let text = json::plain(&masked);
        let limit = self.actor.body_limit;
        match text.chars().count() {
            0 => None,
            length if length > limit => Some(cut_body(shortened(&text, limit), length - limit)),
            _ => Some(masked),
        }
    }
}
