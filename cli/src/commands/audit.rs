//! `audit`.

use anyhow::Result;
use setpiece_client::Answer;
use setpiece_core::limits;
use setpiece_queue::use_cases::audit::AuditEntry;

use crate::args::AuditArgs;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::output;

pub async fn audit(context: &Context, args: AuditArgs) -> Result<Code> {
    let limit = args.limit as usize;
    let mut entries: Vec<Answer<AuditEntry>> = Vec::new();
    while entries.len() < limit {
        let page_size = (limit - entries.len()).min(limits::PAGE as usize);
        let page = context
            .client
            .get(&[&"audit"])
            .query("app", context.app.as_ref())
            .query("limit", Some(page_size))
            .query("cursor", entries.last().map(|last| last.value.id))
            .items()
            .await?;
        let is_last_page = page.len() < page_size;
        entries.extend(page);
        if is_last_page {
            break;
        }
    }
    context.show_all(&entries, |entries| {
        let header = ["TIME", "WHO", "ACTION", "APP", "DETAIL"];
        let rows = entries.iter().map(|entry| row(entry));
        output::table(header, rows, "No changes have been noted.");
    });
    Ok(exit::DONE)
}

fn row(entry: &AuditEntry) -> [String; 5] {
    [
        entry.at.to_string(),
        entry.actor.clone(),
        entry.action.clone(),
        output::or_blank(entry.app.as_ref()),
        entry.detail.clone(),
    ]
}
