//! One run: each story's trajectories are made, stored, judged and scored. What is stored already is not done again.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::Instant;

use futures_util::future::{LocalBoxFuture, join_all};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;

use super::history::History;
use super::judge::Judge;
use super::model::Tokens;
use super::score::{Score, Summary};
use super::stats::Tally;
use super::store::{Record, Run, Script};
use super::trajectory::Trajectory;
use super::verdict::Judgment;
use super::{Composition, Plan, Result, Story, fingerprint};
use setpiece_checks::report::elapsed_ms;

pub const INTERRUPTED: &str = "interrupted";
/// If a story's first trajectories all fail to come about, the rest would too.
const FALSE_STARTS: u32 = 3;

/// Where trajectories come from.
pub trait Performer {
    const IS_LIVE: bool = true;

    fn perform(
        &self,
        story: &Story,
        number: u32,
        tokens: &mut Tokens,
    ) -> impl Future<Output = Result<Trajectory>>;
}

/// An earlier run gives those that it recorded.
impl Performer for Run {
    const IS_LIVE: bool = false;

    async fn perform(&self, story: &Story, number: u32, _: &mut Tokens) -> Result<Trajectory> {
        let record = self
            .record(&story.id, number)
            .map_err(|error| error.to_string())?;
        record
            .trajectory
            .ok_or_else(|| format!("run {} did not record it", self.manifest.id))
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
    pub performer: &'a P,
    pub run: &'a Run,
    pub history: &'a History,
    /// The most trajectories at once, and so the most instances and calls to the model.
    pub jobs: usize,
    pub stop: &'a CancellationToken,
    pub watcher: &'a dyn Fn(Progress),
}

struct Underway<'a, P> {
    runner: &'a Runner<'a, P>,
    slots: Semaphore,
    /// A story that is a part of two groups runs once.
    scores: HashMap<&'a str, OnceCell<Score>>,
    baselines: HashMap<&'a str, Tally>,
    tokens: Cell<Tokens>,
}

impl Plan<'_> {
    pub fn trajectories(&self, runs: u32) -> u64 {
        self.scored
            .iter()
            .filter(|story| !story.is_group() || story.has_statements())
            .count() as u64
            * u64::from(runs)
    }

    pub fn judging(&self, judge: &Judge) -> String {
        fingerprint(
            &self
                .roots
                .iter()
                .map(|story| judge.fingerprint(story))
                .collect::<Vec<_>>(),
        )
    }
}

impl From<&Story> for Script {
    fn from(story: &Story) -> Self {
        let path = std::path::absolute(&story.file).unwrap_or_default();
        Self {
            id: story.id.clone(),
            path,
            fingerprint: story.script_fingerprint(),
        }
    }
}

impl<P: Performer> Runner<'_, P> {
    pub async fn run(&self) -> Summary {
        let baseline = |story: &&Story| {
            self.history
                .baseline(&story.id, &self.series(story), &self.run.manifest.acted_in)
        };
        let underway = Underway {
            runner: self,
            slots: Semaphore::new(self.jobs),
            scores: self
                .plan
                .scored
                .iter()
                .map(|story| (story.id.as_str(), OnceCell::new()))
                .collect(),
            baselines: self
                .plan
                .scored
                .iter()
                .filter_map(|story| Some((story.id.as_str(), baseline(story)?)))
                .collect(),
            tokens: Cell::default(),
        };
        stream::iter(&self.plan.roots)
            .for_each_concurrent(self.jobs, |story| underway.score(story).map(drop))
            .await;
        let skipped = |story| {
            let score = self.blank_score(story);
            (self.watcher)(Progress::Scored(&score));
            score
        };
        let scores = self.plan.scored.iter().map(|story| {
            underway.scores[story.id.as_str()]
                .get()
                .cloned()
                .unwrap_or_else(|| skipped(story))
        });
        Summary::new(&self.run.manifest, scores.collect(), underway.tokens.get())
    }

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

