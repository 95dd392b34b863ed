//! The model as the user: it asks for one request at a time, and sees each answer without its credentials.

use std::time::Instant;

use reqwest::header::SET_COOKIE;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use setpiece_common::json;
use setpiece_common::text::shortened;
use tokio::sync::OnceCell;
use url::Url;

use super::{Detours, Stage};
use crate::Result;
use crate::chaos::Kind;
use crate::composition::Scene;
use crate::model::{Chat, Model, Tokens, object_schema, quoted};
use crate::trajectory::Leg;
use crate::veil::Veil;
use setpiece_checks::http::{Request, Response, Session, parse_method, path_under};
use setpiece_checks::scope::{Place, Scope};
use setpiece_checks::source::Source;
use setpiece_contracts::openapi::{Document, Outline};

const FINISH: &str = "FINISH";
const ACTIONS: [&str; 6] = ["GET", "POST", "PUT", "PATCH", "DELETE", FINISH];
/// Of the API's outline, which goes with every call to the model.
const OUTLINE_BYTES: usize = 12_000;

pub struct Visitor<'a> {
    pub model: &'a Model,
    /// The most requests for one story.
    pub steps: u16,
    /// The most characters of a body that are recorded.
    pub body_limit: usize,
    /// If it is empty, the app is asked for its `openapi.json`.
    pub outline: OnceCell<Outline>,
}

/// It lasts through all parts of a sequence, with its cookies and the model's memory.
pub struct Visit<'a> {
    visitor: &'a Visitor<'a>,
    app: Url,
    session: Session,
    chat: Chat,
}

#[derive(Deserialize)]
struct Move {
    thought: String,
    action: String,
    #[serde(default)]
    path: String,
    #[serde(default)]
    body: Value,
    #[serde(default)]
    headers: Vec<String>,
}

async fn published_outline(app: &Url) -> Option<Outline> {
    let response = Session::new(app.clone(), &Default::default())
        .request(reqwest::Method::GET, "openapi.json")
        .ok()?
        .send()
        .await
        .ok()?;
    Some(
        Document::parse(&Source::decode("openapi.json", &response.body).ok()?)
            .ok()?
            .outline(),
    )
}

/// An app that never answers has not been tried, and would meet any criterion that says what must not happen.
pub(super) fn check_reached(leg: &Leg) -> Result<()> {
    let injected = |kinds: &[Kind]| {
        leg.chaos_injected
            .iter()
            .filter(|fault| kinds.contains(&fault.kind))
            .count()
    };
    let having = |key| leg.events.iter().filter_map(move |event| event.get(key));
    let is_answered = having("status").count() > injected(&[Kind::Error]);
    match having("error").nth(injected(&[Kind::Timeout, Kind::PartialResponse])) {
        Some(cause) if !is_answered => Err(format!(
            "the app answered no request: {}",
            json::plain(cause)
        )),
        _ => Ok(()),
    }
}

impl Visitor<'_> {
    pub(super) async fn arrive(
        &self,
        stage: &Stage,
        detours: &Detours,
        scenes: &[Scene<'_>],
    ) -> Result<Visit<'_>> {
        let app = stage
            .base_url
            .as_ref()
            .ok_or("there is no base URL; give `--base-url`")?;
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
        let topic: String = scenes
            .iter()
            .map(|scene| scene.story.briefing().to_string())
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
        Ok(Visit {
            visitor: self,
            app: app.clone(),
            session: Session::new(detours.to(app).clone(), &stage.actor),
            chat,
        })
    }
}

