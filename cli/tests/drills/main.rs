//! Drills, with real sandboxes, processes, PostgreSQL, Redis and nginx. Apart from `it`, whose
//! leases their load would strain.

mod bundled;
mod confinement;
mod ending;
mod harness;
mod packs;
mod play;
mod results;
mod sandbox;
mod verify;
mod writing;
