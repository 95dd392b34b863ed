//! What each tool takes. The comments are shown to the agent.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    /// The path or the URL of a Swagger 2.0 or OpenAPI 3 document, JSON or YAML.
    pub spec: String,
    /// Only operations with all these words in their method, path, id, summary or tags.
    pub search: Option<String>,
    /// Only operations with this tag.
    pub tag: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Digest {
    /// The path or the URL of a Swagger 2.0 or OpenAPI 3 document, JSON or YAML.
    pub spec: String,
    /// Only operations with all these words in their method, path, id, summary or tags.
    pub search: Option<String>,
    /// Only operations with this tag.
    pub tag: Option<String>,
    /// From 1. A page has 100 operations, or 10 with `details`.
    pub page: Option<u32>,
    /// Also give each operation's parameters, body, responses, examples and schemas.
    #[serde(default)]
    pub details: bool,
    /// Give only what this `$ref` stands for, such as one from `schemasLeftOut`.
    pub schema: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// The contract's text.
    pub yaml: String,
    /// The scenario that it will be run with, if it uses that scenario's variables.
    pub scenario: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Save {
    /// The contract's text.
    pub yaml: String,
    /// Replace a saved contract of the same name.
    #[serde(default)]
    pub overwrite: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Execute {
    /// The path of a contract, or of a folder of them. Give this or `yaml`.
    pub file: Option<String>,
    /// A contract's text.
    pub yaml: Option<String>,
    /// Where requests go, in place of the contract's `baseUrl`.
    pub base_url: Option<String>,
    /// A Setpiece scenario to bring up first, log in with, and tear down afterwards.
    pub scenario: Option<String>,
    pub app: Option<String>,
    /// The path or the URL of an OpenAPI document to check each answer against.
    pub openapi: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Crawl {
    /// The page to start from. The crawl stays within its origin.
    pub url: String,
    /// By default 5, since one page may have hundreds of elements.
    pub max_pages: Option<u16>,
    /// For the whole crawl. By default, 2m.
    pub time_limit: Option<String>,
    /// An address that has one of these texts in its path or query is not loaded.
    #[serde(default)]
    pub skip: Vec<String>,
    /// Other origins that pages may load scripts, styles and data from.
    #[serde(default)]
    pub allow_origins: Vec<String>,
    /// A Setpiece scenario to bring up first, log in with, and tear down afterwards.
    pub scenario: Option<String>,
    pub app: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Intent {
    /// What you want to do, in free words.
    #[serde(default)]
    pub intent: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Id {
    pub id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Instantiate {
    /// Such as CONTRACT_ANCHOR.
    pub id: String,
    /// Values for the playbook's parameters.
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OfApp {
    /// By default, the only app.
    pub app: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Up {
    pub scenario: String,
    pub app: Option<String>,
    pub deployment: Option<String>,
    /// When it is torn down unasked. By default, 1h.
    pub ttl: Option<String>,
}
