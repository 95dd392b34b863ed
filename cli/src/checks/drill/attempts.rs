//! `drill play`, `run` and `test`: each is a list of attempts.

use std::time::Duration;

use anyhow::Result;
use setpiece_checks::input::read_source;
use setpiece_drills::child::Conditions;
use setpiece_drills::results::Results;
use setpiece_drills::{Drill, plan, resume};

use super::args::{Common, PlayArgs, RunArgs, TestArgs};
use super::runner::{Run, carry_out};
use super::sandbox::WithoutSandbox;
use crate::exit::{Code, usage};
use crate::globals::Globals;
use crate::output::{self, count};

pub async fn play(args: PlayArgs, globals: &Globals) -> Result<Code> {
    let common = &args.common;
    let mut drills = common.packs.select(args.drill.as_slice())?;
    let conditions = common.conditions(&drills, args.time_limit, WithoutSandbox::Warn)?;
    // The drill is chosen at random among those that can run here.
    if !conditions.has_sandbox && !drills.iter().all(Drill::needs_sandbox) {
        drills.retain(|drill| !drill.needs_sandbox());
    }
    output::note("Starting the system, and breaking it…");
    let run = Run {
        planned: vec![plan::for_player(&drills, common.fault.as_deref())?],
        finished: Results::default(),
        conditions,
        jobs: 1,
        is_test: false,
    };
    carry_out(run, common, globals).await
}

pub async fn run(mut args: RunArgs, globals: &Globals) -> Result<Code> {
    if !args.label.is_empty() && args.label.len() != args.repair.len() {
        return Err(usage("give one `--label` for each `--repair`, or none"));
    }
    let now = chrono::Utc::now().format("%Y%m%dT%H%M%S%.3fZ");
    let file = args.common.output.take().or(args.resume.clone());
    let file = file.unwrap_or_else(|| format!("drill-results-{now}.json").into());
    args.common.output = Some(file);
    let stored: Results = match &args.resume {
        Some(file) => read_source(file)?.json()?,
        None => Results::default(),
    };

    let common = &args.common;
    let drills = common.packs.select(&args.drills)?;
    let fault = common.fault.as_deref();
    let (commands, labels) = (&args.repair, &args.label);
    let mut planned = plan::for_commands(
        &drills,
        fault,
        commands,
        labels,
        args.repeat,
        &stored.attempts,
    )?;
    let finished = resume::take_finished(&mut planned, stored)
        .map_err(|error| usage(format!("cannot resume from those results: {error}")))?;
    if args.resume.is_some() {
        let done = count(finished.attempts.len(), "attempt");
        output::note(format_args!(
            "Keeping {done}, with {} to go.",
            planned.len()
        ));
    }
    let run = Run {
        planned,
        finished,
        conditions: common.conditions(&drills, args.time_limit, WithoutSandbox::Refuse)?,
        jobs: args.jobs,
        is_test: false,
    };
    carry_out(run, common, globals).await
}

pub async fn test(args: TestArgs, globals: &Globals) -> Result<Code> {
    let common = &args.common;
    let drills = common.packs.select(&args.drills)?;
    let run = Run {
        planned: plan::for_test(&drills, common.fault.as_deref(), !args.no_shortcuts)?,
        finished: Results::default(),
        conditions: common.conditions(&drills, Duration::ZERO, WithoutSandbox::Warn)?,
        jobs: args.jobs,
        is_test: true,
    };
    carry_out(run, common, globals).await
}

impl Common {
    fn conditions(
        &self,
        drills: &[Drill],
        time_limit: Duration,
        otherwise: WithoutSandbox,
    ) -> Result<Conditions> {
        Ok(Conditions {
            time_limit,
            access: self.sandbox.access(drills)?,
            has_sandbox: self.sandbox.has_sandbox(drills, otherwise)?,
        })
    }
}
