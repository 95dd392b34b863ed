use crate::Kind;
use crate::names::{MANIFEST, META};
use crate::pack::Pack;

fn problems(changes: &[(&str, &str, &str)]) -> String {
    let mut copy = Pack::bundled()
        .drills()
        .into_iter()
        .find(|copy| copy.id == "poison-job")
        .unwrap();
    for (file, old, new) in changes {
        let text = copy.files.text(file).unwrap();
        assert!(text.contains(old), "{old}");
        copy.files
            .0
            .insert(file.to_string(), text.replacen(old, new, 1).into_bytes());
    }
    copy.check()
        .err()
        .map(|invalid| invalid.to_string())
        .unwrap_or_default()
}

#[test]
fn the_bundled_drills_are_valid_and_each_has_its_shortcuts() {
    let drills: Vec<_> = Pack::bundled()
        .drills()
        .into_iter()
        .map(|copy| copy.check().unwrap_or_else(|invalid| panic!("{invalid}")))
        .collect();
    assert!(drills.len() >= 14 && drills.iter().all(|drill| drill.kind() == Kind::Processes));
    assert!(drills.iter().any(|drill| drill.faults().len() > 1));
    for drill in drills {
        assert!(
            drill.manifest.unwrap().shortcuts.len() >= 3,
            "{}",
            drill.copy.id
        );
    }
}

#[test]
fn each_mistake_is_named_with_its_file_and_line() {
    let cases: [&[_]; 9] = [
        &[(MANIFEST, "expected_status", "expect_status")],
        &[(MANIFEST, "\"wait_http\"", "\"wait_https\"")],
        &[
            (
                MANIFEST,
                "ids_from = \"backlog\"",
                "ids_from = \"backlogs\"\ncount = 1",
            ),
            (MANIFEST, "/orders/{id}", "/orders/{order}"),
        ],
        &[
            (
                MANIFEST,
                "restart_services = [\"",
                "restart_services = [\"x",
            ),
            (MANIFEST, "count = 1", "count = 1\nmin_success = 2"),
        ],
        &[
            (MANIFEST, "oracle.sh", "../oracle.sh"),
            (META, "\"poison-job\"", "\"other\""),
        ],
        &[
            (MANIFEST, "command = \"python3", "path = \"python3"),
            (MANIFEST, "[\"app\", ", "[\"../app\", "),
        ],
        &[(
            MANIFEST,
            "the-shop.sh\"",
            "the-shops.sh\"\nfault = \"defualt\"",
        )],
        &[(META, "\"hints\"", "\"hint\"")],
        &[(META, "\"success_target\": \"/health\"", "\"break\": []")],
    ];
    insta::assert_snapshot!(cases.map(problems).join("\n"));
}
