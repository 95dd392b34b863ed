//! The model as the user: it asks for one step at a time, through HTTP or in a browser.

use serde_json::{Value, json};
use setpiece_checks::http::Session;
use setpiece_contracts::openapi::Outline;
use tokio::sync::OnceCell;

use super::browser_user::{self, BrowserUser, Browsing};
use super::environment::{Environment, Proxies};
use super::exchange::{Body, Exchange, NextAction};
use super::http_user::{self, HttpUser, SEARCH};
use super::operations;
use crate::chat::{Chat, Tokens, object_schema, quoted};
use crate::composition::LeafStory;
use crate::error::{ActError, UnusableAnswer};
use crate::model::Model;
use crate::redactor::ModelRedactor;
use crate::trajectory::Leg;

const READ: &str = "READ";
const FINISH: &str = "FINISH";

pub struct ModelActor<'a> {
    pub model: &'a Model,
    /// The most steps for one story.
    pub steps: u16,
    /// The most characters of a body or a page that are shown at once.
    pub body_limit: usize,
    /// If it is empty, the app is asked for its `openapi.json`.
    pub outline: OnceCell<Outline>,
    /// With this, the model acts in a browser.
    pub browsing: Option<Browsing>,
}

enum User<'a> {
    Http(HttpUser, &'a Outline),
    Browser(BrowserUser<'a>),
}

/// It lasts through all parts of a sequence, with its login and the model's memory.
pub struct ModelSession<'a> {
    actor: &'a ModelActor<'a>,
    user: User<'a>,
    chat: Chat,
    /// The last body or page of the current leg.
    last_body: Option<RecordedBody>,
}

/// A body, and where the leg has it.
struct RecordedBody {
    event: usize,
    key: &'static str,
    body: Body,
}

impl User<'_> {
    fn actions(&self) -> Vec<&'static str> {
        let own = match self {
            Self::Http(..) => &http_user::ACTIONS[..],
            Self::Browser(_) => &browser_user::ACTIONS[..],
        };
        [own, &[READ, FINISH]].concat()
    }

    /// What its steps are called.
    fn steps_name(&self) -> &'static str {
        match self {
            Self::Http(..) => "requests",
            Self::Browser(_) => "actions",
        }
    }

    fn new_chat(&self, model: &Model) -> Chat {
        let (instructions, own_fields) = match self {
            Self::Http(..) => (
                include_str!("../../prompts/actor.md"),
                http_user::answer_fields(),
            ),
            Self::Browser(_) => (
                include_str!("../../prompts/browser-actor.md"),
                browser_user::answer_fields(),
            ),
        };
        let mut fields = vec![
            ("thought", json!({ "type": "string" })),
            (
                "action",
                json!({ "type": "string", "enum": self.actions() }),
            ),
        ];
        fields.extend(own_fields);
        Chat::new(
            &model.name,
            instructions.into(),
            "move",
            object_schema(fields),
        )
    }
}

impl ModelActor<'_> {
    pub(super) async fn start(
        &self,
        environment: &Environment,
        proxies: &Proxies,
        leaves: &[LeafStory<'_>],
    ) -> Result<ModelSession<'_>, ActError> {
        let app = environment.base_url.as_ref().ok_or(ActError::NoBaseUrl)?;
        let address = proxies.url_for(app);
        let (user, introduction) = match &self.browsing {
            Some(browsing) => {
                let user = browsing.open(app, address, &environment.actor, self.body_limit);
                (User::Browser(user.await?), browsing.introduction())
            }
            None => {
                let find = async || operations::published_outline(app).await.unwrap_or_default();
                let outline = self.outline.get_or_init(find).await;
                let briefings = leaves.iter().map(|leaf| leaf.story.briefing().to_string());
                let introduction = operations::introduction(outline, &String::from_iter(briefings));
                let user = HttpUser {
                    app: app.clone(),
                    session: Session::new(address.clone(), &environment.actor),
                    body_limit: self.body_limit,
                };
                (User::Http(user, outline), introduction)
            }
        };
        let mut chat = user.new_chat(self.model);
        if let Some(introduction) = introduction {
            chat.say(introduction);
        }
        Ok(ModelSession {
            actor: self,
            user,
            chat,
            last_body: None,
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
        let (steps, steps_name) = (self.actor.steps, self.user.steps_name());
        self.last_body = None;
        if let User::Browser(browser) = &mut self.user {
            let exchange = browser.first_look(redactor).await?;
            let answer = self.record(exchange, String::new(), leg);
            self.chat.say(answer);
        }
        self.chat.say(format!(
            "You are this user, and may make up to {steps} {steps_name} for this intent: {briefing}"
        ));
        for made in 0..=steps {
            let next = self.ask(made, tokens).await?;
            let thought = redactor.text(&next.thought);
            if next.action == FINISH {
                leg.add("The user stopped here.".into(), thought);
                break;
            }
            if made == steps {
                let event = format!("The user ran out of {steps_name} before being done.");
                leg.add(event.into(), thought);
                break;
            }
            // A search and a further part are no events, since nothing happens in the app.
            let answer = match (next.action.as_str(), &mut self.user) {
                (READ, _) => self.read_on(leg, redactor),
                (SEARCH, User::Http(_, outline)) => operations::search(outline, &next.path),
                (_, User::Http(http, _)) => {
                    let exchange = http.send(&next, redactor).await;
                    self.record(exchange, thought, leg)
                }
                (_, User::Browser(browser)) => {
                    let exchange = browser.carry_out(&next, redactor).await?;
                    self.record(exchange, thought, leg)
                }
            };
            let left = steps - made - 1;
            self.chat
                .say(format!("{answer}\nYou have {left} {steps_name} left."));
        }
        Ok(())
    }

    async fn ask(&mut self, steps_made: u16, tokens: &mut Tokens) -> Result<NextAction, ActError> {
        let actions = self.user.actions();
        let is_known = |next: NextAction| {
            if actions.contains(&&*next.action) {
                Ok(next)
            } else {
                Err(UnusableAnswer::UnknownAction)
            }
        };
        match self.actor.model.ask(&mut self.chat, tokens, is_known).await {
            Ok(next) => Ok(next),
            Err(error) if steps_made == 0 => Err(ActError::Model(error)),
            Err(error) => Err(ActError::ModelMidway {
                error,
                requests_made: steps_made,
            }),
        }
    }

    /// Adds the step to the leg, and gives what the model is to be told of it.
    fn record(&mut self, exchange: Exchange, thought: String, leg: &mut Leg) -> String {
        let event = leg.events.len();
        let answer = format!("The app's answer: {}", quoted(&exchange.answered));
        if let Some((key, body)) = exchange.body {
            self.last_body = Some(RecordedBody { event, key, body });
        }
        if let Some(screenshot) = exchange.screenshot {
            leg.screenshots.insert(event, screenshot);
        }
        let fields = exchange.asked.into_iter().chain(exchange.answered);
        leg.add(Value::from_iter(fields), thought);
        answer
    }

    /// The part is also added to its event, so that a body which was read to its end counts as whole.
    fn read_on(&mut self, leg: &mut Leg, redactor: &ModelRedactor) -> String {
        let unread = self.last_body.as_mut().filter(|it| it.body.left_out() > 0);
        let Some(RecordedBody { event, key, body }) = unread else {
            return "There is no more to read.".into();
        };
        let part = redactor.text(&body.next_part());
        leg.events[*event][*key] = body.recorded();
        let answer = json!({ "next_part": part, "characters_left_out": body.left_out() });
        format!("The app's answer goes on: {}", quoted(&answer))
    }
}
