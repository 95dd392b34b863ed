//! `--pack`, `drill ls` and `drill add`.

use anyhow::Result;
use serde_json::{Value, json};
use setpiece_common::json;
use setpiece_core::home::Home;
use setpiece_drills::Drill;
use setpiece_drills::library::{self, AddedPack};

use crate::output::{self, count};

#[derive(clap::Args)]
pub struct PackArgs {
    /// A pack's folder, the id of one that was added, or `bundled`, which is the default. Can be repeated
    #[arg(long = "pack", value_name = "PACK")]
    packs: Vec<String>,
}

impl PackArgs {
    /// Each name is a drill's id, or a folder. With none, all drills of the packs.
    pub fn select(&self, names: &[String]) -> Result<Vec<Drill>> {
        // Opening the home creates it, so that is done only for a pack that may be kept there.
        let added_packs = if self.packs.iter().any(|pack| library::is_pack_id(pack)) {
            Some(Home::from_env()?.packs())
        } else {
            None
        };
        Ok(library::select(&self.packs, names, added_packs.as_deref())?)
    }
}

pub fn list(drills: &[Drill], as_json: bool) {
    let listed: Vec<_> = drills.iter().map(describe).collect();
    if as_json {
        return output::print_exactly(json::text(&listed));
    }
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        value => json::plain(value),
    };
    let rows = listed.iter().map(|it| {
        [
            cell(&it["id"]),
            cell(&it["difficulty"]),
            cell(&it["runsOn"]),
            cell(&it["pack"]["id"]),
            cell(&it["title"]),
        ]
    });
    output::table(["ID", "DIFFICULTY", "RUNS ON", "PACK", "TITLE"], rows, "");
}

fn describe(drill: &Drill) -> Value {
    let meta = drill.meta.as_ref();
    json!({
        "id": drill.copy.id,
        "title": drill.title(),
        "difficulty": meta.map(|meta| &meta.difficulty),
        "tags": meta.map(|meta| &meta.tags),
        "runsOn": drill.kind(),
        "faults": drill.faults().len(),
        "pack": drill.copy.pack,
    })
}

pub fn add(source: &str, as_json: bool) -> Result<()> {
    let AddedPack {
        identity,
        drill_count,
    } = library::add(source, &Home::from_env()?.packs())?;
    output::warn(
        "a pack's scripts run with your rights where there is no sandbox, as in a Compose drill. Read them first, unless you trust its authors",
    );
    if as_json {
        output::print_exactly(json::text(&identity));
    } else {
        output::print(format_args!(
            "Added {0} {1} (hash {2:.12}), with {3}. Select it with `--pack {0}`.",
            identity.id,
            identity.version,
            identity.hash,
            count(drill_count, "drill")
        ));
    }
    Ok(())
}
