//! Bearer tokens. Only their SHA-256 is stored.

use std::time::{Duration, Instant};

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use setpiece_core::vault::Secret;
use setpiece_core::{AppId, Refusal, Timestamp, ids};
use uuid::Uuid;

use crate::caches::CheckedToken;
use crate::database::upsert;
use crate::entity::token::{Column, Entity, Model};
use crate::error::{Error, Result};
use crate::model::Caller;
use crate::store::Store;

/// How long a look-up is trusted. A revocation waits as long before it returns.
const TRUSTED: Duration = Duration::from_secs(1);

/// What is known about a token. The token itself is not.
pub struct Token {
    /// The id by which it is revoked.
    pub id: Uuid,
    /// A name to tell it apart in lists.
    pub name: String,
    /// Whom it stands for.
    pub caller: Caller,
    /// When it was made.
    pub created_at: Timestamp,
    /// When it was revoked.
    pub revoked_at: Option<Timestamp>,
}

/// Why a look-up gave no caller. Neither is cached.
enum NotFound {
    Unknown,
    Failed(Error),
}

impl Store {
    /// Makes a token for this kind of caller. This is the only time that its text is known.
    pub async fn create_token(&self, name: &str, caller: Caller) -> Result<(Token, Secret)> {
        let text = format!("setpiece_{}", hex::encode(rand::random::<[u8; 32]>()));
        let row = Model {
            id: Uuid::new_v4(),
            digest: ids::sha256_hex(&text),
            name: name.to_owned(),
            app_id: match caller {
                Caller::Admin => None,
                Caller::Ci(app_id) => Some(app_id.0),
            },
            created_at: self.now().as_millis(),
            revoked_at: None,
        };
        upsert::<Entity>(&self.db.write(), vec![row.clone()], &[Column::Name]).await?;
        Ok((row.into(), text.into()))
    }

    /// All tokens, oldest first.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        let rows = Entity::find()
            .order_by_asc(Column::CreatedAt)
            .all(&self.db.read())
            .await?;
        Ok(rows.into_iter().map(Token::from).collect())
    }

    /// Revokes a token. Once this has returned, no process accepts it.
    pub async fn revoke_token(&self, id: Uuid) -> Result<Token> {
        Entity::update_many()
            .col_expr(Column::RevokedAt, Expr::value(self.now().as_millis()))
            .filter(Column::Id.eq(id))
            .filter(Column::RevokedAt.is_null())
            .exec(&self.db.write())
            .await?;
        let Some(row) = Entity::find_by_id(id).one(&self.db.read()).await? else {
            let message = format!("there is no token {id}; `setpiece token ls` lists them");
            return Err(Refusal::NotFound.because("token_not_found", message).into());
        };
        tokio::time::sleep(TRUSTED).await;
        Ok(row.into())
    }

    /// Whom a token stands for, unless it is unknown or revoked.
    pub async fn caller(&self, token: &str) -> Result<Option<Caller>> {
        let digest = ids::sha256_hex(token);
        let cache = &self.caches.tokens;
        if let Some(checked) = cache.get(&digest)
            && checked.at.elapsed() < TRUSTED
        {
            if !checked.is_refreshing && checked.at.elapsed() > TRUSTED / 3 {
                self.refresh_in_background(digest, checked);
            }
            return Ok(Some(checked.caller));
        }
        // Callers who arrive together with one token share a look-up.
        cache.remove_if(&digest, |checked| checked.at.elapsed() >= TRUSTED);
        match Box::pin(cache.get_or_insert_async(&digest, self.look_up_token(&digest))).await {
            Ok(checked) => Ok(Some(checked.caller)),
            Err(NotFound::Unknown) => Ok(None),
            Err(NotFound::Failed(error)) => Err(error),
        }
    }

    /// This is done ahead of time, so that a token in use never waits for the database.
    fn refresh_in_background(&self, digest: String, checked: CheckedToken) {
        self.caches.tokens.insert(
            digest.clone(),
            CheckedToken {
                is_refreshing: true,
                ..checked
            },
        );
        let store = self.clone();
        tokio::spawn(async move {
            // The request that set this off goes first.
            tokio::time::sleep(TRUSTED / 20).await;
            if let Ok(checked) = store.look_up_token(&digest).await {
                store.caches.tokens.insert(digest, checked);
            }
        });
    }

    async fn look_up_token(&self, digest: &str) -> Result<CheckedToken, NotFound> {
        let at = Instant::now();
        let valid = Entity::find()
            .filter(Column::Digest.eq(digest))
            .filter(Column::RevokedAt.is_null());
        match valid.one(&self.db.read()).await {
            Ok(Some(row)) => Ok(CheckedToken {
                caller: Token::from(row).caller,
                at,
                is_refreshing: false,
            }),
            Ok(None) => Err(NotFound::Unknown),
            Err(error) => Err(NotFound::Failed(error.into())),
        }
    }
}

impl From<Model> for Token {
    fn from(row: Model) -> Self {
        Self {
            id: row.id,
            name: row.name,
            caller: row.app_id.map_or(Caller::Admin, |id| Caller::Ci(AppId(id))),
            created_at: Timestamp::from_millis(row.created_at),
            revoked_at: row.revoked_at.map(Timestamp::from_millis),
        }
    }
}
