//! Adds breakers, the test that took an instance, and whether its `down` needs a token.

use sea_orm_migration::{prelude::*, schema::*};

use crate::builders::{add_column, belongs_to_app, index, key, table};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let mut breakers = table(
            "breaker",
            [
                key(uuid("id")),
                uuid("app_id"),
                uuid("deployment_id"),
                uuid("recipe_id"),
                text("scenario"),
                text("cause"),
                blob("message"),
                integer("failures"),
                big_integer("failed_at"),
                big_integer_null("open_until"),
            ],
        );
        breakers.foreign_key(&mut belongs_to_app("breaker"));
        manager.create_table(breakers).await?;
        manager
            .create_index(index("breaker_of_app", "breaker", &["app_id"]))
            .await?;

        add_column(manager, "instance", text_null("test")).await?;
        let down_by_id = boolean("down_by_id").default(false).take();
        add_column(manager, "instance", down_by_id).await
    }
}
