//! Comparing a response with what its step expects, and extracting the step's variables from it.

use serde_json::Value;
use setpiece_checks::http::Response;
use setpiece_checks::scope::Scope;
use setpiece_common::redact::MASK;

use crate::condition::{Compare, Condition};
use crate::contract::{Assertion, Step};
use crate::failure::StepFailure;

/// Extracts first, so that `finally` can remove what a step made even if that step fails.
pub(crate) fn extract_and_verify(
    step: &Step,
    response: &Response,
    scope: &mut Scope,
) -> Result<(), StepFailure> {
    let reads_json = step.assertions.iter().any(|it| it.part.is_json())
        || step.extractions.iter().any(|(_, from)| from.is_json());
    let document = if reads_json { response.json() } else { None };

    // An assertion may compare with the old value of a variable that this step extracts again.
    let overwrites = step
        .extractions
        .iter()
        .any(|(name, _)| scope.0.contains_key(name));
    let old_scope = if overwrites {
        Some(scope.clone())
    } else {
        None
    };

    let extracted = extract(step, response, document.as_ref(), scope);
    verify_status(step, response)?;
    let scope = old_scope.as_ref().unwrap_or(scope);
    for assertion in &step.assertions {
        verify_assertion(assertion, response, document.as_ref(), scope)?;
    }
    extracted
}

/// Sets every variable that has a value. The error is for the first that has none.
fn extract(
    step: &Step,
    response: &Response,
    document: Option<&Value>,
    scope: &mut Scope,
) -> Result<(), StepFailure> {
    let mut result = Ok(());
    for (name, from) in &step.extractions {
        let mut picked = from.pick(response, document).unwrap_or_default();
        if from.is_plural() {
            picked = picked[0].clone();
        }
        if !picked.is_null() {
            scope.set(name, picked);
        } else if result.is_ok() {
            let message = format!("there is nothing at {} to extract as `{name}`", from.value);
            result = Err(StepFailure::new(from.line, message));
        }
    }
    result
}

fn verify_status(step: &Step, response: &Response) -> Result<(), StepFailure> {
    let status = response.status.as_u16();
    if step.statuses.iter().any(|range| range.contains(&status)) {
        return Ok(());
    }
    let mut allowed = Vec::new();
    for range in &step.statuses {
        if range.len() > 1 {
            allowed.push(format!("{}xx", range.start() / 100));
        } else {
            allowed.push(range.start().to_string());
        }
    }
    let line = match &step.written.expect {
        Some(expect) => expect.line,
        None => step.line,
    };
    Err(StepFailure {
        line,
        message: "the status is wrong".into(),
        expected: Some(allowed.join(" or ")),
        actual: Some(Box::new(status.into())),
    })
}

fn verify_assertion(
    assertion: &Assertion,
    response: &Response,
    document: Option<&Value>,
    scope: &Scope,
) -> Result<(), StepFailure> {
    let part = &assertion.part;
    let line = assertion.line;
    if part.is_json() && document.is_none() {
        return Err(StepFailure::new(line, "the body is not JSON"));
    }
    let compare = if part.is_json() {
        Compare::AsJson
    } else {
        Compare::AsText
    };
    let actual = part.pick(response, document);
    let matched_nothing = actual.as_ref().is_some_and(|it| part.is_empty_match(it));

    for condition in &assertion.conditions {
        let seen = match condition {
            Condition::Exists(_) if matched_nothing => None,
            _ => actual.as_ref(),
        };
        let unmet = condition
            .unmet(seen, compare, scope)
            .map_err(StepFailure::at(line))?;
        let Some(expected) = unmet else {
            continue;
        };
        let mut failure = StepFailure::new(line, format!("{part} is wrong"));
        if part.is_sensitive() {
            failure.expected = Some(MASK.into());
            failure.actual = actual.map(|_| Box::new(MASK.into()));
        } else {
            failure.expected = Some(expected);
            failure.actual = actual.map(Box::new);
        }
        return Err(failure);
    }
    Ok(())
}
