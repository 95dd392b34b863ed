//! Who is calling, and what their token lets them do.

use serde::{Deserialize, Serialize};
use setpiece_core::{AppId, Refusal, Result, Timestamp};
use uuid::Uuid;

/// What a token may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Anything, to any app.
    Admin,
    /// Ask for instances of one app, and upload its recipes.
    Ci,
    /// Look at one app or at all, with no credentials shown.
    Read,
}

/// The terms on which a token was made.
#[derive(Debug, Clone, Copy)]
pub struct Rights {
    /// What it may do.
    pub role: Role,
    /// The one app that it reaches, if it does not reach all.
    pub app_id: Option<AppId>,
    /// Whether it may upload to the active snapshot, or make another one active.
    pub uploads_to_active: bool,
    /// From then on it is refused.
    pub expires_at: Option<Timestamp>,
}

/// Who is calling.
#[derive(Debug)]
pub struct Caller {
    /// Their token. A command with no server needs none.
    pub token_id: Option<Uuid>,
    /// What instances and the audit log call them.
    pub name: String,
    /// What they may do.
    pub rights: Rights,
}

impl Role {
    /// The role as the API spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Ci => "ci",
            Self::Read => "read",
        }
    }
}

impl Rights {
    /// The rights of an admin, with no end.
    pub const ALL: Self = Self {
        role: Role::Admin,
        app_id: None,
        uploads_to_active: true,
        expires_at: None,
    };

    /// Refuses a token that may not change the recipes which everyone's runs use.
    pub fn check_uploads_to_active(&self) -> Result<()> {
        if self.uploads_to_active {
            return Ok(());
        }
        let message =
            "this token may not change the active snapshot; upload to a snapshot of another name";
        Err(Refusal::Forbidden.because("active_snapshot_protected", message))
    }
}
