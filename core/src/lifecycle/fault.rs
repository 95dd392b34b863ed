//! The error that an instance keeps.

use crate::error::Result;
use crate::ids::InstanceId;
use crate::sdk::FailureCode;
use crate::vault::{Sealed, Vault};

/// Why an `up` or a `down` failed. The API shows it as `lastError`.
#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    /// What kind of failure it was.
    pub code: FailureCode,
    /// The message is encrypted, since it may quote the endpoint. Some codes need none.
    pub sealed_message: Option<Vec<u8>>,
}

impl Fault {
    /// The teardown was asked for before `up` was sent.
    pub const CANCELLED: Self = Self::of(FailureCode::Cancelled);
    /// The worker died while it held the claim on the `up`.
    pub const WORKER_LOST: Self = Self::of(FailureCode::WorkerLost);

    /// The deployment's database was wiped.
    pub const FORGOTTEN: Self = Self::of(FailureCode::Forgotten);

    const fn of(code: FailureCode) -> Self {
        Self {
            code,
            sealed_message: None,
        }
    }

    /// A fault of the instance `id`, with its message encrypted.
    pub fn new(vault: &Vault, id: InstanceId, code: FailureCode, message: &str) -> Self {
        let sealed = vault.seal(Sealed::ERROR.of(id.key()), message.as_bytes());
        Self {
            code,
            sealed_message: Some(sealed),
        }
    }

    /// The message in plain text. `id` is the instance that has this fault.
    pub fn message(&self, vault: &Vault, id: InstanceId) -> Result<String> {
        let Some(sealed) = &self.sealed_message else {
            let standard = match self.code {
                FailureCode::Cancelled => "teardown was asked for before `up` was sent",
                FailureCode::Forgotten => "its deployment was reset, so no `down` was sent",
                _ => {
                    "the worker stopped while `up` was in flight. It is not sent again, since that could create the data twice"
                }
            };
            return Ok(standard.to_owned());
        };
        let message = vault.open(Sealed::ERROR.of(id.key()), sealed)?;
        Ok(String::from_utf8_lossy(&message).into_owned())
    }
}
