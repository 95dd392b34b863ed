//! Runs and their scores on disk.
//!
//! `runs/<id>/` has a manifest, a file for each trajectory, a summary and a report. `history/<id>.json`
//! has the run's scores. It holds none of the app's data, and with a file for each run it never
//! conflicts in a merge.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use setpiece_checks::files::{WriteError, write_whole};
use setpiece_common::json;

use crate::chat::Tokens;
use crate::history::{Figures, History, HistoryEntry};
use crate::manifest::{Manifest, Setup};
use crate::score::Summary;
use crate::trajectory::Trajectory;
use crate::verdict::Judgment;

/// The version of the stored files.
const FORMAT: u32 = 1;
const ID_FORMAT: &str = "%Y%m%dT%H%M%S%.3fZ";
/// The plugin keeps its own runs in the same folder, with other file names.
const MANIFEST: &str = "run.json";
const SUMMARY: &str = "summary.json";

/// The `.scenarios` folder.
pub struct Store(pub PathBuf);

pub struct Run {
    pub manifest: Manifest,
    folder: PathBuf,
}

/// One trajectory, as far as it has got.
#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub trajectory: Option<Trajectory>,
    pub judgment: Option<Judgment>,
    pub error: Option<String>,
    pub tokens: Tokens,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct HistoryFile {
    format: u32,
    run: String,
    acted_in: String,
    stories: Vec<Figures>,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{} was written by a newer Setpiece; upgrade this one", .0.display())]
    NewerFormat(PathBuf),
    #[error("run {0} is still under way")]
    Locked(String),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A run's id as a time.
pub fn time_of(run: &str) -> String {
    let time = chrono::NaiveDateTime::parse_from_str(run, ID_FORMAT);
    time.map_or(run.into(), |time| {
        time.format("%Y-%m-%d %H:%M UTC").to_string()
    })
}

/// `None` if there is no such file.
fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, StoreError> {
    let unreadable = |source| StoreError::Read {
        path: path.into(),
        source,
    };
    let bytes = match std::fs::read(path) {
        Ok(bytes) => bytes,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Err(error) => return Err(unreadable(error)),
    };
    let value = serde_json::from_slice(&bytes).map_err(|error| unreadable(error.into()))?;
    Ok(Some(value))
}

/// What a folder holds, in order. Nothing, if it is not there.
fn listing(folder: &Path) -> Result<Vec<PathBuf>, StoreError> {
    let unreadable = |source| StoreError::Read {
        path: folder.into(),
        source,
    };
    let entries = match std::fs::read_dir(folder) {
        Ok(entries) => entries,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => return Err(unreadable(error)),
    };
    let mut paths = Vec::new();
    for entry in entries {
        paths.push(entry.map_err(unreadable)?.path());
    }
    paths.sort();
    Ok(paths)
}

fn check_format(format: u32, path: &Path) -> Result<(), StoreError> {
    if format > FORMAT {
        return Err(StoreError::NewerFormat(path.into()));
    }
    Ok(())
}

impl Store {
    pub fn catalog(&self) -> PathBuf {
        self.0.join("catalog")
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.json")
    }

    pub fn history(&self) -> Result<History, StoreError> {
        let mut history = History::default();
        for path in listing(&self.0.join("history"))? {
            if path.extension().is_none_or(|extension| extension != "json") {
                continue;
            }
            let Some(file) = read::<HistoryFile>(&path)? else {
                continue;
            };
            check_format(file.format, &path)?;
            for figures in file.stories {
                history.add(HistoryEntry {
                    run: file.run.clone(),
                    acted_in: file.acted_in.clone(),
                    figures,
                });
            }
        }
        Ok(history)
    }

    pub fn add_to_history(
        &self,
        manifest: &Manifest,
        stories: Vec<Figures>,
    ) -> Result<(), StoreError> {
        if stories.is_empty() {
            return Ok(());
        }
        let file = HistoryFile {
            format: FORMAT,
            run: manifest.id.clone(),
            acted_in: manifest.acted_in.clone(),
            stories,
        };
        let path = self.0.join(format!("history/{}.json", manifest.id));
        Ok(write_whole(&path, json::text(&file) + "\n")?)
    }

    /// The newest unfinished run that `start_run` made from the same arguments.
    pub fn find_unfinished(
        &self,
        setup: &Setup,
        judging: &str,
        acted_in: Option<&str>,
    ) -> Result<Option<Run>, StoreError> {
        self.find_run(|run| {
            let judges_again = run.acted_in != run.id;
            let has_same_source = match acted_in {
                Some(id) => judges_again && run.acted_in == id,
                None => !judges_again,
            };
            !run.is_finished && has_same_source && run.setup == *setup && run.judging == judging
        })
    }

    /// The newest run that is wanted.
    pub fn find_run(
        &self,
        is_wanted: impl Fn(&Manifest) -> bool,
    ) -> Result<Option<Run>, StoreError> {
        for folder in listing(&self.0.join("runs"))?.into_iter().rev() {
            if let Some(manifest) = read::<Manifest>(&folder.join(MANIFEST))?.filter(&is_wanted) {
                check_format(manifest.format, &folder)?;
                return Ok(Some(Run { manifest, folder }));
            }
        }
        Ok(None)
    }

    /// `acted_in` is the run whose trajectories this one judges again, if it does.
    pub fn start_run(
        &self,
        setup: Setup,
        judging: String,
        seed: u32,
        acted_in: Option<String>,
    ) -> Result<Run, StoreError> {
        // Trajectories hold the app's data, so they stay out of git however the stories are stored.
        write_whole(&self.0.join("runs/.gitignore"), "*\n")?;
        loop {
            let id = chrono::Utc::now().format(ID_FORMAT).to_string();
            let folder = self.0.join("runs").join(&id);
            match std::fs::create_dir(&folder) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                made => made?,
            }
            let acted_in = acted_in.unwrap_or_else(|| id.clone());
            let manifest = Manifest {
                format: FORMAT,
                id,
                acted_in,
                seed,
                setup,
                judging,
                is_finished: false,
            };
            write_whole(&folder.join(MANIFEST), json::text(&manifest))?;
            return Ok(Run { manifest, folder });
        }
    }
}

