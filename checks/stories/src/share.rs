//! A probability or a threshold.

use serde::{Deserialize, Serialize};

/// From 0 to 1.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Share(pub f64);

#[derive(Debug, thiserror::Error)]
#[error("{0} is not from 0 to 1; write 80% as 0.8")]
pub struct NotAShare(f64);

impl TryFrom<f64> for Share {
    type Error = NotAShare;

    fn try_from(share: f64) -> Result<Self, NotAShare> {
        if (0.0..=1.0).contains(&share) {
            Ok(Self(share))
        } else {
            Err(NotAShare(share))
        }
    }
}
