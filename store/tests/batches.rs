//! Batches on real databases. The two have different statements, which must do the same.

use std::sync::Arc;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use setpiece_core::endpoint::{Headers, Target};
use setpiece_core::lifecycle::*;
use setpiece_core::sdk::{CallKind, Exchange, FailureCode, Recorder};
use setpiece_core::settings::Timings;
use setpiece_core::vault::{MasterKey, Vault};
use setpiece_core::{InstanceId, LeaseId, RecipeId, Timestamp};
use setpiece_store::queue::*;
use setpiece_store::{CallLog, DatabaseUrl, NewDeployment, Selection, Settings, Store, Trouble};
use setpiece_testing::{Engine, Site, on_both_databases, postgres};
use uuid::Uuid;

on_both_databases!(
    every_field_of_a_row_survives_a_round_trip,
    a_new_column_stops_no_running_process
);

/// A store with one app, whose one deployment takes three calls at once.
struct Rig {
    store: Store,
    connection: QueueConnection,
    site: Site,
}

impl Rig {
    async fn new(engine: Engine) -> Self {
        let mut site = Site::new(engine).await;
        let database = match engine {
            Engine::Postgres => DatabaseUrl::Postgres(postgres::url(site.postgres().port).into()),
            Engine::Sqlite => DatabaseUrl::Sqlite(site.path("setpiece.db")),
        };
        let vault = Vault::new(MasterKey::parse(&"a1".repeat(32)).unwrap(), []);
        let settings = Settings {
            database,
            vault,
            key_home: None,
            timings: Timings::default(),
        };
        let store = Store::open(&settings).await.unwrap();
        let target = Target {
            url: "http://shop.test/".parse().unwrap(),
            headers: Headers::default(),
            secret: "s".into(),
        };
        store
            .add_app("shop", None, NewDeployment::new("default", target, Some(3)))
            .await
            .unwrap();
        Self {
            connection: store.queue_connection(),
            store,
            site,
        }
    }

    async fn lane(&self) -> Lane {
        self.store.lanes(None).await.unwrap().remove(0)
    }

    /// Stores the instance, and gives it back as the queue and as a list read it.
    async fn round_trip(&mut self, instance: &Instance, mut batch: Batch) -> [Instance; 2] {
        let rows = if instance.version == 1 {
            &mut batch.added
        } else {
            &mut batch.changed
        };
        rows.push(Arc::new(instance.clone()));
        assert!(matches!(
            self.connection.write(&batch).await.unwrap(),
            Written::Stored { .. }
        ));
        let lookup = Lookup {
            instances: vec![instance.id],
            ..Lookup::default()
        };
        let by_queue = self
            .connection
            .read(&lookup)
            .await
            .unwrap()
            .instances
            .remove(0);
        [
            by_queue,
            self.store.instance(instance.id, None).await.unwrap(),
        ]
    }
}

/// No two fields have the same value, and every one differs between two values of `base`.
fn full_instance(lane: &Lane, version: i64, base: i64) -> Instance {
    let time = |offset: i64| Timestamp::from_millis(base + offset);
    let span = |offset: i64| Duration::from_millis((base + offset) as u64);
    let uuid = |offset: i64| Uuid::from_u128((base + offset) as u128);
    let is_first = version == 1;
    // No `..` here, so that a new field has to be given a value.
    Instance {
        id: InstanceId::from_key(Uuid::from_u128(7)),
        version,
        origin: Arc::new(Origin {
            app_id: lane.app_id,
            deployment_id: lane.id,
            recipe_id: RecipeId(Uuid::from_u128(8)),
            scenario: "caf\u{e9} 'quoted'".into(),
            sealed_variables: Some(vec![0, 1, 255]),
            down_by_id: true,
        }),
        request: Arc::new(Request {
            test: Some("a test".into()),
            at: time(1),
            by: Some(format!("asker {base}")),
            snapshot: Some(format!("snapshot {base}")),
            subject: Some(format!("run:{base}")),
            idempotency: Some(Idempotency {
                key: format!("key {base}"),
                digest: uuid(2),
            }),
            traceparent: Some(format!("trace {base}")),
            ttl: Some(span(3)),
            embedded: is_first,
            pooled: !is_first,
        }),
        status: if is_first {
            Status::UpFailed
        } else {
            Status::DownFailed
        },
        job: Some(match is_first {
            true => Job {
                kind: JobKind::Down,
                state: JobState::DueAt(time(4)),
            },
            false => Job {
                kind: JobKind::Up,
                state: JobState::ClaimedBy(LeaseId(uuid(5))),
            },
        }),
        owner: Some(LeaseId(uuid(6))),
        attempt: i64::MIN + base,
        failures: base as i32 + 7,
        target: base as i32 + 8,
        reply: Some(StoredReply {
            call: base + 9,
            lifetime: Some(span(10)),
        }),
        heartbeat_at: Some(time(11)),
        up_at: Some(time(12)),
        expires_at: Some(time(13)),
        expired_at: Some(time(14)),
        down_asked_at: Some(time(15)),
        down_asked_by: Some(format!("remover {base}")),
        finished_at: Some(time(16)),
        leak: Leak {
            is_possible: is_first,
            listed_at: Some(time(17)),
            dismissed_at: Some(time(18)),
        },
        up_error: Some(Fault {
            code: FailureCode::Timeout,
            sealed_message: Some(vec![9, 8]),
        }),
        error: Some(Fault {
            code: if is_first {
                FailureCode::Timeout
            } else {
                FailureCode::GatewayError
            },
            sealed_message: Some(base.to_be_bytes().into()),
        }),
    }
}

