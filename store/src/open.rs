//! Opening the store, which brings the schema up to date.

use std::time::{Duration, Instant};

use sea_orm::sea_query::{Expr, Query};
use sea_orm::{ConnectionTrait, DatabaseTransaction, EntityTrait, QueryOrder, QuerySelect};
use setpiece_migrations::{SchemaState, schema_state};
use uuid::Uuid;

use crate::database::Database;
use crate::entity::process;
use crate::error::{Result, bad_setting};
use crate::processes::LEASE;
use crate::queue::WriteFunction;
use crate::settings::Settings;
use crate::store::Store;

const SAY_AGAIN_AFTER: Duration = Duration::from_secs(30);

impl Store {
    /// Connects, migrates, and checks that the master keys fit. Many processes may do so at once.
    pub async fn open(settings: &Settings) -> Result<Self> {
        let store = Self::new(settings, Database::open(&settings.database).await?);
        store.migrate().await?;
        store.create_write_function().await?;
        store.set_clock().await?;
        store.check_keys().await?;
        Ok(store)
    }

    async fn migrate(&self) -> Result<()> {
        match schema_state(&self.db.read()).await? {
            SchemaState::Current => return Ok(()),
            SchemaState::Older => self.wait_for_older_processes().await?,
            SchemaState::Empty => {}
            SchemaState::Newer(name) => {
                return Err(bad_setting(format!(
                    "the database's schema is too new for this binary (it has the migration {name}); upgrade Setpiece"
                )));
            }
        }
        let transaction = self.begin_schema_change().await?;
        setpiece_migrations::migrate(&transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// An older release could not store the results of its calls in the new schema. Its leases are
    /// watched and not just read, since after an outage a live process's lease looks lapsed too.
    async fn wait_for_older_processes(&self) -> Result<()> {
        let mut leases = self.leases_of_any_release().await?;
        let mut changed = Instant::now();
        let mut said: Option<Instant> = None;
        while !leases.is_empty() && changed.elapsed() < LEASE {
            if said.is_none_or(|time| time.elapsed() > SAY_AGAIN_AFTER) {
                let names: Vec<_> = leases
                    .iter()
                    .map(|(_, role, host, pid, _)| format!("the {role} on {host} (pid {pid})"))
                    .collect();
                tracing::warn!(
                    "the database needs a migration, so this process is waiting for an older release to stop: {}. SIGTERM lets each finish its calls",
                    names.join(", ")
                );
                said = Some(Instant::now());
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
            let latest = self.leases_of_any_release().await?;
            // Another new process may have migrated, and the leases are then no longer the old ones.
            if let SchemaState::Current = schema_state(&self.db.read()).await? {
                break;
            }
            if latest != leases
                || latest
                    .iter()
                    .any(|(id, ..)| self.life_marks.is_marked_alive(*id))
            {
                leases = latest;
                changed = Instant::now();
            }
        }
        Ok(())
    }

    async fn leases_of_any_release(&self) -> Result<Vec<(Uuid, String, String, i64, i64)>> {
        use process::Column::{Host, Id, Pid, RenewedAt, Role};
        let leases = process::Entity::find()
            .select_only()
            .columns([Id, Role, Host, Pid, RenewedAt])
            .order_by_asc(Id);
        Ok(leases.into_tuple().all(&self.db.read()).await?)
    }

    async fn create_write_function(&self) -> Result<()> {
        if self.db.postgres().is_none() || has_write_function(&self.db.read()).await? {
            return Ok(());
        }
        let transaction = self.begin_schema_change().await?;
        if !has_write_function(&transaction).await? {
            transaction
                .execute_unprepared(&WriteFunction::get().definition)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// One process changes the schema, and the others wait here and then find it done.
    async fn begin_schema_change(&self) -> Result<DatabaseTransaction> {
        let transaction = self.db.begin().await?;
        if self.db.postgres().is_some() {
            let take_turn = "SET LOCAL idle_in_transaction_session_timeout = '1min';
                SELECT pg_advisory_xact_lock(hashtext('setpiece migrations'))";
            transaction.execute_unprepared(take_turn).await?;
        }
        Ok(transaction)
    }
}

async fn has_write_function(db: &impl ConnectionTrait) -> Result<bool> {
    let name = WriteFunction::get().name.as_str();
    let exists = Expr::cust_with_values(
        "EXISTS (SELECT FROM pg_proc WHERE proname = $1 AND pg_function_is_visible(oid))",
        [name],
    );
    match db.query_one(Query::select().expr(exists)).await? {
        Some(row) => Ok(row.try_get_by_index(0)?),
        None => Ok(false),
    }
}
