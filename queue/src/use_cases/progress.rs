//! Where an instance stands, in more detail than the API's view of it has.

use setpiece_core::lifecycle::{JobKind, JobState};
use setpiece_core::{InstanceId, Result};

use super::session::Session;
use super::view::{Instance, Time};

/// An instance without its credentials, and what is still to happen to it.
pub struct Progress {
    /// The instance.
    pub instance: Instance,
    /// When its leak was dismissed, if it was.
    pub dismissed_at: Option<Time>,
    /// The call that waits or is in flight. The call log has it only once it has ended.
    pub pending: Option<PendingCall>,
}

/// A call that has not ended.
pub struct PendingCall {
    /// `discover`, `up` or `down`.
    pub action: &'static str,
    /// When it may be sent, or `None` if it is in flight.
    pub due_at: Option<Time>,
}

/// Where this instance stands.
pub async fn of(session: &Session, id: InstanceId) -> Result<Progress> {
    let instance = session.store().instance(id, session.scope()).await?;
    let pending = instance.job.map(|job| PendingCall {
        action: match job.kind {
            JobKind::Wake => "discover",
            JobKind::Up => "up",
            JobKind::Down => "down",
        },
        due_at: match job.state {
            JobState::DueAt(time) => Some(time.into()),
            JobState::ClaimedBy(_) => None,
        },
    });
    Ok(Progress {
        instance: Instance::summary(session.store(), &instance).await?,
        dismissed_at: instance.leak.dismissed_at.map(Time::from),
        pending,
    })
}
