//! Exit codes: 0 done, 1 the work failed, 2 wrong usage or an invalid file, 3 a check could not be carried out.

use setpiece_core::Refusal;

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

/// `FAILED`, unless the work is done.
pub fn unless(is_done: bool) -> Code {
    if is_done { DONE } else { FAILED }
}

/// As a shell reports a process that a signal has ended.
pub fn of_signal(signal: i32) -> Code {
    128 + signal as Code
}

pub fn of_error(error: &anyhow::Error) -> Code {
    if error.is::<NotCarriedOut>() {
        return NOT_CARRIED_OUT;
    }
    if let Some(error) = error.downcast_ref() {
        return of_client_error(error);
    }
    if let Some(error) = error.downcast_ref() {
        return of_core_error(error);
    }
    if error.is::<Usage>() || error.is::<setpiece_checks::source::Invalid>() {
        return USAGE;
    }
    FAILED
}

fn of_client_error(error: &setpiece_client::Error) -> Code {
    use setpiece_client::Error;
    match error {
        Error::InvalidServerUrl
        | Error::InvalidToken
        | Error::NoApp
        | Error::SeveralApps(_)
        | Error::HeadersWithoutUrl
        | Error::NoSecret
        | Error::NoRecipeFile(_)
        | Error::EmptyRecipeFolder(_)
        | Error::NoOneDeployment { .. }
        | Error::File(_) => USAGE,
        Error::Database(
            setpiece_database::Error::Address(_) | setpiece_database::Error::Settings(_),
        ) => USAGE,
        Error::Refused(problem) => of_problem(problem),
        Error::Core(cause) => of_core_error(cause),
        Error::CannotConnect { .. }
        | Error::NoAnswer { .. }
        | Error::ForeignError { .. }
        | Error::ForeignAnswer(_)
        | Error::NotUp { .. }
        | Error::NoLogin { .. }
        | Error::VariableClash { .. }
        | Error::Database(_)
        | Error::Http(_)
        | Error::Io(_) => FAILED,
    }
}

fn of_problem(problem: &setpiece_api::problem::Problem) -> Code {
    // An instance that is not found may have been pruned, which is no mistake of the caller's.
    if problem.code == "instance_not_found" {
        return FAILED;
    }
    match problem.status {
        400 | 404 | 413 | 422 => USAGE,
        _ => FAILED,
    }
}

fn of_core_error(error: &setpiece_core::Error) -> Code {
    use setpiece_core::Error;
    match error {
        Error::Refused { kind, .. } if *kind != Refusal::Unavailable => USAGE,
        Error::Recipes(_) | Error::Setting(_) => USAGE,
        _ => FAILED,
    }
}
