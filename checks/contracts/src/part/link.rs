//! The `Link` header of RFC 8288.

use std::sync::LazyLock;

use regex::Regex;
use setpiece_common::json::regex;

/// The target of the first link with this relation. Targets and quoted values may hold commas.
pub(crate) fn find_link<'a>(header: &'a str, relation: &str) -> Option<&'a str> {
    static LINK: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"<([^>]*)>((?:"(?:[^"\\]|\\.)*"|[^,"])*)"#));
    static PARAMETER: LazyLock<Regex> =
        LazyLock::new(|| regex(r#";\s*([^\s=;]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^;]*)"#));
    for link in LINK.captures_iter(header) {
        let (_, [target, parameters]) = link.extract();
        let mut parameters = PARAMETER.captures_iter(parameters);
        let Some(rel) = parameters.find(|it| it[1].eq_ignore_ascii_case("rel")) else {
            continue;
        };
        let mut relations = rel[2].trim_matches('"').split_whitespace();
        if relations.any(|name| name.eq_ignore_ascii_case(relation)) {
            return Some(target.trim());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relation_is_found_whatever_stands_around_it() {
        let header = r#"</1>; title="a, <b>; rel=next"; rel=prev,</2?ids=1,2>;REL="last Next", </3>; rel=up"#;
        let found = ["next", "prev", "up", "first"].map(|relation| find_link(header, relation));
        assert_eq!(found, [Some("/2?ids=1,2"), Some("/1"), Some("/3"), None]);
    }
}
