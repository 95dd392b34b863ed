//! The bodies of the three requests.

use serde_json::value::RawValue;

use super::reply::Reply;
use crate::ids::InstanceId;
use crate::recipe::{Recipe, Values};

/// The body of every `discover`.
pub const DISCOVER_REQUEST: &str = r#"{"action":"discover"}"#;

/// What a `down` sends back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DownForm {
    /// The records and the token, as the protocol has it.
    WithRefs,
    /// The token alone, which is all that the SDKs read. It is for endpoints with a low body limit.
    TokenOnly,
}

/// The body of the `up` that creates the instance `id`.
pub fn up_request(recipe: &Recipe, values: &Values, id: InstanceId) -> String {
    let mut body = String::from(r#"{"action":"up","create":"#);
    recipe.fill(values, &mut body);
    end_request(body, id)
}

/// The body of the `down` that removes what `reply` describes.
pub fn down_request(reply: &Reply, id: InstanceId, form: DownForm) -> String {
    let mut body = String::with_capacity(reply.size() + 100);
    body.push_str(r#"{"action":"down""#);
    if form == DownForm::WithRefs {
        body.push_str(r#","refs":"#);
        body.push_str(reply.refs().map_or("{}", RawValue::get));
    }
    if let Some(token) = reply.token() {
        body.push_str(r#","refsToken":"#);
        body.push_str(token);
    }
    end_request(body, id)
}

fn end_request(mut body: String, id: InstanceId) -> String {
    body.push_str(r#","testRunId":""#);
    body.push_str(id.public().hyphenated().encode_lower(&mut [0; 36]));
    body.push_str(r#""}"#);
    body
}
