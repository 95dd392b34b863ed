//! `snapshot`.

use anyhow::Result;
use setpiece_queue::use_cases::apps::App;
use setpiece_queue::use_cases::snapshots::{Diff, Snapshot};

use crate::args::SnapshotCommand;
use crate::context::Context;
use crate::exit::{self, Code, usage};
use crate::output;

pub async fn snapshot(context: &Context, command: SnapshotCommand) -> Result<Code> {
    let client = &context.client;
    let app = context.app().await?;
    match command {
        SnapshotCommand::Begin { id } => {
            let call = client.post(&[&"apps", &app, &"snapshots", &id, &"begin"]);
            let changed = call.send::<App>().await?;
            context.show(&changed, |_| {
                output::print(format_args!("The snapshot `{id}` is pending."));
            });
        }
        SnapshotCommand::Activate { id } => {
            let id = named_or_pending(context, &app, id).await?;
            let call = client.post(&[&"apps", &app, &"snapshots", &id, &"activate"]);
            let changed = call.send::<App>().await?;
            context.show(&changed, |_| {
                output::print(format_args!("The snapshot `{id}` is active."));
            });
        }
        SnapshotCommand::Ls => {
            let call = client.get(&[&"apps", &app, &"snapshots"]);
            let snapshots = call.send::<Vec<Snapshot>>().await?;
            context.show(&snapshots, |snapshots| {
                let header = ["ID", "STATE", "FINGERPRINT", "UPDATED"];
                output::table(header, snapshots.iter().map(row), "No snapshots.");
            });
        }
        SnapshotCommand::Diff { mut ids } => {
            let to = named_or_pending(context, &app, ids.pop()).await?;
            let from = ids.pop();
            let call = client.get(&[&"apps", &app, &"snapshots", &to, &"diff"]);
            let diff = call.query("from", from).send().await?;
            context.show(&diff, print_diff);
        }
    }
    Ok(exit::DONE)
}

async fn named_or_pending(context: &Context, app: &str, id: Option<String>) -> Result<String> {
    if let Some(id) = id {
        return Ok(id);
    }
    let app: App = context.client.get(&[&"apps", &app]).value().await?;
    app.pending_snapshot
        .ok_or_else(|| usage("no snapshot is pending, so name one"))
}

fn row(snapshot: &Snapshot) -> [String; 4] {
    let state = if snapshot.active {
        "active"
    } else if snapshot.pending {
        "pending"
    } else {
        ""
    };
    [
        snapshot.id.clone(),
        state.to_owned(),
        snapshot.fingerprint.chars().take(12).collect(),
        snapshot.updated_at.to_string(),
    ]
}

fn print_diff(diff: &Diff) {
    let sections = [
        ("Added", &diff.added_scenarios),
        ("Changed", &diff.changed_scenarios),
        ("Removed", &diff.removed_scenarios),
        ("Breaking", &diff.changes.breaking_changes),
        ("New", &diff.changes.additions),
    ];
    for (label, lines) in sections {
        output::labelled_lines(label, lines);
    }
    if sections.iter().all(|(_, lines)| lines.is_empty()) {
        let Diff { from, to, .. } = diff;
        output::print(format_args!("`{from}` and `{to}` are the same."));
    }
}