impl Run {
    /// Keeps other processes from resuming it, until the file is dropped.
    pub fn lock(&self) -> Result<File, StoreError> {
        let file = File::create(self.folder.join("lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => Err(StoreError::Locked(self.manifest.id.clone())),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    pub fn report_path(&self) -> PathBuf {
        self.folder.join("report.html")
    }

    fn record_path(&self, story: &str, number: u32) -> PathBuf {
        self.folder
            .join("trajectories")
            .join(story)
            .join(format!("{number}.json"))
    }

    pub fn record(&self, story: &str, number: u32) -> Result<Record, StoreError> {
        Ok(read(&self.record_path(story, number))?.unwrap_or_default())
    }

    /// Other trajectories go on while the disk is waited for.
    pub(super) async fn save_record(
        &self,
        story: &str,
        number: u32,
        record: &Record,
    ) -> Result<(), StoreError> {
        let path = self.record_path(story, number);
        let text = json::text(record);
        let writing = tokio::task::spawn_blocking(move || write_whole(&path, text));
        writing.await.map_err(io::Error::from)??;
        Ok(())
    }

    pub fn summary(&self) -> Result<Option<Summary>, StoreError> {
        read(&self.folder.join(SUMMARY))
    }

    /// It can be resumed for as long as a trajectory has no verdict.
    pub fn end(&self, summary: &Summary) -> Result<(), StoreError> {
        write_whole(&self.folder.join(SUMMARY), json::text(summary))?;
        let manifest = Manifest {
            is_finished: !summary.lacks_verdicts(),
            ..self.manifest.clone()
        };
        write_whole(&self.folder.join(MANIFEST), json::text(&manifest))?;
        Ok(())
    }
}
