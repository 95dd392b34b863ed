//! From a contract as it is written to one that can run, with every problem found on the way.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use reqwest::Method;
use reqwest::header::HeaderName;
use serde_json::Value;
use serde_json_path::JsonPath;
use setpiece_common::json::plain;
use setpiece_common::text::{suggest, tokens};

use super::condition::Condition;
use super::file::{self, Entries, File};
use super::{Assertion, Contract, Part, Step};
use setpiece_checks::http;
use setpiece_checks::scope::{self, each_string};
use setpiece_checks::source::At;
use setpiece_checks::source::{Invalid, Problem, Source};

/// What every contract has, and what a borrowed instance adds beside its recipe's variables.
const BUILT_IN: [&str; 2] = ["env", "runId"];
const OF_AN_INSTANCE: [&str; 5] = ["refs", "auth", "metadata", "testRunId", "testRunShortId"];

struct Checker<'a> {
    source: &'a Source,
    problems: Vec<Problem>,
    warnings: Vec<Problem>,
    defined: HashSet<String>,
    /// Those that a step extracts, sooner or later, skipped or not.
    extracted: BTreeSet<String>,
    borrows_instance: bool,
    environment: BTreeSet<String>,
}

/// `has_scenario` says that the run brings an instance, even if the file names no actor.
pub fn check(source: &Source, has_scenario: bool) -> Result<Contract, Invalid> {
    let file: File = source.yaml()?;
    let all_steps = || file.steps.iter().chain(&file.finally);
    let mut checker = Checker {
        source,
        problems: Vec::new(),
        warnings: Vec::new(),
        defined: BUILT_IN.iter().map(|name| name.to_string()).collect(),
        extracted: all_steps()
            .flat_map(|step| &step.extract.0)
            .map(|(name, _)| name.clone())
            .collect(),
        borrows_instance: has_scenario || file.credential_tag.is_some(),
        environment: BTreeSet::new(),
    };
    let base_url = file
        .base_url
        .as_ref()
        .and_then(|url| checker.accept(url.line, http::parse_base_url(url)));
    for (name, value) in &file.variables.0 {
        checker.tokens_in(value);
        checker.define(name, value.line);
    }
    checker.headers(&file.headers);
    if all_steps().all(|step| step.skip.is_some()) {
        checker
            .warnings
            .push(source.problem(1, "the contract has no step to send"));
    }
    let File {
        name,
        app_tag,
        credential_tag,
        variables,
        headers,
        steps,
        finally,
        ..
    } = file;
    let [steps, finally] =
        [steps, finally].map(|steps| steps.into_iter().map(|step| checker.step(step)).collect());

    let Checker {
        mut problems,
        warnings,
        environment,
        ..
    } = checker;
    problems.sort_by_key(|problem| problem.line);
    if !problems.is_empty() {
        return Err(Invalid(problems));
    }
    Ok(Contract {
        name,
        file: source.name.clone(),
        base_url,
        app_tag,
        credential_tag,
        warnings,
        environment,
        variables,
        headers,
        steps,
        finally,
    })
}

