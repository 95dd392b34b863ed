//! `story review` and `story calibrate`: the model's opinion of criteria, and ours of the model.

use std::path::Path;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use serde_json::json;
use setpiece_checks::error::describe;
use setpiece_checks::input::read_source;
use setpiece_common::json;
use setpiece_stories::calibration::{read_suites, suites};
use setpiece_stories::catalog::Catalog;
use setpiece_stories::judge::Judge;
use setpiece_stories::library::{Library, read_config};
use setpiece_stories::review::{Advice, Flaw};
use setpiece_stories::store::Store;
use setpiece_stories::{Require, Share, Story, Tokens};

use super::args::JudgeArgs;
use super::model::model_from_env;
use crate::exit::{self, Code, usage};
use crate::output;

pub fn share(text: &str) -> Result<f64> {
    let number: f64 = text
        .parse()
        .map_err(|_| usage("give a number from 0 to 1"))?;
    Ok(Share::try_from(number)?.0)
}

pub async fn review(
    store: &Store,
    names: &[String],
    args: &JudgeArgs,
    as_json: bool,
) -> Result<Code> {
    let library = Library::open(store, names)?;
    let mut stories = library.chosen()?;
    let model = model_from_env()?;
    stories.retain(|story| story.has_statements());
    if stories.is_empty() {
        return Err(usage("there are no criteria to review yet"));
    }
    let judge = Judge {
        model: &model,
        catalog: &library.catalog,
        overrides: args.overrides(None),
    };
    let bar = output::bar(stories.len() as u64);
    let review = async |story| {
        let mut tokens = Tokens::default();
        (story, judge.review(story, &mut tokens).await, tokens)
    };
    let mut reviews = stream::iter(stories).map(review).buffered(args.jobs());
    let mut listed = Vec::new();
    let mut used = Tokens::default();
    let mut has_flaws = false;
    let mut has_errors = false;
    while let Some((story, review, tokens)) = reviews.next().await {
        bar.inc(1);
        used += tokens;
        let mut entry =
            json!({ "id": *story.id, "file": story.file, "statements": null, "error": null });
        match review {
            Ok(advice) => {
                has_flaws |= advice.iter().any(|it| it.opinion.flaw != Flaw::None);
                entry["statements"] = json!(advice);
                if !as_json {
                    print_review(story, &advice);
                }
            }
            Err(error) => {
                has_errors = true;
                let cause = describe(&error);
                if !as_json {
                    output::print(format_args!("{}: not reviewed: {cause}", story.file));
                }
                entry["error"] = cause.into();
            }
        }
        listed.push(entry);
    }
    drop(bar);
    if as_json {
        output::print_exactly(json!({ "stories": listed, "tokens": used }))
    } else {
        output::print(format_args!("{used}."))
    }
    Ok(if has_errors && !has_flaws {
        exit::NOT_CARRIED_OUT
    } else {
        exit::unless(!has_flaws)
    })
}

fn print_review(story: &Story, all: &[Advice]) {
    let flawed: Vec<_> = all
        .iter()
        .filter(|advice| advice.opinion.flaw != Flaw::None)
        .collect();
    for Advice { claim, opinion } in &flawed {
        let flaw = opinion.flaw;
        output::print(format_args!(
            "{}:{}: {flaw}: {}\n  {}\n  try: {}",
            story.file, claim.line, claim.text, opinion.reason, opinion.rewrite
        ));
    }
    output::print(format_args!(
        "{}: the model finds no flaw in {} of {}.",
        *story.id,
        all.len() - flawed.len(),
        all.len()
    ));
}

pub async fn calibrate(
    store: &Store,
    cases: Option<&Path>,
    least: f64,
    args: &JudgeArgs,
    as_json: bool,
) -> Result<Code> {
    let mut catalog = Catalog::new([], read_config(store)?.as_ref())?;
    // The cases' domains are not the user's, even if they have the same names.
    catalog.config.judge_overrides.clear();
    let model = model_from_env()?;
    let suites = match cases {
        Some(path) => read_suites(&read_source(path)?)?,
        None => suites(),
    };
    let judge = Judge {
        model: &model,
        catalog: &catalog,
        overrides: args.overrides(Some(Require::All)),
    };
    let bar = output::bar(suites.iter().map(|suite| suite.case_count() as u64).sum());
    let calibration = judge.calibrate(&suites, args.jobs(), |case| {
        bar.inc(1);
        if !as_json && judge.check_reachable_for(&suites).is_ok() {
            output::print(case);
        }
    });
    let calibration = calibration.await;
    drop(bar);
    judge.check_reachable_for(&suites)?;
    if as_json {
        output::print_exactly(json::text(&calibration))
    } else {
        output::print(&calibration)
    }
    if calibration.no_verdict == calibration.cases.len() {
        return Ok(exit::NOT_CARRIED_OUT);
    }
    let is_enough = calibration.agreement.is_some_and(|it| it.value >= least);
    Ok(exit::unless(is_enough))
}
