//! The parts of a batch as PostgreSQL records. Each record's type is declared from the same list
//! of fields that its values are sent in, so the two cannot drift apart.

use std::sync::LazyLock;

use sea_orm::sea_query::ColumnType;
use sea_orm::{ColumnTrait, EntityTrait, IdenStatic, Iterable, ModelTrait, Value};
use setpiece_core::{DeploymentId, InstanceId, LeaseId, Timestamp};
use uuid::Uuid;

use super::batch::{Cap, Claimant, QueueOrder};
use super::counters::LaneCounters;
use super::lane::{LaneChange, Reachability};
use super::pool::PoolChange;
use crate::entity::{call, instance, lane, pool_counters};

/// A record's fields, each with its name.
pub type Fields = Vec<(&'static str, Value)>;

/// A composite type: the end of its name, and each field's name and SQL type.
pub type RecordType = (&'static str, Vec<(&'static str, &'static str)>);

// The places of the types in `RECORD_TYPES`.
pub const INSTANCE: usize = 0;
pub const CALL: usize = 1;
pub const POOL_CHANGE: usize = 2;
pub const LANE_CHANGE: usize = 3;
pub const CAP: usize = 4;
pub const VERSION: usize = 5;
pub const ORDER: usize = 6;

pub static RECORD_TYPES: LazyLock<Vec<RecordType>> = LazyLock::new(|| {
    let lane_id = DeploymentId(Uuid::nil());
    let mut lane = columns_of::<lane::Entity>();
    for counter in LaneCounters::columns() {
        lane.push((counter, "bigint"));
    }
    let mut pool = columns_of::<pool_counters::Entity>();
    pool.push(("expected_refills", "bigint"));
    let any_cap = Cap {
        app_id: setpiece_core::AppId(Uuid::nil()),
        max_live: 0,
    };
    let any_claimant = Claimant {
        lease: LeaseId(Uuid::nil()),
        owner: None,
        attempt: 0,
    };
    let any_order = QueueOrder {
        queue: setpiece_core::lifecycle::QueueName::Downs,
        due_by: Timestamp::MAX,
        most: 0,
        asleep_since: None,
    };
    vec![
        ("instance", columns_of::<instance::Entity>()),
        ("call", columns_of::<call::Entity>()),
        ("pool_change", pool),
        (
            "lane_change",
            types_of(lane_change(&LaneChange::new(lane_id, None))),
        ),
        ("cap", types_of(cap(&any_cap))),
        ("version", types_of(version(Uuid::nil().into(), 0))),
        (
            "order",
            types_of(order(lane_id, 0, &any_order, any_claimant)),
        ),
        ("lane", lane),
    ]
});

/// A row's values, in the order of its entity's columns.
pub fn row<M: ModelTrait>(model: &M) -> Vec<Value> {
    <M::Entity as EntityTrait>::Column::iter()
        .map(|column| model.get(column))
        .collect()
}

pub fn pool_change(change: &PoolChange) -> Vec<Value> {
    let mut values = row(&change.counters.to_row(change.lane_id, &change.scenario));
    values.push(change.expected_refills.into());
    values
}

pub fn lane_change(change: &LaneChange) -> Fields {
    let [downs_due_at, ups_due_at, refills_due_at] = change.due_at;
    let reachability: Option<Reachability> = change.reachability;
    let mut fields = vec![
        ("id", change.id.0.into()),
        ("expected_version", change.expected_version.into()),
        ("raises_version", change.raises_version.into()),
        ("checks_limit", change.checks_limit.into()),
        ("downs_due_at", time(downs_due_at)),
        ("ups_due_at", time(ups_due_at)),
        ("refills_due_at", time(refills_due_at)),
        ("used_at", time(change.used_at)),
        ("answered_at", time(reachability.map(|it| it.answered_at))),
        (
            "unanswered_since",
            time(reachability.and_then(|it| it.unanswered_since)),
        ),
        ("wake_after", time(reachability.map(|it| it.wake_after))),
    ];
    for (column, added) in LaneCounters::columns().iter().zip(change.counters.values()) {
        fields.push((column, added.into()));
    }
    fields
}

pub fn cap(cap: &Cap) -> Fields {
    vec![
        ("app_id", cap.app_id.0.into()),
        ("max_live", cap.max_live.into()),
    ]
}

pub fn version(id: InstanceId, version: i64) -> Fields {
    vec![("id", id.key().into()), ("version", version.into())]
}

pub fn order(
    lane_id: DeploymentId,
    most_for_lane: i64,
    order: &QueueOrder,
    claimant: Claimant,
) -> Fields {
    vec![
        ("lane_id", lane_id.0.into()),
        ("most_for_lane", most_for_lane.into()),
        ("queue", (order.queue as i16).into()),
        ("due_by", time(Some(order.due_by))),
        ("most", order.most.into()),
        ("asleep_since", time(order.asleep_since)),
        ("lease", claimant.lease.0.into()),
        ("owner", claimant.owner.map(|owner| owner.0).into()),
        ("attempt", claimant.attempt.into()),
    ]
}

fn time(time: Option<Timestamp>) -> Value {
    time.map(Timestamp::as_millis).into()
}

fn columns_of<E: EntityTrait>() -> Vec<(&'static str, &'static str)> {
    let mut columns = Vec::new();
    for column in E::Column::iter() {
        let sql_type = match column.def().get_column_type() {
            ColumnType::Boolean => "boolean",
            ColumnType::SmallInteger => "smallint",
            ColumnType::Integer => "integer",
            ColumnType::BigInteger => "bigint",
            ColumnType::Uuid => "uuid",
            ColumnType::String(_) | ColumnType::Text => "text",
            _ => "bytea",
        };
        columns.push((column.as_str(), sql_type));
    }
    columns
}

fn types_of(fields: Fields) -> Vec<(&'static str, &'static str)> {
    let mut types = Vec::new();
    for (name, value) in fields {
        let sql_type = match value {
            Value::Bool(_) => "boolean",
            Value::SmallInt(_) => "smallint",
            Value::Int(_) => "integer",
            Value::Uuid(_) => "uuid",
            _ => "bigint",
        };
        types.push((name, sql_type));
    }
    types
}
