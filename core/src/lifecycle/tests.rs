//! The state machine beside a model of the world: workers that act late or never, and an endpoint.

use proptest::prelude::*;

use super::*;

const FAULT: Fault = Fault {
    code: "endpoint_error",
    message: None,
};
const OWNER: Uuid = Uuid::from_u128(7);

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
    Tell(Event),
    Wait(Millis),
}

fn step() -> impl Strategy<Value = Step> {
    let events = vec![
        Event::DownAsked { owner: None },
        Event::Heartbeat,
        Event::Expire { silent_since: None },
        Event::Expire {
            silent_since: Some(Millis::MAX),
        },
        Event::Retire,
        Event::NotStarted(FAULT),
        Event::OwnerLeft(OWNER),
        Event::Dismiss,
    ];
    prop_oneof![
        4 => any::<bool>().prop_map(|is_awake| Step::Claim { is_awake }),
        4 => (any::<prop::sample::Index>(), 0..7_u8).prop_map(|(which, how)| Step::Act(which, how)),
        5 => any::<prop::sample::Index>().prop_map(Step::Deliver),
        1 => Just(Step::Overdue),
        1 => Just(Step::Reap),
        2 => prop::sample::select(events).prop_map(Step::Tell),
        1 => (0..3 * HOUR).prop_map(Step::Wait),
    ]
}

struct World {
    instance: Instance,
    now: Millis,
    claims: Vec<(i64, Job)>,
    reports: Vec<Event>,
    ups_arrived: u32,
    has_rows: bool,
}

impl World {
    fn new(pooled: bool, heartbeats: bool) -> Self {
        let instance = Instance::requested(
            InstanceId::first_at(0),
            Uuid::nil(),
            Uuid::nil(),
            Uuid::nil(),
            "a".into(),
            0,
        );
        let instance = if pooled {
            instance.for_pool(HOUR)
        } else {
            Instance {
                heartbeat_at: heartbeats.then_some(0),
                owner: Some(OWNER),
                ..instance
            }
        };
        Self {
            instance,
            now: 0,
            claims: Vec::new(),
            reports: Vec::new(),
            ups_arrived: 0,
            has_rows: false,
        }
    }

    fn take(&mut self, step: &Step) {
        let before = self.instance.status;
        let attempt = self.instance.attempt;
        match (step, self.instance.job, self.instance.worker) {
            (Step::Claim { is_awake }, Some(job), None) => {
                let job = if *is_awake || job == Job::Down {
                    job
                } else {
                    Job::Wake
                };
                self.instance.claim(job, Uuid::max(), attempt + 1, self.now);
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
            (Step::Overdue, Some(Job::Up), Some(_)) => self.instance.apply(
                &Event::Report {
                    attempt,
                    outcome: Outcome::UpOverdue(FAULT),
                },
                self.now,
            ),
            (Step::Reap, _, Some(_)) => self.reports.push(Event::Report {
                attempt,
                outcome: Outcome::Lost,
            }),
            (Step::Tell(event), ..) => self.instance.apply(event, self.now),
            (Step::Wait(time), ..) => self.now += time,
            _ => {}
        }
        self.check(before);
    }

    fn call(&mut self, job: Job, how: u8) -> Outcome {
        match (job, how) {
            (_, 4) => Outcome::NotSent {
                delay: 10,
                fault: Some(FAULT),
            },
            (_, 5) => Outcome::Unused,
            (Job::Up, 6) => Outcome::Retargeted(1),
            (Job::Wake | Job::Up, 3) => Outcome::UpFailed {
                fault: FAULT,
                may_have_created: false,
            },
            (Job::Wake, _) => Outcome::Awake,
            (Job::Up, _) => {
                (self.ups_arrived, self.has_rows) = (self.ups_arrived + 1, true);
                match how {
                    2 => Outcome::UpFailed {
                        fault: FAULT,
                        may_have_created: true,
                    },
                    _ => Outcome::UpReplied {
                        call: 1,
                        lifetime: None,
                        fault: (how == 1).then_some(FAULT),
                    },
                }
            }
            (Job::Down, 2 | 3) => Outcome::DownFailed {
                fault: FAULT,
                retry_in: (how == 2).then_some(10),
            },
            (Job::Down, _) => {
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
                || it.leaked_at.is_some()
                || it.dismissed_at.is_some();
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
        assert!(!(it.possible_leak && it.reply.is_some()));
        assert_eq!(it.line.is_some(), it.due_at.is_some());
        assert_eq!(
            it.line.is_some_and(|line| line != Line::Ready),
            it.job.is_some() && it.worker.is_none(),
            "a job is in no line"
        );
    }

    /// Everyone who is still alive finishes their work, and the endpoint works.
    fn calm_down(&mut self) {
        for _ in 0..4 {
            self.take(&Step::Tell(Event::DownAsked { owner: None }));
            self.take(&Step::Claim { is_awake: true });
            for (attempt, job) in std::mem::take(&mut self.claims) {
                let outcome = self.call(job, 0);
                self.reports.push(Event::Report { attempt, outcome });
            }
            self.reports
                .clone()
                .iter()
                .for_each(|report| self.instance.apply(report, self.now));
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(5_000))]

    #[test]
    fn the_guarantees_hold_in_any_order_of_events(pooled: bool, heartbeats: bool, steps in prop::collection::vec(step(), 0..40)) {
        let mut world = World::new(pooled, heartbeats);
        steps.iter().for_each(|step| world.take(step));
        world.calm_down();

        let has_token = world.reports.iter().any(|report| matches!(report, Event::Report { outcome: Outcome::UpReplied { .. }, .. }));
        let it = &world.instance;
        prop_assert!(it.finished_at.is_some());
        prop_assert!(!has_token || (it.status == Status::DownSuccess && !world.has_rows), "a token was dropped: {it:?}");
        prop_assert!(!world.has_rows || (it.status == Status::DownFailed && it.possible_leak));
    }
}

#[test]
fn an_instance_expires_at_the_earlier_of_its_two_limits() {
    for (ttl, reply, heartbeats, expected) in [
        (None, None, false, Some(DEFAULT_LIFETIME)),
        (None, None, true, None),
        (Some(5), Some(9), false, Some(5)),
        (Some(9), Some(5), true, Some(5)),
        (Some(3 * HOUR), None, false, Some(3 * HOUR)),
    ] {
        let mut instance = Instance {
            ttl_ms: ttl,
            ..World::new(false, heartbeats).instance
        };
        instance.claim(Job::Up, Uuid::max(), 1, 0);
        instance.apply(
            &Event::Report {
                attempt: 1,
                outcome: Outcome::UpReplied {
                    call: 1,
                    lifetime: reply,
                    fault: None,
                },
            },
            100,
        );
        assert_eq!(instance.expires_at, expected.map(|lifetime| 100 + lifetime));
        for (now, is_over) in expected
            .into_iter()
            .flat_map(|lifetime| [(99 + lifetime, false), (100 + lifetime, true)])
        {
            instance.apply(&Event::Expire { silent_since: None }, now);
            assert_eq!(
                (
                    instance.expired_at.is_some(),
                    instance.job == Some(Job::Down)
                ),
                (is_over, is_over)
            );
        }
    }
}
