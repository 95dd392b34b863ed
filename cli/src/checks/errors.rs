//! Which errors of the checks are the user's mistakes, and so exit with 2.

use setpiece_checks::input::ReadError;
use setpiece_checks::playbook::PlaybookError;
use setpiece_checks::source::Invalid;
use setpiece_contracts::folder::FolderError;
use setpiece_drills::library::{AddError, SelectError};
use setpiece_drills::plan::UnknownFault;
use setpiece_drills::template::NameError;
use setpiece_stories::draft::DraftError;
use setpiece_stories::library::LibraryError;
use setpiece_stories::storage::InitError;

use crate::exit::usage;
use crate::output;

/// Turns a mistake in the arguments or in a file into a usage error, and leaves any other as it is.
pub fn classify(error: anyhow::Error) -> anyhow::Error {
    if is_users_mistake(&error) {
        usage(format!("{error:#}"))
    } else {
        error
    }
}

fn is_users_mistake(error: &anyhow::Error) -> bool {
    if let Some(read) = read_error(error) {
        return !matches!(read, ReadError::Folder { .. });
    }
    if let Some(error) = error.downcast_ref::<FolderError>() {
        return !matches!(error, FolderError::Write(_));
    }
    if let Some(error) = error.downcast_ref::<DraftError>() {
        return !matches!(error, DraftError::Write(_));
    }
    if let Some(error) = error.downcast_ref::<AddError>() {
        return matches!(error, AddError::Unusable(_));
    }
    error.is::<PlaybookError>()
        || error.is::<SelectError>()
        || error.is::<UnknownFault>()
        || error.is::<NameError>()
        || error.is::<LibraryError>()
}

/// The failure to read a file, if that is what the error comes down to.
fn read_error(error: &anyhow::Error) -> Option<&ReadError> {
    if let Some(FolderError::Read(read)) = error.downcast_ref() {
        return Some(read);
    }
    if let Some(LibraryError::Read(read)) = error.downcast_ref() {
        return Some(read);
    }
    if let Some(DraftError::Library(LibraryError::Read(read))) = error.downcast_ref() {
        return Some(read);
    }
    if let Some(InitError::Read(read)) = error.downcast_ref() {
        return Some(read);
    }
    error.downcast_ref()
}

/// With `--json`, a `check` that finds problems still prints JSON.
pub fn print_problems(error: &anyhow::Error, as_json: bool) {
    let invalid = match read_error(error) {
        Some(ReadError::Invalid(invalid)) => Some(invalid),
        _ => error.downcast_ref::<Invalid>(),
    };
    if as_json && let Some(invalid) = invalid {
        output::print_exactly(serde_json::json!({ "ok": false, "problems": invalid.0 }));
    }
}
