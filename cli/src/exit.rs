//! Exit codes: 0 done, 1 the work failed, 2 wrong usage or an invalid file, 3 a check could not be carried out.

use setpiece_api::problem::Problem;
use setpiece_core::Error;

pub type Code = u8;

pub const DONE: Code = 0;
pub const FAILED: Code = 1;
pub const USAGE: Code = 2;
pub const NOT_CARRIED_OUT: Code = 3;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotCarriedOut(pub String);

pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Usage(message.into()).into()
}

pub fn unless(is_done: bool) -> Code {
    if is_done { DONE } else { FAILED }
}

pub fn of_signal(signal: i32) -> Code {
    128 + signal as Code
}

pub fn of_error(error: &anyhow::Error) -> Code {
    if error.is::<NotCarriedOut>() {
        return NOT_CARRIED_OUT;
    }
    let is_usage = match (
        error.downcast_ref::<Problem>(),
        error.downcast_ref::<Error>(),
    ) {
        (Some(problem), _) => {
            matches!(problem.status, 400 | 404 | 413 | 422) && problem.code != "instance_not_found"
        }
        (_, Some(Error::Refused { kind, .. })) => *kind != setpiece_core::Refusal::Unavailable,
        (_, Some(error)) => matches!(error, Error::Recipes(_) | Error::Setting(_)),
        _ => error.is::<Usage>() || error.is::<setpiece_checks::source::Invalid>(),
    };
    if is_usage { USAGE } else { FAILED }
}
