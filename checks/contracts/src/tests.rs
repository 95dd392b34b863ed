use serde_json::Value;
use setpiece_checks::source::Source;

use crate::{RunWith, check, json_schema};

fn problems(text: &str) -> String {
    match Source::decode("a.yaml", text.as_bytes())
        .and_then(|source| check(&source, RunWith::NoScenario))
    {
        Ok(contract) => contract
            .warnings
            .iter()
            .map(|warning| format!("warning: {warning}"))
            .collect(),
        Err(invalid) => invalid.to_string(),
    }
}

#[test]
fn every_mistake_is_named_with_its_line() {
    insta::assert_snapshot!(problems(
        r#"name: mistakes
baseUrl: localhost:3000
steps:
  - path: /notes/{{noteId}}
    method: GTE
    expect: [200, ok]
  - path: /notes/{id}
    extract:
      noteId: $.id[
      title: title
    expectJson:
      $.title: { containz: a }
      $.count: { length: many }
    retry: { for: soon }
  - path: /notes/{{notId}}
    body: { a: 1 }
    form: { a: 1 }
  - path: /skipped/{id}
    skip: not yet
    extract: { later: $.id }
finally:
  - path: https://elsewhere.test/{{later}}
"#
    ));
}

#[test]
fn a_mistake_in_the_files_shape_suggests_the_cure() {
    let cases = [
        "name: a\nsteps:\n  - path: /\n    expcet: 200\n",
        "name: a\nbaseURL: http://a.test\nsteps: []\n",
        "name: a\nsteps:\n  - path: /\n    expect: 200\n    expect: 404\n",
        "name: a\nsteps:\n  - path: {{link}}\n",
        "name: a\nsteps:\n  - path: /\n    body:\n      id: {{runId}}\n",
        "name: a\nsteps:\n  - method: GET\n",
        "name: a\nsteps:\n\t- path: /\n",
        "name: a\nsteps: []\n",
        "name: a\nsteps:\n  - path: /{{refs.User.0.id}}\n",
    ];
    insta::assert_snapshot!(cases.map(problems).join("\n"));
}

#[test]
fn aliases_that_multiply_are_refused() {
    let levels: String = (1..12)
        .map(|level| {
            format!(
                "  v{level}: &v{level} [{}]\n",
                vec![format!("*v{}", level - 1); 9].join(", ")
            )
        })
        .collect();
    assert!(
        problems(&format!(
            "name: a\nvariables:\n  v0: &v0 x\n{levels}steps: []\n"
        ))
        .starts_with("a.yaml:")
    );
}

#[test]
fn a_step_that_would_not_do_what_it_reads_as_is_refused() {
    let steps = [
        r#"expectJson: { "$[*].item": { not: Teapot } }"#,
        r#"expectJson: { "$..price": { greaterThan: 0 } }"#,
        "expectJson: { $.a: { not: { contains: a, matches: b } } }",
        "expectJson: { $.a: { not: { name: Ada } } }",
        "expectJson: { $: { not: { contains: { name: { matches: ^T } } } } }",
        "expectJson: { $.zip: 01234 }",
        "expectJson: { $.id: }",
        r#"expectJson: { "$[?@.id == 9007199254740993]": { length: 1 } }"#,
        "expectHeaders: { age: { not: { type: number } } }",
        "method:",
        "expect:",
        "expectBody:",
        "expectBody: { exists: true }",
        "expectBody:\n      contains: Order #2",
        r#"expectBody: { not: { matches: "\bTeapot\b" } }"#,
        "expectHtml: { h1: Orders }",
        r#"extract: { a: "cokie:sid", b: "regex:(", c: "link:" }"#,
        "body: { phone: +4930123 }",
        "bodyFile: missing.png",
        r#"bodyFile: "{{runId}}.png""#,
        "multipart: { logo: { flie: a.png } }",
        "form: { a: 1 }\n    headers: { Content-Type: multipart/form-data }",
    ];
    let messages =
        steps.map(|step| problems(&format!("name: a\nsteps:\n  - path: /\n    {step}\n")));
    insta::assert_snapshot!(messages.join("\n"));
}

#[test]
fn the_published_schema_is_the_present_one() {
    let published: Value =
        serde_json::from_str(include_str!("../../contract.schema.json")).unwrap();
    assert_eq!(
        published,
        json_schema(),
        "run `setpiece contract schema > checks/contract.schema.json`"
    );
}

#[test]
fn each_playbooks_template_is_a_valid_contract_once_it_is_filled_in() {
    for playbook in setpiece_checks::playbook::all() {
        let playbook = playbook.instantiate([]).unwrap();
        assert!(!playbook.steps.concat().contains('<'), "{}", playbook.id);
        if let Some(text) = playbook.artifact_template {
            let source = Source {
                name: playbook.id,
                text,
            };
            assert!(
                !source.text.contains('<')
                    && check(&source, RunWith::NoScenario)
                        .unwrap()
                        .warnings
                        .is_empty()
            );
        }
    }
}

#[test]
fn a_step_that_could_never_fail_or_has_lost_some_text_is_refused() {
    for (step, cause) in [
        ("skip: false", "always skips"),
        ("skip: No", "always skips"),
        ("skip: ''", "always skips"),
        ("form:\n      note: Order #2", "drops the rest"),
        ("body:\n      color: #ff0000", "drops the rest"),
        ("extract:\n      total: css:main #total", "drops the rest"),
        ("expectBody: Order  #2", "drops the rest"),
        ("expectBody: 404 #2", "drops the rest"),
        ("body: True", "would be sent as `true`"),
        (
            "expect: 200\nvariables: { rate: .5 }",
            "would be sent as `0.5`",
        ),
        ("expectJson:", "no condition"),
        ("expectHtml:", "no condition"),
        ("expectHeaders:", "no condition"),
        ("expectJson: { $: { contains: {} } }", "at least one field"),
        (
            "expectJson: { $: { length: { not: empty } } }",
            "a whole number",
        ),
        (
            "expectJson: { $: { not: { contains: { n: { type: integer, lessThan: 0 } } } } }",
            "not taken as a condition",
        ),
        (
            r#"expectJson: { "$[?search(@.n, 'Tea(')]": [] }"#,
            "not a valid regular expression",
        ),
        ("method: HEAD\n    expectBody: ''", "has no body"),
    ] {
        let found = problems(&format!("name: a\nsteps:\n  - path: /\n    {step}\n"));
        assert!(found.contains(cause), "{step}: {found}");
    }
    let sound = r#"name: Order #2
steps:
  - path: /a#b # see #2
    expect: 200 #fine
    form: { note: "Order #2", count: 2 } #fine
    expectJson:
      $.count: 2 #fine
      $[?search(@.n, '"Tea\\(')]: []
"#;
    assert_eq!(problems(sound), "");
}
