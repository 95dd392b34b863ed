use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::catalog::Catalog;
use crate::history::{History, HistoryEntry};
use crate::score::Score;
use crate::stats::Tally;
use crate::story::Story;
use setpiece_checks::source::Source;

const STORY: &str = "id: pay
domain: orders
version: 1
persona: { role: owner, goals: [Be paid, { soon: yes }] }
context: { state: Logged in }
intent: |
  Pay
  the order
satisfaction_criteria:
  - It is paid
";

fn source(name: &str, text: &str) -> Source {
    Source::decode(name, text.as_bytes()).unwrap()
}

fn parse(text: &str) -> Result<Story, String> {
    Story::parse(&source("s", text)).map_err(|invalid| invalid.to_string())
}

fn catalog(composed: &[(&str, &str, &str)]) -> Catalog {
    let text = |(id, kind, parts): &(&str, &str, &str)| {
        format!("id: {id}\ndomain: d\ncomposition_type: {kind}\ncomposed_from: [{parts}]")
    };
    let sources = composed.iter().map(|story| source(story.0, &text(story)));
    Catalog::new(sources.chain([source("pay", STORY)]).map(Ok), None).unwrap()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_story_reads_the_same_however_it_was_saved(
        id in "оплата-заказа|支払い|भुगतान-करें|دفع-2",
        sentence in "[\\p{L}\\p{M}\\p{So}]{1,9}( [\\p{L}\\p{Nd}]{1,9}){1,5}",
        (mark, ending, is_utf16) in (any::<bool>(), "\n|\r\n|\r", any::<bool>()),
    ) {
        let clean = STORY.replace("id: pay", &format!("id: {id}")).replace("It is paid", &sentence).replace("the order", &sentence);
        let saved = format!("{}\n{clean}\n\n", if mark || is_utf16 { "\u{feff}" } else { "" }).replace("orders", "Orders ").replace('\n', &ending);
        let bytes = if is_utf16 { saved.encode_utf16().flat_map(u16::to_le_bytes).collect() } else { saved.into_bytes() };
        let (clean, saved) = (parse(&clean).unwrap(), Story::parse(&Source::decode("s", &bytes).unwrap()).unwrap());
        prop_assert_eq!((&*saved.id, saved.domain.as_str(), &saved.satisfaction_criteria[0].0), (&id, "orders", &sentence));
        prop_assert_eq!((saved.fingerprint(), saved.satisfaction_criteria[0].line), (clean.fingerprint(), 11));
        prop_assert_eq!(saved.intent, Some(format!("Pay\n{sentence}")));
    }
}

#[test]
fn each_mistake_is_named_with_its_line() {
    let added = [
        "  - The page says: paid",
        "  - Order #2 is paid",
        "  - ''",
        "satisfaction_criteria: [Again]",
        "status: actve",
        "anti_patterns: It is lost",
        "chaos:\n  - type: latency\n    probability: 50",
        "chaos:\n  - { type: slow }",
        "chaos:\n  - { type: error, code: 200 }\n  - { type: latency, code: 500 }\n  - { type: error, target: PSOT /a }",
        "judge_config: { temprature: 1 }",
        "composed_from: [a/b]",
        "composed_from: [a/b]\ncomposition_type: parallel\nchaos: [{ type: error }]",
    ];
    let changed = [
        ("id: pay", "id: Pay Now"),
        ("version: 1", "version: 0"),
        ("version: 1", "version: 1.2.0"),
        ("role", "rol"),
        (
            "{ role: owner, goals: [Be paid, { soon: yes }] }",
            "An owner",
        ),
        ("context: { state: Logged in }", ""),
        ("  - It is paid", ""),
    ];
    let texts = added
        .map(|more| format!("{STORY}{more}"))
        .into_iter()
        .chain(changed.map(|(old, new)| STORY.replace(old, new)));
    let messages: Vec<_> = texts
        .chain([String::new()])
        .map(|text| parse(&text).err().unwrap())
        .collect();
    insta::assert_snapshot!(messages.join("\n"));
    assert!(
        parse(&format!(
            "{STORY}  - It is sent # by mail\n  - 'Order #2 is paid'"
        ))
        .is_ok()
    );
}

