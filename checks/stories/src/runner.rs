//! One run: each story's trajectories are made, stored, judged and scored. What is stored already is not done again.

use std::cell::Cell;
use std::collections::HashMap;
use std::error::Error;
use std::time::Instant;

use futures_util::future::{LocalBoxFuture, join_all};
use futures_util::{FutureExt, StreamExt, stream};
use setpiece_checks::error::describe;
use setpiece_checks::report::elapsed_ms;
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::chat::Tokens;
use crate::composition::Plan;
use crate::error::{ActError, JudgeError};
use crate::fingerprint::fingerprint;
use crate::history::History;
use crate::judge::Judge;
use crate::score::{Score, Summary};
use crate::stats::Tally;
use crate::store::{Record, Run, StoreError};
use crate::story::{Composition, Story};
use crate::trajectory::Trajectory;
use crate::verdict::Judgment;

/// If this many of a story's first trajectories all fail to come about, the rest would too.
const MOST_FAILED_STARTS: u32 = 3;

/// Why a trajectory has no verdict.
#[derive(Debug, thiserror::Error)]
pub enum TrajectoryError {
    #[error("interrupted")]
    Interrupted,
    #[error("not tried, since the first ones all failed")]
    NotTried,
    #[error("run {0} did not record it")]
    NotRecorded(String),
    #[error("`{story}` has no trajectory {number}")]
    PartMissing { story: String, number: u32 },
    /// The source could not get what acting needs, such as an instance.
    #[error(transparent)]
    Setup(Box<dyn Error + Send + Sync>),
    #[error(transparent)]
    Act(#[from] ActError),
    #[error(transparent)]
    Judge(#[from] JudgeError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// How one story's trajectories have begun.
#[derive(Clone, Copy)]
enum Starts {
    /// None has come about yet, and this many have failed to.
    OnlyFailures(u32),
    OneSucceeded,
}

/// Where trajectories come from.
pub trait TrajectorySource {
    /// Whether it acts stories out. If so, a story whose first trajectories all fail is given up.
    const IS_LIVE: bool = true;

    fn trajectory(
        &self,
        story: &Story,
        number: u32,
        tokens: &mut Tokens,
    ) -> impl Future<Output = Result<Trajectory, TrajectoryError>>;
}

/// An earlier run gives those that it recorded.
impl TrajectorySource for Run {
    const IS_LIVE: bool = false;

    async fn trajectory(
        &self,
        story: &Story,
        number: u32,
        _: &mut Tokens,
    ) -> Result<Trajectory, TrajectoryError> {
        let record = self.record(&story.id, number)?;
        record
            .trajectory
            .ok_or_else(|| TrajectoryError::NotRecorded(self.manifest.id.clone()))
    }
}

pub enum Progress<'a> {
    /// With all the tokens used so far.
    Trajectory(Tokens),
    Scored(&'a Score),
}

pub struct Runner<'a, P> {
    pub plan: &'a Plan<'a>,
    pub judge: &'a Judge<'a>,
    pub source: &'a P,
    pub run: &'a Run,
    pub history: &'a History,
    /// The most trajectories at once, and so the most instances and calls to the model.
    pub jobs: usize,
    pub stop: &'a CancellationToken,
    pub on_progress: &'a dyn Fn(Progress),
}

struct RunState<'a, P> {
    runner: &'a Runner<'a, P>,
    slots: Semaphore,
    /// A story that is a part of two groups runs once.
    scores: HashMap<&'a str, OnceCell<Score>>,
    baselines: HashMap<&'a str, Tally>,
    tokens: Cell<Tokens>,
}

impl Plan<'_> {
    /// How many trajectories are judged in all, with `runs` for each story.
    pub fn trajectories(&self, runs: u32) -> u64 {
        self.scored
            .iter()
            .filter(|story| !story.is_group() || story.has_statements())
            .count() as u64
            * u64::from(runs)
    }

