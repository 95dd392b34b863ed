//! Sign-ins to the dashboard. Each stands for a token until it expires or is ended.

use std::time::Duration;

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use setpiece_core::ids::sha256_hex;
use setpiece_core::vault::Secret;

use crate::database::upsert;
use crate::entity::sign_in::{Column, Entity, Model};
use crate::error::Result;
use crate::store::Store;

/// A working day, with room to spare.
const LIFETIME: Duration = Duration::from_hours(12);

/// A sign-in that is still good.
pub struct SignIn {
    /// The SHA-256 of the token that it was made with.
    pub token_digest: String,
    browser_key_digest: Option<String>,
}

impl SignIn {
    /// Whether this is the key that the browser signed in with, if it gave one.
    pub fn fits(&self, browser_key: Option<&str>) -> bool {
        self.browser_key_digest.is_none() || self.browser_key_digest == browser_key.map(sha256_hex)
    }
}

impl Store {
    /// Starts a sign-in, and returns the value of its cookie.
    pub async fn start_sign_in(&self, token: &str, browser_key: Option<&str>) -> Result<Secret> {
        let cookie = hex::encode(rand::random::<[u8; 32]>());
        let row = Model {
            digest: sha256_hex(&cookie),
            token_digest: sha256_hex(token),
            browser_key_digest: browser_key.map(sha256_hex),
            expires_at: (self.now() + LIFETIME).as_millis(),
        };
        upsert::<Entity>(&self.db.write(), vec![row], &[Column::ExpiresAt]).await?;
        Ok(cookie.into())
    }

    /// The sign-in of this cookie, unless it has ended.
    pub async fn sign_in(&self, cookie: &str) -> Result<Option<SignIn>> {
        let current = Entity::find_by_id(sha256_hex(cookie))
            .filter(Column::ExpiresAt.gt(self.now().as_millis()));
        Ok(current.one(&self.db.read()).await?.map(|row| SignIn {
            token_digest: row.token_digest,
            browser_key_digest: row.browser_key_digest,
        }))
    }

    /// Ends the sign-in of this cookie, if it has one.
    pub async fn end_sign_in(&self, cookie: &str) -> Result<()> {
        Entity::delete_by_id(sha256_hex(cookie))
            .exec(&self.db.write())
            .await?;
        Ok(())
    }

    pub(crate) async fn prune_sign_ins(&self) -> Result<()> {
        Entity::delete_many()
            .filter(Column::ExpiresAt.lte(self.now().as_millis()))
            .exec(&self.db.long_write())
            .await?;
        Ok(())
    }
}
