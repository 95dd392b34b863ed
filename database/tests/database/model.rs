//! The manual's table of teardown rules, written again over rows in memory.

use std::collections::{BTreeMap, BTreeSet};

/// A table's number, and a row's key.
pub type Id = (usize, String);
/// Each row's foreign keys, in the order of its table's.
pub type Rows = BTreeMap<Id, Vec<Option<String>>>;

pub struct Key {
    pub parent: usize,
    pub is_required: bool,
    pub on_delete: &'static str,
}

#[derive(Default)]
pub struct Model {
    /// Each table's foreign keys.
    pub tables: Vec<Vec<Key>>,
    pub rows: Rows,
    /// The step at which each row first appeared.
    pub born: BTreeMap<Id, usize>,
    /// The instance whose `up` made a row.
    pub maker: BTreeMap<Id, usize>,
    /// The step of each instance's `up`.
    pub started: BTreeMap<usize, usize>,
}

/// One cell of the table of rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    AnothersSetToNull,
    AnothersWaitedFor,
    OlderSetToNull,
    OlderKept,
    DeclaredSetToNull,
    OptionalDeleted,
    RequiredDeleted,
}

impl Model {
    /// Takes the database's rows as the truth, and notes where the new ones came from.
    pub fn observe(&mut self, rows: Rows, step: usize, maker: Option<usize>) {
        self.born.retain(|id, _| rows.contains_key(id));
        self.maker.retain(|id, _| rows.contains_key(id));
        for id in rows.keys().filter(|id| !self.rows.contains_key(*id)) {
            self.born.insert(id.clone(), step);
            self.maker.extend(maker.map(|maker| (id.clone(), maker)));
        }
        self.rows = rows;
    }

    fn parents(&self, id: &Id) -> Vec<(usize, &Key, Id)> {
        let mut parents = Vec::new();
        for (column, key) in self.tables[id.0].iter().enumerate() {
            if let Some(value) = &self.rows[id][column] {
                parents.push((column, key, (key.parent, value.clone())));
            }
        }
        parents
    }

    /// The instance that made the row, or else those that it hangs on by required keys.
    pub fn owners(&self, id: &Id) -> BTreeSet<usize> {
        if let Some(&maker) = self.maker.get(id) {
            return BTreeSet::from([maker]);
        }
        let required = self
            .parents(id)
            .into_iter()
            .filter(|(_, key, _)| key.is_required);
        required
            .flat_map(|(_, _, parent)| self.owners(&parent))
            .collect()
    }

    fn rule(&self, instance: usize, child: &Id, key: &Key) -> Rule {
        let is_anothers = self.owners(child).iter().any(|&owner| owner != instance);
        let is_older = self.born[child] < self.started[&instance];
        match key.is_required {
            true if is_anothers => Rule::AnothersWaitedFor,
            false if is_anothers => Rule::AnothersSetToNull,
            true if is_older => Rule::OlderKept,
            false if is_older => Rule::OlderSetToNull,
            false if key.on_delete == "SET NULL" => Rule::DeclaredSetToNull,
            false => Rule::OptionalDeleted,
            true => Rule::RequiredDeleted,
        }
    }

    /// The rules that apply to a teardown while all other instances are live, and the rows after it.
    pub fn tear_down(&self, instance: usize) -> (BTreeSet<Rule>, Rows) {
        let mut deleted: BTreeSet<&Id> = self
            .maker
            .keys()
            .filter(|id| self.maker[*id] == instance)
            .collect();
        let mut rules = BTreeSet::new();
        loop {
            let count = deleted.len();
            for id in self.rows.keys() {
                for (_, key, parent) in self.parents(id) {
                    let rule = self.rule(instance, id, key);
                    if deleted.contains(&parent)
                        && matches!(rule, Rule::OptionalDeleted | Rule::RequiredDeleted)
                        && deleted.insert(id)
                    {
                        rules.insert(rule);
                    }
                }
            }
            if deleted.len() == count {
                break;
            }
        }

        let mut after = self.rows.clone();
        after.retain(|id, _| !deleted.contains(id));
        for (id, values) in &mut after {
            for (column, key, parent) in self.parents(id) {
                if deleted.contains(&parent) {
                    rules.insert(self.rule(instance, id, key));
                    values[column] = None;
                }
            }
        }
        if rules.contains(&Rule::OlderKept) || rules.contains(&Rule::AnothersWaitedFor) {
            rules.retain(|rule| matches!(rule, Rule::OlderKept | Rule::AnothersWaitedFor));
            return (rules, self.rows.clone());
        }
        (rules, after)
    }
}
