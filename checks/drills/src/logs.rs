//! The services' logs. They are in the drill's folder, so the repairer may have replaced them.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use setpiece_checks::files::tail;

use crate::guarded;
use crate::manifest::Service;
use crate::workspace::Workspace;

fn path_of(service: &Service) -> PathBuf {
    format!("logs/{}.log", service.name).into()
}

/// Opens it to add to it.
pub fn open(workspace: &Workspace, service: &Service) -> io::Result<File> {
    let log = guarded::append(&workspace.folder, &path_of(service))?;
    workspace.hand_over_open(&log)?;
    Ok(log)
}

/// Its last lines. They are empty if it cannot be read.
pub fn end_of(workspace: &Workspace, service: &Service, lines: usize) -> String {
    match guarded::read(&workspace.folder, &path_of(service)) {
        Ok(log) => tail(&guarded::path_of(&log), lines),
        Err(_) => String::new(),
    }
}