    /// A hash of the criteria and the judge's settings. A run is resumed only with the same one.
    pub fn judging(&self, judge: &Judge) -> String {
        let each: Vec<_> = self
            .roots
            .iter()
            .map(|story| judge.fingerprint(story))
            .collect();
        fingerprint(&each)
    }
}

impl<P: TrajectorySource> Runner<'_, P> {
    pub async fn run(&self) -> Summary {
        let mut state = RunState {
            runner: self,
            slots: Semaphore::new(self.jobs),
            scores: HashMap::new(),
            baselines: HashMap::new(),
            tokens: Cell::default(),
        };
        let acted_in = &self.run.manifest.acted_in;
        for story in &self.plan.scored {
            let id = story.id.as_str();
            state.scores.insert(id, OnceCell::new());
            if let Some(baseline) = self.history.baseline(id, &self.series(story), acted_in) {
                state.baselines.insert(id, baseline);
            }
        }

        stream::iter(&self.plan.roots)
            .for_each_concurrent(self.jobs, |story| state.score(story).map(drop))
            .await;

        let mut scores = Vec::new();
        for story in &self.plan.scored {
            if let Some(score) = state.scores[story.id.as_str()].get() {
                scores.push(score.clone());
            } else {
                // It is a part of a conditional story that ended before it.
                let skipped = self.blank_score(story);
                (self.on_progress)(Progress::Scored(&skipped));
                scores.push(skipped);
            }
        }
        Summary::new(&self.run.manifest, scores, state.tokens.get())
    }

    /// A hash that is the same for scores that can be compared.
    fn series(&self, story: &Story) -> String {
        let setup = &self.run.manifest.setup;
        fingerprint(&(&setup.actor, &setup.scenario, self.judge.fingerprint(story)))
    }

    fn blank_score(&self, story: &Story) -> Score {
        Score::new(
            story,
            self.series(story),
            self.judge.model_for(story),
            self.judge.catalog.config.threshold(story),
        )
    }
}