#[test]
fn the_plugins_settings_are_read_and_a_misspelt_name_is_refused() {
    let open = |config: serde_json::Value| {
        Catalog::new(
            [Ok(source("pay", STORY))],
            Some(&source("c", &format!("{config:#}"))),
        )
    };
    let defaults = json!({ "trajectories_per_scenario": 50, "judge_model": "opus", "judge_temperature": 0.5, "chaos_profile": "gentle" });
    let overrides = json!({ "orders": { "model": "strict", "strict_mode": true } });
    let catalog = open(json!({ "$schema": "x", "version": 1, "storage": "in-repo", "defaults": defaults, "judge_overrides": overrides, "twin_port_start": 1 })).unwrap();
    let (config, story) = (&catalog.config, catalog.find("Orders/pay").unwrap());
    let judge = config.judge_for(story);
    assert_eq!(
        (
            config.runs(),
            config.threshold(story),
            judge.model.as_deref(),
            judge.temperature
        ),
        (50, 0.8, Some("strict"), Some(0.5))
    );
    let ahead = open(json!({ "thresholds": { "domains": { "billing": 1 } } })).unwrap();
    assert_eq!(ahead.warnings[0].message, "there is no domain `billing`");
    for (thresholds, message) in [
        (
            json!({ "domains": { "order": 1 } }),
            "c:4: there is no domain `order`; did you mean `orders`?",
        ),
        (
            json!({ "scenarios": { "pays": 1 } }),
            "c:4: there is no story `pays`; did you mean `pay`?",
        ),
        (json!({ "global_minimum": 80 }), "80 is not from 0 to 1"),
    ] {
        let refusal = open(json!({ "thresholds": thresholds }))
            .err()
            .unwrap()
            .to_string();
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn a_composition_is_flattened_or_refused_with_its_cause() {
    let nested = catalog(&[
        ("twice", "sequential", "pay, orders/pay"),
        ("thrice", "sequential", "pay, twice"),
    ]);
    let spans: Vec<_> = nested
        .spans(nested.find("thrice").unwrap())
        .into_iter()
        .map(|(story, span)| format!("{} {span:?}", *story.id))
        .collect();
    assert_eq!(
        spans,
        [
            "pay 0..1",
            "pay 1..2",
            "pay 2..3",
            "twice 1..3",
            "thrice 0..3"
        ]
    );

    let [many_b, many_pay] = ["b", "pay"].map(|part| [part; 20].join(", "));
    for (stories, cause) in [
        (
            vec![("a", "parallel", "b"), ("b", "conditional", "pay, a")],
            "b:4: a story cannot be a part of itself: a > b > a",
        ),
        (
            vec![("a", "parallel", "order/pay")],
            "did you mean `orders/pay`?",
        ),
        (vec![("a", "parallel", "pay, pay")], "named twice"),
        (
            vec![("a", "sequential", "b"), ("b", "parallel", "pay")],
            "cannot be a part of a sequence",
        ),
        (
            vec![("a", "sequential", &many_b), ("b", "sequential", &many_pay)],
            "limit of 200 parts",
        ),
    ] {
        let catalog = catalog(&stories);
        let refusal = catalog
            .plan(&[catalog.find("a").unwrap()])
            .err()
            .unwrap()
            .to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

/// The values are SciPy's, from `binomtest(…).proportion_ci(method="wilson")` and `fisher_exact(…, "less")`.
#[test]
fn intervals_and_chances_agree_with_a_reference() {
    let tally = |satisfactory, judged| Tally {
        satisfactory,
        judged,
    };
    for (tally, low, high) in [
        (tally(8, 10), 0.490_162, 0.943_318),
        (tally(0, 5), 0.0, 0.434_482),
        (tally(50, 50), 0.928_652, 1.0),
    ] {
        let estimate = tally.estimate().unwrap();
        assert!(
            (estimate.low - low).abs() < 1e-6 && (estimate.high - high).abs() < 1e-6,
            "{estimate:?}"
        );
    }
    for (now, before, p) in [
        (tally(6, 10), tally(10, 10), 0.043_344),
        (tally(10, 10), tally(6, 10), 1.0),
        (tally(7_900, 10_000), tally(80_000, 100_000), 0.009_213),
    ] {
        assert!(
            (now.compare(before, 1).p - p).abs() < 1e-6,
            "{:?}",
            now.compare(before, 1)
        );
    }
}

/// For each run in a row, with its own chance of satisfying: in which share of trials is any story called a regression?
fn alarms(stories: usize, trajectories: u64, chances: &[f64], trials: u32) -> Vec<f64> {
    let (blank, mut random) = (
        Score::new(&parse(STORY).unwrap(), "series".into(), "judge".into(), 0.0),
        ChaCha8Rng::seed_from_u64(1),
    );
    let mut shares = vec![0.0; chances.len()];
    for _ in 0..trials {
        let mut histories: Vec<_> = (0..stories).map(|_| History::default()).collect();
        for (number, chance) in chances.iter().enumerate() {
            let (run, mut is_alarm) = (format!("{number:02}"), false);
            for history in &mut histories {
                let mut score = blank.clone();
                score.figures.tally = (0..trajectories)
                    .map(|_| random.random_bool(*chance))
                    .collect();
                score.conclude(&[], history.baseline("pay", "series", &run), stories);
                is_alarm |= score.regression().is_some();
                history.add(HistoryEntry {
                    acted_in: run.clone(),
                    run: run.clone(),
                    figures: score.figures,
                });
            }
            shares[number] += f64::from(is_alarm) / f64::from(trials);
        }
    }
    shares
}

/// `--nocapture` shows the figures.
#[test]
fn unchanged_stories_raise_an_alarm_in_at_most_5_percent_of_runs() {
    for (stories, trajectories) in [(1, 5), (1, 10), (1, 50), (1, 200), (10, 10)] {
        let rate = |chance| {
            alarms(stories, trajectories, &[chance; 21], 200)[1..]
                .iter()
                .sum::<f64>()
                / 20.0
        };
        let rates = [0.5, 0.8, 0.9, 0.99].map(rate);
        println!("stories: {stories}, trajectories: {trajectories}, false alarms: {rates:.3?}");
        assert!(rates.iter().all(|rate| *rate <= 0.05), "{rates:?}");
    }
}

#[test]
fn a_real_drop_is_found_and_running_again_does_not_hide_it() {
    for (trajectories, now) in [(10, 0.5), (50, 0.7)] {
        let found = alarms(
            1,
            trajectories,
            &[[0.95; 10].as_slice(), &[now; 3]].concat(),
            1_000,
        );
        println!(
            "trajectories: {trajectories}, from 0.95 to {now}, found: {:.3?}",
            &found[10..]
        );
        assert!(found[10..].iter().all(|share| *share > 0.8), "{found:?}");
    }
}
