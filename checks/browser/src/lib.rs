//! The user's own Chrome or Chromium, kept to one origin: for stories, and for the crawl.

mod access;
mod activity;
mod browser;
mod connection;
mod context;
mod error;
mod guard;
mod input;
mod layout;
mod node;
mod process;
mod references;
mod screenshot;
mod script;
mod sign_out;
mod tab;
mod tree;
