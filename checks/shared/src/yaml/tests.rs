use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::value::{Json, Number};

fn any_json() -> impl Strategy<Value = Json> {
    let text = "(.|[-:#'\" \n0-9]|no|null){0,6}";
    let number = "-?(0|[1-9][0-9]{0,30})(\\.[0-9]{1,30})?([eE][-+]?[0-9]{1,4})?";
    let scalar = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::Bool),
        number.prop_map(|text| Json::Number(Number::parse(&text).unwrap())),
        text.prop_map(Json::String),
    ];
    scalar.prop_recursive(3, 20, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Json::Array),
            prop::collection::vec((text, inner), 0..4)
                .prop_map(|fields| Json::Object(fields.into_iter().collect())),
        ]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_written_reads_back_to_the_last_digit(value in any_json()) {
        let document = Json::object([("value", value)]);
        prop_assert_eq!(parse(&write(&document)).unwrap().to_json().to_string(), document.to_string());
    }
}

#[test]
fn scalars_keep_their_digits_and_only_yaml_1_2_words_are_special() {
    let text = "[1.10, 12e3, .5, 123456789012345678901, 01234, +49, 0x1F, 1_000, no, True, ~, !!str 5, 2027-01-02]";
    assert_eq!(
        parse(text).unwrap().to_json().to_string(),
        r#"[1.10,12e3,0.5,123456789012345678901,"01234","+49","0x1F","1_000","no",true,null,"5","2027-01-02"]"#
    );
}

#[test]
fn a_value_of_no_known_type_is_a_number_only_if_it_prints_as_it_was_typed() {
    let tree = parse("[7, -2.5, 1.10, 01234, 12e3, 123456789012345678901]").unwrap();
    assert_eq!(
        deserialize::<serde_json::Value>(tree).unwrap().to_string(),
        r#"[7,-2.5,"1.10","01234","12e3","123456789012345678901"]"#
    );
}

#[test]
fn a_maps_own_keys_win_over_merged_ones_and_blank_differs_from_null() {
    let tree = parse("- &a { x: 1, y: 2 }\n- { <<: *a, y: 3 }").unwrap();
    assert_eq!(tree.to_json().items()[1].to_string(), r#"{"y":3,"x":1}"#);

    let mut blanks = Vec::new();
    parse("a:\nb: ~\nc: { d: , e }\n")
        .unwrap()
        .each_node(&mut |node| {
            if node.is_blank() {
                blanks.push(node.line);
            }
        });
    assert_eq!(blanks, [1, 3, 3]);
}
