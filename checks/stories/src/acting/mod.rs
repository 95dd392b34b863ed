//! Acting a story out once, by the model or by the user's own command.

mod command_actor;
mod environment;
mod model_actor;
mod perform;

pub use command_actor::CommandActor;
pub use environment::Environment;
pub use model_actor::ModelActor;
pub use perform::{Acting, ActorKind};
