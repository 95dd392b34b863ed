//! Receives the notices that other processes send with their commits.

use sqlx::postgres::{PgListener, PgPoolOptions};

use crate::error::Result;
use crate::store::Store;

pub const CHANNEL: &str = "setpiece";

/// A connection that listens for notices.
pub struct Listener(PgListener);

impl Store {
    /// Whether notices can reach this process. They cannot on SQLite, nor through a pooler.
    pub fn can_listen(&self) -> bool {
        self.db
            .postgres()
            .is_some_and(|postgres| !postgres.behind_pooler)
    }

    /// Starts to listen, if notices can reach this process.
    pub async fn listen(&self) -> Result<Option<Listener>> {
        let Some(postgres) = self.db.postgres().filter(|_| self.can_listen()) else {
            return Ok(None);
        };
        let pool = PgPoolOptions::new()
            .max_connections(1)
            .connect_lazy_with(postgres.options.clone());
        let mut listener = PgListener::connect_with(&pool).await?;
        listener.listen(CHANNEL).await?;
        Ok(Some(Listener(listener)))
    }
}

impl Listener {
    /// Waits for the next notice. Those that are sent while the connection is broken are lost.
    pub async fn next(&mut self) -> Result<String> {
        Ok(self.0.recv().await?.payload().to_owned())
    }
}