impl<'a, P: TrajectorySource> RunState<'a, P> {
    fn score(&'a self, story: &'a Story) -> LocalBoxFuture<'a, Score> {
        async move {
            self.scores[story.id.as_str()]
                .get_or_init(|| self.compute_score(story))
                .await
                .clone()
        }
        .boxed_local()
    }

    async fn compute_score(&'a self, story: &'a Story) -> Score {
        let runner = self.runner;
        let started = Instant::now();
        let parts = self.parts(story).await;
        let mut score = runner.blank_score(story);
        // A group's own criteria are judged on its parts' trajectories, so those must all be there.
        let can_judge_group = story.has_statements() && parts.iter().all(Score::is_whole);
        if !story.is_group() || can_judge_group {
            self.count_trajectories(story, &mut score).await;
        }
        score.conclude(
            &parts,
            self.baselines.get(story.id.as_str()).copied(),
            self.baselines.len(),
        );
        score.duration_ms = elapsed_ms(started);
        (runner.on_progress)(Progress::Scored(&score));
        score
    }

    async fn count_trajectories(&self, story: &Story, score: &mut Score) {
        let starts = &Cell::new(Starts::OnlyFailures(0));
        let mut ended = stream::iter(1..=self.runner.run.manifest.setup.runs)
            .map(|number| async move {
                let mut record = Record::default();
                let judgment = self.settle(story, number, &mut record, starts).await;
                (number, record, judgment)
            })
            .buffer_unordered(self.runner.jobs);
        while let Some((number, record, judgment)) = ended.next().await {
            let mut tokens = self.tokens.get();
            tokens += record.tokens;
            self.tokens.set(tokens);
            (self.runner.on_progress)(Progress::Trajectory(tokens));
            if let Some(trajectory) = &record.trajectory {
                for leg in &trajectory.legs {
                    score.faults_injected += leg.chaos_injected.len();
                }
            }
            match judgment {
                Ok(judgment) => score.count_verdict(number, judgment),
                Err(error) => score.count_error(describe(&error)),
            }
        }
    }

    async fn parts(&'a self, story: &'a Story) -> Vec<Score> {
        let parts = self.runner.judge.catalog.parts(story);
        match story.composition_type {
            Some(Composition::Parallel) => join_all(parts.map(|part| self.score(part))).await,
            Some(Composition::Conditional) => {
                let mut scores = Vec::<Score>::new();
                for part in parts {
                    let may_run = scores.last().is_none_or(|last| last.meets_threshold);
                    scores.push(if may_run {
                        self.score(part).await
                    } else {
                        self.runner.blank_score(part)
                    });
                }
                scores
            }
            _ => Vec::new(),
        }
    }

    /// Loads what is stored of one trajectory into `record`, and does what it still lacks.
    async fn settle(
        &self,
        story: &Story,
        number: u32,
        record: &mut Record,
        starts: &Cell<Starts>,
    ) -> Result<Judgment, TrajectoryError> {
        let _slot = self.slots.acquire().await;
        let run = self.runner.run;
        *record = run.record(&story.id, number)?;
        if record.trajectory.is_some() {
            starts.set(Starts::OneSucceeded);
        }
        if let Some(judgment) = &record.judgment {
            return Ok(judgment.clone());
        }
        self.check_worth_trying(story, starts.get())?;

        let judgment = self.act_and_judge(story, number, record, starts).await;
        record.judgment = judgment.as_ref().ok().cloned();
        record.error = judgment.as_ref().err().map(|error| describe(error));
        run.save_record(&story.id, number, record).await?;
        judgment
    }

    fn check_worth_trying(&self, story: &Story, starts: Starts) -> Result<(), TrajectoryError> {
        if self.runner.stop.is_cancelled() {
            return Err(TrajectoryError::Interrupted);
        }
        self.runner
            .judge
            .check_reachable(story)
            .map_err(JudgeError::Model)?;
        if P::IS_LIVE && matches!(starts, Starts::OnlyFailures(MOST_FAILED_STARTS..)) {
            return Err(TrajectoryError::NotTried);
        }
        Ok(())
    }

    async fn act_and_judge(
        &self,
        story: &Story,
        number: u32,
        record: &mut Record,
        starts: &Cell<Starts>,
    ) -> Result<Judgment, TrajectoryError> {
        let runner = self.runner;
        if record.trajectory.is_none() {
            let made = if story.is_group() {
                self.side_by_side(story, number)
            } else {
                runner
                    .source
                    .trajectory(story, number, &mut record.tokens)
                    .await
            };
            if made.is_ok() {
                starts.set(Starts::OneSucceeded);
            } else if let Starts::OnlyFailures(failures) = starts.get() {
                starts.set(Starts::OnlyFailures(failures + 1));
            }
            record.trajectory = Some(made?);
            // It is stored before it is judged, so that a resumed run need not act it out again.
            runner.run.save_record(&story.id, number, record).await?;
        }
        let trajectory = record
            .trajectory
            .as_ref()
            .expect("it was there, or has just been made");
        let judging = runner.judge.judge(story, trajectory, &mut record.tokens);
        match runner.stop.run_until_cancelled(judging).await {
            Some(judgment) => Ok(judgment?),
            None => Err(TrajectoryError::Interrupted),
        }
    }

    /// What a group's own criteria are judged on: its parts' trajectories of this number.
    fn side_by_side(&self, group: &Story, number: u32) -> Result<Trajectory, TrajectoryError> {
        let mut all = Trajectory::default();
        let members = self.runner.judge.catalog.members(group);
        for part in members.into_iter().filter(|part| !part.is_group()) {
            let record = self.runner.run.record(&part.id, number)?;
            let Trajectory { values, legs, .. } =
                record.trajectory.ok_or(TrajectoryError::PartMissing {
                    story: part.id.value.clone(),
                    number,
                })?;
            if all.legs.is_empty() {
                all.values = values;
            }
            all.legs.extend(legs);
        }
        Ok(all)
    }
}
