//! From a contract as it is written to one that can run, with every problem found on the way.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use reqwest::Method;
use setpiece_checks::error::describe;
use setpiece_checks::http;
use setpiece_checks::scope::whole_token;
use setpiece_checks::source::{Invalid, Problem, Source};
use setpiece_checks::yaml::{At, Yaml};
use setpiece_common::text::{self, tokens};

use crate::body::{self, Body};
use crate::comments::find_cut_values;
use crate::condition::{self, Condition};
use crate::contract::{Assertion, Contract, Retry, Step};
use crate::file::{self, Entries, File};
use crate::names::Names;
use crate::part::{Part, PartError};
use crate::statuses::parse_statuses;

const DEFAULT_RETRY_PAUSE: Duration = Duration::from_millis(200);

/// Whether a run brings an instance of its own, whose values the contract may then use.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RunWith {
    Scenario,
    /// There is an instance only if the file has a `credentialTag`.
    NoScenario,
    /// It logs one of an instance's records in, which it gets as `user`.
    Login,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a duration such as 10s or 200ms")]
struct NotADuration(String);

struct Checker<'a> {
    source: &'a Source,
    problems: Vec<Problem>,
    warnings: Vec<Problem>,
    names: Names,
}

/// Reads a contract, and finds every problem in it without sending anything.
pub fn check(source: &Source, run_with: RunWith) -> Result<Contract, Invalid> {
    let file: File = source.yaml()?;
    let all_steps = || file.steps.iter().chain(&file.finally);
    let extracted = all_steps()
        .flat_map(|step| &step.extract.0)
        .map(|(name, _)| name.clone())
        .collect();
    let has_instance = run_with != RunWith::NoScenario || file.credential_tag.is_some();
    let mut checker = Checker {
        source,
        problems: find_cut_values(source),
        warnings: Vec::new(),
        names: Names::new(extracted, has_instance),
    };
    if run_with == RunWith::Login {
        checker.define("user", 1);
    }
    let base_url = file
        .base_url
        .as_ref()
        .and_then(|url| checker.accept(url.line, http::parse_base_url(url)));
    for (name, value) in &file.variables.0 {
        checker.check_tokens_in(value);
        checker.check_spelling(value);
        checker.define(name, value.line);
    }
    checker.check_headers(&file.headers);
    if all_steps().all(|step| step.skip.is_some()) {
        checker
            .warnings
            .push(source.problem(1, "the contract has no step to send"));
    }
    let steps = checker.check_steps(file.steps);
    let finally = checker.check_steps(file.finally);
    checker.check_headers(&file.login.headers);
    for (_, value) in &file.login.local_storage.0 {
        checker.check_tokens_in(value);
    }

    let Checker {
        mut problems,
        warnings,
        names,
        ..
    } = checker;
    problems.sort_by_key(|problem| problem.line);
    Invalid::if_any(problems)?;
    Ok(Contract {
        name: file.name,
        file: source.name.clone(),
        base_url,
        app_tag: file.app_tag,
        credential_tag: file.credential_tag,
        warnings,
        environment: names.environment,
        variables: file.variables,
        headers: file.headers,
        steps,
        finally,
        login: file.login,
    })
}