async fn every_field_of_a_row_survives_a_round_trip(engine: Engine) {
    let mut rig = Rig::new(engine).await;
    let lane = rig.lane().await;
    for (version, base) in [(1, 1_000), (2, 2_000), (3, 3_000)] {
        let instance = full_instance(&lane, version, base);
        assert_eq!(
            rig.round_trip(&instance, Batch::default()).await,
            [instance.clone(), instance]
        );
    }
    let full = full_instance(&lane, 4, 0);
    let mut empty = Instance::new(full.id, Origin::clone(&full.origin), Request::default());
    empty.version = 4;
    empty.job = None;

    let mut change = LaneChange::new(lane.id, Some(lane.version));
    change.raises_version = true;
    change.due_at = [21, 22, 23].map(|time| Some(Timestamp::from_millis(time)));
    change.used_at = Some(Timestamp::from_millis(24));
    change.reachability = Some(Reachability {
        answered_at: Timestamp::from_millis(25),
        unanswered_since: Some(Timestamp::from_millis(26)),
        wake_after: Timestamp::from_millis(27),
    });
    change.counters = LaneCounters {
        gauges: Gauges {
            open: 1,
            live: 2,
            leaks: 3,
            tearing_down: 4,
            queued_downs: 5,
            queued_ups: 6,
            queued_refills: 7,
            running: 8,
            waking: 9,
        },
        totals: Totals {
            ups: 10,
            failed_ups: 11,
            downs: 12,
            failed_downs: 13,
            downs_with_errors: 31,
            expired: 14,
            pool_hits: 15,
            latency_ms: 16,
            latencies: std::array::from_fn(|bucket| 100 + bucket as i64),
        },
    };
    let pool = PoolCounters {
        ready: 1,
        filling: 2,
        leaks: 3,
        refills: 4,
        streak: -5,
        failed_at: Some(Timestamp::from_millis(6)),
    };
    let mut calls = CallLog::new(&rig.store, empty.id);
    calls.record(&Exchange {
        kind: CallKind::Up,
        duration: Duration::from_micros(1_234),
        status: Some(201.try_into().unwrap()),
        body: r#"{"refs":{"a":1}}"#.into(),
        failure: None,
        is_reply: true,
    });
    let reply = Some(StoredReply {
        call: calls.last_number(),
        lifetime: None,
    });
    let batch = Batch {
        lane_ids: vec![lane.id],
        lanes: vec![change.clone()],
        pools: vec![PoolChange {
            lane_id: lane.id,
            scenario: "a".into(),
            expected_refills: Some(0),
            counters: pool,
        }],
        calls: calls.into_records(),
        ..Batch::default()
    };
    assert_eq!(
        rig.round_trip(&empty, batch).await,
        [empty.clone(), empty.clone()]
    );
    assert_eq!(rig.lane().await, lane.after(&change).unwrap());
    assert_eq!(
        rig.store.pool_counters().await.unwrap().of(lane.id, "a"),
        pool
    );
    let stored = rig
        .store
        .reply(&Instance { reply, ..empty })
        .await
        .unwrap()
        .unwrap();
    assert_eq!(stored.refs().unwrap().get(), r#"{"a":1}"#);
}

async fn a_new_column_stops_no_running_process(engine: Engine) {
    let mut rig = Rig::new(engine).await;
    let lane = rig.lane().await;
    let batch = || Batch {
        lane_ids: vec![lane.id],
        lanes: vec![LaneChange::new(lane.id, None)],
        ..Batch::default()
    };
    rig.round_trip(&full_instance(&lane, 1, 1_000), batch())
        .await;

    let sql = ["instance", "lane", "call"]
        .map(|table| format!("ALTER TABLE {table} ADD later text"))
        .join(";");
    if engine == Engine::Postgres {
        rig.site.postgres().sql(&sql).await;
    } else {
        let file = format!("sqlite:{}", rig.site.path("setpiece.db").display());
        let other = sqlx::SqlitePool::connect(&file).await.unwrap();
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql))
            .execute(&other)
            .await
            .unwrap();
    }
    let changed = full_instance(&lane, 2, 2_000);
    assert_eq!(
        rig.round_trip(&changed, batch()).await,
        [changed.clone(), changed]
    );
}

