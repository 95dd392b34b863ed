//! The queue's side of the store: what one batch writes, and the hand-written statements that
//! write it. The queue decides what changes. These statements only check that what it assumed
//! still holds, and take the front of a queue when they are told to.

mod batch;
mod connection;
mod counters;
mod lane;
mod listener;
mod pool;
mod postgres_function;
mod postgres_records;
mod postgres_write;
mod read;
mod session;
mod sqlite_rows;
mod sqlite_write;

pub use batch::{Batch, Cap, ClaimOrder, Claimant, QueueOrder, Written};
pub use connection::QueueConnection;
pub use counters::{Gauges, LATENCY_BUCKETS, LaneCounters, Totals};
pub use lane::{Lane, LaneChange, Reachability};
pub use listener::Listener;
pub use pool::{POOL_LEAKS, PoolChange, PoolCounters};
pub(crate) use postgres_function::WriteFunction;
pub use read::{Found, Lookup, ReadyLookup};
