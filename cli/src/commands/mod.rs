//! One file for each command.

mod app;
mod audit;
mod backup;
mod breaker;
mod calls;
mod database;
mod deployment;
mod discover;
mod dispatch;
mod doctor;
mod down;
mod dry_run;
mod extend;
mod helper;
mod ids;
mod init;
mod instance_view;
mod key;
mod leaks;
mod ls;
mod no_wait;
mod paging;
mod pattern;
mod pool;
mod recipes;
mod run;
mod scenarios;
mod serve;
mod show;
mod snapshot;
mod sweep;
mod token;
mod up;
mod watch;

pub use dispatch::dispatch;
pub use serve::serve;
