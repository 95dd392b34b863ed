//! An instance as files, for a child process.

use std::ffi::OsString;
use std::io::Write;

use setpiece_common::json;
use setpiece_core::sdk::Login;
use setpiece_queue::use_cases::view::Instance;
use tempfile::NamedTempFile;

use super::document::with_login;
use crate::api::{Answer, Client};
use crate::error::Result;
use crate::watcher::{Held, Watch};

/// An instance and its login, written to temporary files for a child process to read. Only this
/// user can read the files, and they are deleted when this is dropped.
pub struct InstanceFiles {
    /// The environment variables that tell the child the instance's id, and where the files are.
    pub env: Vec<(&'static str, OsString)>,
    _files: [NamedTempFile; 2],
    /// Fields are dropped in order, so the watcher covers the files until they are gone.
    _watch: Watch,
}

impl InstanceFiles {
    /// Writes the files. Give `cookie_host` if the child reaches the app under another host name,
    /// as through a proxy: the cookies are then set for that host.
    pub fn write(
        client: &Client,
        instance: &Answer<Instance>,
        mut login: Login,
        cookie_host: Option<&str>,
    ) -> Result<Self> {
        if let Some(host) = cookie_host {
            for cookie in &mut login.cookies {
                cookie.domain = host.into();
            }
        }

        let mut watch = client.watch();
        let instance_file = write_private_file(&with_login(instance, &login), &mut watch)?;
        let state_file = write_private_file(&json::text(&login.storage_state()), &mut watch)?;
        let env = vec![
            ("SETPIECE_INSTANCE_ID", instance.value.id.to_string().into()),
            ("SETPIECE_INSTANCE_FILE", instance_file.path().into()),
            ("SETPIECE_STORAGE_STATE", state_file.path().into()),
        ];
        Ok(Self {
            env,
            _files: [instance_file, state_file],
            _watch: watch,
        })
    }
}

fn write_private_file(content: &str, watch: &mut Watch) -> Result<NamedTempFile> {
    let mut file = tempfile::Builder::new()
        .prefix("setpiece-")
        .suffix(".json")
        .tempfile()?;
    watch.hold(Held::File(file.path().into()));
    file.write_all(content.as_bytes())?;
    Ok(file)
}
