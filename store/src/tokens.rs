//! Bearer tokens. Only their SHA-256 is stored.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use setpiece_core::vault::Secret;
use setpiece_core::{AppId, Refusal, Timestamp, ids};
use uuid::Uuid;

use crate::caches::CheckedToken;
use crate::caller::{Caller, Rights, Role};
use crate::database::upsert;
use crate::entity::token::{Column, Entity, Model};
use crate::error::{Error, Result};
use crate::store::Store;

/// How long a look-up is trusted, and so how long a revocation takes to reach every process.
pub const TOKEN_TRUSTED: Duration = Duration::from_secs(1);
/// A token's last use is written no more often than this.
const USE_NOTED_EVERY: Duration = Duration::from_mins(1);

/// What is known about a token. The token itself is not.
pub struct Token {
    /// The id by which it is revoked.
    pub id: Uuid,
    /// A name to tell it apart in lists. It may be empty.
    pub name: String,
    /// What it may do.
    pub rights: Rights,
    /// When it was made.
    pub created_at: Timestamp,
    /// When it was last used, to within a minute.
    pub used_at: Option<Timestamp>,
    /// When it was revoked.
    pub revoked_at: Option<Timestamp>,
}

/// Why a look-up gave no caller. Neither is cached.
enum NotFound {
    Unknown,
    Failed(Error),
}

impl Token {
    /// Its name, or the start of its id if it has none.
    pub fn label(&self) -> String {
        if self.name.is_empty() {
            format!("token {}", &self.id.to_string()[..8])
        } else {
            self.name.clone()
        }
    }
}

impl Store {
    /// Makes a token. This is the only time that its text is known.
    pub async fn create_token(&self, name: &str, rights: Rights) -> Result<(Token, Secret)> {
        let text = format!("setpiece_{}", hex::encode(rand::random::<[u8; 32]>()));
        let row = Model {
            id: Uuid::new_v4(),
            digest: ids::sha256_hex(&text),
            name: name.to_owned(),
            app_id: rights.app_id.map(|id| id.0),
            read_only: rights.role == Role::Read,
            uploads_to_active: rights.uploads_to_active,
            created_at: self.now().as_millis(),
            expires_at: rights.expires_at.map(Timestamp::as_millis),
            used_at: None,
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

    /// Revokes a token. After [`TOKEN_TRUSTED`], no process accepts it.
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
        Ok(row.into())
    }

    /// Whom the token with this SHA-256 stands for, unless it is unknown or revoked. It may have expired.
    pub async fn caller(&self, digest: String) -> Result<Option<Arc<Caller>>> {
        let cache = &self.caches.tokens;
        if let Some(checked) = cache.get(&digest)
            && checked.at.elapsed() < TOKEN_TRUSTED
        {
            if !checked.is_refreshing && checked.at.elapsed() > TOKEN_TRUSTED / 3 {
                self.refresh_in_background(digest, checked.clone());
            }
            return Ok(Some(checked.caller));
        }
        // Callers who arrive together with one token share a look-up.
        cache.remove_if(&digest, |checked| checked.at.elapsed() >= TOKEN_TRUSTED);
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
            tokio::time::sleep(TOKEN_TRUSTED / 20).await;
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
        let token = match valid.one(&self.db.read()).await {
            Ok(Some(row)) => Token::from(row),
            Ok(None) => return Err(NotFound::Unknown),
            Err(error) => return Err(NotFound::Failed(error.into())),
        };
        self.note_use_in_background(&token);
        let caller = Caller {
            token_id: Some(token.id),
            name: token.label(),
            rights: token.rights,
        };
        Ok(CheckedToken {
            caller: Arc::new(caller),
            at,
            is_refreshing: false,
        })
    }

    fn note_use_in_background(&self, token: &Token) {
        let (id, now) = (token.id, self.now());
        // This process's last try counts too, so that tries do not pile up while writes fail.
        let noted_at = token.used_at.max(self.caches.token_uses.get(&id));
        let is_noted = noted_at.is_some_and(|time| now.since(time) < USE_NOTED_EVERY);
        if is_noted || token.rights.expires_at.is_some_and(|end| end <= now) {
            return;
        }
        self.caches.token_uses.insert(id, now);
        let store = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(TOKEN_TRUSTED / 5).await;
            let update = Entity::update_many()
                .col_expr(Column::UsedAt, Expr::value(now.as_millis()))
                .filter(Column::Id.eq(id));
            if let Err(error) = update.exec(&store.db.write()).await {
                tracing::debug!(%error, "the use of token {id} could not be noted");
            }
        });
    }
}

impl From<Model> for Token {
    fn from(row: Model) -> Self {
        let role = match (row.read_only, row.app_id) {
            (true, _) => Role::Read,
            (false, Some(_)) => Role::Ci,
            (false, None) => Role::Admin,
        };
        Self {
            id: row.id,
            name: row.name,
            rights: Rights {
                role,
                app_id: row.app_id.map(AppId),
                uploads_to_active: row.uploads_to_active,
                expires_at: row.expires_at.map(Timestamp::from_millis),
            },
            created_at: Timestamp::from_millis(row.created_at),
            used_at: row.used_at.map(Timestamp::from_millis),
            revoked_at: row.revoked_at.map(Timestamp::from_millis),
        }
    }
}
