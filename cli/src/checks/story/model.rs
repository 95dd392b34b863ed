//! The language model that the environment names.

use anyhow::{Result, bail};
use setpiece_common::http::parse_url;
use setpiece_core::settings::variable;
use setpiece_stories::model::Model;

use crate::args::duration;
use crate::exit::usage;

const DEFAULT_RETRIES: u32 = 5;

/// There is no default, so nothing is sent anywhere until one is named.
pub fn model_from_env() -> Result<Model> {
    let (Some(url), Some(name)) = (variable("SETPIECE_LLM_URL"), variable("SETPIECE_LLM_MODEL"))
    else {
        bail!(
            "there is no judge: set SETPIECE_LLM_URL to an OpenAI-compatible API, such as http://localhost:8080/v1, and SETPIECE_LLM_MODEL. A key goes in SETPIECE_LLM_KEY"
        );
    };
    let url = parse_url(&url).map_err(|rule| usage(format!("SETPIECE_LLM_URL {rule}")))?;
    let retries = match variable("SETPIECE_LLM_RETRIES") {
        Some(text) => text
            .parse()
            .map_err(|_| usage("SETPIECE_LLM_RETRIES is a whole number"))?,
        None => DEFAULT_RETRIES,
    };
    let timeout = variable("SETPIECE_LLM_TIMEOUT").unwrap_or("10m".into());
    let timeout =
        duration(&timeout).map_err(|rule| usage(format!("SETPIECE_LLM_TIMEOUT: {rule}")))?;
    let key = variable("SETPIECE_LLM_KEY");
    Model::new(url, name, key.as_deref(), retries, timeout)
        .map_err(|cause| usage(format!("SETPIECE_LLM_KEY: {cause}")))
}
