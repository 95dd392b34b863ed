//! Which master keys the database depends on.

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};
use setpiece_core::Refusal;

use crate::database::upsert;
use crate::entity::master_key::{Column, Entity, Model};
use crate::error::{Result, bad_setting};
use crate::store::Store;

impl Store {
    /// Refuses keys that cannot open all that is stored, and notes a new one as being in use.
    pub(crate) async fn check_keys(&self) -> Result<()> {
        let current = self.vault.current_key_id();
        let in_use = Entity::find().all(&self.db.read()).await?;
        if in_use.iter().any(|key| key.id == current) {
            return self.check_has_all(&in_use);
        }

        let processes = self.live_processes().await?;
        let db = self.db.begin().await?;
        if self.db.postgres().is_some() {
            db.execute_unprepared("LOCK master_key").await?;
        }
        self.check_has_all(&Entity::find().all(&db).await?)?;
        if let Some(process) = processes
            .iter()
            .find(|process| !process.key_ids.contains(&current))
        {
            return Err(bad_setting(format!(
                "the {} on {} (pid {}) does not have the new master key, and could not read what it encrypts. Stop it, or first give it the key in SETPIECE_OTHER_MASTER_KEYS",
                process.role, process.host, process.pid
            )));
        }
        upsert::<Entity>(&db, vec![Model { id: current }], &[Column::Id]).await?;
        Ok(db.commit().await?)
    }

    /// Seals every stored value with the current key, after which the others are not needed.
    /// Returns how many values it sealed. It can be interrupted and run again.
    pub async fn rotate_keys(&self) -> Result<u64> {
        self.check_all_seal_with_current_key().await?;
        let count = self.reseal_all().await?;
        self.check_all_seal_with_current_key().await?;
        let others = Column::Id.ne(self.vault.current_key_id());
        Entity::delete_many()
            .filter(others)
            .exec(&self.db.write())
            .await?;
        Ok(count)
    }

    fn check_has_all(&self, in_use: &[Model]) -> Result<()> {
        let held = self.vault.key_ids();
        if let Some(missing) = in_use.iter().find(|key| !held.contains(&key.id)) {
            return Err(bad_setting(format!(
                "the master key does not match this database: it needs the key with id {}, and this one's id is {}. Correct SETPIECE_MASTER_KEY; during a rotation, give the other key in SETPIECE_OTHER_MASTER_KEYS",
                missing.id,
                self.vault.current_key_id()
            )));
        }
        Ok(())
    }

    async fn check_all_seal_with_current_key(&self) -> Result<()> {
        let current = self.vault.current_key_id();
        for process in self.live_processes().await? {
            if process.key_ids.first() != Some(&current) {
                let message = format!(
                    "the {} on {} (pid {}) still encrypts with another key; restart it with the new SETPIECE_MASTER_KEY",
                    process.role, process.host, process.pid
                );
                return Err(Refusal::Conflict.because("old_key_in_use", message).into());
            }
        }
        Ok(())
    }
}