impl Checker<'_> {
    /// Gives the value, or notes the error as a problem on this line.
    fn accept<T>(&mut self, line: u64, result: Result<T, impl Error>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.refuse(line, describe(&error));
                None
            }
        }
    }

    fn refuse(&mut self, line: u64, message: impl Into<String>) {
        self.problems.push(self.source.problem(line, message));
    }

    fn check_steps(&mut self, written: Vec<At<file::Step>>) -> Vec<Step> {
        let mut steps = Vec::new();
        for step in written {
            steps.push(self.check_step(step.line, step.value));
        }
        steps
    }

    /// A value that is wrong is noted and left at its default, so that later problems are found too.
    fn check_step(&mut self, line: u64, written: file::Step) -> Step {
        let method = written
            .method
            .as_ref()
            .and_then(|method| match http::parse_method(method) {
                // A scaffold lists each operation, and skips one whose method we cannot send.
                Err(_) if written.skip.is_some() => None,
                parsed => self.accept(method.line, parsed),
            })
            .unwrap_or(Method::GET);
        let statuses = written
            .expect
            .as_ref()
            .and_then(|expect| self.accept(expect.line, parse_statuses(&expect.to_json())))
            .unwrap_or(vec![200..=299]);
        let timeout = written
            .timeout
            .as_ref()
            .and_then(|timeout| self.accept(timeout.line, parse_duration(timeout)))
            .unwrap_or(http::DEFAULT_TIMEOUT);
        let retry = written
            .retry
            .as_ref()
            .and_then(|retry| self.check_retry(retry));
        let assertions = self.check_assertions(&written);
        let extractions = self.check_extractions(&written);

        if let Some(reason) = &written.skip {
            self.check_skip(reason);
        }
        if method == Method::HEAD
            && let Some(wanted) = &written.expect_body
        {
            self.refuse(wanted.line, "the answer to a HEAD has no body; use GET");
        }

        // A skipped step may be a skeleton, and gives later steps nothing.
        let mut body = None;
        if written.skip.is_none() {
            self.check_request(&written);
            body = self.check_body(&written);
            for (name, from) in &written.extract.0 {
                self.define(name, from.line);
            }
        }
        let name = match &written.name {
            Some(name) => name.clone(),
            None => format!("{method} {}", *written.path),
        };
        Step {
            name,
            line,
            method,
            statuses,
            body,
            assertions,
            extractions,
            retry,
            timeout,
            written,
        }
    }

    fn check_retry(&mut self, written: &At<file::Retry>) -> Option<Retry> {
        let pause = match &written.every {
            Some(every) => self.accept(written.line, parse_duration(every)),
            None => Some(DEFAULT_RETRY_PAUSE),
        };
        let time_limit = self.accept(written.line, parse_duration(&written.time_limit));
        Some(Retry {
            time_limit: time_limit?,
            pause: pause?,
        })
    }

    fn check_assertions(&mut self, step: &file::Step) -> Vec<Assertion> {
        let mut written: Vec<(Result<Part, PartError>, &At<Yaml>)> = Vec::new();
        for (name, wanted) in &step.expect_headers.0 {
            written.push((Part::header(name), wanted));
        }
        for (path, wanted) in &step.expect_json.0 {
            written.push((Part::json_path(path), wanted));
        }
        for (selector, wanted) in &step.expect_html.0 {
            written.push((Part::css(selector), wanted));
        }
        if let Some(wanted) = &step.expect_body {
            written.push((Ok(Part::Body), wanted));
        }

        let mut assertions = Vec::new();
        for (part, wanted) in written {
            let line = wanted.line;
            let Some(part) = self.accept(line, part) else {
                continue;
            };
            let read = if part.is_text_of_elements() {
                condition::read(&with_plain_spaces(wanted), part.shape())
            } else {
                condition::read(wanted, part.shape())
            };
            let Some(conditions) = self.accept(line, read) else {
                continue;
            };
            if matches!(part, Part::Body)
                && conditions
                    .iter()
                    .any(|it| matches!(it, Condition::Exists(_)))
            {
                self.refuse(
                    line,
                    "a body always exists, if only as empty text; use `length`",
                );
            }
            assertions.push(Assertion {
                line,
                part,
                conditions,
            });
        }
        assertions
    }

    /// `skip: false` reads as "send this step", and any text there skips it.
    fn check_skip(&mut self, reason: &At<String>) {
        let word = reason.trim().to_lowercase();
        if ["", "false", "no", "off", "0"].contains(&word.as_str()) || whole_token(&word).is_some()
        {
            self.refuse(
                reason.line,
                "`skip` takes a reason, and always skips the step; to send the step, remove `skip`",
            );
        }
    }

    /// A variable may go into JSON or into text, and `True` would be right in only one of them.
    fn check_spelling(&mut self, value: &At<Yaml>) {
        if let Yaml::List(items) = &value.value {
            for item in items {
                self.check_spelling(item);
            }
        }
        let Yaml::Plain(typed) = &value.value else {
            return;
        };
        let sent = value.to_json().plain();
        if sent != *typed && !value.is_null() {
            self.refuse(
                value.line,
                format!("`{typed}` would be sent as `{sent}`; write that, or put it in quotes"),
            );
        }
    }

    fn check_extractions(&mut self, step: &file::Step) -> Vec<(String, At<Part>)> {
        let mut extractions = Vec::new();
        for (name, from) in &step.extract.0 {
            let line = from.line;
            if let Some(value) = self.accept(line, Part::to_extract(from)) {
                extractions.push((name.clone(), At { line, value }));
            }
        }
        extractions
    }

    fn check_request(&mut self, step: &file::Step) {
        let path = &step.path;
        self.check_tokens(path.line, path);
        if let Some(name) = name_in_single_braces(path) {
            self.refuse(
                path.line,
                format!(
                    "`{{{name}}}` would be sent as it is; a variable is written `{{{{{name}}}}}`"
                ),
            );
        } else if path.starts_with("http://") || path.starts_with("https://") {
            self.refuse(
                path.line,
                "a path goes after the base URL; put the host in `baseUrl`",
            );
        }
        self.check_headers(&step.headers);
        for map in [
            &step.query,
            &step.form,
            &step.multipart,
            &step.expect_html,
            &step.expect_headers,
            &step.expect_json,
        ] {
            for (_, value) in &map.0 {
                self.check_tokens_in(value);
            }
        }
        for body in step.body.iter().chain(&step.expect_body) {
            self.check_tokens_in(body);
        }
    }

    fn check_body(&mut self, step: &file::Step) -> Option<At<Body>> {
        if let Some(body) = &step.body
            && body.text().is_some()
        {
            self.check_spelling(body);
        }
        for (name, value) in &step.headers.0 {
            let is_multipart = value
                .text()
                .is_some_and(|it| it.to_lowercase().starts_with("multipart/"));
            if name.eq_ignore_ascii_case("content-type") && is_multipart && !step.form.0.is_empty()
            {
                self.refuse(value.line, "a `form` is sent URL-encoded; put its fields under `multipart`, and drop this header");
            }
        }
        let folder = Path::new(&self.source.name)
            .parent()
            .unwrap_or(Path::new(""));
        match body::read(step, folder) {
            Ok(body) => body,
            Err(error) => self.accept(error.line, Err(error.value)),
        }
    }

    fn check_headers(&mut self, headers: &Entries<At<Yaml>>) {
        for (name, value) in &headers.0 {
            self.accept(value.line, Part::header(name));
            self.check_tokens_in(value);
            if value.text().is_none() || value.is_blank() {
                self.refuse(
                    value.line,
                    format!("the header `{name}` needs a value that is text; put it in quotes"),
                );
            }
        }
    }

    fn define(&mut self, name: &str, line: u64) {
        let defined = self.names.define(name);
        self.accept(line, defined);
    }

    fn check_tokens_in(&mut self, value: &At<Yaml>) {
        value.each_node(&mut |node| match &node.value {
            Yaml::Plain(text) | Yaml::Quoted(text) => self.check_tokens(node.line, text),
            Yaml::Map(entries) => {
                for (key, _) in entries {
                    self.check_tokens(key.line, key);
                }
            }
            Yaml::List(_) => {}
        });
    }

    fn check_tokens(&mut self, line: u64, text: &str) {
        for (_, token) in tokens(text) {
            let used = self.names.use_token(token);
            if let Some(Some(warning)) = self.accept(line, used) {
                self.warnings.push(self.source.problem(line, warning));
            }
        }
    }
}

