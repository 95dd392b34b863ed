//! Random schemas and data, with several live instances and tests that add rows and repoint old ones.
//!
//! `SETPIECE_SEEDS=1000` runs more seeds than the usual few.

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Map, json};
use setpiece_database::{Database, Engine, Error};

use crate::app::App;
use crate::model::{Id, Key, Model, Rows, Rule};
use crate::shop::{in_journal, up};

on_each_engine!(each_line_of_the_table_of_rules_holds);

const INSTANCES: usize = 3;

async fn each_line_of_the_table_of_rules_holds(app: App) {
    let seeds = std::env::var("SETPIECE_SEEDS").map_or(20, |count| count.parse().unwrap());
    let database = app.database(json!({})).await;
    let mut rules = BTreeMap::<Rule, usize>::new();
    for seed in 0..seeds {
        let mut run = Run {
            app: &app,
            database: &database,
            seed,
            random: ChaCha8Rng::seed_from_u64(seed),
            model: Model::default(),
            keys: Vec::new(),
            step: 0,
        };
        run.create_tables().await;
        run.start_instances().await;
        for rule in run.tear_down_in_turn().await {
            *rules.entry(rule).or_default() += 1;
        }
        run.finish().await;
    }
    println!("{rules:?}");
    assert_eq!(rules.len(), 7, "some rule was never met: {rules:?}");
}

#[derive(Clone, Copy, PartialEq)]
enum KeyKind {
    Serial,
    RandomText,
    /// The app assigns it. On SQLite it is the row id, which is used again.
    Number,
}

struct Run<'a> {
    app: &'a App,
    database: &'a Database,
    seed: u64,
    random: ChaCha8Rng,
    model: Model,
    keys: Vec<KeyKind>,
    step: usize,
}

