//! Running a contract to log someone in.

use serde_json::{Map, Value, json};
use setpiece_checks::error::describe;
use setpiece_checks::http::Actor;
use setpiece_checks::report::{Check, Outcome};
use setpiece_checks::scope::Place;
use setpiece_checks::yaml::{At, Yaml};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::contract::Contract;
use crate::file::Entries;
use crate::run::Actors;
use crate::values::{FillError, Values};

impl Contract {
    /// Sends the steps as `stranger`. Gives the cookies that they were given, and what the file
    /// declares under `login`, in the form of an endpoint's `auth`.
    pub async fn log_in(&self, base_url: &Url, stranger: Actor) -> Result<Value, Check> {
        let actors = Actors {
            main: stranger,
            ..Actors::default()
        };
        let never = CancellationToken::new();
        let (check, ending) = self.run_to_end(base_url, &actors, None, &never).await;
        let Some((session, values)) = ending.filter(|_| check.outcome == Outcome::Passed) else {
            return Err(check);
        };
        let unusable = |cause: String| Check::not_carried_out(&self.name, &self.file, cause);
        let declared =
            |entries| filled(entries, &values).map_err(|error| unusable(describe(&error)));
        let cookies = session.described_cookies();
        let headers = declared(&self.login.headers)?;
        let storage = declared(&self.login.local_storage)?;
        if cookies.is_empty() && headers.is_empty() && storage.is_empty() {
            return Err(unusable(
                "the steps passed, but were given no cookie. For a token, extract it and put it under `login`, in `headers` or `localStorage`".into(),
            ));
        }

        let mut origins = Vec::new();
        if !storage.is_empty() {
            let item = |(name, value)| json!({ "name": name, "value": value });
            let items: Vec<Value> = storage.into_iter().map(item).collect();
            let origin = base_url.origin().ascii_serialization();
            origins.push(json!({ "origin": origin, "localStorage": items }));
        }
        Ok(json!({ "cookies": cookies, "headers": headers, "origins": origins }))
    }
}

/// A map or a list becomes JSON, which is how apps keep those in local storage.
fn filled(entries: &Entries<At<Yaml>>, values: &Values) -> Result<Map<String, Value>, FillError> {
    let mut filled = Map::new();
    for (name, template) in &entries.0 {
        let text = match template.text() {
            Some(text) => values.fill(text, Place::Text)?,
            None => values.scope.fill_value(&template.to_json())?.to_string(),
        };
        filled.insert(name.clone(), text.into());
    }
    Ok(filled)
}
