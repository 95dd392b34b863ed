//! Checks a filled-in payload for what would make an SDK stop halfway, with some rows made.

use foldhash::{HashMap, HashSet};
use petgraph::graphmap::DiGraphMap;

use super::node::Node;
use super::order::creation_order;
use super::problems::{Path, Problems};
use super::structure::Structure;
use super::template;
use crate::limits;
use setpiece_common::text::{suggest, tokens};

struct Record<'a> {
    model: &'a str,
    index: usize,
    node: &'a Node,
}

impl Record<'_> {
    fn path(&self, create: &Path) -> String {
        create.key(self.model).index(self.index).to_string()
    }

    /// The SDKs drop these two keys from a record.
    fn fields(&self) -> impl Iterator<Item = &(String, Node)> {
        let entries = self.node.entries().iter();
        entries.filter(|(field, _)| field != "_alias" && field != "_ref")
    }

    fn alias(&self) -> Option<&Node> {
        self.node.field("_alias").filter(|alias| !alias.is_null())
    }
}

/// The fields that one or more records of a model have.
pub struct FieldSet {
    /// The model's name.
    pub model: String,
    /// The first such record: its alias, or else its number.
    pub record: String,
    /// The fields' names.
    pub fields: Vec<String>,
}

pub struct Findings {
    pub records: usize,
    pub structure: Structure,
    pub field_sets: Vec<FieldSet>,
    /// For each model and each of its records, the place in which the SDKs make it.
    pub creation_places: HashMap<String, Vec<usize>>,
}

/// `is_reported` names the tokens that were refused already.
pub fn check(
    create: &Node,
    path: &Path,
    is_reported: impl Fn(&str) -> bool,
    problems: &mut Problems,
) -> Option<Findings> {
    let records = list_records(create, path, problems);
    check_count(records.len(), path, problems)?;
    let owners = alias_owners(&records, path, problems);

    let mut structure = Structure::default();
    for (model, _) in create.entries() {
        structure.model(model);
    }
    let mut references = Vec::new();
    for record in &records {
        let model_path = path.key(record.model);
        let record_path = model_path.index(record.index);
        let shape = structure.model(record.model);
        let mut targets = Vec::new();
        for (field, value) in record.fields() {
            if !shape.fields.contains(field) {
                shape.fields.insert(field.clone());
            }
            let field_path = record_path.key(field);
            value.walk(&field_path, &mut |node, path| {
                check_reference(node, path, &owners, problems);
                check_braces(node, path, &is_reported, problems);
            });
            add_targets(value, &owners, &mut targets);
        }
        for target in &targets {
            let model = records[*target].model;
            if !shape.refs.contains(model) {
                shape.refs.insert(model.to_owned());
            }
        }
        references.push(targets);
    }

    let order = creation_order(&references);
    if order.len() < records.len() {
        report_cycles(&records, &references, path, problems);
    }
    Some(Findings {
        records: records.len(),
        structure,
        field_sets: field_sets(&records),
        creation_places: creation_places(&records, &order),
    })
}

pub fn check_count(records: usize, path: &Path, problems: &mut Problems) -> Option<()> {
    let limit = limits::RECORDS_PER_RECIPE;
    if records > limit {
        return problems.refuse(path, format!("has {records} records; the limit is {limit}"));
    }
    Some(())
}

fn check_braces(
    node: &Node,
    path: &Path,
    is_reported: impl Fn(&str) -> bool,
    problems: &mut Problems,
) {
    for (_, token) in tokens(node.as_text().unwrap_or_default()) {
        if !template::is_the_sdks(token) && !is_reported(token) {
            let message = "a variable's value leaves double braces here, which the SDK refuses; values are not scanned for tokens again";
            problems.add(path, message);
        }
    }
}

/// Adds the records that a value refers to. Like the SDKs, it looks no further inside a reference.
fn add_targets(value: &Node, owners: &HashMap<&str, usize>, targets: &mut Vec<usize>) {
    if let Some(alias) = value.field("_ref").and_then(Node::as_text) {
        return targets.extend(owners.get(alias));
    }
    let fields = value.entries().iter().map(|(_, field)| field);
    for inner in fields.chain(value.items()) {
        add_targets(inner, owners, targets);
    }
}