impl Run<'_> {
    fn id(&self, instance: usize) -> String {
        format!("seed-{}-{instance}", self.seed)
    }

    async fn create_tables(&mut self) {
        if self.app.engine == Engine::Sqlite {
            self.app.run("PRAGMA foreign_keys = ON").await;
        }
        let kinds = [KeyKind::Serial, KeyKind::RandomText, KeyKind::Number];
        let kinds = &kinds[..self.random.random_range(1..=3)];
        for table in 0..self.random.random_range(3..=5) {
            self.keys.push(*kinds.choose(&mut self.random).unwrap());
            let mut columns = match self.keys[table] {
                KeyKind::Serial => "id SERIAL KEY, name text NOT NULL",
                KeyKind::RandomText => "id varchar(40) PRIMARY KEY, name text NOT NULL",
                KeyKind::Number => "id integer PRIMARY KEY, name text NOT NULL",
            }
            .to_owned();
            let mut keys = Vec::new();
            for column in 0..self.random.random_range(1..=3) {
                let parent = self.random.random_range(0..=table);
                let is_required = parent < table && self.random.random_bool(0.5);
                let actions = ["NO ACTION", "CASCADE", "RESTRICT", "SET NULL"];
                let on_delete = *actions[..if is_required { 3 } else { 4 }]
                    .choose(&mut self.random)
                    .unwrap();
                let kind = if self.keys[parent] == KeyKind::RandomText {
                    "varchar(40)"
                } else {
                    "integer"
                };
                let null = if is_required { "NOT NULL" } else { "" };
                columns += &format!(
                    ", k{column} {kind} {null} REFERENCES t{parent} (id) ON DELETE {on_delete}"
                );
                keys.push(Key {
                    parent,
                    is_required,
                    on_delete,
                });
            }
            self.app
                .run(&format!("CREATE TABLE t{table} ({columns})"))
                .await;
            self.model.tables.push(keys);
            for _ in 0..2 {
                self.insert(table).await;
            }
        }
    }

    async fn read(&self) -> Rows {
        let mut rows = Rows::new();
        for table in 0..self.model.tables.len() {
            for values in self.app.run(&format!("SELECT * FROM t{table}")).await {
                rows.insert((table, values[0].clone().unwrap()), values[2..].to_vec());
            }
        }
        rows
    }

    async fn observe(&mut self, maker: Option<usize>) {
        self.step += 1;
        self.model.observe(self.read().await, self.step, maker);
    }

    fn any_row(&mut self, table: usize) -> Option<Id> {
        let ids: Vec<&Id> = self.model.rows.keys().filter(|id| id.0 == table).collect();
        ids.choose(&mut self.random).map(|&id| id.clone())
    }

    fn any_parent(&mut self, table: usize, column: usize) -> String {
        let key = &self.model.tables[table][column];
        let is_null = !key.is_required && self.random.random_bool(0.3);
        self.any_row(key.parent)
            .filter(|_| !is_null)
            .map_or("NULL".into(), |id| format!("'{}'", id.1))
    }

    async fn insert(&mut self, table: usize) {
        let mut values = vec![match (self.keys[table], self.app.engine) {
            (KeyKind::Serial, Engine::Postgres) => "DEFAULT".to_owned(),
            (KeyKind::Serial, _) | (KeyKind::Number, Engine::Sqlite) => "NULL".to_owned(),
            _ => format!("'{}'", self.random.random_range(1..1_000_000_000)),
        }];
        values.push("'by the app'".into());
        for column in 0..self.model.tables[table].len() {
            values.push(self.any_parent(table, column));
        }
        self.app
            .run(&format!(
                "INSERT INTO t{table} VALUES ({})",
                values.join(", ")
            ))
            .await;
        self.observe(None).await;
    }

    /// What a test does: it adds rows, and points some that exist at other parents.
    async fn act(&mut self, actions: usize) {
        for _ in 0..actions {
            let table = self.random.random_range(0..self.model.tables.len());
            if self.random.random_bool(0.5) {
                self.insert(table).await;
                continue;
            }
            let column = self.random.random_range(0..self.model.tables[table].len());
            let (parent, row) = (self.any_parent(table, column), self.any_row(table).unwrap());
            self.app
                .run(&format!(
                    "UPDATE t{table} SET k{column} = {parent} WHERE id = '{}'",
                    row.1
                ))
                .await;
            self.observe(None).await;
        }
    }

    async fn start_instances(&mut self) {
        for instance in 0..INSTANCES {
            let mut create = Map::new();
            for _ in 0..2 {
                create.insert(
                    format!("t{}", self.random.random_range(0..self.model.tables.len())),
                    json!([{}]),
                );
            }
            up(self.database, &self.id(instance), create.into()).await;
            self.observe(Some(instance)).await;
            self.model.started.insert(instance, self.step);
            // Where keys are used again, "older" means older than all live instances.
            if !self.keys.contains(&KeyKind::Number) {
                self.act(2).await;
            }
        }
        let actions = self.random.random_range(4..14);
        self.act(actions).await;
    }

    /// Until a teardown is held up, each must do exactly what the model does. Gives the rules met.
    async fn tear_down_in_turn(&mut self) -> Vec<Rule> {
        let mut order: Vec<usize> = (0..INSTANCES).collect();
        order.shuffle(&mut self.random);
        let mut live = BTreeSet::from_iter(0..INSTANCES);
        let mut is_any_held_up = false;
        let mut met = Vec::new();
        for instance in order {
            let (rules, expected) = self.model.tear_down(instance);
            let outcome = self.database.down(&self.id(instance)).await;
            let rows = self.read().await;
            let context = format!("{}: {rules:?}, {outcome:?}", self.id(instance));
            live.remove(&instance);
            if !is_any_held_up {
                assert_eq!(rows, expected, "{context}");
                let is_kept = rules.contains(&Rule::OlderKept);
                assert_eq!(matches!(outcome, Err(Error::Kept(_))), is_kept, "{context}");
                assert_eq!(
                    outcome.is_err(),
                    is_kept || rules.contains(&Rule::AnothersWaitedFor),
                    "{context}"
                );
                met.extend(rules);
            }
            assert!(
                matches!(outcome, Ok(_) | Err(Error::Kept(_) | Error::Waiting(_))),
                "{context}"
            );
            is_any_held_up |= outcome.is_err();

            let going = self
                .model
                .started
                .iter()
                .filter(|(instance, _)| !live.contains(*instance));
            let first_start = *going.map(|(_, step)| step).min().unwrap();
            for id in self.model.rows.keys().filter(|id| !rows.contains_key(*id)) {
                assert!(
                    self.model.owners(id).is_disjoint(&live),
                    "{id:?} was a live instance's. {context}"
                );
                assert!(
                    self.model.born[id] >= first_start,
                    "{id:?} was older. {context}"
                );
            }
            self.observe(None).await;
            if !is_any_held_up {
                self.act(3).await;
            }
        }
        met
    }

    /// Once no row of the app's requires an instance's, every teardown must get through.
    async fn finish(&mut self) {
        for (table, keys) in self.model.tables.iter().enumerate() {
            for (column, key) in keys.iter().enumerate().filter(|(_, key)| key.is_required) {
                let oldest = self
                    .model
                    .born
                    .iter()
                    .filter(|(id, _)| id.0 == key.parent)
                    .min_by_key(|(_, step)| **step);
                self.app
                    .run(&format!(
                        "UPDATE t{table} SET k{column} = '{}'",
                        oldest.unwrap().0.1
                    ))
                    .await;
            }
        }
        let sweep = self.database.sweep().await.unwrap();
        assert_eq!(sweep.failed, [], "seed {}", self.seed);
        self.observe(None).await;
        assert_eq!(self.model.maker, BTreeMap::new(), "seed {}", self.seed);
        assert!(in_journal(self.app).await.is_empty());
        if self.app.engine == Engine::Sqlite {
            // SQLite deletes a table's rows before it drops it, which `RESTRICT` may refuse.
            self.app.run("PRAGMA foreign_keys = OFF").await;
        }
        for table in (0..self.model.tables.len()).rev() {
            self.app.run(&format!("DROP TABLE t{table}")).await;
        }
    }
}
