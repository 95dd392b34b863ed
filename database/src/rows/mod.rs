//! Reading the app's rows, and following their foreign keys.

mod json;
mod related;
mod row;
mod select;

pub use json::{from_json, to_json};
pub use related::{Related, children, key_columns, parents};
pub use row::{Row, RowId};
pub use select::{KEYS_PER_STATEMENT, Reading, by_table, exceeds, find, has_key, select};
