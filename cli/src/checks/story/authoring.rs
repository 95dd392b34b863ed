//! `story init`, `new`, `check`, `ls` and `history`. None of them sends anything.

use anyhow::Result;
use serde_json::{Value, json};
use setpiece_checks::source::Invalid;
use setpiece_common::json;
use setpiece_stories::config::Storage;
use setpiece_stories::draft::{self, Draft};
use setpiece_stories::library::Library;
use setpiece_stories::stats::percent;
use setpiece_stories::store::{Store, time_of};
use setpiece_stories::{Story, storage};

use crate::exit::usage;
use crate::output::{self, count};

pub fn init(store: &Store, wanted: Option<&str>) -> Result<()> {
    let wanted: Option<Storage> = serde_json::from_value(json!(wanted))?;
    let chosen = storage::init(store, wanted)?;
    let how = match chosen {
        Storage::Holdout => "which git ignores",
        Storage::InRepo => "to be committed with their history",
    };
    output::print(format_args!(
        "Stories go in {}, {how}. Write one with `setpiece story new DOMAIN/ID`.",
        store.catalog().display()
    ));
    if let Some(warning) = storage::git_warning(store, chosen) {
        output::warn(warning);
    }
    Ok(())
}

pub fn new(store: &Store, name: &str, intent: Option<String>, as_json: bool) -> Result<()> {
    let Draft { id, path } = draft::write(store, name, &intent.unwrap_or_default())?;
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
    let library = Library::open(store, names)?;
    let history = store.history()?;
    let stories = library.chosen()?;
    let mut problems = Vec::new();
    let mut warnings = Vec::new();
    for story in &stories {
        if let Err(problem) = library.catalog.check_composition(story) {
            problems.push(problem);
        }
        warnings.extend(story.gaps.clone());
        warnings.extend(story.warnings.clone());
        warnings.extend(history.stale_version(story));
    }
    Invalid::if_any(problems)?;
    warnings.extend(library.catalog.warnings.clone());

    if let Some(warning) = storage::git_warning(store, library.catalog.config.storage) {
        output::warn(warning);
    }
    if as_json {
        let listed: Value = stories.iter().map(|story| describe(story)).collect();
        output::print_exactly(json!({ "ok": true, "stories": listed, "warnings": warnings }));
    } else {
        for warning in warnings {
            output::warn(warning);
        }
        let checked = count(stories.len(), "story file");
        output::print(format_args!("No problem in {checked}."));
    }
    Ok(())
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
    let library = Library::open(store, names)?;
    let history = store.history()?;
    let mut stories = library.listed()?;
    stories.sort_by_key(|story| (&*story.domain, &*story.id));
    let last = |story: &Story| {
        history
            .of(&story.id)
            .iter()
            .rfind(|entry| entry.figures.version == story.version())
    };
    let threshold = |story| library.catalog.config.threshold(story);
    if as_json {
        let listed = stories.iter().map(|story| {
            let mut listed = describe(story);
            listed["file"] = json!(story.file);
            listed["threshold"] = json!(threshold(story));
            listed["last"] = json!(last(story));
            listed
        });
        output::print_exactly(listed.collect::<Value>());
        return Ok(());
    }
    let rows = stories.iter().map(|story| {
        let score = last(story)
            .and_then(|entry| entry.figures.satisfaction)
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
    let library = Library::open(store, &[name.into()])?;
    let history = store.history()?;
    let [story] = library.chosen()?[..] else {
        return Err(usage(format!("`{name}` is several stories; name one")));
    };
    let entries = history.of(&story.id);
    if as_json {
        output::print_exactly(json::text(&entries));
        return Ok(());
    }
    let rows = entries.iter().enumerate().map(|(index, entry)| {
        let figures = &entry.figures;
        // What changed in a version is shown beside its first score.
        let is_first = index == 0 || entries[index - 1].figures.version != figures.version;
        let change = story
            .changelog
            .iter()
            .find(|change| is_first && change.version == figures.version);
        [
            figures.version.to_string(),
            entry.run.clone(),
            time_of(&entry.acted_in),
            figures
                .satisfaction
                .map(|it| it.to_string())
                .unwrap_or_default(),
            figures.tally.to_string(),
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