/// An element's text has a plain space for a no-break one, so what it is compared with needs that too.
fn with_plain_spaces(written: &At<Yaml>) -> At<Yaml> {
    let plain = |text: &str| text.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
    let value = match &written.value {
        Yaml::Plain(text) => Yaml::Plain(plain(text)),
        Yaml::Quoted(text) => Yaml::Quoted(plain(text)),
        Yaml::List(items) => Yaml::List(items.iter().map(with_plain_spaces).collect()),
        Yaml::Map(entries) => {
            let mut changed = Vec::new();
            for (name, operand) in entries {
                changed.push((name.clone(), with_plain_spaces(operand)));
            }
            Yaml::Map(changed)
        }
    };
    let line = written.line;
    At { line, value }
}

/// Finds `id` in `/notes/{id}`, which is how OpenAPI writes what is `{{id}}` here.
fn name_in_single_braces(path: &str) -> Option<String> {
    let mut without_tokens = String::new();
    let mut done = 0;
    for (range, _) in tokens(path) {
        without_tokens += &path[done..range.start];
        done = range.end;
    }
    without_tokens += &path[done..];

    let (before, rest) = without_tokens.split_once('{')?;
    let (name, _) = rest.split_once('}')?;
    let is_json_in_query = before.contains('?') && name.contains(['"', ':']);
    if is_json_in_query {
        return None;
    }
    Some(name.to_owned())
}

fn parse_duration(written: &str) -> Result<Duration, NotADuration> {
    text::duration(written).ok_or_else(|| NotADuration(written.into()))
}
