//! Runs on disk: `runs/<id>/` has a manifest, a file for each trajectory, a summary and a report.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use setpiece_common::json;

use super::model::Tokens;
use super::score::Summary;
use super::trajectory::Trajectory;
use super::verdict::Judgment;

/// Of the files that are stored.
pub(super) const FORMAT: u32 = 1;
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

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub format: u32,
    /// Its start in UTC, so that ids sort by time.
    pub id: String,
    /// The run that recorded the trajectories. It is this one, unless this one judges them again.
    pub acted_in: String,
    pub seed: u32,
    #[serde(flatten)]
    pub setup: Setup,
    /// Of the criteria and the judge's settings.
    pub judging: String,
    pub is_finished: bool,
}

/// What decides how trajectories come about.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    pub actor: String,
    pub scenario: Option<String>,
    /// A hash of where the app is. Scores from two previews are compared, but never make one run.
    pub target: String,
    pub runs: u32,
    pub roots: Vec<String>,
    /// The roots and all their parts.
    pub stories: Vec<Script>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Script {
    pub id: String,
    pub path: PathBuf,
    pub fingerprint: String,
}

/// One trajectory, as far as it has got.
#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub trajectory: Option<Trajectory>,
    pub judgment: Option<Judgment>,
    pub error: Option<String>,
    pub tokens: Tokens,
}

/// A run's id as a time.
pub fn time_of(run: &str) -> String {
    let time = chrono::NaiveDateTime::parse_from_str(run, ID_FORMAT);
    time.map_or(run.into(), |time| {
        time.format("%Y-%m-%d %H:%M UTC").to_string()
    })
}

/// `None` if there is no such file.
pub(super) fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match std::fs::read(path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        read => read
            .map(Some)
            .map_err(|error| io::Error::other(format!("cannot read {}: {error}", path.display()))),
    }
}

/// What a folder holds, in order. Nothing, if it is not there.
pub(super) fn listing(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = match entries {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        entries => entries.map_err(|error| {
            io::Error::other(format!("cannot read {}: {error}", folder.display()))
        })?,
    };
    paths.sort();
    Ok(paths)
}

pub(super) fn check_format(format: u32, path: &Path) -> io::Result<()> {
    let newer = || {
        io::Error::other(format!(
            "{} was written by a newer Setpiece; upgrade this one",
            path.display()
        ))
    };
    (format <= FORMAT).then_some(()).ok_or_else(newer)
}

impl Store {
    pub fn catalog(&self) -> PathBuf {
        self.0.join("catalog")
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.json")
    }

    /// The newest run that is wanted.
    pub fn find_run(&self, is_wanted: impl Fn(&Manifest) -> bool) -> io::Result<Option<Run>> {
        for folder in listing(&self.0.join("runs"))?.into_iter().rev() {
            if let Some(manifest) = read::<Manifest>(&folder.join(MANIFEST))?.filter(&is_wanted) {
                check_format(manifest.format, &folder)?;
                return Ok(Some(Run { manifest, folder }));
            }
        }
        Ok(None)
    }

    pub fn start_run(
        &self,
        setup: Setup,
        judging: String,
        seed: u32,
        acted_in: Option<String>,
    ) -> io::Result<Run> {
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
    pub fn lock(&self) -> io::Result<File> {
        let file = File::create(self.folder.join("lock"))?;
        file.try_lock().map_err(|error| match error {
            std::fs::TryLockError::WouldBlock => {
                io::Error::other(format!("run {} is still under way", self.manifest.id))
            }
            std::fs::TryLockError::Error(error) => error,
        })?;
        Ok(file)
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

    pub fn record(&self, story: &str, number: u32) -> io::Result<Record> {
        Ok(read(&self.record_path(story, number))?.unwrap_or_default())
    }

    /// Other trajectories go on while the disk is waited for.
    pub(super) async fn keep(&self, story: &str, number: u32, record: &Record) -> io::Result<()> {
        let (path, text) = (self.record_path(story, number), json::text(record));
        tokio::task::spawn_blocking(move || write_whole(&path, text)).await?
    }

    pub fn summary(&self) -> io::Result<Option<Summary>> {
        read(&self.folder.join(SUMMARY))
    }

    /// It can be resumed for as long as a trajectory has no verdict.
    pub fn end(&self, summary: &Summary) -> io::Result<()> {
        write_whole(&self.folder.join(SUMMARY), json::text(summary))?;
        let is_finished = !summary.lacks_verdicts();
        write_whole(
            &self.folder.join(MANIFEST),
            json::text(&Manifest {
                is_finished,
                ..self.manifest.clone()
            }),
        )
    }
}

pub(super) fn write_whole(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    setpiece_checks::files::write_whole(path, content)
        .map_err(|error| io::Error::other(setpiece_checks::error::describe(&error)))
}
