//! Whether a value from a response meets a condition.

use std::cmp::Ordering;

use setpiece_checks::scope::{Scope, TokenError};
use setpiece_checks::value::{Json, Number};
use setpiece_common::text::tokens;

use super::compare::{self, Verdict};
use super::kinds::{Condition, Shape};

/// A condition that a value does not meet.
pub(crate) struct Unmet<'a> {
    /// In words.
    pub expected: String,
    /// The value, or with `each` the first item that is wrong.
    pub actual: Option<&'a Json>,
}

impl Condition {
    /// Gives `None` if `actual` meets the condition.
    pub fn unmet<'a>(
        &self,
        actual: Option<&'a Json>,
        shape: Shape,
        scope: &Scope,
    ) -> Result<Option<Unmet<'a>>, TokenError> {
        let verdict = self.evaluate(actual, shape, scope)?;
        if verdict == Verdict::Holds {
            return Ok(None);
        }
        if let (Self::Each(conditions), Some(list)) = (self, actual) {
            for (index, item) in list.items().iter().enumerate() {
                for condition in conditions {
                    if let Some(mut unmet) = condition.unmet(Some(item), shape.of_item(), scope)? {
                        unmet.expected = format!("as item {index}, {}", unmet.expected);
                        return Ok(Some(unmet));
                    }
                }
            }
        }
        let mut expected = self.describe(scope)?;
        if let Verdict::DoesNotApply(reason) = verdict
            && actual.is_some()
        {
            expected += &format!(" ({reason})");
        }
        Ok(Some(Unmet { expected, actual }))
    }

    fn evaluate(
        &self,
        actual: Option<&Json>,
        shape: Shape,
        scope: &Scope,
    ) -> Result<Verdict, TokenError> {
        let is_list_of_matches = matches!(shape, Shape::Matches | Shape::Elements);
        let fill = |operand| -> Result<Json, TokenError> {
            let value = scope.fill_value(operand)?;
            Ok(if shape.is_text() {
                value.plain().into()
            } else {
                value
            })
        };
        Ok(match (self, actual) {
            (Self::Not(inner), _) => match inner.evaluate(actual, shape, scope)? {
                Verdict::Holds => Verdict::Fails,
                Verdict::Fails => Verdict::Holds,
                does_not_apply => does_not_apply,
            },
            (Self::Exists(wanted), _) => {
                let exists = actual.is_some_and(|it| !is_list_of_matches || !it.items().is_empty());
                (exists == *wanted).into()
            }
            (_, None) => Verdict::DoesNotApply("there is no value"),
            (Self::Each(conditions), Some(list)) if !list.items().is_empty() => {
                all_hold(conditions, list.items(), shape.of_item(), scope)?
            }
            (Self::Each(_), _) => Verdict::DoesNotApply("`each` needs a list with an item"),
            (Self::Length(conditions), Some(value)) => match length(value) {
                Some(length) => {
                    all_hold(conditions, &[length.to_string().into()], Shape::Text, scope)?
                }
                None => Verdict::DoesNotApply("such a value has no length"),
            },
            (_, Some(elements)) if shape == Shape::Elements => {
                self.evaluate_elements(elements.items(), scope)?
            }
            (Self::Equals(operand) | Self::Contains { part: operand, .. }, _)
                if shape.is_text() && has_null_token(operand, scope) =>
            {
                Verdict::DoesNotApply("a token is null, which only JSON can hold")
            }
            (Self::Equals(wanted), Some(value)) => compare::equals(value, &fill(wanted)?),
            (
                Self::Contains {
                    typed: Some(typed), ..
                },
                Some(text @ Json::String(_)),
            ) => compare::contains(text, &typed.as_str().into()),
            (Self::Contains { part, .. }, Some(value)) => compare::contains(value, &fill(part)?),
            (Self::Matches(pattern), Some(value)) if value.is_scalar() && !value.is_null() => {
                pattern.is_match(&value.plain()).into()
            }
            (Self::Matches(_), _) => Verdict::DoesNotApply("it is not text"),
            (Self::Type("integer"), Some(Json::Number(number))) => number.is_integer().into(),
            (Self::Type(name), Some(value)) => (value.type_name() == *name).into(),
            (Self::GreaterThan(bound), Some(value)) => {
                is_ordered(value, Ordering::Greater, &fill(bound)?, shape)
            }
            (Self::LessThan(bound), Some(value)) => {
                is_ordered(value, Ordering::Less, &fill(bound)?, shape)
            }
        })
    }

    /// `contains` looks in all elements. Any other condition on a text needs there to be just one.
    fn evaluate_elements(&self, elements: &[Json], scope: &Scope) -> Result<Verdict, TokenError> {
        if elements.is_empty() {
            return Ok(Verdict::DoesNotApply("no element matches"));
        }
        if elements.len() > 1 && !matches!(self, Self::Contains { .. }) {
            return Ok(Verdict::DoesNotApply(
                "several elements match; use `each` or `contains`",
            ));
        }
        for element in elements {
            let verdict = self.evaluate(Some(element), Shape::Text, scope)?;
            if verdict != Verdict::Fails {
                return Ok(verdict);
            }
        }
        Ok(Verdict::Fails)
    }

    fn describe(&self, scope: &Scope) -> Result<String, TokenError> {
        let all = |conditions: &[Self]| -> Result<String, TokenError> {
            let mut words = Vec::new();
            for condition in conditions {
                words.push(condition.describe(scope)?);
            }
            Ok(words.join(" and "))
        };
        Ok(match self {
            Self::Equals(value) => scope.fill_value(value)?.to_string(),
            Self::Not(inner) => format!("not {}", inner.describe(scope)?),
            Self::Each(conditions) => format!("as each item, {}", all(conditions)?),
            Self::Contains {
                typed: Some(typed), ..
            } => format!("something that contains {typed}"),
            Self::Contains { part, .. } => {
                format!("something that contains {}", scope.fill_value(part)?)
            }
            Self::Matches(pattern) => format!("a match of /{pattern}/"),
            Self::Exists(true) => "a value".into(),
            Self::Exists(false) => "nothing".into(),
            Self::Type(name) => format!("the type {name}"),
            Self::Length(conditions) => {
                format!("a length of {}", all(conditions)?.replace('"', ""))
            }
            Self::GreaterThan(bound) => format!("more than {}", scope.fill_value(bound)?),
            Self::LessThan(bound) => format!("less than {}", scope.fill_value(bound)?),
        })
    }
}