impl Checker<'_> {
    fn accept<T>(&mut self, line: u64, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.refuse(line, message)).ok()
    }

    fn refuse(&mut self, line: u64, message: impl Into<String>) {
        self.problems.push(self.source.problem(line, message));
    }

    fn step(
        &mut self,
        At {
            line,
            value: written,
        }: At<file::Step>,
    ) -> Step {
        let method = written
            .method
            .as_ref()
            .and_then(|method| self.accept(method.line, http::parse_method(method)))
            .unwrap_or(Method::GET);
        let statuses = written
            .expect
            .as_ref()
            .and_then(|expect| self.accept(expect.line, statuses(expect)))
            .unwrap_or(vec![200..=299]);
        let mut duration = |line, text: &str| {
            self.accept(
                line,
                setpiece_common::text::duration(text)
                    .ok_or_else(|| format!("`{text}` is not a duration such as 10s or 200ms")),
            )
        };
        let timeout = written
            .timeout
            .as_ref()
            .and_then(|timeout| duration(timeout.line, timeout))
            .unwrap_or(http::DEFAULT_TIMEOUT);
        let retry = written.retry.as_ref().and_then(|retry| {
            let every = retry
                .every
                .as_ref()
                .map_or(Some(Duration::from_millis(200)), |every| {
                    duration(retry.line, every)
                });
            duration(retry.line, &retry.patience).zip(every)
        });

        let mut assertions = Vec::new();
        let headers = written
            .expect_headers
            .0
            .iter()
            .map(|(name, wanted)| (header(name), wanted));
        let json = written
            .expect_json
            .0
            .iter()
            .map(|(path, wanted)| (json_path(path), wanted));
        for (part, wanted) in headers.chain(json).chain(
            written
                .expect_body
                .iter()
                .map(|wanted| (Ok(Part::Body), wanted)),
        ) {
            if let (Some(part), Some(conditions)) = (
                self.accept(wanted.line, part),
                self.accept(wanted.line, Condition::read(wanted)),
            ) {
                assertions.push(Assertion {
                    line: wanted.line,
                    part,
                    conditions,
                });
            }
        }
        let mut extractions = Vec::new();
        for (name, from) in &written.extract.0 {
            let part = from
                .trim()
                .strip_prefix("header:")
                .map_or_else(|| json_path(from), |name| header(name.trim()));
            extractions.extend(self.accept(from.line, part).map(|part| {
                (
                    name.clone(),
                    At {
                        line: from.line,
                        value: part,
                    },
                )
            }));
        }

        // A skipped step may be a skeleton, and gives later steps nothing.
        if written.skip.is_none() {
            self.request(&written);
            written
                .extract
                .0
                .iter()
                .for_each(|(name, from)| self.define(name, from.line));
        }
        let name = written
            .name
            .clone()
            .unwrap_or_else(|| format!("{method} {}", *written.path));
        Step {
            name,
            line,
            method,
            statuses,
            assertions,
            extractions,
            retry,
            timeout,
            written,
        }
    }

    fn request(&mut self, step: &file::Step) {
        let path = &step.path;
        self.tokens(path.line, path);
        let without_tokens = tokens(path).collect::<Vec<_>>().into_iter().rfold(
            path.value.clone(),
            |mut path, (range, _)| {
                path.replace_range(range, "");
                path
            },
        );
        let (segments, _) = without_tokens
            .split_once('?')
            .unwrap_or((&without_tokens, ""));
        let in_braces = without_tokens
            .split_once('{')
            .and_then(|(_, rest)| rest.split_once('}'))
            .map(|(name, _)| name);
        if let Some(name) =
            in_braces.filter(|name| segments.contains('{') || !name.contains(['"', ':']))
        {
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
        if let Some(body) = step.body.as_ref().filter(|_| !step.form.0.is_empty()) {
            self.refuse(body.line, "a step has a `body` or a `form`, not both");
        }
        self.headers(&step.headers);
        let maps = [
            &step.query,
            &step.form,
            &step.expect_headers,
            &step.expect_json,
        ]
        .into_iter()
        .flat_map(|map| &map.0)
        .map(|(_, value)| value);
        maps.chain(&step.body)
            .chain(&step.expect_body)
            .for_each(|value| self.tokens_in(value));
    }

    fn headers(&mut self, headers: &Entries<At<Value>>) {
        for (name, value) in &headers.0 {
            self.accept(value.line, header(name));
            self.tokens_in(value);
            if value.is_object() || value.is_array() || value.is_null() {
                self.refuse(
                    value.line,
                    format!("the header `{name}` needs a value that is text; put it in quotes"),
                );
            }
        }
    }

    fn define(&mut self, name: &str, line: u64) {
        if name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_alphanumeric() || c == '_' || c == '-')
            || BUILT_IN.contains(&name)
        {
            self.refuse(
                line,
                format!("`{name}` cannot name a variable: use letters, digits, `_` and `-`, and not `env` or `runId`"),
            );
        }
        self.defined.insert(name.to_owned());
    }

    fn tokens_in(&mut self, value: &At<Value>) {
        each_string(value, &mut |text| self.tokens(value.line, text));
    }

    fn tokens(&mut self, line: u64, text: &str) {
        for (_, token) in tokens(text) {
            let name = scope::root(token);
            self.environment
                .extend(token.strip_prefix("env.").map(str::to_owned));
            if self.defined.contains(name)
                || (OF_AN_INSTANCE.contains(&name) && self.borrows_instance)
            {
                continue;
            }
            let hint = || suggest(name, self.extracted.iter().map(String::as_str));
            if self.extracted.contains(name) {
                self.refuse(
                    line,
                    format!("`{{{{{name}}}}}` is used before a step that is sent extracts it"),
                );
            } else if OF_AN_INSTANCE.contains(&name) {
                self.warnings.push(self.source.problem(
                    line,
                    format!("`{{{{{token}}}}}` needs an instance: run with `--scenario`, or give a `credentialTag`"),
                ));
            } else if self.borrows_instance {
                self.warnings.push(self.source.problem(
                    line,
                    format!("no step extracts `{name}`, so it has to be a variable of the scenario's recipe{}", hint()),
                ));
            } else {
                self.refuse(
                    line,
                    format!(
                        "`{{{{{name}}}}}` is never extracted or defined (a recipe's variable needs `--scenario`){}",
                        hint()
                    ),
                );
            }
        }
    }
}

fn header(name: &str) -> Result<Part, String> {
    HeaderName::try_from(name)
        .map(|name| Part::Header(name.to_string()))
        .map_err(|_| format!("`{name}` is not a header's name"))
}

fn json_path(text: &str) -> Result<Part, String> {
    let text = text.trim();
    // The parser recurses, and a query that people write is far shorter.
    if text.len() > 1_000 || text.matches(['(', '[']).count() > 32 {
        return Err("a JSONPath may have 1,000 bytes and 32 brackets at most".into());
    }
    if tokens(text).next().is_some() {
        return Err("a JSONPath takes no tokens; select the list, and use `contains`".into());
    }
    JsonPath::parse(text)
        .map(|query| Part::Json(text.to_owned(), query))
        .map_err(|error| format!("`{text}` is not a JSONPath such as `$.id`: {error}"))
}

fn statuses(written: &Value) -> Result<Vec<RangeInclusive<u16>>, String> {
    let one = |status: &Value| {
        let text = plain(status).trim().to_ascii_lowercase();
        let range = match text.strip_suffix("xx") {
            Some(class) => class
                .parse::<u8>()
                .ok()
                .map(|class| u16::from(class) * 100..=u16::from(class) * 100 + 99),
            None => text.parse().ok().map(|status| status..=status),
        };
        range
            .filter(|range| (100..600).contains(range.start()))
            .ok_or_else(|| format!("`expect` takes statuses such as 200 or 4xx, not {status}"))
    };
    match written {
        Value::Array(list) if !list.is_empty() => list.iter().map(one).collect(),
        other => Ok(vec![one(other)?]),
    }
}
