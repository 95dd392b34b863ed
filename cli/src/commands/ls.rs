//! `ls`.

use anyhow::Result;
use setpiece_queue::use_cases::view::Instance;

use super::instance_view::print_table;
use super::paging::read_pages;
use crate::args::ListArgs;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::output;

const DEFAULT_LIMIT: u32 = 50;

pub async fn ls(context: &Context, args: ListArgs) -> Result<Code> {
    let limit = args.limit.unwrap_or(DEFAULT_LIMIT) as usize;
    let id_of = |instance: &Instance| instance.id;
    let instances = read_pages(context, "instances", &args, limit, id_of).await?;
    context.show_all(&instances, |instances| {
        print_table(instances, "No instances.");
    });
    if args.limit.is_none() && instances.len() == limit {
        output::note(format_args!(
            "These are the newest {limit}; `--limit` lists more."
        ));
    }
    Ok(exit::DONE)
}
