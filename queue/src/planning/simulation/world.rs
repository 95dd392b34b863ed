//! The callers, the workers, the endpoint and the network around the planners.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::rngs::ChaCha8Rng;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};
use setpiece_core::lifecycle::{
    Event, Fault, Idempotency, Instance, JobKind, Origin, Outcome, Request, StoredReply,
};
use setpiece_core::sdk::FailureCode;
use setpiece_core::{AppId, DeploymentId, InstanceId, LeaseId, RecipeId, Timestamp};
use setpiece_store::Error;
use setpiece_store::queue::{Lane, LaneCounters, Reachability, Written};
use tokio::sync::oneshot;
use uuid::Uuid;

use super::database::Database;
use super::process::{Packet, Process, duplicate};
use crate::command::{Answer, Command, Intent, LiveCap, NewInstance, Refill, Wait};
use crate::notice::Notice;
use crate::planning::{Planner, Situation};
use crate::role::Work;

const APP: AppId = AppId(Uuid::from_u128(1));
const RECIPE: RecipeId = RecipeId(Uuid::from_u128(2));
/// Each lane, and its limit on calls at once. The first has a pool.
const LANES: [(DeploymentId, i32); 2] = [
    (DeploymentId(Uuid::from_u128(3)), 2),
    (DeploymentId(Uuid::from_u128(4)), 4),
];
const MAX_LIVE: i32 = 12;
const POOL_SIZE: i32 = 3;
const START: Timestamp = Timestamp::from_millis(1_800_000_000_000);
const GATEWAY_ERROR: Fault = Fault {
    code: FailureCode::GatewayError,
    sealed_message: None,
};

/// How often each hard case has come up.
pub type Coverage = BTreeMap<&'static str, usize>;

const HARD_CASES: [&str; 8] = [
    "a conflict",
    "a duplicate key",
    "a commit that was not seen",
    "a write that landed after its sender gave up",
    "a claim by order",
    "a refusal at the cap",
    "a hand-over from the pool",
    "a dead worker's claim",
];

pub struct World {
    rng: ChaCha8Rng,
    started: Instant,
    elapsed: Duration,
    is_calm: bool,
    database: Database,
    processes: Vec<Process>,
    wire: Vec<Packet>,
    callers: Vec<Caller>,
    /// The instances whose `up` has reached the endpoint.
    sent: BTreeSet<InstanceId>,
    coverage: Coverage,
}

