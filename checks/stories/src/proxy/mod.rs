//! A proxy on loopback that stands for one service in one trajectory, and injects its faults.

mod headers;
mod relay;
mod server;

pub use server::{HOST, Proxy};
