//! The user's own Chrome or Chromium, kept to one origin: for stories, and for the crawl.

mod access;
mod connection;
mod error;
mod process;
mod sign_out;
