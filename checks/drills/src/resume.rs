//! Going on with a run that was interrupted.

use setpiece_checks::report::Outcome;

use crate::plan::PlannedAttempt;
use crate::results::{Attempt, Results};

/// Why stored results cannot be part of this run.
#[derive(Debug, thiserror::Error)]
pub enum ResumeError {
    #[error(
        "it has an attempt by `{repairer}` at `{drill}` that this command would not make; give the same drills, `--repair`, `--label` and `--repeat` as before"
    )]
    NotPlanned { repairer: String, drill: String },
    #[error("the pack of `{0}` has changed since then")]
    PackChanged(String),
    #[error("it was made by another version of Setpiece")]
    OtherVersion,
}

/// Takes the attempts that have a verdict out of `planned`, and gives their results. Those that
/// were interrupted, or could not be carried out, stay to be made again.
pub fn take_finished(
    planned: &mut Vec<PlannedAttempt<'_>>,
    stored: Results,
) -> Result<Results, ResumeError> {
    let mut finished = Results::default();
    for attempt in stored.attempts {
        if attempt.round.is_none() || attempt.setpiece_version != env!("CARGO_PKG_VERSION") {
            return Err(ResumeError::OtherVersion);
        }
        let Some(index) = planned.iter().position(|it| it.is(&attempt)) else {
            let Attempt {
                repairer, drill, ..
            } = attempt;
            return Err(ResumeError::NotPlanned { repairer, drill });
        };
        if planned[index].drill.copy.pack != attempt.pack {
            return Err(ResumeError::PackChanged(attempt.drill));
        }
        if attempt.check.outcome != Outcome::Error {
            planned.remove(index);
            finished.attempts.push(attempt);
        }
    }
    Ok(finished)
}
