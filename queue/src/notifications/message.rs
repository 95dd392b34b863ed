//! Troubles as one message, in the form that Slack's incoming webhooks take.

use std::collections::BTreeMap;

use serde_json::json;
use setpiece_common::text::shortened;
use setpiece_store::TroubleKind;

use super::troubles::Trouble;

/// Slack splits a message of over 4,000 characters.
const MOST_LINES: usize = 10;
const NAME_CHARACTERS: usize = 60;

/// The JSON body to post. Troubles of one kind, place and error code share a line.
pub fn body(troubles: &[Trouble]) -> String {
    let mut groups = BTreeMap::<_, Vec<&Trouble>>::new();
    for it in troubles {
        let code = it.instance.as_ref().map(|(_, code)| *code);
        let key = (it.kind, &it.app, &it.deployment, &it.scenario, code);
        groups.entry(key).or_default().push(it);
    }
    let mut lines = vec!["Setpiece needs attention:".to_owned()];
    // Pools and breakers sort last, and there are few of them, so they are put first.
    for group in groups.values().rev().take(MOST_LINES) {
        lines.push(line(group[0], group.len()));
    }
    let left_out: usize = groups.values().rev().skip(MOST_LINES).map(Vec::len).sum();
    if left_out > 0 {
        lines.push(format!("And {left_out} more, which the dashboard lists."));
    }
    json!({ "text": escaped(&lines.join("\n")), "mrkdwn": false, "unfurl_links": false })
        .to_string()
}

fn line(first: &Trouble, count: usize) -> String {
    let plural = if count == 1 { "" } else { "s" };
    let (what, advice) = match first.kind {
        TroubleKind::Leak => (format!("{count} new leak{plural}"), "See: setpiece leaks"),
        TroubleKind::FailingTeardown => (
            format!("{count} failing teardown{plural}"),
            "Setpiece goes on trying. See: setpiece show ID",
        ),
        TroubleKind::StoppedPool => (
            "A stopped pool".to_owned(),
            "It fills again once its leaks are settled.",
        ),
        TroubleKind::OpenBreaker => (
            "A tripped breaker".to_owned(),
            "Its ups fail unsent. See: setpiece breaker ls",
        ),
    };
    let scenario = shortened(&first.scenario, NAME_CHARACTERS);
    let mut line = format!(
        "• {what} of \"{scenario}\" at {}/{}",
        first.app, first.deployment
    );
    if let Some((id, code)) = &first.instance {
        let such_as = if count == 1 { "" } else { "such as " };
        line.push_str(&format!(" ({code}), {such_as}instance {id}"));
    }
    format!("{line}. {advice}")
}

/// With these three escaped, a name can neither mention anyone nor pose as a link.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
