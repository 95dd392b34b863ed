//! Which operation a request is for.

use percent_encoding::percent_decode_str;
use url::Url;

use super::document::server_path;
use super::operation::Operation;

/// The position of the operation. `/orders/latest` wins over `/orders/{id}`.
///
/// The request's path starts with the path of one of the `servers`, or else with the base URL's.
pub(super) fn find_operation(
    operations: &[Operation],
    servers: &[String],
    base_url: &Url,
    method: &str,
    url: &Url,
) -> Option<usize> {
    let mut best = None;
    for (position, operation) in operations.iter().enumerate() {
        if operation.method != method {
            continue;
        }
        let own = operation.own_servers();
        let servers = if own.is_empty() { servers } else { &own };
        let mut prefixes: Vec<_> = servers.iter().map(|server| server_path(server)).collect();
        if prefixes.is_empty() {
            prefixes.push("");
        }
        if base_url.path() != "/" {
            prefixes.push(base_url.path().trim_end_matches('/'));
        }
        let template = operation.path.split(['?', '#']).next().unwrap_or_default();
        let is_match = |prefix: &&str| {
            url.path()
                .strip_prefix(prefix)
                .is_some_and(|path| fits(template, path))
        };
        if !prefixes.iter().any(is_match) {
            continue;
        }
        let rank = specificity(template);
        if best.as_ref().is_none_or(|(_, best_rank)| rank > *best_rank) {
            best = Some((position, rank));
        }
    }
    best.map(|(position, _)| position)
}

/// For each segment, whether it is all fixed, and then how many pieces of it are.
fn specificity(template: &str) -> Vec<(bool, usize)> {
    let of_segment = |segment| {
        let pieces = fixed_pieces(segment);
        (pieces.len() == 1, pieces.concat().len())
    };
    template.split('/').map(of_segment).collect()
}

/// The text before, between and after the parameters of a segment such as `{name}.{format}`.
fn fixed_pieces(segment: &str) -> Vec<&str> {
    segment.split(['{', '}']).step_by(2).collect()
}

fn fits(template: &str, path: &str) -> bool {
    let path = if path.is_empty() { "/" } else { path };
    template.split('/').count() == path.split('/').count()
        && template
            .split('/')
            .zip(path.split('/'))
            .all(|(wanted, actual)| {
                wanted == actual
                    || segment_fits(wanted, &percent_decode_str(actual).decode_utf8_lossy())
            })
}

fn segment_fits(template: &str, segment: &str) -> bool {
    let pieces = fixed_pieces(template);
    let [first, between @ .., last] = &pieces[..] else {
        return template == segment;
    };
    let Some(mut rest) = segment
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last))
    else {
        return false;
    };
    for piece in between {
        match rest.split_once(piece) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    !rest.is_empty()
}
