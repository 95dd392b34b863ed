//! The model's actions in a browser.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::{Value, json};
use setpiece_browser::{Access, Browser, BrowserError, Effects, Tab};
use setpiece_checks::http::Actor;
use setpiece_checks::scope::Place;
use setpiece_common::text::suggest;
use url::Url;

use super::exchange::{Exchange, NextAction};
use super::observation::{Observer, Show};
use crate::chat::quoted;
use crate::redactor::ModelRedactor;

pub(super) const ACTIONS: [&str; 8] = [
    "GO", "CLICK", "FILL", "SELECT", "UPLOAD", "PRESS", "SCROLL", "WAIT",
];

/// The browser that all of a run's trajectories share, each in a context of its own.
pub struct Browsing {
    pub browser: Browser,
    /// Other origins that pages may load scripts, styles and data from.
    pub other_origins: Vec<Url>,
    /// The only files that the model can upload, by their names.
    pub uploads: BTreeMap<String, PathBuf>,
}

/// It lasts through all parts of a sequence, with its tab.
pub(super) struct BrowserUser<'a> {
    browsing: &'a Browsing,
    tab: Tab,
    observer: Observer,
    has_started: bool,
}

/// What the model's answer has beside its thought and its action.
pub(super) fn answer_fields() -> Vec<(&'static str, Value)> {
    vec![
        ("ref", json!({ "type": "integer" })),
        ("text", json!({ "type": "string" })),
    ]
}

impl Browsing {
    /// `address` is where the browser reaches the app, which with chaos is a proxy.
    pub(super) async fn open(
        &self,
        app: &Url,
        address: &Url,
        actor: &Actor,
        page_limit: usize,
    ) -> Result<BrowserUser<'_>, BrowserError> {
        let access = Access {
            app: address.clone(),
            behind_proxy: (address != app).then(|| app.clone()),
            other_origins: self.other_origins.clone(),
            read_only_skips: None,
        };
        Ok(BrowserUser {
            browsing: self,
            tab: self.browser.open(access, actor).await?,
            observer: Observer::new(page_limit),
            has_started: false,
        })
    }

    pub(super) fn introduction(&self) -> Option<String> {
        let names: Vec<_> = self.uploads.keys().collect();
        (!names.is_empty()).then(|| format!("The files that you can upload: {}", quoted(&names)))
    }
}

impl BrowserUser<'_> {
    /// Opens the app. A later part of a sequence starts on the page where the one before has ended.
    pub async fn first_look(
        &mut self,
        redactor: &mut ModelRedactor,
    ) -> Result<Exchange, BrowserError> {
        let mut exchange = Exchange::default();
        let (action, effects) = if self.has_started {
            let effects = Effects {
                status: self.tab.status(),
                ..Effects::default()
            };
            ("Look at the page", effects)
        } else {
            ("Open the app", self.tab.go_to(&self.tab.access.app).await?)
        };
        self.has_started = true;
        exchange.asked.insert("action".into(), action.into());
        self.observer
            .observe(&self.tab, effects, Show::Page, &mut exchange, redactor)
            .await?;
        Ok(exchange)
    }

    /// An action that the page does not allow is recorded as not done, and the model may try another.
    pub async fn carry_out(
        &mut self,
        next: &NextAction,
        redactor: &mut ModelRedactor,
    ) -> Result<Exchange, BrowserError> {
        let mut exchange = Exchange::default();
        let action = redactor.mask_text(&self.describe(next));
        exchange.asked.insert("action".into(), action.into());
        if matches!(next.action.as_str(), "FILL" | "SELECT" | "UPLOAD") {
            let text = self
                .observer
                .mask_typed(next.reference, &next.text, redactor);
            exchange.asked.insert("text".into(), text);
        }

        let started = Instant::now();
        let effects = match self.perform(next, redactor).await {
            Ok(effects) => effects,
            Err(error) if error.is_recoverable() => {
                exchange.answer("not_done", redactor.text(&error.to_string()));
                Effects::default()
            }
            Err(error) => return Err(error),
        };
        let duration_ms = started.elapsed().as_millis() as u64;
        let show = match next.action.as_str() {
            "FILL" | "SELECT" | "UPLOAD" | "SCROLL" => Show::Changes,
            _ => Show::Page,
        };
        self.observer
            .observe(&self.tab, effects, show, &mut exchange, redactor)
            .await?;
        exchange.answer("duration_ms", duration_ms);
        Ok(exchange)
    }

    /// The action in words, since a reference means nothing to the judge.
    fn describe(&self, next: &NextAction) -> String {
        let control = self.observer.describe(next.reference);
        let text = &next.text;
        match next.action.as_str() {
            "GO" => format!("Go to {text}"),
            "CLICK" => format!("Click {control}"),
            "FILL" => format!("Fill in {control}"),
            "SELECT" => format!("Choose in {control}"),
            "UPLOAD" => format!("Upload to {control}"),
            "PRESS" => format!("Press {text}"),
            "SCROLL" if next.reference > 0 => format!("Scroll to {control}"),
            "SCROLL" => format!("Scroll {text}"),
            _ => "Wait".into(),
        }
    }

    async fn perform(
        &self,
        next: &NextAction,
        redactor: &ModelRedactor,
    ) -> Result<Effects, BrowserError> {
        let (tab, reference) = (&self.tab, next.reference);
        let with_secrets = |place| {
            let filled = redactor.handles().fill(&next.text, place);
            filled.map_err(|error| BrowserError::NotPossible(error.to_string()))
        };
        match next.action.as_str() {
            "GO" => match tab.access.app.join(with_secrets(Place::Url)?.trim()) {
                Ok(url) => tab.go_to(&url).await,
                Err(error) => Err(BrowserError::NotPossible(error.to_string())),
            },
            "CLICK" => tab.click(reference).await,
            "FILL" => tab.fill(reference, &with_secrets(Place::Text)?).await,
            "SELECT" => tab.select(reference, &with_secrets(Place::Text)?).await,
            "UPLOAD" => tab.upload(reference, self.file_named(&next.text)?).await,
            "PRESS" => tab.press(&next.text).await,
            "SCROLL" if reference > 0 => tab.scroll_to(reference).await,
            "SCROLL" => tab.scroll(&next.text).await,
            _ => tab.wait().await,
        }
    }

    fn file_named(&self, name: &str) -> Result<&PathBuf, BrowserError> {
        let uploads = &self.browsing.uploads;
        uploads.get(name).ok_or_else(|| {
            let hint = suggest(name, uploads.keys().map(String::as_str));
            BrowserError::NotPossible(format!("`--upload` has given no file of that name{hint}"))
        })
    }
}