impl Visit<'_> {
    pub(super) async fn pursue(
        &mut self,
        briefing: &str,
        leg: &mut Leg,
        veil: &mut Veil,
        tokens: &mut Tokens,
    ) -> Result<()> {
        let steps = self.visitor.steps;
        self.chat.say(format!(
            "You are this user, and may make up to {steps} requests for this intent: {briefing}"
        ));
        let is_known = |next: Move| {
            if ACTIONS.contains(&&*next.action) {
                Ok(next)
            } else {
                Err("it names no known action".into())
            }
        };
        for made in 0..=steps {
            let next = self
                .visitor
                .model
                .ask(&mut self.chat, tokens, is_known)
                .await;
            let next = next.map_err(|cause| {
                if made > 0 {
                    format!("{cause} (after request {made})")
                } else {
                    cause
                }
            })?;
            leg.thoughts.push(veil.text(&next.thought));
            if next.action == FINISH || made == steps {
                let why = if next.action == FINISH {
                    "The user stopped here."
                } else {
                    "The user ran out of requests before being done."
                };
                leg.events.push(why.into());
                break;
            }
            let (asked, answered) = self.attempt(&next, veil).await;
            self.chat.say(format!(
                "The app's answer: {}\nRequests left: {}",
                quoted(&answered),
                steps - made - 1
            ));
            leg.events.push(asked.into_iter().chain(answered).collect());
        }
        Ok(())
    }

    /// What was asked and what came of it, both masked.
    async fn attempt(
        &self,
        next: &Move,
        veil: &mut Veil,
    ) -> (Map<String, Value>, Map<String, Value>) {
        let request = self
            .request(next, veil)
            .map_err(|error| setpiece_checks::error::describe(&*error));
        let mut asked = Map::from_iter([(
            "request".into(),
            veil.mask_text(&format!("{} {}", next.action, next.path))
                .into(),
        )]);
        let error = |key: &str, cause: &str, veil: &Veil| {
            Map::from_iter([(key.into(), veil.text(cause).into())])
        };
        let request = match request {
            Ok(request) => request,
            Err(cause) => return (asked, error("not_sent", &cause, veil)),
        };
        asked.extend(
            self.shown(&String::from_utf8_lossy(&request.body), veil)
                .map(|body| ("request_body".into(), body)),
        );
        let started = Instant::now();
        let mut answered = match self
            .session
            .send(&request)
            .await
            .map_err(|error| setpiece_checks::error::describe(&error))
        {
            Ok(response) => self.observe(&response, veil),
            Err(cause) => error("error", &cause, veil),
        };
        answered.insert(
            "duration_ms".into(),
            (started.elapsed().as_millis() as u64).into(),
        );
        (asked, answered)
    }

    fn request(
        &self,
        next: &Move,
        veil: &Veil,
    ) -> std::result::Result<Request, Box<dyn std::error::Error>> {
        let mut secrets = Scope::default();
        secrets.set("secret", veil.revealed());
        let (method, link) = (
            parse_method(&next.action)?,
            secrets.fill(next.path.trim(), Place::Url)?,
        );
        // The app's own links lead to the app, and have to go through the proxy as well.
        let mut request = match path_under(&link, &self.app.origin().ascii_serialization()) {
            Some(path) => self.session.follow(method, path)?,
            None if Url::parse(&link).is_ok()
                || path_under(&link, self.app.path().trim_end_matches('/')).is_some() =>
            {
                self.session.follow(method, &link)?
            }
            None => self.session.request(method, &link)?,
        };
        for header in next
            .headers
            .iter()
            .filter(|header| !header.trim().is_empty())
        {
            let (name, value) = header
                .split_once(':')
                .ok_or("a header is written as `Name: value`")?;
            // These could reach another site on the same server, or make two requests of one.
            if !["host", "content-length", "transfer-encoding"]
                .contains(&&*name.trim().to_lowercase())
            {
                request.set_header(name.trim(), &secrets.fill(value.trim(), Place::Text)?)?;
            }
        }
        let body = if next.body.is_null() {
            String::new()
        } else {
            json::plain(&next.body)
        };
        if !body.trim().is_empty() && request.method != reqwest::Method::GET {
            request.set_text_body(&body, |body, place| secrets.fill(body, place))?;
        }
        Ok(request)
    }

    fn observe(&self, response: &Response, veil: &mut Veil) -> Map<String, Value> {
        let cookies = response
            .headers
            .get_all(SET_COOKIE)
            .iter()
            .filter_map(|cookie| cookie.to_str().ok());
        cookies.for_each(|cookie| veil.learn_cookies(cookie));
        let body = self
            .shown(&response.text(), veil)
            .map(|body| ("response_body".to_owned(), body));
        let headers = ["location", "link", "retry-after", "content-disposition"]
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), self.shown(&response.header(name)?, veil)?)));
        [("status".to_owned(), response.status.as_u16().into())]
            .into_iter()
            .chain(headers)
            .chain(body)
            .collect()
    }

    /// It is masked before it is cut, so that no half of a credential is left.
    fn shown(&self, body: &str, veil: &mut Veil) -> Option<Value> {
        let masked = veil.mask(json::lenient(body).unwrap_or_else(|_| body.into()));
        let (text, limit) = (json::plain(&masked), self.visitor.body_limit);
        match text.chars().count() {
            0 => None,
            length if length > limit => Some(
                json!({ "start": shortened(&text, limit), "characters_left_out": length - limit }),
            ),
            _ => Some(masked),
        }
    }
}
