//! Adds what a team needs to share a server: more to tokens, who did what, sign-ins and notifications.

use sea_orm_migration::{prelude::*, schema::*};

use crate::builders::{add_column, belongs_to_app, index, key, table};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        for (table, column) in [
            ("token", boolean("read_only").default(false).take()),
            ("token", boolean("uploads_to_active").default(true).take()),
            ("token", big_integer_null("expires_at")),
            ("token", big_integer_null("used_at")),
            ("instance", text_null("requested_by")),
            ("instance", text_null("down_asked_by")),
            ("lane", big_integer("downs_with_errors").default(0).take()),
        ] {
            add_column(manager, table, column).await?;
        }
        for table in [
            audit_entry(),
            scenario_change(),
            sign_in(),
            notified(),
            next_notification(),
        ] {
            manager.create_table(table).await?;
        }
        for index in [
            index("audit_entry_of_app", "audit_entry", &["app", "id"]),
            index(
                "scenario_change_of_scenario",
                "scenario_change",
                &["app_id", "scenario", "id"],
            ),
        ] {
            manager.create_index(index).await?;
        }
        Ok(())
    }
}

/// It has no foreign keys, since an entry outlives its app and its token.
fn audit_entry() -> TableCreateStatement {
    table(
        "audit_entry",
        [
            key(uuid("id")),
            big_integer("at"),
            text("actor"),
            uuid_null("token_id"),
            text("action"),
            text_null("app"),
            text("detail"),
        ],
    )
}

fn scenario_change() -> TableCreateStatement {
    let mut changes = table(
        "scenario_change",
        [
            key(uuid("id")),
            uuid("app_id"),
            text("scenario"),
            text("snapshot"),
            big_integer("at"),
            text("actor"),
            text("changes"),
        ],
    );
    changes.foreign_key(&mut belongs_to_app("scenario_change"));
    changes
}

fn sign_in() -> TableCreateStatement {
    table(
        "sign_in",
        [
            key(text("digest")),
            text("token_digest"),
            text_null("browser_key_digest"),
            big_integer("expires_at"),
        ],
    )
}

fn notified() -> TableCreateStatement {
    let mut notified = table("notified", [small_integer("kind"), uuid("about")]);
    notified.primary_key(Index::create().col("kind").col("about"));
    notified
}

fn next_notification() -> TableCreateStatement {
    table(
        "next_notification",
        [key(integer("id")), big_integer("due_at")],
    )
}
