use serde_json::Value;
use setpiece_checks::source::Source;

use crate::part::is_singular;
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
fn only_names_and_indexes_make_a_singular_query() {
    assert!(
        ["$", "$.a[0].b", "$['a*,:?..']", r#"$["\"*"]"#]
            .into_iter()
            .all(is_singular)
    );
    assert!(
        !["$.*", "$..a", "$[0,1]", "$[1:]", "$[?@.a]", r"$['\\'][*]"]
            .into_iter()
            .any(is_singular)
    );
}

#[test]
fn the_published_schema_is_the_present_one() {
    let published: Value = serde_json::from_str(include_str!("../contract.schema.json")).unwrap();
    assert_eq!(
        published,
        json_schema(),
        "run `setpiece contract schema > checks/contracts/contract.schema.json`"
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
