use proptest::prelude::*;
use serde_json::{Value, json};

use uuid::Uuid;

use super::*;
use crate::{Error, Timestamp, limits};

/// 31 January 2027, at 12:00 UTC.
pub const NOW: Timestamp = Timestamp::from_millis(1_801_396_800_000);

pub const ID: Uuid = Uuid::from_u128(0x1234_5678_9abc_4def_8123_4567_89ab_cdef);

pub fn resolve(file: impl AsRef<[u8]>, id: Uuid) -> String {
    let recipe = &RecipeFile::parse(file.as_ref()).unwrap().recipes[0];
    recipe.payload(&recipe.values(id, NOW))
}

pub fn with(create: &str, variables: &str) -> String {
    format!(r#"[{{"name": "a", "create": {create}, "variables": {variables}}}]"#)
}

pub fn problems(file: impl AsRef<[u8]>) -> String {
    match RecipeFile::parse(file.as_ref()) {
        Err(error @ Error::Recipes(_)) => error.to_string(),
        other => panic!("expected problems, got {:?}", other.map(|_| ())),
    }
}

#[test]
fn a_whole_token_keeps_its_type_and_one_inside_text_becomes_text() {
    let create = r#"{"Z": [{"n": "{{n}}", "t": "<{{n}} {{o}} {{q}}>", "deep": [{"{{n}}": "{{o}}"}]}], "A": [{"i": "{{index}}-{{cycle(a,b)}}-{{testRunShortId}}"}]}"#;
    let variables = r#"{"n": {"strategy": "literal", "value": 5}, "o": {"strategy": "literal", "value": {"k": null}}, "q": {"strategy": "literal", "value": "\"{{index}}"}}"#;
    let short = &crate::ids::sha256_hex(ID.to_string())[..8];
    let expected = r#"{"Z":[{"n":5,"t":"<5 {\"k\":null} \"{{index}}>","deep":[{"{{n}}":{"k":null}}]}],"A":[{"i":"{{index}}-{{cycle(a,b)}}-SHORT"}]}"#;
    assert_eq!(
        resolve(with(create, variables), ID),
        expected.replace("SHORT", short)
    );
}

#[test]
fn a_variable_wins_over_a_built_in_token() {
    assert_eq!(
        resolve(
            with(
                r#"{"A": [{"a": "{{testRunId}}"}]}"#,
                r#"{"testRunId": {"strategy": "literal", "value": 1}}"#
            ),
            ID
        ),
        r#"{"A":[{"a":1}]}"#
    );
}

#[test]
fn the_payload_is_printed_as_javascript_would_unless_that_changes_a_value() {
    let create = r#"{"A": [{"n": [1.0, 1.50, 1E3, 1e21, 0.0000001, -0.0, 123456789012345678901234567890, 9007199254740993], "s": "\u00e9\/\u0000", "o": {"b": 1, "10": 1, "2": 1}}]}"#;
    let expected = r#"{"A":[{"n":[1,1.5,1000,1e+21,1e-7,0,123456789012345678901234567890,9007199254740993],"s":"é/\u0000","o":{"2":1,"10":1,"b":1}}]}"#;
    assert_eq!(resolve(with(create, "{}"), ID), expected);
}

/// Also catches a release of `fake` or `rand` that changes the values.
#[test]
fn each_generator_gives_the_same_value_on_every_machine() {
    let values = faker::names().map(|name| {
        let value = faker::Generator::parse(name)
            .unwrap()
            .generate(&ID.to_string(), "token");
        format!("{name}: {}", variables::plain(&value))
    });
    insta::assert_snapshot!(values.collect::<Vec<_>>().join("\n"));
}

#[test]
fn every_problem_is_reported_at_once_with_its_path() {
    let create = r#"{
        "User": [
            {"_alias": "ada", "a": "{{emial}}", "b": "{{two words}}", "c": "{{again}}", "boss": {"_ref": "bob"}},
            {"_alias": "bob", "boss": {"_ref": "ada"}, "org": {"_ref": "nobody"}, "x": 1, "x": 2},
            {"_alias": "ada", "e": "{{email}} {{f}} {{d}}"},
            {"_alias": "self", "me": [{"_ref": "self"}], "s": "\ud800"},
            7],
        "Odd model": {}}"#;
    let variables = r#"{
        "email": {"strategy": "faker", "generator": "internet.email"},
        "again": {"strategy": "literal", "value": "{{email}}"},
        "f": {"strategy": "faker", "generator": "nope"},
        "d": {"strategy": "derived", "format": "x-{testrunid}"},
        "spare": {"strategy": "literal", "value": 1}}"#;
    insta::assert_snapshot!(problems(format!(
        r#"{{"version": 2, "recipes": [{{"name": "a", "create": {create}, "variables": {variables}}}, {{"name": "a"}}, {{"create": {{}}}}]}}"#
    )));
}

