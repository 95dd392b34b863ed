//! The tables. Each `Vec<u8>` is a value sealed by the vault, and each time is in milliseconds.

macro_rules! entity {
    ($(#[$doc:meta])* mod $module:ident; $($model:tt)*) => {
        $(#[$doc])*
        pub mod $module {
            use sea_orm::entity::prelude::*;

            #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
            $($model)*

            #[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
            pub enum Relation {}

            impl ActiveModelBehavior for ActiveModel {}
        }
    };
}

mod team;

pub use team::{audit_entry, next_notification, notified, scenario_change, sign_in, token};

entity! {
    /// An instance and its job. `instance_row.rs` converts it to and from the state machine's type.
    mod instance;
    #[sea_orm(table_name = "instance")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub version: i64,
        pub app_id: Uuid,
        pub deployment_id: Uuid,
        pub recipe_id: Uuid,
        pub scenario: String,
        pub variables: Option<Vec<u8>>,
        pub down_by_id: bool,

        pub snapshot: Option<String>,
        pub subject: Option<String>,
        pub test: Option<String>,
        pub idempotency_key: Option<String>,
        pub request_digest: Option<Uuid>,
        pub traceparent: Option<String>,
        pub requested_at: i64,
        pub requested_by: Option<String>,
        pub ttl_ms: Option<i64>,
        pub heartbeat_at: Option<i64>,
        pub embedded: bool,
        pub pooled: bool,

        pub status: i16,
        pub job: Option<i16>,
        /// The queue that it waits in.
        pub line: Option<i16>,
        pub due_at: Option<i64>,
        pub owner: Option<Uuid>,
        pub worker: Option<Uuid>,
        pub attempt: i64,
        pub failures: i32,
        pub target: i32,
        pub reply: Option<i64>,
        pub reply_ttl_ms: Option<i64>,

        pub up_at: Option<i64>,
        pub expires_at: Option<i64>,
        pub expired_at: Option<i64>,
        pub down_asked_at: Option<i64>,
        pub down_asked_by: Option<String>,
        pub finished_at: Option<i64>,
        pub possible_leak: bool,
        pub leaked_at: Option<i64>,
        pub dismissed_at: Option<i64>,
        pub error_code: Option<String>,
        pub error_message: Option<Vec<u8>>,
        pub up_error_code: Option<String>,
        pub up_error_message: Option<Vec<u8>>,
    }
}

entity! {
    /// The keys that stored values may be sealed with.
    mod master_key;
    #[sea_orm(table_name = "master_key")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: String,
    }
}

entity! {
    mod app;
    #[sea_orm(table_name = "app")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub name: String,
        pub secret: Vec<u8>,
        /// Goes up with each change to the app or to anything that it owns.
        pub revision: i64,
        pub active_snapshot: String,
        pub pending_snapshot: Option<String>,
        pub max_live: Option<i32>,
        pub created_at: i64,
    }
}

entity! {
    mod deployment;
    #[sea_orm(table_name = "deployment")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub app_id: Uuid,
        pub name: String,
        pub endpoint: Vec<u8>,
        pub schema: Vec<u8>,
        pub max_concurrent: i32,
        /// The pattern whose secret and headers it has, in place of the app's.
        pub pattern_id: Option<Uuid>,
        /// Made by a request that named a URL. Such a deployment ages out.
        pub preview: bool,
        pub created_at: i64,
        /// From then on it takes no ups.
        pub closed_at: Option<i64>,
        /// The row stays for as long as instances point at it.
        pub removed_at: Option<i64>,
    }
}

entity! {
    mod pattern;
    #[sea_orm(table_name = "pattern")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub app_id: Uuid,
        pub pattern: String,
        pub access: Vec<u8>,
        pub max_concurrent: i32,
        pub created_at: i64,
    }
}

entity! {
    /// One version of a recipe. Its id is derived from its text, so it never changes.
    mod recipe;
    #[sea_orm(table_name = "recipe")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub app_id: Uuid,
        pub body: Vec<u8>,
        pub created_at: i64,
        pub used_at: i64,
    }
}

