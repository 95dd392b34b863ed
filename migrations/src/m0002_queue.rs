//! What the queue writes: lanes, instances with their jobs, calls, and process leases.
//!
//! These tables have no foreign keys, which would cost a look-up and a row lock on every write.

use sea_orm::DbBackend;
use sea_orm_migration::{prelude::*, schema::*};

use crate::builders::{index, key, table};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        for table in [lane(), instance(), call(), process(), sample()] {
            manager.create_table(table).await?;
        }

        // An indexed column that keeps its value lets PostgreSQL update a row without touching
        // any index. So `status`, `job` and `worker`, which change at each step, are in none.
        let set = |column| Expr::col(column).is_not_null();
        for index in [
            index("instance_of_app", "instance", &["app_id", "id"]),
            index(
                "instance_of_deployment",
                "instance",
                &["deployment_id", "id"],
            ),
            index("instance_of_scenario", "instance", &["scenario", "id"]),
            index("instance_open", "instance", &["id"])
                .and_where(Expr::col("finished_at").is_null())
                .take(),
            index(
                "instance_queued",
                "instance",
                &["deployment_id", "line", "due_at", "id"],
            )
            .and_where(set("line"))
            .take(),
            index("instance_failed", "instance", &["id"])
                .and_where(set("error_code"))
                .take(),
            index("instance_leaked", "instance", &["id"])
                .and_where(set("leaked_at"))
                .take(),
            index(
                "instance_of_subject",
                "instance",
                &["app_id", "subject", "id"],
            )
            .and_where(set("subject"))
            .take(),
            index(
                "instance_of_key",
                "instance",
                &["app_id", "idempotency_key"],
            )
            .unique()
            .and_where(set("idempotency_key"))
            .take(),
        ] {
            manager.create_index(index).await?;
        }

        if manager.get_database_backend() == DbBackend::Postgres {
            manager
                .get_connection()
                .execute_unprepared(include_str!("m0002_queue.sql"))
                .await?;
        }
        Ok(())
    }
}

fn lane() -> TableCreateStatement {
    table(
        "lane",
        [
            key(uuid("id")),
            uuid("app_id"),
            big_integer("version"),
            big_integer("revision"),
            integer("max_concurrent"),
            integer("queued"),
            integer("running"),
            integer("pooled"),
            text("tally"),
        ],
    )
}

fn instance() -> TableCreateStatement {
    table(
        "instance",
        [
            key(uuid("id")),
            uuid("app_id"),
            uuid("deployment_id"),
            uuid("recipe_id"),
            text("scenario"),
            blob_null("variables"),
            text_null("snapshot"),
            text_null("subject"),
            text_null("idempotency_key"),
            uuid_null("request_digest"),
            text_null("traceparent"),
            big_integer("requested_at"),
            big_integer_null("ttl_ms"),
            big_integer_null("heartbeat_at"),
            boolean("embedded"),
            boolean("pooled"),
            small_integer("status"),
            small_integer_null("job"),
            small_integer_null("line"),
            big_integer_null("due_at"),
            uuid_null("owner"),
            uuid_null("worker"),
            big_integer("attempt"),
            integer("failures"),
            integer("target"),
            big_integer_null("reply"),
            big_integer_null("reply_ttl_ms"),
            big_integer_null("up_at"),
            big_integer_null("expires_at"),
            big_integer_null("expired_at"),
            big_integer_null("down_asked_at"),
            big_integer_null("finished_at"),
            boolean("possible_leak"),
            big_integer_null("leaked_at"),
            big_integer_null("dismissed_at"),
            text_null("error_code"),
            blob_null("error_message"),
        ],
    )
}

fn call() -> TableCreateStatement {
    let mut table = table(
        "call",
        [
            uuid("owner_id"),
            big_integer("number"),
            big_integer("started_at"),
            big_integer("duration_us"),
            small_integer("kind"),
            small_integer_null("http_status"),
            blob("outcome"),
        ],
    );
    table.primary_key(Index::create().col("owner_id").col("number"));
    table
}

fn process() -> TableCreateStatement {
    table(
        "process",
        [
            key(uuid("id")),
            text("role"),
            text("host"),
            big_integer("pid"),
            boolean("works_ups"),
            boolean("works_downs"),
            integer("concurrency"),
            text("key_ids"),
            big_integer("started_at"),
            big_integer("renewed_at"),
        ],
    )
}

fn sample() -> TableCreateStatement {
    let mut table = table(
        "sample",
        [uuid("scope"), big_integer("minute"), text("totals")],
    );
    table.primary_key(Index::create().col("scope").col("minute"));
    table
}
