//! Running the functions of `scripts/` in a page.
//!
//! They run in an isolated world, which shares the page's elements but not its scripts' variables.

use chromiumoxide_cdp::cdp::browser_protocol::dom::{BackendNodeId, ResolveNodeParams};
use chromiumoxide_cdp::cdp::browser_protocol::page::CreateIsolatedWorldParams;
use chromiumoxide_cdp::cdp::js_protocol::runtime::{
    CallArgument, CallFunctionOnParams, ExecutionContextId, SerializationOptions,
    SerializationOptionsSerialization,
};
use serde_json::Value;
use setpiece_common::json::plain;

use crate::connection::Session;
use crate::error::BrowserError;

const SOURCES: [&str; 4] = [
    include_str!("../scripts/page.js"),
    include_str!("../scripts/input.js"),
    include_str!("../scripts/names.js"),
    include_str!("../scripts/elements.js"),
];

pub(crate) struct Scripts {
    session: Session,
    main_frame: String,
}

/// A JavaScript function that passes its arguments on to the exported function of this name.
pub(crate) fn call_of(name: &str) -> String {
    // The files are modules for the linters' sake, and the browser takes only a function.
    let mut body = String::new();
    for line in SOURCES.iter().flat_map(|source| source.lines()) {
        if !line.starts_with("import ") {
            body += line.strip_prefix("export ").unwrap_or(line);
            body.push('\n');
        }
    }
    format!("function (...given) {{\n{body}return {name}(...given);\n}}")
}

impl Scripts {
    pub fn new(session: Session, main_frame: String) -> Self {
        Self {
            session,
            main_frame,
        }
    }

    /// Calls `name(argument)`, and gives its result.
    pub async fn on_page(&self, name: &str, argument: Value) -> Result<Value, BrowserError> {
        let call = call_in(self.world().await?, name, vec![by_value(argument)]);
        Ok(self.result_of(call).await?["value"].take())
    }

    /// Calls `name(element, argument)`, and gives its result.
    pub async fn on_element(
        &self,
        element: BackendNodeId,
        name: &str,
        argument: Value,
    ) -> Result<Value, BrowserError> {
        let world = self.world().await?;
        let resolve = ResolveNodeParams {
            backend_node_id: Some(element),
            execution_context_id: Some(world),
            ..Default::default()
        };
        let element = CallArgument {
            object_id: self.session.call(resolve).await?.object.object_id,
            ..Default::default()
        };
        let call = call_in(world, name, vec![element, by_value(argument)]);
        Ok(self.result_of(call).await?["value"].take())
    }

    /// Calls a function that gives a list of pairs, each of an element and a text about it.
    pub async fn described_elements(
        &self,
        name: &str,
    ) -> Result<Vec<(BackendNodeId, String)>, BrowserError> {
        let mut call = call_in(self.world().await?, name, Vec::new());
        call.return_by_value = None;
        // Only in this form does the browser tell each element's id.
        let with_ids = SerializationOptions::new(SerializationOptionsSerialization::Deep);
        call.serialization_options = Some(with_ids);
        let result = self.result_of(call).await?;

        let mut described = Vec::new();
        let pairs = result["deepSerializedValue"]["value"].as_array();
        for pair in pairs.into_iter().flatten() {
            let (element, text) = (&pair["value"][0]["value"], &pair["value"][1]["value"]);
            let id = element["backendNodeId"].as_i64().unwrap_or_default();
            described.push((BackendNodeId::new(id), plain(text)));
        }
        Ok(described)
    }

    /// The browser makes the world once for each page.
    async fn world(&self) -> Result<ExecutionContextId, BrowserError> {
        let mut create = CreateIsolatedWorldParams::new(self.main_frame.clone());
        create.world_name = Some("setpiece".into());
        Ok(self.session.call(create).await?.execution_context_id)
    }

    /// A function refuses an action by throwing an error, whose message is passed on.
    async fn result_of(&self, call: CallFunctionOnParams) -> Result<Value, BrowserError> {
        let mut answer: Value = self.session.call_as(call).await?;
        if let Some(details) = answer.get("exceptionDetails") {
            let stack = plain(&details["exception"]["description"]);
            let message = stack.lines().next().unwrap_or_default();
            let message = message.trim_start_matches("Error: ");
            return Err(BrowserError::NotPossible(message.to_owned()));
        }
        Ok(answer["result"].take())
    }
}

fn call_in(
    world: ExecutionContextId,
    name: &str,
    arguments: Vec<CallArgument>,
) -> CallFunctionOnParams {
    let mut call = CallFunctionOnParams::new(call_of(name));
    call.execution_context_id = Some(world);
    call.arguments = Some(arguments);
    call.return_by_value = Some(true);
    call.await_promise = Some(true);
    call
}

fn by_value(value: Value) -> CallArgument {
    CallArgument {
        value: Some(value),
        ..Default::default()
    }
}
