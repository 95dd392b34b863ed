//! One search for whatever a person has at hand: a CI run's id, or an instance's id in any form.

use std::collections::BTreeMap;

use setpiece_core::{InstanceId, Refusal, Result, lifecycle};
pub use setpiece_store::IDS_AT_ONCE;

use super::instances::is_part_of_id;
use super::session::Session;
use super::view::Instance;

/// How many instances a search gives at most.
pub const MOST_FOUND: usize = 100;
/// What may stand before a run's id in a subject. The first is for a subject that is given whole.
const SUBJECT_STARTS: [&str; 6] = [
    "",
    "run:",
    "run:github-",
    "run:gitlab-",
    "generation:",
    "dry-run:",
];

/// Among which instances a part of an id is looked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// The newest, the live and the failed ones, and the leaks.
    Recent,
    /// All of them.
    All,
}

/// What a search has found.
pub struct Found {
    /// Failed ones first, and then the newest.
    pub instances: Vec<Instance>,
    /// A search with [`Depth::All`] might find more.
    pub may_go_deeper: bool,
}

/// Finds the instances that a pasted text may stand for.
pub async fn search(session: &Session, pasted: &str, depth: Depth) -> Result<Found> {
    let store = session.store();
    let text = cleaned(pasted);
    let mut found = BTreeMap::<InstanceId, lifecycle::Instance>::new();
    let apps = store.apps(session.scope()).await?;
    let app_ids: Vec<_> = apps.iter().map(|app| app.id).collect();
    for start in SUBJECT_STARTS {
        let stem = format!("{start}{text}");
        let of_subject = store.instances_of_subject(&app_ids, &stem, MOST_FOUND as u64);
        found.extend(of_subject.await?.into_iter().map(|it| (it.id, it)));
    }

    let part = text.replace(char::is_whitespace, "").to_ascii_lowercase();
    let whole_id = part.parse::<InstanceId>().ok();
    let is_part = whole_id.is_none() && is_part_of_id(&part);
    let ids = match depth {
        Depth::Recent if is_part => store.ids_like(&part, session.scope()).await?,
        Depth::All if is_part => store.all_ids_like(&part, session.scope()).await?,
        _ => Vec::from_iter(whole_id),
    };
    for id in ids.into_iter().take(MOST_FOUND) {
        let read: Result<_> = store
            .instance(id, session.scope())
            .await
            .map_err(Into::into);
        match read {
            Ok(instance) => _ = found.insert(id, instance),
            Err(error) if error.is(Refusal::NotFound) => {}
            Err(error) => return Err(error),
        }
    }

    let mut ordered: Vec<_> = found.into_values().rev().collect();
    ordered.sort_by_key(|instance| instance.error.is_none());
    let mut instances = Vec::new();
    for instance in ordered.iter().take(MOST_FOUND) {
        instances.push(Instance::summary(store, instance).await?);
    }
    Ok(Found {
        instances,
        may_go_deeper: is_part && depth == Depth::Recent,
    })
}

/// Takes off what copying tends to bring along. Of a link to a CI run, it keeps the run's id.
fn cleaned(pasted: &str) -> &str {
    let is_noise = |c: char| c.is_whitespace() || "\u{200b}\u{feff}\"'`#,".contains(c);
    let text = pasted.trim_matches(is_noise);
    for before_id in ["/actions/runs/", "/-/jobs/"] {
        if let Some((_, rest)) = text.split_once(before_id) {
            return rest.split(['/', '?', '#']).next().unwrap_or_default();
        }
    }
    text
}