fn report_cycles(
    records: &[Record],
    references: &[Vec<usize>],
    path: &Path,
    problems: &mut Problems,
) {
    let mut graph = DiGraphMap::<usize, (), foldhash::fast::RandomState>::default();
    for (number, targets) in references.iter().enumerate() {
        for target in targets {
            graph.add_edge(number, *target, ());
        }
    }
    for mut cycle in petgraph::algo::kosaraju_scc(&graph) {
        cycle.sort_unstable();
        if cycle.len() > 1 || graph.contains_edge(cycle[0], cycle[0]) {
            let aliases: Vec<_> = cycle
                .iter()
                .take(20)
                .filter_map(|number| records[*number].alias()?.as_text())
                .collect();
            let message = format!(
                "a reference cycle runs through `{}`, so no record in it can be made first",
                aliases.join("`, `")
            );
            problems.add(records[cycle[0]].path(path), message);
        }
    }
}

fn field_sets(records: &[Record]) -> Vec<FieldSet> {
    let mut sets = Vec::new();
    let mut seen = HashSet::default();
    for record in records {
        let fields: Vec<&String> = record.fields().map(|(name, _)| name).collect();
        if seen.insert((record.model, fields.clone())) {
            sets.push(FieldSet {
                model: record.model.to_owned(),
                record: match record.alias() {
                    Some(alias) => format!("`{}`", alias.plain()),
                    None => format!("number {}", record.index + 1),
                },
                fields: fields.into_iter().cloned().collect(),
            });
        }
    }
    sets
}

fn creation_places(records: &[Record], order: &[usize]) -> HashMap<String, Vec<usize>> {
    let mut place_of = vec![0; records.len()];
    let mut made = HashMap::<&str, usize>::default();
    for &number in order {
        let made = made.entry(records[number].model).or_default();
        place_of[number] = *made;
        *made += 1;
    }
    let mut places = HashMap::<String, Vec<usize>>::default();
    for (record, place) in records.iter().zip(place_of) {
        places
            .entry(record.model.to_owned())
            .or_default()
            .push(place);
    }
    places
}

fn list_records<'a>(create: &'a Node, path: &Path, problems: &mut Problems) -> Vec<Record<'a>> {
    let mut records = Vec::new();
    for (model, list) in create.entries() {
        let Node::List(list) = list else {
            problems.add(path.key(model), "must be a list of records");
            continue;
        };
        for (index, node) in list.iter().enumerate() {
            match node {
                Node::Object(_) => records.push(Record { model, index, node }),
                _ => problems.add(path.key(model).index(index), "a record must be an object"),
            }
        }
    }
    records
}

fn alias_owners<'a>(
    records: &'a [Record],
    path: &Path,
    problems: &mut Problems,
) -> HashMap<&'a str, usize> {
    let mut owners = HashMap::default();
    for (number, record) in records.iter().enumerate() {
        let mut refuse =
            |message| problems.add(format_args!("{}._alias", record.path(path)), message);
        match record.alias().map(Node::as_text) {
            None => {}
            Some(None) => refuse("must be text".into()),
            Some(Some(alias)) => {
                let first = *owners.entry(alias).or_insert(number);
                if first != number {
                    refuse(format!(
                        "alias `{alias}` is already used by an earlier record of `{}`",
                        records[first].model
                    ));
                }
            }
        }
    }
    owners
}

fn check_reference(
    node: &Node,
    path: &Path,
    owners: &HashMap<&str, usize>,
    problems: &mut Problems,
) {
    match node.field("_ref").map(Node::as_text) {
        Some(None) => problems.add(path.key("_ref"), "must be the text of an `_alias`"),
        Some(Some(alias)) if !owners.contains_key(alias) => {
            problems.add_with(path.key("_ref"), || {
                let mut known: Vec<_> = owners.keys().copied().collect();
                known.sort_unstable();
                format!(
                    "no record has the `_alias` `{alias}`{}",
                    suggest(alias, known)
                )
            })
        }
        _ => {}
    }
}