impl<'a, P: Performer> Underway<'a, P> {
    fn score(&'a self, story: &'a Story) -> LocalBoxFuture<'a, Score> {
        async move {
            self.scores[story.id.as_str()]
                .get_or_init(|| self.work_out(story))
                .await
                .clone()
        }
        .boxed_local()
    }

    async fn work_out(&'a self, story: &'a Story) -> Score {
        let (runner, started) = (self.runner, Instant::now());
        let parts = self.parts(story).await;
        let mut score = runner.blank_score(story);
        if !story.is_group() || story.has_statements() && parts.iter().all(Score::is_whole) {
            let false_starts = Cell::new(Some(0));
            let numbers = stream::iter(1..=runner.run.manifest.setup.runs);
            let mut ended = numbers
                .map(|number| {
                    self.trajectory(story, number, &false_starts)
                        .map(move |it| (number, it))
                })
                .buffer_unordered(runner.jobs);
            while let Some((number, (record, judgment))) = ended.next().await {
                let mut tokens = self.tokens.get();
                tokens += record.tokens;
                self.tokens.set(tokens);
                (runner.watcher)(Progress::Trajectory(tokens));
                score.faults_injected += record
                    .trajectory
                    .iter()
                    .flat_map(|it| &it.legs)
                    .map(|leg| leg.chaos_injected.len())
                    .sum::<usize>();
                score.count(number, judgment);
            }
        }
        score.conclude(
            &parts,
            self.baselines.get(story.id.as_str()).copied(),
            self.baselines.len(),
        );
        score.duration_ms = elapsed_ms(started);
        (runner.watcher)(Progress::Scored(&score));
        score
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

    async fn trajectory(
        &self,
        story: &Story,
        number: u32,
        false_starts: &Cell<Option<u32>>,
    ) -> (Record, Result<Judgment>) {
        let _slot = self.slots.acquire().await;
        let mut record = match self.runner.run.record(&story.id, number) {
            Ok(record) => record,
            Err(error) => return (Record::default(), Err(error.to_string())),
        };
        let judgment = match (record.judgment.clone(), self.obstacle(story, false_starts)) {
            (Some(judgment), _) => Ok(judgment),
            (None, Err(obstacle)) => Err(obstacle),
            (None, Ok(())) => {
                let judgment = self.advance(story, number, &mut record, false_starts).await;
                (record.judgment, record.error) = (judgment.clone().ok(), judgment.clone().err());
                self.keep(story, number, &record).await.and(judgment)
            }
        };
        if record.trajectory.is_some() {
            false_starts.set(None);
        }
        (record, judgment)
    }

    fn obstacle(&self, story: &Story, false_starts: &Cell<Option<u32>>) -> Result<()> {
        if self.runner.stop.is_cancelled() {
            return Err(INTERRUPTED.into());
        }
        self.runner.judge.check(story)?;
        let is_hopeless = P::IS_LIVE && false_starts.get() >= Some(FALSE_STARTS);
        if is_hopeless {
            Err("not tried, since the first ones all failed".into())
        } else {
            Ok(())
        }
    }

    async fn advance(
        &self,
        story: &Story,
        number: u32,
        record: &mut Record,
        false_starts: &Cell<Option<u32>>,
    ) -> Result<Judgment> {
        let Runner {
            performer,
            judge,
            stop,
            ..
        } = self.runner;
        if record.trajectory.is_none() {
            let made = if story.is_group() {
                self.side_by_side(story, number)
            } else {
                performer.perform(story, number, &mut record.tokens).await
            };
            false_starts.set(
                false_starts
                    .get()
                    .filter(|_| made.is_err())
                    .map(|failures| failures + 1),
            );
            record.trajectory = Some(made?);
            self.keep(story, number, record).await?;
        }
        let trajectory = record
            .trajectory
            .as_ref()
            .expect("it was there, or has just been made");
        stop.run_until_cancelled(judge.judge(story, trajectory, &mut record.tokens))
            .await
            .unwrap_or(Err(INTERRUPTED.into()))
    }

    /// What a group's own criteria are judged on: its parts' trajectories of this number.
    fn side_by_side(&self, group: &Story, number: u32) -> Result<Trajectory> {
        let mut all = Trajectory::default();
        for part in self
            .runner
            .judge
            .catalog
            .members(group)
            .into_iter()
            .filter(|part| !part.is_group())
        {
            let record = self
                .runner
                .run
                .record(&part.id, number)
                .map_err(|error| error.to_string())?;
            let Trajectory { values, legs, .. } = record
                .trajectory
                .ok_or(format!("`{}` has no trajectory {number}", *part.id))?;
            if all.legs.is_empty() {
                all.values = values;
            }
            all.legs.extend(legs);
        }
        Ok(all)
    }

    async fn keep(&self, story: &Story, number: u32, record: &Record) -> Result<()> {
        self.runner
            .run
            .keep(&story.id, number, record)
            .await
            .map_err(|error| error.to_string())
    }
}
