//! The state machine beside a model of the world: workers that act late or never, and an endpoint.

use std::time::Duration;

use proptest::prelude::*;
use uuid::Uuid;

use super::*;
use crate::sdk::FailureCode;
use crate::{AppId, DeploymentId, InstanceId, LeaseId, RecipeId, Timestamp};

const FAULT: Fault = Fault {
    code: FailureCode::EndpointError,
    sealed_message: None,
};
const OWNER: LeaseId = LeaseId(Uuid::from_u128(7));
const WORKER: LeaseId = LeaseId(Uuid::max());
const START: Timestamp = Timestamp::from_millis(0);
const HOUR: u64 = 3_600_000;

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn new_instance(request: Request) -> Instance {
    let origin = Origin {
        app_id: AppId(Uuid::nil()),
        deployment_id: DeploymentId(Uuid::nil()),
        recipe_id: RecipeId(Uuid::nil()),
        scenario: "a".into(),
        sealed_variables: None,
        down_by_id: false,
    };
    Instance::new(InstanceId::first_at(START), origin, request)
}

#[derive(Debug, Clone)]
enum Step {
    Claim {
        is_awake: bool,
    },
    /// One of the claims that were handed out makes its call, however stale it is by now.
    Act(prop::sample::Index, u8),
    /// One of the reports so far arrives, perhaps again.
    Deliver(prop::sample::Index),
    Overdue,
    Reap,
    Apply(Event),
    Wait(u64),
}

fn step() -> impl Strategy<Value = Step> {
    let events = vec![
        Event::DownAsked {
            owner: None,
            by: None,
        },
        Event::Heartbeat,
        Event::Expire { silent_since: None },
        Event::Expire {
            silent_since: Some(Timestamp::MAX),
        },
        Event::Retire,
        Event::NotStarted(FAULT),
        Event::OwnerLeft(OWNER),
        Event::Dismiss,
        Event::ClockSteppedBack,
    ];
    prop_oneof![
        4 => any::<bool>().prop_map(|is_awake| Step::Claim { is_awake }),
        4 => (any::<prop::sample::Index>(), 0..7_u8).prop_map(|(which, how)| Step::Act(which, how)),
        5 => any::<prop::sample::Index>().prop_map(Step::Deliver),
        1 => Just(Step::Overdue),
        1 => Just(Step::Reap),
        2 => prop::sample::select(events).prop_map(Step::Apply),
        1 => (0..3 * HOUR).prop_map(Step::Wait),
    ]
}

struct World {
    instance: Instance,
    now: Timestamp,
    claims: Vec<(i64, JobKind)>,
    reports: Vec<Event>,
    ups_arrived: u32,
    has_rows: bool,
}

impl World {
    fn new(pooled: bool, heartbeats: bool) -> Self {
        let ttl = pooled.then_some(millis(HOUR));
        let mut instance = new_instance(Request {
            pooled,
            ttl,
            ..Request::default()
        });
        if !pooled {
            instance.heartbeat_at = heartbeats.then_some(START);
            instance.owner = Some(OWNER);
        }
        Self {
            instance,
            now: START,
            claims: Vec::new(),
            reports: Vec::new(),
            ups_arrived: 0,
            has_rows: false,
        }
    }

