//! What a caller tells its watcher. Each message is one line of JSON.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use setpiece_core::InstanceId;

/// Something that must not outlive the caller.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Held {
    Instance(InstanceId),
    /// The path of a file with credentials. Unlike a `PathBuf`, this need not be UTF-8 to be sent.
    File(OsString),
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    Hold(Held),
    LetGo(Held),
}
