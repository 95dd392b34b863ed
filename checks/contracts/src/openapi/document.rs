//! A parsed document, and following the references in it.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use setpiece_checks::source::{Invalid, Source};
use setpiece_checks::value::{Json, NULL};

/// A reference may lead to another, but not for ever.
const HOPS: usize = 32;

pub struct Document {
    pub(super) root: Json,
    /// The other files that it refers to, or why one was not read. Each is named by its path from
    /// the root's folder, and so it is in every reference, whatever file that stands in.
    pub(super) files: HashMap<String, Result<Json, String>>,
}

impl Document {
    /// Reads one file alone. `load` also reads those that it refers to.
    pub fn parse(source: &Source) -> Result<Self, Invalid> {
        let document = Self {
            root: source.document()?,
            files: HashMap::new(),
        };
        if !document.version().starts_with(['2', '3']) {
            return Err(source.invalid(1, "this is not an OpenAPI document: it needs `openapi: 3.x` or `swagger: \"2.0\"` at its top"));
        }
        Ok(document)
    }

    pub(super) fn version(&self) -> String {
        self.root
            .get("openapi")
            .unwrap_or(&self.root["swagger"])
            .plain()
    }

    pub(super) fn is_swagger(&self) -> bool {
        self.version().starts_with('2')
    }

    pub(super) fn title(&self) -> String {
        match &self.resolve(&self.root["info"])["title"] {
            Json::Null => "API".into(),
            title => title.plain(),
        }
    }

    pub(super) fn servers(&self) -> Vec<String> {
        let root = &self.root;
        let mut servers = server_urls(&root["servers"]);

        // Swagger 2.0 gives its one server in three parts.
        let mut url = String::new();
        if let Some(host) = root["host"].as_str() {
            let scheme = root["schemes"].items().first().and_then(Json::as_str);
            url = format!("{}://{host}", scheme.unwrap_or("https"));
        }
        url += root["basePath"].as_str().unwrap_or_default();
        if !url.is_empty() {
            servers.push(url);
        }
        servers
    }

    pub(super) fn target(&self, reference: &str) -> Option<&Json> {
        let (file, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let mut value = match file {
            "" => &self.root,
            _ => self.files.get(file)?.as_ref().ok()?,
        };
        if fragment.is_empty() {
            return Some(value);
        }
        let pointer = percent_decode_str(fragment).decode_utf8_lossy();
        for name in pointer.strip_prefix('/')?.split('/') {
            value = value.child(&name.replace("~1", "/").replace("~0", "~"))?;
        }
        Some(value)
    }

    /// What a value stands for, which is itself unless it is a reference. `None` if that leads nowhere.
    pub(super) fn follow<'a>(&'a self, mut value: &'a Json) -> Option<&'a Json> {
        for _ in 0..HOPS {
            match value["$ref"].as_str() {
                Some(reference) => value = self.target(reference)?,
                None => return Some(value),
            }
        }
        None
    }

    /// As `follow`, with null for what leads nowhere.
    pub(super) fn resolve<'a>(&'a self, value: &'a Json) -> &'a Json {
        self.follow(value).unwrap_or(&NULL)
    }
}

/// The URLs in a `servers` list, each variable at its default.
pub(super) fn server_urls(servers: &Json) -> Vec<String> {
    let mut urls = Vec::new();
    for server in servers.items() {
        let Some(template) = server["url"].as_str() else {
            continue;
        };
        let mut url = template.to_owned();
        for (name, variable) in server["variables"].entries() {
            url = url.replace(&format!("{{{name}}}"), &variable["default"].plain());
        }
        urls.push(url);
    }
    urls
}

/// `/v1` for `https://api.test/v1/`. A server's URL may be relative, and need not be valid.
pub(super) fn server_path(server: &str) -> &str {
    let path = match server.split_once("//") {
        Some((_, rest)) => rest.find('/').map_or("", |start| &rest[start..]),
        None => server.trim_start_matches('.'),
    };
    path.trim_end_matches('/')
}