    fn take(&mut self, step: &Step) {
        let before = self.instance.status;
        let up_error = self.instance.up_error.clone();
        let attempt = self.instance.attempt;
        match (step, self.instance.job_kind(), self.instance.claimed_by()) {
            (Step::Claim { is_awake }, Some(job), None) => {
                let job = if *is_awake || job == JobKind::Down {
                    job
                } else {
                    JobKind::Wake
                };
                self.instance.claim(job, WORKER, attempt + 1);
                self.claims.push((attempt + 1, job));
            }
            (Step::Act(which, how), ..) if !self.claims.is_empty() => {
                let (attempt, job) = self.claims.remove(which.index(self.claims.len()));
                let outcome = self.call(job, *how);
                self.reports.push(Event::Report { attempt, outcome });
            }
            (Step::Deliver(which), ..) if !self.reports.is_empty() => {
                self.instance.apply(which.get(&self.reports), self.now)
            }
            (Step::Overdue, Some(JobKind::Up | JobKind::Down), Some(_)) => self.instance.apply(
                &Event::Report {
                    attempt,
                    outcome: Outcome::Overdue(FAULT),
                },
                self.now,
            ),
            (Step::Reap, _, Some(_)) => self.reports.push(Event::Report {
                attempt,
                outcome: Outcome::Lost,
            }),
            (Step::Apply(event), ..) => self.instance.apply(event, self.now),
            (Step::Wait(time), ..) => self.now = self.now + millis(*time),
            _ => {}
        }
        self.check(before);
        assert!(
            up_error.is_none() || up_error == self.instance.up_error,
            "why `up` failed was lost"
        );
    }

    fn call(&mut self, job: JobKind, how: u8) -> Outcome {
        match (job, how) {
            (_, 4) => Outcome::NotSent {
                delay: millis(10),
                fault: Some(FAULT),
            },
            (_, 5) => Outcome::Unused,
            (JobKind::Up, 6) => Outcome::Retargeted(1),
            (JobKind::Wake | JobKind::Up, 3) => Outcome::UpFailed {
                fault: FAULT,
                may_have_created: false,
                retry_after: None,
            },
            (JobKind::Wake, _) => Outcome::Awake,
            (JobKind::Up, _) => {
                (self.ups_arrived, self.has_rows) = (self.ups_arrived + 1, true);
                match how {
                    2 => Outcome::UpFailed {
                        fault: FAULT,
                        may_have_created: true,
                        retry_after: None,
                    },
                    _ => Outcome::UpReplied {
                        reply: StoredReply {
                            call: 1,
                            lifetime: None,
                        },
                        fault: (how == 1).then_some(FAULT),
                    },
                }
            }
            (JobKind::Down, 2 | 3) => Outcome::DownFailed {
                fault: FAULT,
                retry_in: (how == 2).then_some(millis(10)),
            },
            (JobKind::Down, _) => {
                self.has_rows = false;
                Outcome::DownSucceeded
            }
        }
    }

    fn check(&self, before: Status) {
        use Status::*;
        let it = &self.instance;
        assert!(self.ups_arrived <= 1, "`up` was sent twice");
        let is_legal = match before {
            Requested => true,
            UpSuccess | UpFailed | DownFailed => {
                it.status == before || matches!(it.status, DownSuccess | DownFailed)
            }
            DownSuccess => it.status == DownSuccess,
        };
        assert!(is_legal, "{before:?} became {:?}", it.status);
        if self.has_rows {
            let is_accounted_for = it.job.is_some()
                || it.status == UpSuccess
                || it.leak.listed_at.is_some()
                || it.leak.dismissed_at.is_some();
            assert!(
                is_accounted_for && it.status != DownSuccess,
                "a silent leak: {it:?}"
            );
        }
        if it.status == UpSuccess && it.job.is_none() {
            assert!(it.down_asked_at.is_none(), "a teardown was forgotten");
            assert!(
                it.expires_at.is_some() || it.heartbeat_at.is_some(),
                "it would last for ever"
            );
        }
        assert!(!(it.leak.is_possible && it.reply.is_some()));

        assert_eq!(
            it.queue().is_some_and(|queue| queue != QueueName::Ready),
            it.job.is_some() && it.claimed_by().is_none(),
            "a job is in no queue"
        );
    }

    fn report(&mut self, outcome: Outcome) {
        let attempt = self.instance.attempt;
        self.instance
            .apply(&Event::Report { attempt, outcome }, self.now);
    }

    fn come_up(&mut self) {
        self.take(&Step::Claim { is_awake: true });
        let outcome = self.call(JobKind::Up, 0);
        self.report(outcome);
    }