/// What a database shows after a batch, without what is its own: ids and the time of day.
#[derive(Debug, PartialEq)]
enum Shown {
    Stored(Vec<InstanceId>),
    Conflict(Vec<InstanceId>),
    Refused(Trouble),
}

#[tokio::test]
async fn both_databases_do_the_same_with_any_batch() {
    let mut histories = Vec::new();
    for engine in [Engine::Sqlite, Engine::Postgres] {
        let mut rig = Rig::new(engine).await;
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut history = Vec::new();
        let mut instances = Vec::new();
        for step in 0..400 {
            let batch = random_batch(&mut rng, &rig.lane().await, &instances, step);
            let shown = match rig.connection.write(&batch).await {
                Ok(Written::Stored { claimed, .. }) => {
                    Shown::Stored(sorted(claimed.iter().map(|it| it.id)))
                }
                Ok(Written::Conflict { stale, .. }) => Shown::Conflict(sorted(stale)),
                Err(error) => Shown::Refused(error.trouble()),
            };
            instances = rig.store.instances(Selection::all(), 1_000).await.unwrap();
            let lane = rig.lane().await;
            let pool = rig
                .store
                .pool_counters()
                .await
                .unwrap()
                .of(lane.id, "standard");
            let states: Vec<_> = instances
                .iter()
                .map(|it| (it.id, it.version, it.status, it.job, it.attempt))
                .collect();
            history.push((
                shown,
                lane.version,
                lane.sequence,
                lane.due_at,
                lane.counters,
                pool,
                states,
            ));
        }
        histories.push(history);
    }
    for (step, (sqlite, postgres)) in histories[0].iter().zip(&histories[1]).enumerate() {
        assert_eq!(sqlite, postgres, "at step {step}");
    }
    let count = |is_wanted: fn(&Shown) -> bool| {
        histories[0]
            .iter()
            .filter(|step| is_wanted(&step.0))
            .count()
    };
    assert!(count(|shown| matches!(shown, Shown::Stored(claimed) if !claimed.is_empty())) > 20);
    assert!(count(|shown| matches!(shown, Shown::Conflict(stale) if stale.is_empty())) > 5);
    assert!(count(|shown| matches!(shown, Shown::Conflict(stale) if !stale.is_empty())) > 5);
    assert!(count(|shown| *shown == Shown::Refused(Trouble::Duplicate)) > 2);
}

fn sorted(ids: impl IntoIterator<Item = InstanceId>) -> Vec<InstanceId> {
    let mut ids: Vec<_> = ids.into_iter().collect();
    ids.sort();
    ids
}