#[test]
fn input_past_a_limit_is_refused() {
    let nested = format!(
        r#"{{"A": [{{"a": {}{}}}]}}"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    assert!(problems(with(&nested, "{}")).contains("nested deeper than the limit of 64"));
    let records = vec!["{}"; limits::RECORDS_PER_RECIPE + 1].join(",");
    assert!(
        problems(with(&format!(r#"{{"A": [{records}]}}"#), "{}")).contains("the limit is 50000")
    );
    let blown_up = with(
        &format!(r#"{{"A": [{{"a": "{}"}}]}}"#, "{{v}}".repeat(5_000)),
        &json!({"v": {"strategy": "literal", "value": "x".repeat(5_000)}}).to_string(),
    );
    assert!(problems(blown_up).contains("more than the limit of 16 MiB"));
    assert!(
        RecipeFile::parse(&vec![b' '; limits::FILE_BYTES + 1])
            .is_err_and(|error| error.is(crate::Refusal::TooLarge))
    );
}

#[test]
fn a_long_chain_of_references_is_no_cycle() {
    let records: Vec<_> = (0..20_000).map(|at| json!({"_alias": at.to_string(), "next": (at < 19_999).then(|| json!({"_ref": (at + 1).to_string()}))})).collect();
    assert_eq!(
        RecipeFile::parse(with(&json!({"A": records}).to_string(), "{}").as_bytes())
            .unwrap()
            .recipes[0]
            .records,
        20_000
    );
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "{\"recipes\": [{\"name\": \"Лавка\",\n\"create\": {\"店\": [{\"名\": \"{{имя}} 😀\"}]},\n\"variables\": {\"имя\": {\"strategy\": \"faker\", \"generator\": \"person.firstName\"}}}]}";
    let utf16: Vec<u8> = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let recased = clean
        .replace("recipes", "Recipes")
        .replace("faker", "Faker")
        .replace("firstName", "firstname");
    for saved in [
        format!("\u{feff}{clean}").into_bytes(),
        format!("\n\n{clean}\n\n")
            .replace('\n', "\r\n")
            .into_bytes(),
        utf16,
        recased.into_bytes(),
    ] {
        assert_eq!(resolve(saved, ID), resolve(clean, ID));
    }
    assert!(problems(b"[\n\"caf\xe9\"]").contains("line 2 is not UTF-8"));
    assert!(problems("[{\n\"name\": \"a\",\n}]").contains("line 3"));
}

#[test]
fn metadata_and_unknown_keys_are_kept_and_never_refused() {
    let file = RecipeFile::parse(br#"{"source": 7, "validationMode": [], "new": 1, "recipes": [{"name": "a", "create": {}, "validation": "?", "x": 1}]}"#).unwrap();
    assert_eq!(file.metadata, r#"{"source":7,"validationMode":[],"new":1}"#);
    assert_eq!(
        file.recipes[0].source,
        r#"{"name":"a","create":{},"validation":"?","x":1}"#
    );
}

#[test]
fn the_structure_ignores_order_and_values_and_names_what_is_gone() {
    let structure = |create: &str| {
        RecipeFile::parse(with(create, "{}").as_bytes())
            .unwrap()
            .structure()
    };
    let old = structure(
        r#"{"Org": [{"_alias": "o"}], "User": [{"name": 1}, {"org": {"_ref": "o"}, "age": 1}]}"#,
    );
    assert_eq!(
        old.fingerprint(),
        structure(
            r#"{"User": [{"age": 2, "name": 2, "org": {"_ref": "x"}}], "Org": [{"_alias": "x"}]}"#
        )
        .fingerprint()
    );
    let changes = old.changes_to(&structure(r#"{"User": [{"name": 1, "org": 1, "new": 1}]}"#));
    assert_eq!(
        changes.breaking_changes,
        [
            "model Org was removed",
            "field User.age was removed",
            "reference User -> Org was removed"
        ]
    );
    assert_eq!(changes.additions, ["field User.new was added"]);
}

proptest! {
    #![proptest_config(crate::test_support::seeded(256))]

    #[test]
    fn any_text_arrives_as_text(before in "[^{}]*", value in "[^{}]*", after in "[^{}]*") {
        let create = json!({"A": [{"a": format!("{before}{{{{v}}}}{after}")}]});
        let file = with(&create.to_string(), &json!({"v": {"strategy": "literal", "value": value}}).to_string());
        let payload: Value = serde_json::from_str(&resolve(file, ID)).unwrap();
        prop_assert_eq!(payload, json!({"A": [{"a": format!("{before}{value}{after}")}]}));
    }

    #[test]
    fn what_is_accepted_leaves_no_token_that_the_sdks_refuse(text in "([{} ]|v|index|\\{\\{v\\}\\}){0,12}", value in "[{}v]{0,4}") {
        let file = with(&json!({"A": [{"a": text, "b": "{{v}}"}]}).to_string(), &json!({"v": {"strategy": "literal", "value": value}}).to_string());
        if RecipeFile::parse(file.as_bytes()).is_ok() {
            let payload: Value = serde_json::from_str(&resolve(file, ID)).unwrap();
            let sdks_token = crate::json::regex(r"\{\{\s*([^{}]+?)\s*\}\}");
            prop_assert!(sdks_token.captures_iter(payload["A"][0]["a"].as_str().unwrap()).all(|token| &token[1] == "index"));
        }
    }

    #[test]
    fn an_address_depends_only_on_the_id_and_the_tokens_name(id: u128) {
        let email = json!({"strategy": "faker", "generator": "internet.email"});
        let alone = with(r#"{"A": [{"a": "{{a}}"}]}"#, &json!({"a": email}).to_string());
        let with_another = with(r#"{"A": [{"b": "{{b}}", "a": "{{a}}"}]}"#, &json!({"b": email, "a": email}).to_string());
        let record = |file: &str, id| serde_json::from_str::<Value>(&resolve(file, Uuid::from_u128(id))).unwrap()["A"][0].take();
        let (one, two) = (record(&alone, id), record(&with_another, id));
        prop_assert!(one["a"] == two["a"] && two["a"] != two["b"] && one["a"] != record(&alone, !id)["a"]);
        prop_assert!(one["a"].as_str().unwrap().ends_with("@example.com"));
    }
}
