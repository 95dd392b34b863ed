//! Bearer tokens. Only their SHA-256 is stored.

use std::time::{Duration, Instant};

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use uuid::Uuid;

use super::entity::token::{Column, Entity, Model};
use super::{Store, upsert};
use crate::vault::Secret;
use crate::{Refusal, Result, ids};

/// How long a look-up is trusted. A revocation waits as long before it returns.
const TRUSTED: Duration = Duration::from_secs(1);

/// Who is calling.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Admin,
    Ci { app_id: Uuid },
}

#[derive(Clone, Copy)]
pub(super) struct Checked {
    caller: Caller,
    at: Instant,
    is_refreshing: bool,
}

pub(super) type Cache = quick_cache::sync::Cache<String, Checked>;

pub(super) fn cache() -> Cache {
    Cache::new(10_000)
}

impl Store {
    pub async fn create_token(&self, name: &str, app_id: Option<Uuid>) -> Result<(Model, Secret)> {
        let token = format!("setpiece_{}", hex::encode(rand::random::<[u8; 32]>()));
        let row = Model {
            id: Uuid::new_v4(),
            digest: ids::sha256_hex(&token),
            name: name.to_owned(),
            app_id,
            created_at: self.now(),
            revoked_at: None,
        };
        let db = self.write().await?;
        upsert::<Entity>(&db, vec![row.clone()], &[Column::Name]).await?;
        db.commit().await?;
        Ok((row, token.into()))
    }

    pub async fn tokens(&self) -> Result<Vec<Model>> {
        Ok(Entity::find()
            .order_by_asc(Column::CreatedAt)
            .all(&self.read().await?)
            .await?)
    }

    /// Once this has returned, no process accepts the token.
    pub async fn revoke_token(&self, id: Uuid) -> Result<Model> {
        let db = self.write().await?;
        let revoked = Entity::update_many().col_expr(Column::RevokedAt, Expr::value(self.now()));
        revoked
            .filter(Column::Id.eq(id))
            .filter(Column::RevokedAt.is_null())
            .exec(&db)
            .await?;
        let row = Entity::find_by_id(id).one(&db).await?;
        let row = row.ok_or_else(|| {
            Refusal::NotFound.because(
                "token_not_found",
                format!("there is no token {id}; `setpiece token ls` lists them"),
            )
        })?;
        db.commit().await?;
        tokio::time::sleep(TRUSTED).await;
        Ok(row)
    }

    pub async fn caller(&self, token: &str) -> Result<Option<Caller>> {
        let digest = ids::sha256_hex(token);
        let Some(checked) = self
            .tokens
            .get(&digest)
            .filter(|checked| checked.at.elapsed() < TRUSTED)
        else {
            // Callers who arrive together with one token share a look-up.
            self.tokens
                .remove_if(&digest, |checked| checked.at.elapsed() >= TRUSTED);
            let look_up = async { self.look_up(&digest).await.map_err(Some)?.ok_or(None) };
            return match Box::pin(self.tokens.get_or_insert_async(&digest, look_up)).await {
                Ok(checked) => Ok(Some(checked.caller)),
                Err(error) => error.map_or(Ok(None), Err),
            };
        };
        // Ahead of time and in the background, so that a token in use never waits for the database.
        if !checked.is_refreshing && checked.at.elapsed() > TRUSTED / 3 {
            self.tokens.insert(
                digest.clone(),
                Checked {
                    is_refreshing: true,
                    ..checked
                },
            );
            let store = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(TRUSTED / 20).await;
                if let Ok(Some(checked)) = store.look_up(&digest).await {
                    store.tokens.insert(digest, checked);
                }
            });
        }
        Ok(Some(checked.caller))
    }

    async fn look_up(&self, digest: &str) -> Result<Option<Checked>> {
        let at = Instant::now();
        let row = Entity::find()
            .filter(Column::Digest.eq(digest))
            .filter(Column::RevokedAt.is_null())
            .one(&self.read().await?)
            .await?;
        let caller = row.map(|row| {
            row.app_id
                .map_or(Caller::Admin, |app_id| Caller::Ci { app_id })
        });
        Ok(caller.map(|caller| Checked {
            caller,
            at,
            is_refreshing: false,
        }))
    }
}
