//! Finding the answer in a model's message. Not every server holds a model to the format that we ask for.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use setpiece_checks::wording::explain;
use setpiece_common::json::regex;
use setpiece_common::text::shortened;

use crate::error::UnusableAnswer;

/// How many braces are tried as the start of an object.
const MOST_STARTS: usize = 200;

/// A message's text, without the model's reasoning. `content` is text, or a list of parts.
pub(crate) fn text_of(content: &Value) -> Option<String> {
    let mut text = String::new();
    match content {
        Value::String(whole) => text += whole,
        Value::Array(parts) => {
            for part in parts {
                let is_text = matches!(part["type"].as_str(), Some("text" | "output_text") | None);
                if is_text {
                    text += part["text"].as_str().or(part.as_str()).unwrap_or_default();
                }
            }
        }
        _ => return None,
    }
    Some(without_thoughts(&text).trim().to_owned())
}

/// Reasoning often holds a draft of the answer, which must not be taken for the answer itself.
fn without_thoughts(mut text: &str) -> &str {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?i)[<\[◁](/?)(?:think|thinking|thoughts?|reasoning|reflection|scratchpad)[>\]▷]")
    });
    // The marks may also be inside an answer, as part of a quote.
    while serde_json::from_str::<&RawValue>(text).is_err() && MARK.is_match(text) {
        // Some chat templates write the opening mark themselves, so the message has only the closing one.
        match MARK
            .captures_iter(text)
            .find(|mark| &mark[1] == "/")
            .and_then(|mark| mark.get(0))
        {
            Some(end) => text = &text[end.end()..],
            // The model stopped in the middle of its reasoning.
            None => return "",
        }
    }
    text
}

/// The one JSON object of the right shape, whatever prose or fences are around it.
pub(crate) fn parse_answer<T: DeserializeOwned>(text: &str) -> Result<T, UnusableAnswer> {
    let mut found: Option<(Value, T)> = None;
    let mut problem = UnusableAnswer::NoObject;
    for object in objects_in(text) {
        let answer = match serde_json::from_str(object) {
            Ok(answer) => answer,
            Err(error) => {
                problem = UnusableAnswer::WrongShape(shortened(&explain(&error.to_string()), 200));
                continue;
            }
        };
        let value = object.parse().unwrap_or_default();
        if found.as_ref().is_some_and(|(earlier, _)| *earlier != value) {
            return Err(UnusableAnswer::SeveralObjects);
        }
        found = Some((value, answer));
    }
    found.map(|(_, answer)| answer).ok_or(problem)
}

/// The JSON objects in a text that are not empty, and not inside another.
fn objects_in(mut text: &str) -> Vec<&str> {
    let mut objects = Vec::new();
    for _ in 0..MOST_STARTS {
        let Some(start) = text.find('{') else {
            break;
        };
        text = &text[start..];
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
        match values.next() {
            Some(Ok(object)) => {
                if object.get().contains(':') {
                    objects.push(object.get());
                }
                text = &text[values.byte_offset()..];
            }
            _ => text = &text[1..],
        }
    }
    objects
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(serde::Deserialize)]
    struct Answer {
        yes: bool,
    }

    fn read(content: &Value) -> Option<bool> {
        parse_answer::<Answer>(&text_of(content)?)
            .ok()
            .map(|answer| answer.yes)
    }

    #[test]
    fn the_answer_is_found_among_prose_and_never_in_reasoning() {
        for content in [
            json!(r#"<think>Perhaps {"yes": true}? No.</think>{"yes": false}"#),
            json!(r#"Perhaps {"yes": true}?</think> {"yes": false}"#),
            json!(
                "For {id}, with {\"id\": 1}:\n```JSON\n{\"yes\": false}\n```\nAsk if you need more {}."
            ),
            json!(r#"<think>Hm.</think><Thought>{"yes": true}</Thought>{"yes": false}"#),
            json!(r#"{"quote": "</think>", "yes": false}"#),
            json!([
                { "type": "thinking", "text": r#"{"yes": true}"# },
                { "type": "text", "text": r#"{"yes": "# },
                { "type": "text", "text": "false}" },
            ]),
        ] {
            assert_eq!(read(&content), Some(false), "{content}");
        }
        for text in [
            r#"<think>Perhaps {"yes": true}"#,
            r#"{"yes": true} or {"yes": false}"#,
            r#"<think>Hm.</think><think>Perhaps {"yes": true}</think> I cannot say."#,
            r#"Okay. <think>Perhaps {"yes": true} but wait"#,
            r#"<thought>Perhaps {"yes": true}</thought> I cannot say."#,
            "Yes.",
        ] {
            assert_eq!(read(&json!(text)), None, "{text}");
        }
    }
}
