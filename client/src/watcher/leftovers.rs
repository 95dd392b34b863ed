//! The watcher's side of the pipe.

use std::io::BufRead;
use std::path::PathBuf;

use setpiece_core::InstanceId;

use super::message::{Held, Message};

/// What a caller still held when it ended.
#[derive(Debug, Default)]
pub struct Leftovers {
    /// The instances to tear down.
    pub instances: Vec<InstanceId>,
    /// The files to remove. They hold credentials.
    pub files: Vec<PathBuf>,
}

impl Leftovers {
    /// Blocks until the caller has ended. `pipe` is the standard input of the watcher process.
    pub fn wait_for(pipe: impl BufRead) -> Self {
        let mut held = Vec::new();
        for line in pipe.lines().map_while(Result::ok) {
            match serde_json::from_str(&line) {
                Ok(Message::Hold(item)) => held.push(item),
                Ok(Message::LetGo(item)) => held.retain(|other| *other != item),
                // The caller was killed in the middle of a line.
                Err(_) => {}
            }
        }

        let mut leftovers = Self::default();
        for item in held {
            match item {
                Held::Instance(id) => leftovers.instances.push(id),
                Held::File(path) => leftovers.files.push(path.into()),
            }
        }
        leftovers
    }
}