entity! {
    mod snapshot;
    #[sea_orm(table_name = "snapshot")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub app_id: Uuid,
        pub label: String,
        pub structure: String,
        pub fingerprint: String,
        /// What the last upload that changed the structure did to it.
        pub changes: String,
        pub metadata: Vec<u8>,
        pub updated_at: i64,
    }
}

entity! {
    /// Which version of a scenario a snapshot has.
    mod scenario;
    #[sea_orm(table_name = "scenario")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub app_id: Uuid,
        pub snapshot: String,
        pub name: String,
        pub recipe_id: Uuid,
        pub disabled: bool,
    }
}

entity! {
    mod pool;
    #[sea_orm(table_name = "pool")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub app_id: Uuid,
        pub deployment_id: Uuid,
        pub scenario: String,
        pub size: i32,
        pub max_age_ms: i64,
    }
}

entity! {
    /// How a recipe's ups have been failing at a deployment. `breakers.rs` explains it.
    mod breaker;
    #[sea_orm(table_name = "breaker")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub app_id: Uuid,
        pub deployment_id: Uuid,
        pub recipe_id: Uuid,
        pub scenario: String,
        pub cause: String,
        pub message: Vec<u8>,
        pub failures: i32,
        pub failed_at: i64,
        pub open_until: Option<i64>,
    }
}

entity! {
    /// A deployment's side of the queue, under the deployment's id. It also has a column for each of
    /// the `LaneCounters`. `queue/lane.rs` explains the rest.
    mod lane;
    #[sea_orm(table_name = "lane")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub app_id: Uuid,
        pub version: i64,
        pub sequence: i64,
        pub revision: i64,
        pub max_concurrent: i32,
        pub downs_due_at: Option<i64>,
        pub ups_due_at: Option<i64>,
        pub refills_due_at: Option<i64>,
        pub used_at: i64,
        pub answered_at: i64,
        pub unanswered_since: Option<i64>,
        pub wake_after: i64,
    }
}

entity! {
    /// How one warm pool is doing. `queue/pool.rs` explains the columns.
    mod pool_counters;
    #[sea_orm(table_name = "pool_counters")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub lane_id: Uuid,
        #[sea_orm(primary_key, auto_increment = false)]
        pub scenario: String,
        pub ready: i64,
        pub filling: i64,
        pub leaks: i64,
        pub refills: i64,
        pub streak: i64,
        pub failed_at: Option<i64>,
    }
}

entity! {
    mod call;
    #[sea_orm(table_name = "call")]
    pub struct Model {
        /// An instance's key, or a deployment's id.
        #[sea_orm(primary_key, auto_increment = false)]
        pub owner_id: Uuid,
        #[sea_orm(primary_key, auto_increment = false)]
        pub number: i64,
        pub started_at: i64,
        pub duration_us: i64,
        pub kind: i16,
        pub http_status: Option<i16>,
        pub outcome: Vec<u8>,
    }
}

entity! {
    /// The lease of one run of a process.
    mod process;
    #[sea_orm(table_name = "process")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub role: String,
        pub host: String,
        pub pid: i64,
        pub works_ups: bool,
        pub works_downs: bool,
        pub concurrency: i32,
        /// The keys that it holds, the one that it seals with first.
        pub key_ids: String,
        pub started_at: i64,
        pub renewed_at: i64,
    }
}

entity! {
    /// Its one row says when a scheduler is expected to sweep next.
    mod next_sweep;
    #[sea_orm(table_name = "next_sweep")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i32,
        pub due_at: i64,
    }
}

entity! {
    /// Running totals at one minute, for charts.
    mod sample;
    #[sea_orm(table_name = "sample")]
    pub struct Model {
        /// An app's id, or nil for all apps together.
        #[sea_orm(primary_key, auto_increment = false)]
        pub scope: Uuid,
        #[sea_orm(primary_key, auto_increment = false)]
        pub minute: i64,
        pub totals: String,
    }
}
