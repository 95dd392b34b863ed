//! Acting a story out once, by the model or by the user's own command.

mod browser_user;
mod command_actor;
mod environment;
mod exchange;
mod http_user;
mod model_actor;
mod observation;
mod operations;
mod perform;
mod reached;
mod services;

pub use browser_user::Browsing;
pub use command_actor::CommandActor;
pub use environment::Environment;
pub use model_actor::ModelActor;
pub use perform::{Acting, ActorKind};
