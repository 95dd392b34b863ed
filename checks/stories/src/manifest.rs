//! `run.json`: what a run is of, so that it can be resumed or judged again.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::story::Story;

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
    /// A hash of the criteria and the judge's settings.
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
    pub stories: Vec<ActedStory>,
}

/// A story as it was when the run acted it out.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ActedStory {
    pub id: String,
    pub path: PathBuf,
    pub fingerprint: String,
}

impl From<&Story> for ActedStory {
    fn from(story: &Story) -> Self {
        let path = std::path::absolute(&story.file).unwrap_or_default();
        Self {
            id: story.id.value.clone(),
            path,
            fingerprint: story.acting_fingerprint(),
        }
    }
}
