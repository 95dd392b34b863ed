//! What a team needs to share a server.

mod audit;
mod backup;
mod notifications;
mod roles;
mod tokens;