    /// Everyone who is still alive finishes their work, and the endpoint works.
    fn calm_down(&mut self) {
        for _ in 0..4 {
            self.take(&Step::Apply(Event::DownAsked {
                owner: None,
                by: None,
            }));
            self.take(&Step::Claim { is_awake: true });
            for (attempt, job) in std::mem::take(&mut self.claims) {
                let outcome = self.call(job, 0);
                self.reports.push(Event::Report { attempt, outcome });
            }
            for report in &self.reports {
                self.instance.apply(report, self.now);
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::test_support::seeded(5_000))]

    #[test]
    fn the_guarantees_hold_in_any_order_of_events(pooled: bool, heartbeats: bool, steps in prop::collection::vec(step(), 0..40)) {
        let mut world = World::new(pooled, heartbeats);
        for step in &steps {
            world.take(step);
        }
        world.calm_down();

        let has_token = world.reports.iter().any(|report| matches!(report, Event::Report { outcome: Outcome::UpReplied { .. }, .. }));
        let it = &world.instance;
        prop_assert!(it.finished_at.is_some());
        prop_assert!(!has_token || (it.status == Status::DownSuccess && !world.has_rows), "a token was dropped: {it:?}");
        prop_assert!(!world.has_rows || (it.status == Status::DownFailed && it.leak.is_possible));
    }
}

#[test]
fn an_instance_expires_at_the_earlier_of_its_two_limits() {
    for (ttl, reply, heartbeats, expected) in [
        (None, None, false, Some(DEFAULT_LIFETIME.as_millis() as u64)),
        (None, None, true, None),
        (Some(5), Some(9), false, Some(5)),
        (Some(9), Some(5), true, Some(5)),
        (Some(3 * HOUR), None, false, Some(3 * HOUR)),
    ] {
        let mut instance = new_instance(Request {
            ttl: ttl.map(millis),
            ..Request::default()
        });
        instance.heartbeat_at = heartbeats.then_some(START);
        instance.claim(JobKind::Up, WORKER, 1);
        let reply = StoredReply {
            call: 1,
            lifetime: reply.map(millis),
        };
        let outcome = Outcome::UpReplied { reply, fault: None };
        instance.apply(
            &Event::Report {
                attempt: 1,
                outcome,
            },
            START + millis(100),
        );
        assert_eq!(
            instance.expires_at,
            expected.map(|lifetime| START + millis(100 + lifetime))
        );
        let Some(lifetime) = expected else { continue };
        for (now, is_over) in [(99 + lifetime, false), (100 + lifetime, true)] {
            instance.apply(&Event::Expire { silent_since: None }, START + millis(now));
            assert_eq!(
                (
                    instance.expired_at.is_some(),
                    instance.job_kind() == Some(JobKind::Down)
                ),
                (is_over, is_over)
            );
        }
    }
}

#[test]
fn a_failing_teardown_is_listed_by_its_first_minute_and_until_it_succeeds() {
    let mut world = World::new(false, false);
    world.come_up();
    world.take(&Step::Apply(Event::DownAsked {
        owner: None,
        by: None,
    }));
    let mut listed = Vec::new();
    for retry_in in [20_000, 39_000, 1_000, 10] {
        world.take(&Step::Claim { is_awake: true });
        world.report(Outcome::DownFailed {
            fault: FAULT,
            retry_in: Some(millis(retry_in)),
        });
        listed.push(world.instance.leak.listed_at.is_some());
        world.take(&Step::Wait(retry_in));
    }
    assert_eq!(listed, [false, false, true, true]);
    world.take(&Step::Claim { is_awake: true });
    assert!(world.instance.leak.listed_at.is_some());
    world.report(Outcome::DownSucceeded);
    assert_eq!(
        (world.instance.leak.listed_at, world.instance.error),
        (None, None)
    );
}

#[test]
fn after_the_clock_has_stepped_back_no_lifetime_is_longer_than_it_was() {
    let mut world = World::new(true, false);
    world.come_up();
    let earlier = START - millis(5 * HOUR);
    world.instance.apply(&Event::ClockSteppedBack, earlier);
    assert_eq!(world.instance.expires_at, Some(earlier + millis(HOUR)));
}
