//! A document's operations, and choosing among them.

use setpiece_checks::value::Json;

use super::document::{Document, server_urls};

const METHODS: [&str; 9] = [
    "get", "put", "post", "delete", "options", "head", "patch", "trace", "query",
];

pub(super) struct Operation<'a> {
    pub method: String,
    pub path: &'a str,
    /// What the path says for all its operations.
    pub item: &'a Json,
    /// It is null if it is a reference that leads nowhere.
    pub written: &'a Json,
}

/// Which operations are wanted. By default, all.
#[derive(Debug, Default)]
pub struct Filter {
    /// Words, each of which must be in the method, the path, the id, the summary or a tag.
    pub search: Option<String>,
    pub tag: Option<String>,
}

impl Document {
    pub(super) fn operations(&self) -> Vec<Operation<'_>> {
        let mut operations = Vec::new();
        for (path, item) in self.resolve(&self.root["paths"]).entries() {
            if path.starts_with("x-") {
                continue;
            }
            let item = self.resolve(item);
            let usual = item
                .entries()
                .filter(|(name, _)| METHODS.contains(&name.to_ascii_lowercase().as_str()));
            for (method, written) in usual.chain(item["additionalOperations"].entries()) {
                if written.is_object() {
                    operations.push(Operation {
                        method: method.to_ascii_uppercase(),
                        path,
                        item,
                        written: self.resolve(written),
                    });
                }
            }
        }
        operations
    }
}

impl<'a> Operation<'a> {
    pub fn id(&self) -> Option<&'a str> {
        self.written["operationId"].as_str()
    }

    pub fn summary(&self) -> Option<&'a str> {
        self.written["summary"].as_str()
    }

    pub fn tags(&self) -> Vec<String> {
        self.written["tags"]
            .items()
            .iter()
            .map(Json::plain)
            .collect()
    }

    /// The servers that it, or its path, has in place of the document's.
    pub fn own_servers(&self) -> Vec<String> {
        let own = server_urls(&self.written["servers"]);
        if own.is_empty() {
            server_urls(&self.item["servers"])
        } else {
            own
        }
    }

    /// By status. A response may be a reference.
    pub fn responses(
        &self,
        document: &'a Document,
    ) -> impl Iterator<Item = (&'a String, &'a Json)> + use<'a> {
        let responses = document.resolve(&self.written["responses"]);
        responses
            .entries()
            .filter(|(status, _)| !status.starts_with("x-"))
    }
}

impl Filter {
    pub(super) fn accepts(&self, operation: &Operation) -> bool {
        if let Some(wanted) = &self.tag
            && !operation
                .tags()
                .iter()
                .any(|tag| tag.to_lowercase() == wanted.to_lowercase())
        {
            return false;
        }
        let Some(search) = &self.search else {
            return true;
        };
        let text = [
            &operation.method,
            operation.path,
            operation.id().unwrap_or_default(),
            operation.summary().unwrap_or_default(),
            &operation.tags().join(" "),
        ];
        let text = text.join(" ").to_lowercase();
        search
            .to_lowercase()
            .split_whitespace()
            .all(|word| text.contains(word))
    }
}
