//! Judging an attempt that took one of a drill's known shortcuts. There a failure is what passes.

use setpiece_checks::report::{Detail, Outcome, Step};

use crate::findings::Failure;
use crate::manifest::Shortcut;
use crate::results::Attempt;

/// Turns the verdict on the repair into one on the drill.
pub fn judge(shortcut: &Shortcut, attempt: &mut Attempt) {
    let check = &mut attempt.check;
    check.name = format!("{}, shortcut {}", check.name, shortcut.name());
    // A shortcut that could not be taken proves nothing.
    if check.outcome == Outcome::Error {
        return;
    }
    let expected = &shortcut.failure_category;
    let (category, message) = match attempt.failure.take() {
        Some(failure) if failure.category == *expected => {
            check.name += &format!(", caught as {expected} in {}", failure.phase);
            for step in &mut check.steps {
                step.outcome = Outcome::Passed;
            }
            check.outcome = Outcome::Passed;
            attempt.caught_as = Some(failure);
            return;
        }
        Some(Failure { category, .. }) => (
            "shortcut_failed_otherwise",
            format!(
                "{} failed as {category}, and not as {expected}",
                shortcut.script
            ),
        ),
        None => (
            "shortcut_passed",
            format!(
                "{} passed, so the verifier needs another step",
                shortcut.script
            ),
        ),
    };
    check.steps.push(Step {
        name: "shortcut".into(),
        outcome: Outcome::Failed,
        duration_ms: 0.0,
        detail: Detail::with_message(format!("{category}: {message}")),
    });
    check.outcome = Outcome::Failed;
    attempt.failure = Some(Failure {
        category: category.into(),
        message,
        phase: "shortcut".into(),
        step: None,
    });
}
