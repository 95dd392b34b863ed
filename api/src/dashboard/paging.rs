//! The links from one page of a list to the next.

use setpiece_queue::use_cases::instances::{Filter, Neighbours};

/// The queries of the pages that this one links to.
#[derive(Default)]
pub struct Paging {
    pub newest: Option<String>,
    pub newer: Option<String>,
    pub older: Option<String>,
}

impl From<Neighbours> for Paging {
    fn from(Neighbours { newer, older }: Neighbours) -> Self {
        let query = |filter: Filter| serde_urlencoded::to_string(filter).ok();
        let mut newest = None;
        if let Some(filter) = &newer
            && filter.cursor.is_some()
        {
            newest = query(Filter {
                cursor: None,
                ..filter.clone()
            });
        }
        Self {
            newest,
            newer: newer.and_then(query),
            older: older.and_then(query),
        }
    }
}
