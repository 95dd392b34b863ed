//! The reply to `discover`.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::failure::{Failure, FailureCode, Reach};
use crate::json;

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
    /// Its `up` is all or nothing, and its `down` needs only the `testRunId`.
    #[serde(default)]
    pub down_by_test_run_id: bool,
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

    pub(super) fn required_fields(&self) -> Vec<&str> {
        let required = self
            .fields
            .iter()
            .filter(|field| field["isRequired"] == true);
        required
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
            down_by_test_run_id: reply["setpiece"]["downByTestRunId"] == true,
        })
    }

    /// Whether it is Setpiece's own endpoint for a database.
    pub fn is_built_in(&self) -> bool {
        self.sdk["orm"] == "setpiece"
    }
}
