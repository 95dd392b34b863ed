//! `story new`, `check`, `ls` and `history`. None of them sends anything.

use anyhow::Result;
use serde_json::{Value, json};
use setpiece_checks::files::write_whole;
use setpiece_checks::scope::{Place, Scope};
use setpiece_checks::source::Invalid;
use setpiece_core::json;
use setpiece_stories::stats::percent;
use setpiece_stories::store::{Store, time_of};
use setpiece_stories::{Story, is_kebab_case};

use super::library::Library;
use super::storage::{make_folder, storage_doubt};
use crate::checks::errors::print_problems;
use crate::exit::usage;
use crate::output::{self, count};

pub fn new(store: &Store, name: &str, intent: Option<String>, as_json: bool) -> Result<()> {
    let names = name
        .split_once('/')
        .filter(|(domain, id)| is_kebab_case(domain) && is_kebab_case(id));
    let (domain, id) = names.ok_or_else(|| {
        usage("give DOMAIN/ID, each as lower-case words joined by hyphens: orders/pay-an-order")
    })?;
    let path = store
        .catalog()
        .join(domain)
        .join(format!("{id}.scenario.yaml"));
    let taken = Library::open(store, &[])?
        .catalog
        .find(id)
        .map(|story| story.file.clone());
    if let Some(file) = taken.or(path.exists().then(|| path.display().to_string())) {
        return Err(usage(format!("{file} has that id already")));
    }
    let mut values = Scope::default();
    for (key, value) in [
        ("id", id),
        ("domain", domain),
        ("intent", &intent.unwrap_or_default()),
    ] {
        values.set(key, value);
    }
    make_folder(store)?;
    // JSON's strings are YAML's too.
    write_whole(
        &path,
        values
            .fill(include_str!("draft.yaml"), Place::Json)
            .map_err(anyhow::Error::msg)?,
    )?;
    if as_json {
        output::print_exactly(json!({ "path": path }));
    } else {
        output::print(format_args!(
            "Wrote {}. Fill it in, and try it with `setpiece story run {id}`.",
            path.display()
        ));
    }
    Ok(())
}

pub fn check(store: &Store, names: &[String], as_json: bool) -> Result<()> {
    let check = || -> Result<_> {
        let (library, history) = (Library::open(store, names)?, store.history()?);
        let stories = library.all_chosen()?;
        let broken: Vec<_> = stories
            .iter()
            .filter_map(|story| library.catalog.check_composition(story).err())
            .collect();
        anyhow::ensure!(broken.is_empty(), Invalid(broken));
        let doubts = |story: &&Story| {
            [
                story.gaps.clone(),
                story.warnings.clone(),
                Vec::from_iter(history.stale_version(story)),
            ]
            .concat()
        };
        let warnings: Vec<_> = stories
            .iter()
            .flat_map(doubts)
            .chain(library.catalog.warnings.clone())
            .collect();
        storage_doubt(store, library.catalog.config.storage)
            .into_iter()
            .for_each(output::warn);
        if as_json {
            output::print_exactly(
                json!({ "ok": true, "stories": stories.iter().map(|it| describe(it)).collect::<Value>(), "warnings": warnings }),
            );
        } else {
            warnings.iter().for_each(output::warn);
            output::print(format_args!(
                "No problem in {}.",
                count(stories.len(), "story file")
            ));
        }
        Ok(())
    };
    check().inspect_err(|error| print_problems(error, as_json))
}

fn describe(story: &Story) -> Value {
    let texts = |statements: &[_]| json!(statements);
    json!({
        "id": *story.id,
        "domain": *story.domain,
        "version": story.version(),
        "status": story.status,
        "intent": story.intent,
        "compositionType": story.composition_type,
        "satisfactionCriteria": texts(&story.satisfaction_criteria),
        "antiPatterns": texts(&story.anti_patterns),
        "fingerprint": story.fingerprint(),
    })
}

pub fn list(store: &Store, names: &[String], as_json: bool) -> Result<()> {
    let (library, history) = (Library::open(store, names)?, store.history()?);
    let mut stories = library.chosen(|_| true)?;
    stories.sort_by_key(|story| (&*story.domain, &*story.id));
    let last = |story: &Story| {
        history
            .of(&story.id)
            .iter()
            .rfind(|point| point.mark.version == story.version())
    };
    let threshold = |story| library.catalog.config.threshold(story);
    if as_json {
        let listed = stories.iter().map(|story| {
            let mut listed = describe(story);
            (listed["file"], listed["threshold"], listed["last"]) = (
                json!(story.file),
                json!(threshold(story)),
                json!(last(story)),
            );
            listed
        });
        output::print_exactly(listed.collect::<Value>());
        return Ok(());
    }
    let rows = stories.iter().map(|story| {
        let score = last(story)
            .and_then(|point| point.mark.satisfaction)
            .map(|it| it.to_string());
        let about = story
            .intent
            .clone()
            .or(story.composition_type.map(|kind| json::plain(&json!(kind))));
        [
            format!("{}/{}", *story.domain, *story.id),
            story.version().to_string(),
            json::plain(&json!(story.status)),
            score.unwrap_or_default(),
            percent(threshold(story)),
            setpiece_common::text::shortened(&about.unwrap_or_default(), 60),
        ]
    });
    let header = [
        "STORY",
        "VERSION",
        "STATUS",
        "LAST SCORE",
        "NEEDS",
        "INTENT",
    ];
    output::table(
        header,
        rows,
        "No story yet. Write one with `setpiece story new DOMAIN/ID`.",
    );
    Ok(())
}

pub fn history(store: &Store, name: &str, as_json: bool) -> Result<()> {
    let (library, history) = (Library::open(store, &[name.into()])?, store.history()?);
    let [story] = library.all_chosen()?[..] else {
        return Err(usage(format!("`{name}` is several stories; name one")));
    };
    let points = history.of(&story.id);
    if as_json {
        output::print_exactly(json::text(&points));
        return Ok(());
    }
    let rows = points.iter().enumerate().map(|(index, point)| {
        let (mark, is_first) = (
            &point.mark,
            index == 0 || points[index - 1].mark.version != point.mark.version,
        );
        let change = story
            .changelog
            .iter()
            .find(|change| is_first && change.version == mark.version);
        [
            mark.version.to_string(),
            point.run.clone(),
            time_of(&point.acted_in),
            mark.satisfaction
                .map(|it| it.to_string())
                .unwrap_or_default(),
            mark.tally.to_string(),
            change
                .and_then(|change| change.changes.as_ref())
                .map(json::plain)
                .unwrap_or_default(),
        ]
    });
    output::table(
        [
            "VERSION",
            "RUN",
            "ACTED",
            "SATISFACTION",
            "SATISFACTORY",
            "CHANGES",
        ],
        rows,
        "It has no score yet.",
    );
    Ok(())
}
