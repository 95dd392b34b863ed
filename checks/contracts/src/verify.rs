//! Comparing a response with what its step expects, and extracting the step's variables from it.

use setpiece_checks::http::Response;
use setpiece_checks::scope::Scope;
use setpiece_checks::value::Json;
use setpiece_common::redact::MASK;

use crate::contract::{Assertion, Step};
use crate::failure::StepFailure;
use crate::part::{Answer, Part};
use crate::values::Values;

pub(crate) fn verify(step: &Step, answer: &Answer, scope: &Scope) -> Result<(), StepFailure> {
    verify_status(step, answer.response)?;
    for assertion in &step.assertions {
        verify_assertion(assertion, answer, scope)?;
    }
    Ok(())
}

/// Sets every variable that has a value. The error is for the first that has none.
pub(crate) fn extract(
    step: &Step,
    answer: &Answer,
    values: &mut Values,
) -> Result<(), StepFailure> {
    let mut result = Ok(());
    for (name, from) in &step.extractions {
        let picked = from.pick_first(answer);
        // A step that retries is waiting for its values, and null is how an app says "not yet".
        let is_pending = step.retry.is_some() && matches!(picked, Ok(Some(Json::Null)));
        match picked {
            Ok(Some(value)) if !is_pending => values.set(name, value, answer.url),
            _ if result.is_err() => {}
            Ok(_) => {
                let message = format!("there is nothing at {} to extract as `{name}`", from.value);
                result = Err(StepFailure::new(from.line, message));
            }
            Err(error) => result = Err(StepFailure::at(from.line)(error)),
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
        actual: Some(Box::new(usize::from(status).into())),
    })
}

fn verify_assertion(
    assertion: &Assertion,
    answer: &Answer,
    scope: &Scope,
) -> Result<(), StepFailure> {
    let Assertion {
        line,
        part,
        conditions,
    } = assertion;
    let actual = part.pick(answer).map_err(StepFailure::at(*line))?;
    let gap = part.find_gap(answer).map_err(StepFailure::at(*line))?;
    for condition in conditions {
        if let Some(gap) = gap
            && condition.is_misled_by(gap, part.shape())
        {
            return Err(StepFailure::new(*line, format!("{part} {gap}")));
        }
        if condition.has_not() && !matches!(part, Part::Header(_)) && !answer.response.is_readable()
        {
            let message =
                "the body is not text in the charset that it declares, so `not` proves nothing";
            return Err(StepFailure::new(*line, message));
        }
        let unmet = condition
            .unmet(actual.as_ref(), part.shape(), scope)
            .map_err(StepFailure::at(*line))?;
        let Some(unmet) = unmet else {
            continue;
        };
        let mut failure = StepFailure::new(*line, format!("{part} is wrong"));
        if part.is_sensitive() {
            failure.expected = Some(MASK.into());
            failure.actual = unmet.actual.map(|_| Box::new(MASK.into()));
        } else {
            failure.expected = Some(unmet.expected);
            failure.actual = unmet.actual.cloned().map(Box::new);
        }
        return Err(failure);
    }
    Ok(())
}
