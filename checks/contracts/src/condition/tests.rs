use setpiece_checks::scope::Scope;
use setpiece_checks::{value, yaml};

use super::{Shape, read};

/// `actual` is JSON, or empty for a value that is missing.
fn holds(condition: &str, shape: Shape, actual: &str) -> bool {
    let actual = value::parse(actual).ok();
    let tree = yaml::parse(&format!("[{condition}]")).unwrap();
    let yaml::Yaml::List(items) = &tree.value else {
        panic!("{condition}");
    };
    read(&items[0], shape).unwrap().iter().all(|condition| {
        let unmet = condition.unmet(actual.as_ref(), shape, &Scope::default());
        unmet.unwrap().is_none()
    })
}

#[test]
fn not_turns_each_condition_round() {
    use Shape::{Elements, Json, Matches, Text};
    for (condition, shape, yes, no) in [
        ("1", Json, "1.0", "2"),
        (
            "123456789012345678901",
            Json,
            "123456789012345678901",
            "123456789012345678902",
        ),
        (
            "10587.436593658975",
            Json,
            "10587.436593658975",
            "10587.436593658977",
        ),
        ("null", Json, "null", "[]"),
        (
            "{ equals: { a: 1, b: 2 } }",
            Json,
            r#"{"b":2,"a":1}"#,
            r#"{"a":1,"b":2,"c":3}"#,
        ),
        ("{ not: 1 }", Json, "2", "1"),
        ("{ contains: ea }", Json, r#""Teapot""#, r#"["Teapot"]"#),
        (
            "{ contains: { a: 1 } }",
            Json,
            r#"[{"a":1,"b":2}]"#,
            r#"[{"a":2}]"#,
        ),
        (
            "{ contains: Teapot }",
            Matches,
            r#"["Kettle","Teapot"]"#,
            "[]",
        ),
        ("{ matches: '^a+$' }", Json, r#""aa""#, r#""ab""#),
        ("{ exists: false }", Json, "", "null"),
        ("{ exists: true }", Matches, "[null]", "[]"),
        ("{ type: integer }", Json, "1e400", "1.00000000000000000001"),
        ("{ length: 2 }", Json, r#""éé""#, "[1]"),
        ("{ length: { greaterThan: 1 } }", Matches, "[1,2]", "[1]"),
        (
            "{ greaterThan: 9007199254740992 }",
            Json,
            "9007199254740993",
            "9007199254740992",
        ),
        (
            "{ each: { greaterThan: 1, lessThan: 4 } }",
            Matches,
            "[2,3]",
            "[2,4]",
        ),
        (
            "{ each: { not: Teapot } }",
            Json,
            r#"["Kettle"]"#,
            r#"["Kettle","Teapot"]"#,
        ),
        ("{ contains: True }", Json, r#""DEBUG = True""#, r#""true""#),
        ("{ contains: .5 }", Json, r#""v1.5""#, r#""v15""#),
        (
            "{ contains: { id: 5, late: true } }",
            Json,
            r#"[{"id":5,"late":true}]"#,
            r#"[{"id":5},{"id":6,"late":true}]"#,
        ),
        ("1.10", Text, r#""1.10""#, r#""1.1""#),
        ("{ contains: 007 }", Text, r#""agent 007""#, r#""agent 7""#),
        ("{ lessThan: 10 }", Text, r#""9""#, r#""10""#),
        (
            "{ contains: pot }",
            Elements,
            r#"["Kettle","Teapot"]"#,
            r#"["Kettle"]"#,
        ),
        ("Orders", Elements, r#"["Orders"]"#, r#"["Log in"]"#),
        ("{ length: 0 }", Elements, "[]", r#"[""]"#),
    ] {
        let negated = format!("{{ not: {condition} }}");
        let results = [condition, &negated].map(|it| (holds(it, shape, yes), holds(it, shape, no)));
        assert_eq!(results, [(true, false), (false, true)], "{condition}");
    }
}

#[test]
fn a_condition_that_does_not_apply_fails_with_not_and_without() {
    use Shape::{Elements, Json, Matches, Text};
    for (condition, shape, actual) in [
        ("1", Json, ""),
        ("1", Json, r#""1""#),
        ("Teapot", Json, r#"["Teapot"]"#),
        ("[a, b]", Json, r#""a""#),
        ("{ contains: Teapot }", Json, r#"[{"item":"Teapot"}]"#),
        ("{ contains: Teapot }", Json, r#"{"item":"Teapot"}"#),
        ("{ contains: [1, 2] }", Json, "[1,2,3]"),
        ("{ contains: { id: '5' } }", Json, r#"[{"id":5}]"#),
        (
            "{ contains: { owner: { name: Ada } } }",
            Json,
            r#"{"owner":{"name":"Ada","id":1}}"#,
        ),
        ("0", Json, r#""0.00""#),
        ("false", Json, "0"),
        ("NULL", Json, r#""NULL""#),
        ("[1, 2]", Json, r#"["1","2"]"#),
        ("{ equals: { id: 5 } }", Json, r#"{"id":"5"}"#),
        ("{ contains: 10 }", Json, r#"["10.00",3]"#),
        (
            "{ contains: { itme: Teapot } }",
            Json,
            r#"[{"item":"Teapot"}]"#,
        ),
        (
            "{ contains: { by: { nmae: Ada } } }",
            Json,
            r#"{"by":{"name":"Ada"}}"#,
        ),
        (
            "{ contains: { item: { length: 6 } } }",
            Json,
            r#"[{"item":"Teapot"}]"#,
        ),
        (
            "{ contains: { roles: [admin] } }",
            Json,
            r#"{"roles":["admin","x"]}"#,
        ),
        ("{ contains: Blue Teapot }", Text, r#""Blue\n  Teapot""#),
        ("{ contains: '' }", Text, r#""anything""#),
        ("{ matches: . }", Json, "null"),
        ("{ greaterThan: 5 }", Json, r#""1200""#),
        ("{ length: 0 }", Json, "null"),
        ("{ each: 1 }", Matches, "[]"),
        ("error", Text, r#""error\n""#),
        ("{ contains: Teapot }", Elements, "[]"),
        ("Teapot", Elements, r#"["Kettle","Teapot"]"#),
    ] {
        let negated = format!("{{ not: {condition} }}");
        assert!(
            !holds(condition, shape, actual) && !holds(&negated, shape, actual),
            "{condition} on {actual}"
        );
    }
}