/// Adds one instance, ends one call and orders some claims. Now and then it assumes something false.
fn random_batch(rng: &mut ChaCha8Rng, lane: &Lane, stored: &[Instance], step: i64) -> Batch {
    let now = Timestamp::from_millis(1_000 * step);
    let claimant = Claimant {
        lease: LeaseId(Uuid::max()),
        owner: None,
        attempt: step,
    };
    let mut batch = Batch {
        lane_ids: vec![lane.id],
        claimant: Some(claimant),
        ..Batch::default()
    };
    let mut change = LaneChange::new(
        lane.id,
        Some(lane.version + i64::from(rng.random_bool(0.02))),
    );
    change.raises_version = rng.random_bool(0.1);
    let mut pool = PoolChange {
        lane_id: lane.id,
        scenario: "standard".into(),
        expected_refills: None,
        counters: PoolCounters::default(),
    };
    let mut record = |before: Option<&Instance>, after: &mut Instance| {
        after.version += 1;
        change.counters.record(before, after, now);
        change.note_waiting(after);
        if after.request.pooled {
            pool.counters.record(before, after, now);
        }
    };

    let is_claimed = rng.random_bool(0.1);
    if is_claimed || rng.random_bool(0.3) {
        let mut new = new_instance(rng, lane, now);
        if is_claimed {
            new.claim(JobKind::Up, claimant.lease, step);
        }
        record(None, &mut new);
        batch.added.push(Arc::new(new));
    }
    let running: Vec<_> = stored
        .iter()
        .filter(|it| it.claimed_by().is_some())
        .collect();
    if let Some(before) = running.choose(rng) {
        let mut after = Instance::clone(before);
        after.apply(
            &Event::Report {
                attempt: before.attempt,
                outcome: random_outcome(rng, before),
            },
            now,
        );
        if rng.random_bool(0.5) {
            after.apply(
                &Event::DownAsked {
                    owner: None,
                    by: None,
                },
                now,
            );
        }
        record(Some(before), &mut after);
        after.version += i64::from(rng.random_bool(0.04));
        batch.changed.push(Arc::new(after));
    }
    if let Some(idle) = stored.iter().find(|it| it.job.is_none()) {
        batch
            .unchanged
            .push((idle.id, idle.version + i64::from(rng.random_bool(0.02))));
    }
    change.checks_limit = is_claimed;
    pool.expected_refills = rng.random_bool(0.03).then_some(0);
    batch.lanes.push(change);
    batch.pools.push(pool);
    if rng.random_bool(0.05) {
        batch.caps.push(Cap {
            app_id: lane.app_id,
            max_live: lane.counters.gauges.live as i32,
        });
    }

    let mut queues = Vec::new();
    for queue in QueueName::OF_JOBS {
        let may_wake = queue != QueueName::Downs && rng.random_bool(0.2);
        let asleep_since = may_wake
            .then(|| lane.reachability.answered_at + Duration::from_millis(rng.random_range(0..2)));
        let due_by = now - Duration::from_secs(rng.random_range(0..3));
        queues.push(QueueOrder {
            queue,
            due_by,
            most: rng.random_range(1..3),
            asleep_since,
        });
    }
    batch.claim_orders.push(ClaimOrder {
        lane_id: lane.id,
        most: rng.random_range(1..4),
        queues,
    });
    batch
}

fn new_instance(rng: &mut ChaCha8Rng, lane: &Lane, now: Timestamp) -> Instance {
    let origin = Origin {
        app_id: lane.app_id,
        deployment_id: lane.id,
        recipe_id: RecipeId(Uuid::nil()),
        scenario: "standard".into(),
        sealed_variables: None,
        down_by_id: false,
    };
    let key = Idempotency {
        key: rng.random_range(0..400).to_string(),
        digest: Uuid::nil(),
    };
    let request = Request {
        at: now,
        pooled: rng.random_bool(0.3),
        idempotency: Some(key),
        ..Request::default()
    };
    let mut instance = Instance::new(
        InstanceId::from_key(Uuid::from_u128(rng.random())),
        origin,
        request,
    );
    if rng.random_bool(0.05) {
        instance.owner = Some(LeaseId(Uuid::nil()));
    }
    instance
}

fn random_outcome(rng: &mut ChaCha8Rng, claimed: &Instance) -> Outcome {
    let fault = Fault::WORKER_LOST;
    match (claimed.job_kind().unwrap(), rng.random_bool(0.7)) {
        (JobKind::Wake, _) => Outcome::Awake,
        (JobKind::Up, true) => Outcome::UpReplied {
            reply: StoredReply {
                call: 1,
                lifetime: None,
            },
            fault: None,
        },
        (JobKind::Up, false) => Outcome::UpFailed {
            fault,
            may_have_created: true,
            retry_after: None,
        },
        (JobKind::Down, true) => Outcome::DownSucceeded,
        (JobKind::Down, false) => Outcome::DownFailed {
            fault,
            retry_in: Some(Duration::from_secs(5)),
        },
    }
}
