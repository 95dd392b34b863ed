//! Connections to the three engines, and the few places where their SQL differs.

mod address;
mod cell;
mod engine;
mod pool;
mod session;

pub use address::Address;
pub use cell::{Cell, digest};
pub use engine::Engine;
pub use pool::Pool;
pub use session::{Outcome, Session};