struct Caller {
    key: Option<String>,
    process: LeaseId,
    answer: oneshot::Receiver<setpiece_core::Result<Arc<Instance>>>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut world = Self {
            rng: ChaCha8Rng::seed_from_u64(seed),
            started: Instant::now(),
            elapsed: Duration::ZERO,
            is_calm: false,
            database: Database::default(),
            processes: Vec::new(),
            wire: Vec::new(),
            callers: Vec::new(),
            sent: BTreeSet::new(),
            coverage: HARD_CASES.map(|case| (case, 0)).into(),
        };
        for (id, max_concurrent) in LANES {
            let lane = Lane {
                id,
                app_id: APP,
                version: 0,
                sequence: 0,
                revision: 0,
                max_concurrent,
                due_at: [None; 3],
                used_at: START,
                reachability: Reachability {
                    answered_at: START,
                    ..Reachability::default()
                },
                counters: LaneCounters::default(),
            };
            world.database.lanes.insert(id, lane);
        }
        for number in 0..4 {
            let process = world.new_process(number);
            world.processes.push(process);
        }
        world
    }

    /// The first is a server with no worker, and the last is an embedded command.
    fn new_process(&mut self, number: usize) -> Process {
        let lease = LeaseId(Uuid::from_u128(self.rng.random()));
        let concurrency = [0, 3, 8, 2][number];
        let work = Work {
            ups: concurrency > 0,
            downs: concurrency > 0,
            concurrency,
        };
        Process {
            lease,
            planner: Planner::new(work, self.rng.random::<i64>() / 2),
            concurrency,
            owner: (number == 3).then_some(lease),
            calls: Vec::new(),
        }
    }

    pub fn take_random_step(&mut self) {
        self.elapsed += Duration::from_millis(self.rng.random_range(1..10));
        let who = self.rng.random_range(0..self.processes.len());
        match self.rng.random_range(0..1_000) {
            0..50 => self.ask_for_instance(who),
            50..90 => self.send_event(who),
            90..110 => self.refill(who),
            110..400 => self.plan(who),
            400..830 => self.deliver_packet(),
            830..965 => self.end_call(who),
            965..980 => self.lose_answer(),
            980..992 => self.poll(who),
            992..998 => self.rescue(who),
            _ => self.processes[who] = self.new_process(who),
        }
    }

    /// Nothing goes wrong any more, and everything is torn down.
    pub fn calm_down(&mut self) {
        self.is_calm = true;
        for round in 0..60 {
            self.elapsed += Duration::from_millis(500);
            self.rescue(1);
            let open = self
                .database
                .instances
                .values()
                .filter(|it| it.finished_at.is_none());
            for id in open.map(|instance| instance.id).collect::<Vec<_>>() {
                self.apply(
                    2,
                    id,
                    Event::DownAsked {
                        owner: None,
                        by: None,
                    },
                );
            }
            for who in 0..self.processes.len() {
                self.poll(who);
            }
            let mut steps = 0;
            while self.work_a_little() {
                steps += 1;
                assert!(steps < 2_000, "the processes keep each other busy for ever");
            }
            let is_done = self
                .database
                .instances
                .values()
                .all(|it| it.finished_at.is_some());
            if is_done && round > 0 {
                return;
            }
        }
        panic!("some instances are never finished");
    }

    /// Returns whether there was anything to do.
    fn work_a_little(&mut self) -> bool {
        self.elapsed += Duration::from_millis(1);
        for who in 0..self.processes.len() {
            while !self.processes[who].calls.is_empty() {
                self.end_call(who);
            }
            self.plan(who);
        }
        let has_packets = !self.wire.is_empty();
        while !self.wire.is_empty() {
            self.deliver_packet();
        }
        has_packets
    }

    pub fn check_the_end(mut self, seen: &mut Coverage) {
        let mut by_key = BTreeMap::new();
        let mut by_instance = BTreeMap::new();
        for (number, mut caller) in std::mem::take(&mut self.callers).into_iter().enumerate() {
            let is_alive = self
                .processes
                .iter()
                .any(|process| process.lease == caller.process);
            match caller.answer.try_recv() {
                Ok(Ok(instance)) => {
                    assert!(
                        self.database.instances.contains_key(&instance.id),
                        "an accepted request was lost"
                    );
                    let asker = caller.key.unwrap_or(number.to_string());
                    assert_eq!(
                        *by_key.entry(asker.clone()).or_insert(instance.id),
                        instance.id,
                        "a key got two instances"
                    );
                    assert_eq!(
                        *by_instance.entry(instance.id).or_insert(asker.clone()),
                        asker,
                        "two callers got one instance"
                    );
                }
                Ok(Err(error)) => {
                    assert!(error.is(setpiece_core::Refusal::TooMany), "{error}");
                    self.count("a refusal at the cap");
                }
                Err(_) => assert!(!is_alive, "a caller was never answered"),
            }
        }
        for process in &self.processes {
            assert!(process.planner.is_idle());
            assert_eq!(process.planner.slots.total(), 0, "a slot was never freed");
        }
        for instance in self.database.instances.values() {
            let is_accounted_for = instance.reply.is_some() || instance.leak.listed_at.is_some();
            assert!(
                is_accounted_for || !self.sent.contains(&instance.id),
                "a silent leak"
            );
        }
        let pool_hits = Lane::sum(self.database.lanes.values()).totals.pool_hits;
        self.coverage
            .insert("a hand-over from the pool", pool_hits as usize);
        for (case, count) in self.coverage {
            *seen.entry(case).or_default() += count;
        }
    }

    fn count(&mut self, case: &'static str) {
        *self.coverage.get_mut(case).unwrap() += 1;
    }

    fn situation(&self, who: usize) -> Situation {
        Situation {
            now: START + self.elapsed,
            instant: self.started + self.elapsed,
            lease: self.processes[who].lease,
            holds_lease: true,
            owner: self.processes[who].owner,
            has_peers: true,
            lane_count: LANES.len(),
            batch_size: 64,
        }
    }

    fn new_instance(&mut self, lane_id: DeploymentId, request: Request) -> Instance {
        let origin = Origin {
            app_id: APP,
            deployment_id: lane_id,
            recipe_id: RECIPE,
            scenario: "standard".into(),
            sealed_variables: None,
            down_by_id: false,
        };
        let id = InstanceId::from_key(Uuid::from_u128(self.rng.random()));
        Instance::new(
            id,
            origin,
            Request {
                at: START + self.elapsed,
                ..request
            },
        )
    }

    fn submit(&mut self, who: usize, intent: Intent, answer: Option<Answer>) {
        let received = self.situation(who).instant;
        self.processes[who]
            .planner
            .submit(Command::new(intent, answer, received));
    }

    fn apply(&mut self, who: usize, id: InstanceId, event: Event) {
        self.submit(
            who,
            Intent::Apply {
                id,
                app_id: None,
                event,
            },
            None,
        );
    }

    fn ask_for_instance(&mut self, who: usize) {
        let (lane_id, _) = LANES[self.rng.random_range(0..LANES.len())];
        // Keys are few, so that some requests are repeats.
        let key = self
            .rng
            .random_bool(0.6)
            .then(|| format!("key {}", self.rng.random_range(0..60)));
        let idempotency = key.clone().map(|key| Idempotency {
            key,
            digest: Uuid::nil(),
        });
        let mut instance = self.new_instance(
            lane_id,
            Request {
                idempotency,
                ..Request::default()
            },
        );
        instance.heartbeat_at = Some(instance.request.at);
        instance.owner = self.processes[who].owner;
        let new = NewInstance {
            instance,
            revision: 0,
            cap: Some(LiveCap {
                max_live: MAX_LIVE,
                lanes: LANES.map(|(id, _)| id).into(),
            }),
            pool_targets: (lane_id == LANES[0].0).then(|| vec![0]),
        };
        let (sender, answer) = oneshot::channel();
        self.callers.push(Caller {
            key,
            process: self.processes[who].lease,
            answer,
        });
        self.submit(
            who,
            Intent::Create(Box::new(new)),
            Some(Answer {
                sender,
                wait: Wait::NO,
            }),
        );
    }

    fn send_event(&mut self, who: usize) {
        let callers = self
            .database
            .instances
            .values()
            .filter(|it| it.is_live() && !it.request.pooled);
        let Some(id) = callers.map(|instance| instance.id).choose(&mut self.rng) else {
            return;
        };
        let owner = self.processes[who].owner;
        let event = if self.rng.random_bool(0.7) {
            Event::DownAsked { owner, by: None }
        } else {
            Event::Heartbeat
        };
        self.apply(who, id, event);
    }

    fn refill(&mut self, who: usize) {
        let (lane_id, _) = LANES[0];
        let counters = self
            .database
            .pools
            .get(&lane_id)
            .copied()
            .unwrap_or_default();
        let mut instances = Vec::new();
        for _ in 0..counters.room(POOL_SIZE, START + self.elapsed) {
            instances.push(self.new_instance(
                lane_id,
                Request {
                    pooled: true,
                    ..Request::default()
                },
            ));
        }
        if !instances.is_empty() {
            let refill = Refill {
                instances,
                revision: 0,
                refills_so_far: counters.refills,
            };
            self.submit(who, Intent::Refill(Box::new(refill)), None);
        }
    }

    fn poll(&mut self, who: usize) {
        let situation = self.situation(who);
        self.processes[who].planner.poll(situation);
    }

    /// Does what the rescuer does for processes that are gone.
    fn rescue(&mut self, who: usize) {
        let is_dead =
            |lease: &LeaseId| self.processes.iter().all(|process| process.lease != *lease);
        let mut events = Vec::new();
        for instance in self.database.instances.values() {
            if let Some(owner) = instance.owner.filter(is_dead) {
                events.push((instance.id, Event::OwnerLeft(owner)));
            }
            if instance.claimed_by().filter(is_dead).is_some() {
                events.push((
                    instance.id,
                    Event::Report {
                        attempt: instance.attempt,
                        outcome: Outcome::Lost,
                    },
                ));
                *self.coverage.get_mut("a dead worker's claim").unwrap() += 1;
            }
        }
        for (id, event) in events {
            self.apply(who, id, event);
        }
    }

    fn plan(&mut self, who: usize) {
        let situation = self.situation(who);
        let process = &mut self.processes[who];
        if let Some((ticket, batch)) = process.planner.next_write(situation) {
            self.wire
                .push(Packet::Write(process.lease, Some(ticket), batch));
        }
        if let Some((ticket, lookup)) = process.planner.next_read(situation) {
            self.wire.push(Packet::Read(process.lease, ticket, lookup));
        }
    }

    fn deliver_packet(&mut self) {
        if self.wire.is_empty() {
            return;
        }
        let index = self.rng.random_range(0..self.wire.len());
        match self.wire.swap_remove(index) {
            Packet::Write(from, ticket, batch) => {
                let result = self.database.write(&batch).map_err(|_| duplicate());
                self.check_limits();
                match &result {
                    Ok(Written::Stored { claimed, .. }) => {
                        *self.coverage.get_mut("a claim by order").unwrap() += claimed.len();
                        if ticket.is_none() {
                            self.count("a write that landed after its sender gave up");
                        }
                        self.notify_others(from, &batch.notices);
                    }
                    Ok(Written::Conflict { .. }) => self.count("a conflict"),
                    Err(_) => self.count("a duplicate key"),
                }
                self.wire
                    .extend(ticket.map(|ticket| Packet::WriteAnswer(from, ticket, result)));
            }
            Packet::Read(from, ticket, lookup) => self.wire.push(Packet::ReadAnswer(
                from,
                ticket,
                self.database.read(&lookup),
            )),
            Packet::WriteAnswer(to, ticket, result) => self.tell(to, |planner, now| {
                _ = planner.write_ended(ticket, result, now)
            }),
            Packet::ReadAnswer(to, ticket, found) => {
                self.tell(to, |planner, now| planner.read_ended(ticket, found, now))
            }
            Packet::Notice(to, payload) => self.tell(to, |planner, now| {
                planner.take_notice(Notice::parse(&payload).1, now.instant)
            }),
        }
    }

    fn notify_others(&mut self, from: LeaseId, notices: &[String]) {
        for process in self
            .processes
            .iter()
            .filter(|process| process.lease != from)
        {
            self.wire.extend(
                notices
                    .iter()
                    .map(|payload| Packet::Notice(process.lease, payload.clone())),
            );
        }
    }

    fn check_limits(&self) {
        let live = self
            .database
            .instances
            .values()
            .filter(|it| it.is_live() && !it.request.pooled);
        assert!(
            live.count() <= MAX_LIVE as usize,
            "the app's cap was passed"
        );
        for pool in self.database.pools.values() {
            assert!(
                pool.ready + pool.filling <= POOL_SIZE.into(),
                "the pool was overfilled"
            );
        }
    }

    /// Gives a process an answer, and its workers the claims that follow.
    fn tell(&mut self, to: LeaseId, news: impl FnOnce(&mut Planner, Situation)) {
        let Some(who) = self
            .processes
            .iter()
            .position(|process| process.lease == to)
        else {
            return;
        };
        let situation = self.situation(who);
        news(&mut self.processes[who].planner, situation);
        for job in self.processes[who].planner.take_effects().claims {
            let id = job.instance.id;
            let all_calls = self.processes.iter().flat_map(|process| &process.calls);
            assert!(
                all_calls.clone().all(|call| call.id != id),
                "two workers have one job"
            );
            if job.instance.job_kind() == Some(JobKind::Up) {
                assert!(self.sent.insert(id), "an `up` was claimed twice");
            }
            let lane_id = job.instance.origin.deployment_id;
            let at_endpoint = all_calls
                .filter(|call| call.origin.deployment_id == lane_id)
                .count();
            assert!(
                at_endpoint < self.database.lanes[&lane_id].max_concurrent as usize,
                "the endpoint is flooded"
            );
            let process = &mut self.processes[who];
            process.calls.push(job.instance);
            assert!(
                process.calls.len() <= process.concurrency,
                "the process's own limit was passed"
            );
        }
    }

    /// A statement times out: before the database has seen it, or after it has committed.
    fn lose_answer(&mut self) {
        let Some(packet) = self.wire.iter_mut().choose(&mut self.rng) else {
            return;
        };
        let timed_out = Err(Error::timed_out(Duration::ZERO));
        match packet {
            Packet::Write(from, ticket, _) => {
                let from = *from;
                if let Some(ticket) = ticket.take() {
                    self.wire.push(Packet::WriteAnswer(from, ticket, timed_out));
                }
            }
            Packet::WriteAnswer(_, _, result @ Ok(Written::Stored { .. })) => {
                *result = timed_out;
                self.count("a commit that was not seen");
            }
            _ => {}
        }
    }

    fn end_call(&mut self, who: usize) {
        if self.processes[who].calls.is_empty() {
            return;
        }
        let index = self.rng.random_range(0..self.processes[who].calls.len());
        let instance = self.processes[who].calls.swap_remove(index);
        let delay = Duration::from_millis(50);
        let luck = if self.is_calm {
            99
        } else {
            self.rng.random_range(0..100)
        };
        let outcome = match (instance.job_kind().unwrap(), luck) {
            (JobKind::Wake | JobKind::Up, 0..5) => {
                self.sent.remove(&instance.id);
                Outcome::NotSent {
                    delay,
                    fault: Some(GATEWAY_ERROR),
                }
            }
            (JobKind::Wake, _) => Outcome::Awake,
            (JobKind::Up, 5..10) => Outcome::UpFailed {
                fault: GATEWAY_ERROR,
                may_have_created: true,
                retry_after: None,
            },
            (JobKind::Up, _) => Outcome::UpReplied {
                reply: StoredReply {
                    call: 1,
                    lifetime: None,
                },
                fault: None,
            },
            (JobKind::Down, 0..15) => Outcome::DownFailed {
                fault: GATEWAY_ERROR,
                retry_in: Some(delay),
            },
            (JobKind::Down, _) => Outcome::DownSucceeded,
        };
        let received = self.situation(who).instant;
        let planner = &mut self.processes[who].planner;
        planner.free_slot(instance.origin.deployment_id);
        planner.submit(Command::report(&instance, outcome, received));
    }
}