fn has_null_token(operand: &Json, scope: &Scope) -> bool {
    let text = operand.as_str().unwrap_or_default();
    tokens(text).any(|(_, token)| scope.get(token).is_ok_and(Json::is_null))
}

fn all_hold(
    conditions: &[Condition],
    values: &[Json],
    shape: Shape,
    scope: &Scope,
) -> Result<Verdict, TokenError> {
    let mut verdict = Verdict::Holds;
    for value in values {
        for condition in conditions {
            match condition.evaluate(Some(value), shape, scope)? {
                Verdict::Holds => {}
                Verdict::Fails => verdict = Verdict::Fails,
                does_not_apply => return Ok(does_not_apply),
            }
        }
    }
    Ok(verdict)
}

fn is_ordered(actual: &Json, wanted: Ordering, bound: &Json, shape: Shape) -> Verdict {
    let number = |value: &Json| Number::parse(value.plain().trim());
    let is_readable = shape.is_text() || matches!(actual, Json::Number(_));
    match (number(actual), number(bound)) {
        (Some(actual), Some(bound)) if is_readable => (actual.cmp(&bound) == wanted).into(),
        _ => Verdict::DoesNotApply("only numbers are compared"),
    }
}

fn length(value: &Json) -> Option<usize> {
    match value {
        Json::Array(items) => Some(items.len()),
        Json::Object(entries) => Some(entries.len()),
        Json::String(text) => Some(text.chars().count()),
        _ => None,
    }
}
