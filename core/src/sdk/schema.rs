//! The reply to `discover`, and a recipe's fit with it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::failure::{Failure, FailureCode, Reach};
use crate::json;
use crate::recipe::Structure;
use setpiece_common::text::suggest;

/// The models that an endpoint knows.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Schema {
    /// The version of the protocol.
    pub version: String,
    /// What the SDK says about itself.
    #[schema(value_type = Value)]
    pub sdk: Value,
    /// The field that ties a record to its tenant, if the app has one.
    pub scope_field: Option<String>,
    /// The models that it has factories for.
    pub models: Vec<Model>,
}

/// A kind of record that an endpoint can create.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Model {
    /// The name that recipes use.
    pub name: String,
    /// As the SDK describes them, each with a `name`.
    #[serde(default)]
    #[schema(value_type = Vec<Value>)]
    pub fields: Vec<Value>,
}

impl Model {
    /// The names of the model's fields.
    pub fn field_names(&self) -> Vec<&str> {
        self.fields
            .iter()
            .filter_map(|field| field["name"].as_str())
            .collect()
    }
}

impl Schema {
    pub(super) fn parse(body: &[u8]) -> Result<Self, Failure> {
        let reply = json::lenient(&setpiece_common::body::text(body)).unwrap_or_default();
        let version = reply["version"]
            .as_str()
            .map_or_else(|| reply["version"].to_string(), str::to_owned);
        if version.starts_with('2') {
            let message = "the endpoint speaks protocol 2.0, in which it holds the scenarios itself. Setpiece speaks protocol 1: use an SDK release that does";
            return Err(Failure::new(
                FailureCode::UnsupportedProtocol,
                Reach::TurnedAway,
                message,
            ));
        }
        let models = Deserialize::deserialize(&reply["schema"]["models"]).map_err(|_| {
            Failure::new(FailureCode::InvalidReply, Reach::TurnedAway, "the reply to `discover` has no `schema.models`, so this is not an SDK endpoint. Check the URL's path, which is often /api/autonoma")
        })?;
        Ok(Self {
            version,
            sdk: reply["sdk"].clone(),
            scope_field: reply["schema"]["scopeField"].as_str().map(str::to_owned),
            models,
        })
    }

    fn model(&self, name: &str) -> Option<&Model> {
        self.models.iter().find(|model| model.name == name)
    }

    /// Fails if the endpoint lacks one of these models. One that lists none at all is trusted to
    /// know them.
    pub fn check<'a>(&self, models: impl IntoIterator<Item = &'a String>) -> Result<(), Failure> {
        let unknown: Vec<_> = models
            .into_iter()
            .filter(|name| !self.models.is_empty() && self.model(name).is_none())
            .take(20)
            .collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let named: Vec<_> = unknown
            .iter()
            .map(|name| {
                format!(
                    "`{name}`{}",
                    suggest(name, self.models.iter().map(|model| model.name.as_str()))
                )
            })
            .collect();
        Err(Failure::new(
            FailureCode::UnknownModel,
            Reach::TurnedAway,
            format!(
                "nothing was sent, since the endpoint has no factory for the model {}",
                named.join(", nor for ")
            ),
        ))
    }

    /// One line for each model or field that the endpoint does not list.
    pub fn warnings(&self, structure: &Structure) -> Vec<String> {
        let mut warnings = Vec::new();
        for (name, shape) in &structure.models {
            let Some(model) = self.model(name) else {
                if !self.models.is_empty() {
                    warnings.push(format!("the endpoint lists no model `{name}`"));
                }
                continue;
            };
            let known = model.field_names();
            for field in &shape.fields {
                if !known.is_empty() && !known.contains(&field.as_str()) {
                    let hint = suggest(field, known.iter().copied());
                    warnings.push(format!(
                        "the endpoint lists no field `{name}.{field}`{hint}"
                    ));
                }
            }
        }
        warnings
    }
}
