//! What people set up: apps, deployments, recipes and tokens.
//!
//! Times are milliseconds since 1970 by the database's clock. Every blob is ciphertext.

use sea_orm_migration::{prelude::*, schema::*};

use crate::builders::{belongs_to_app, index, key, table};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        manager
            .create_table(table("master_key", [key(text("id"))]))
            .await?;
        manager
            .create_table(table(
                "app",
                [
                    key(uuid("id")),
                    text_uniq("name"),
                    blob("secret"),
                    big_integer("revision"),
                    text("active_snapshot"),
                    text_null("pending_snapshot"),
                    integer_null("max_live"),
                    big_integer("created_at"),
                ],
            ))
            .await?;

        let of_an_app = [
            (
                "deployment",
                vec![
                    text("name"),
                    blob("endpoint"),
                    blob("schema"),
                    integer("max_concurrent"),
                    uuid_null("pattern_id"),
                    boolean("preview"),
                    big_integer("created_at"),
                    big_integer_null("closed_at"),
                    big_integer_null("removed_at"),
                ],
            ),
            (
                "pattern",
                vec![
                    text("pattern"),
                    blob("access"),
                    integer("max_concurrent"),
                    big_integer("created_at"),
                ],
            ),
            (
                "recipe",
                vec![
                    blob("body"),
                    big_integer("created_at"),
                    big_integer("used_at"),
                ],
            ),
            (
                "snapshot",
                vec![
                    text("label"),
                    text("structure"),
                    text("fingerprint"),
                    text("changes"),
                    blob("metadata"),
                    big_integer("updated_at"),
                ],
            ),
            (
                "scenario",
                vec![
                    text("snapshot"),
                    text("name"),
                    uuid("recipe_id"),
                    boolean("disabled"),
                ],
            ),
            (
                "pool",
                vec![
                    uuid("deployment_id"),
                    text("scenario"),
                    integer("size"),
                    big_integer("max_age_ms"),
                ],
            ),
        ];
        for (name, columns) in of_an_app {
            let mut table = table(
                name,
                [key(uuid("id")), uuid("app_id")].into_iter().chain(columns),
            );
            table.foreign_key(&mut belongs_to_app(name));
            manager.create_table(table).await?;
        }

        let mut tokens = table(
            "token",
            [
                key(uuid("id")),
                text_uniq("digest"),
                text("name"),
                uuid_null("app_id"),
                big_integer("created_at"),
                big_integer_null("revoked_at"),
            ],
        );
        tokens.foreign_key(&mut belongs_to_app("token"));
        manager.create_table(tokens).await?;

        for index in [
            index("deployment_of_app", "deployment", &["app_id"]),
            index("pattern_of_app", "pattern", &["app_id"]),
            index("recipe_of_app", "recipe", &["app_id"]),
            index("snapshot_of_app", "snapshot", &["app_id"]),
            index("scenario_of_snapshot", "scenario", &["app_id", "snapshot"]),
            index("pool_of_app", "pool", &["app_id"]),
        ] {
            manager.create_index(index).await?;
        }
        Ok(())
    }
}
