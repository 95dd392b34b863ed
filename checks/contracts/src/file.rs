//! A contract as it is written. These types also make its JSON Schema, so their comments are its help.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use setpiece_checks::yaml::{At, Yaml};

/// Chained HTTP steps, for `setpiece contract run`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(title = "Setpiece contract")]
pub struct File {
    pub name: String,
    #[allow(dead_code, reason = "for the file's readers")]
    pub description: Option<String>,
    /// Where requests go. `--base-url` overrides it.
    pub base_url: Option<At<String>>,
    /// The Setpiece app whose scenarios `credentialTag` names.
    pub app_tag: Option<String>,
    /// Who acts: SETPIECE_CREDENTIAL_<TAG> if that is set, or else an instance of the scenario of this name.
    pub credential_tag: Option<String>,
    /// Values for tokens. Each may use the ones before it.
    #[serde(default)]
    pub variables: Entries<At<Yaml>>,
    /// Sent with every step.
    #[serde(default)]
    pub headers: Entries<At<Yaml>>,
    pub steps: Vec<At<Step>>,
    /// Run at the end whatever happened, with what was extracted until then.
    #[serde(default)]
    pub finally: Vec<At<Step>>,
    /// In a project's login contract: what the login has beside the cookies that the steps are given.
    #[serde(default)]
    pub login: Login,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Login {
    /// Sent with each request to the app.
    #[serde(default)]
    pub headers: Entries<At<Yaml>>,
    /// Put into the browser's local storage. A map or a list is stored as JSON.
    #[serde(default)]
    pub local_storage: Entries<At<Yaml>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Step {
    pub name: Option<String>,
    /// By default, GET.
    #[serde(default, deserialize_with = "even_if_null")]
    #[schemars(with = "String", skip_serializing_if = "Option::is_none")]
    pub method: Option<At<String>>,
    /// Goes after the base URL. A path that is exactly one token is taken as a link.
    pub path: At<String>,
    /// A list repeats its parameter.
    #[serde(default)]
    pub query: Entries<At<Yaml>>,
    #[serde(default)]
    pub headers: Entries<At<Yaml>>,
    /// Text to send as it is, or YAML that becomes JSON.
    pub body: Option<At<Yaml>>,
    /// Fields to send URL-encoded, in place of `body`.
    #[serde(default)]
    pub form: Entries<At<Yaml>>,
    /// A file to send as the body, byte for byte. Its path starts from the contract's folder.
    pub body_file: Option<At<String>>,
    /// Fields to send as multipart/form-data. Each is text, `{file: PATH}` or a list of those. A map may also have `filename` and `type`, and `text` in place of `file`.
    #[serde(default)]
    pub multipart: Entries<At<Yaml>>,
    /// Follows redirects within the origin, as a browser does. The conditions are about the last answer.
    #[serde(default)]
    pub follow_redirects: bool,
    /// Another actor for this step alone. `none` sends no login.
    pub credential_tag: Option<String>,
    /// A status, a class such as 4xx, or a list of those. By default, 2xx.
    #[serde(default, deserialize_with = "even_if_null")]
    #[schemars(with = "Yaml", skip_serializing_if = "Option::is_none")]
    pub expect: Option<At<Yaml>>,
    /// By header: a value that it must equal, or conditions.
    #[serde(default, deserialize_with = "not_blank")]
    pub expect_headers: Entries<At<Yaml>>,
    /// By JSONPath: a value that it must equal, or conditions (equals, not, each, contains, matches, exists, type, length, greaterThan, lessThan).
    #[serde(default, deserialize_with = "not_blank")]
    pub expect_json: Entries<At<Yaml>>,
    /// By `css:SELECTOR` or `css:SELECTOR@attribute`: text that it must equal, or conditions.
    #[serde(default, deserialize_with = "not_blank")]
    pub expect_html: Entries<At<Yaml>>,
    /// Text that the body must equal, or conditions.
    #[serde(default, deserialize_with = "even_if_null")]
    #[schemars(with = "Yaml", skip_serializing_if = "Option::is_none")]
    pub expect_body: Option<At<Yaml>>,
    /// By variable: a JSONPath, `header:NAME`, `cookie:NAME`, `css:SELECTOR`, `css:SELECTOR@attribute`, `regex:PATTERN` or `link:REL`. The first match counts.
    #[serde(default)]
    pub extract: Entries<At<String>>,
    /// Sends the step again until it passes.
    pub retry: Option<At<Retry>>,
    /// For one request. By default, 30s.
    pub timeout: Option<At<String>>,
    /// Why this step is not sent.
    pub skip: Option<At<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    /// How long to go on, such as 10s.
    #[serde(rename = "for")]
    pub time_limit: String,
    /// The pause between tries. By default, 200ms.
    pub every: Option<String>,
}

/// A part of `multipart` that is more than a field's text.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FormPart {
    pub file: Option<String>,
    pub text: Option<String>,
    pub filename: Option<String>,
    #[serde(rename = "type")]
    pub content_type: Option<String>,
}

/// A key with nothing after it is unfinished, and must not pass for one that was left out.
fn even_if_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<At<T>>, D::Error> {
    At::deserialize(deserializer).map(Some)
}

/// Conditions that were forgotten, or indented too little, would let any answer pass.
fn not_blank<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Entries<At<Yaml>>, D::Error> {
    Option::deserialize(deserializer)?.ok_or_else(|| {
        D::Error::custom("there is no condition under this key; add one, or remove the key")
    })
}

/// A map, in the order in which it was written.
#[derive(JsonSchema)]
#[schemars(inline, with = "std::collections::BTreeMap<String, T>")]
pub struct Entries<T>(pub Vec<(String, T)>);

impl<T> Default for Entries<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for InOrder<T> {
            type Value = Entries<T>;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut entries = Vec::new();
                while let Some(entry) = map.next_entry()? {
                    entries.push(entry);
                }
                Ok(Entries(entries))
            }
        }
        deserializer.deserialize_map(InOrder(PhantomData))
    }
}

/// The JSON Schema of a contract, for editors.
pub fn json_schema() -> Value {
    schemars::schema_for!(File).to_value()
}
