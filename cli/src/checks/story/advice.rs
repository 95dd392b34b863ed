//! `story review` and `story calibrate`: the model's opinion of criteria, and ours of the model.

use anyhow::Result;
use futures_util::{StreamExt, stream};
use serde_json::json;
use setpiece_core::json;
use setpiece_stories::Story;
use setpiece_stories::calibration::suites;
use setpiece_stories::catalog::Catalog;
use setpiece_stories::config::{Require, Share};
use setpiece_stories::judge::Judge;
use setpiece_stories::model::Tokens;
use setpiece_stories::review::{Advice, Flaw};
use setpiece_stories::store::Store;

use super::library::{Library, read_config};
use super::{JudgeArgs, model};
use crate::exit::{self, Code};
use crate::output;

pub fn share(text: &str) -> Result<f64, String> {
    Share::try_from(
        text.parse::<f64>()
            .map_err(|_| "give a number from 0 to 1")?,
    )
    .map(|share| share.0)
}

pub async fn review(
    store: &Store,
    names: &[String],
    args: &JudgeArgs,
    as_json: bool,
) -> Result<Code> {
    let library = Library::open(store, names)?;
    let (mut stories, model) = (library.all_chosen()?, model()?);
    stories.retain(|story| story.has_statements());
    anyhow::ensure!(
        !stories.is_empty(),
        exit::Usage("there are no criteria to review yet".into())
    );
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
    let (mut listed, mut used, mut has_flaws, mut has_errors) =
        (Vec::new(), Tokens::default(), false, false);
    while let Some((story, review, tokens)) = reviews.next().await {
        bar.inc(1);
        used += tokens;
        has_errors |= review.is_err();
        has_flaws |= review
            .iter()
            .flatten()
            .any(|advice| advice.opinion.flaw != Flaw::None);
        listed.push(json!({ "id": *story.id, "file": story.file, "statements": review.as_ref().ok(), "error": review.as_ref().err() }));
        if !as_json {
            print_review(story, &review);
        }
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

fn print_review(story: &Story, review: &Result<Vec<Advice>, String>) {
    let all = match review {
        Ok(all) => all,
        Err(cause) => return output::print(format_args!("{}: not reviewed: {cause}", story.file)),
    };
    let flawed: Vec<_> = all
        .iter()
        .filter(|advice| advice.opinion.flaw != Flaw::None)
        .collect();
    for Advice { claim, opinion } in &flawed {
        let flaw = json::plain(&json!(opinion.flaw))
            .replace("user_", "user-")
            .replace('_', " ");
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

pub async fn calibrate(store: &Store, least: f64, args: &JudgeArgs, as_json: bool) -> Result<Code> {
    let mut catalog = Catalog::new([], read_config(store)?.as_ref())?;
    // The cases' domains are not the user's, even if they have the same names.
    catalog.config.judge_overrides.clear();
    let (model, suites) = (model()?, suites());
    let judge = Judge {
        model: &model,
        catalog: &catalog,
        overrides: args.overrides(Some(Require::All)),
    };
    let bar = output::bar(suites.iter().map(|suite| suite.case_count() as u64).sum());
    let calibration = judge.calibrate(&suites, args.jobs(), |trial| {
        bar.inc(1);
        if !as_json && judge.check_for(&suites).is_ok() {
            output::print(trial);
        }
    });
    let calibration = calibration.await;
    drop(bar);
    judge.check_for(&suites).map_err(anyhow::Error::msg)?;
    if as_json {
        output::print_exactly(json::text(&calibration))
    } else {
        output::print(&calibration)
    }
    Ok(match calibration.agreement {
        _ if calibration.no_verdict == calibration.cases.len() => exit::NOT_CARRIED_OUT,
        agreement => exit::unless(agreement.is_some_and(|agreement| agreement.value >= least)),
    })
}
