//! `init`: a project file and a first recipe, from the app's database or its endpoint.

mod from_database;
mod from_endpoint;
mod layout;
mod write;

pub use write::init;
