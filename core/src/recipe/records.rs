//! Checks a filled-in payload for what would make an SDK stop halfway, with some rows made.

use foldhash::HashMap;
use petgraph::graphmap::DiGraphMap;

use super::node::Node;
use super::problems::{Path, Problems};
use super::structure::Structure;
use super::template;
use crate::limits;
use setpiece_common::text::suggest;

struct Record<'a> {
    model: &'a str,
    index: usize,
    node: &'a Node,
}

impl Record<'_> {
    fn path(&self, create: &Path) -> String {
        create.key(self.model).index(self.index).to_string()
    }

    fn alias(&self) -> Option<&Node> {
        self.node.field("_alias").filter(|alias| !alias.is_null())
    }
}

pub struct Findings {
    pub records: usize,
    pub structure: Structure,
}

/// `is_reported` names the tokens that were refused already.
pub fn check(
    create: &Node,
    path: &Path,
    is_reported: impl Fn(&str) -> bool,
    problems: &mut Problems,
    warnings: &mut Problems,
) -> Findings {
    let records = list_records(create, path, problems);
    if records.len() > limits::RECORDS_PER_RECIPE {
        problems.add(
            path,
            format!(
                "has {} records; the limit is {}",
                records.len(),
                limits::RECORDS_PER_RECIPE
            ),
        );
        return Findings {
            records: records.len(),
            structure: Structure::default(),
        };
    }
    let owners = alias_owners(&records, path, problems);

    let mut structure = Structure::default();
    for (model, _) in create.entries() {
        structure.model(model);
    }
    let mut references = DiGraphMap::<usize, (), foldhash::fast::RandomState>::default();
    for (number, record) in records.iter().enumerate() {
        let model_path = path.key(record.model);
        let record_path = model_path.index(record.index);
        let shape = structure.model(record.model);
        for (field, value) in record
            .node
            .entries()
            .iter()
            .filter(|(field, _)| field != "_alias")
        {
            if !shape.fields.contains(field) {
                shape.fields.insert(field.clone());
            }
            value.walk(&record_path.key(field), &mut |node, path| {
                if let Some(target) = referred(node, path, &owners, problems) {
                    references.add_edge(number, target, ());
                    shape.refs.insert(records[target].model.to_owned());
                }
                for (_, token) in setpiece_common::text::tokens(node.as_text().unwrap_or_default()) {
                    if !template::is_the_sdks(token) && !is_reported(token) {
                        problems.add(path, "a variable's value leaves double braces here, which the SDK refuses; values are not scanned for tokens again");
                    }
                }
            });
        }
        record.node.walk(&record_path, &mut |node, path| {
            if node.field("_count").is_some() {
                warnings.add(
                    path.key("_count"),
                    "current SDKs do not expand `_count`; list each record",
                );
            }
        });
    }

    for mut cycle in petgraph::algo::kosaraju_scc(&references) {
        cycle.sort_unstable();
        if cycle.len() > 1 || references.contains_edge(cycle[0], cycle[0]) {
            let aliases: Vec<_> = cycle
                .iter()
                .take(20)
                .filter_map(|number| records[*number].alias()?.as_text())
                .collect();
            problems.add(
                records[cycle[0]].path(path),
                format!(
                    "a reference cycle runs through `{}`, so no record in it can be made first",
                    aliases.join("`, `")
                ),
            );
        }
    }
    Findings {
        records: records.len(),
        structure,
    }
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
                        "alias `{alias}` is already used at {}",
                        records[first].path(path)
                    ));
                }
            }
        }
    }
    owners
}

/// The record that `node` refers to, if it is a reference.
fn referred(
    node: &Node,
    path: &Path,
    owners: &HashMap<&str, usize>,
    problems: &mut Problems,
) -> Option<usize> {
    let Some(alias) = node.field("_ref")?.as_text() else {
        return problems.refuse(path.key("_ref"), "must be the text of an `_alias`");
    };
    let owner = owners.get(alias).copied();
    if owner.is_none() {
        problems.add_with(path.key("_ref"), || {
            let mut known: Vec<_> = owners.keys().copied().collect();
            known.sort_unstable();
            format!(
                "no record has the `_alias` `{alias}`{}",
                suggest(alias, known)
            )
        });
    }
    owner
}
