//! Recipe files as people write them.

use std::process::Command;

use serde_json::{Value, json};
use setpiece_testing::{Engine, Site, repository};

use super::{SHOP, project};

#[tokio::test]
async fn a_folders_files_extend_each_other_and_each_problem_has_its_file_and_line() {
    let (site, _endpoint) = project(Engine::Sqlite, "").await;
    let child = "[\n\t{\"name\": \"big\", \"extends\": \"shop\", \"create\": {\n\t\t\"Shop\": [{\"_alias\": \"shop\",\n\t\t\t\"plan\": \"{{seats}}\"}]}}]";
    site.write(
        "scenarios/more/big.JSON",
        format!("\u{feff}{}", child.replace('\n', "\r\n")),
    );
    site.write("scenarios/.#shop.yaml", "an editor's lock");
    let resolved = site.ok("recipes resolve big --set seats=2").await.json();
    assert_eq!(
        resolved["Shop"],
        json!([{ "_alias": "shop", "id": 7, "seats": 2, "plan": 2 }])
    );

    site.write("scenarios/more/big.JSON", child.replace("seats", "seets"));
    site.write(
        "scenarios/shop.yaml",
        SHOP.replace("_count: 2", "_count: two"),
    );
    let refused = site.run("recipes check --json").await.exits(2);
    let places: Vec<Value> = refused.json()["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["file"], it["line"]]))
        .collect();
    assert_eq!(
        places,
        [
            json!(["scenarios/shop.yaml", 12]),
            json!(["scenarios/more/big.JSON", 4])
        ]
    );

    for (wrong, message) in [
        ("seats: {{seats}}", "shop.yaml:9:"),
        (
            "seats: Order #2\n        ",
            "shop.yaml:9: YAML drops the rest",
        ),
    ] {
        site.write(
            "scenarios/shop.yaml",
            SHOP.replace(r#"seats: "{{seats}}""#, wrong),
        );
        site.run("recipes check").await.exits(2).says(message);
    }
}

#[test]
fn the_json_schema_takes_our_files_and_refuses_mistakes() {
    let mut compiler = boon::Compiler::new();
    let mut schemas = boon::Schemas::new();
    let schema = serde_json::from_str(setpiece_core::recipe::JSON_SCHEMA).unwrap();
    compiler.add_resource("urn:recipes", schema).unwrap();
    let schema = compiler.compile("urn:recipes", &mut schemas).unwrap();
    let is_valid = |text: &str| {
        let json = setpiece_checks::yaml::parse(text)
            .unwrap()
            .to_json()
            .to_string();
        schemas
            .validate(&serde_json::from_str(&json).unwrap(), schema)
            .is_ok()
    };
    for file in [
        "cli/tests/fixtures/large-shop.yaml",
        "examples/node/autonoma/scenario-recipes.json",
    ] {
        assert!(
            is_valid(&std::fs::read_to_string(repository().join(file)).unwrap()),
            "{file}"
        );
    }
    assert!(is_valid(SHOP));
    for (right, wrong) in [
        ("_count: 2", "_count: many"),
        ("literal", "lateral"),
        ("create:", "crate:"),
    ] {
        assert!(!is_valid(&SHOP.replace(right, wrong)), "{wrong}");
    }
}

/// Checks each hash with the library that an app would use. Python's own has better-auth's scrypt.
const VERIFY: &str = r#"
import base64, hashlib, json, sys, unicodedata, argon2, bcrypt
password, hashes = sys.argv[1], json.loads(sys.argv[2])
assert bcrypt.checkpw(password.encode(), hashes["bcrypt"].encode())
assert argon2.PasswordHasher().verify(hashes["argon2id"], password)
name, rounds, salt, key = hashes["django"].split("$")
assert name == "pbkdf2_sha256" and base64.b64decode(key) == hashlib.pbkdf2_hmac("sha256", password.encode(), salt.encode(), int(rounds))
salt, key = hashes["better-auth"].split(":")
normal = unicodedata.normalize("NFKC", password).encode()
assert key == hashlib.scrypt(normal, salt=salt.encode(), n=16384, r=16, p=1, dklen=64, maxmem=1 << 26).hex()
"#;

#[tokio::test]
async fn each_hash_is_one_that_its_own_library_accepts() {
    let site = Site::new(Engine::Sqlite).await;
    let password = "ﬁne pässword";
    let mut variables = json!({ "phrase": { "strategy": "literal", "value": password } });
    let mut record = json!({});
    for algorithm in ["bcrypt", "argon2id", "django", "better-auth"] {
        let name = algorithm.replace('-', "_");
        record[algorithm] = json!(format!("{{{{{name}}}}}"));
        variables[name] = json!({ "strategy": "hash", "of": "phrase", "algorithm": algorithm });
    }
    let file = json!([{ "name": "a", "variables": variables, "create": { "User": [record] } }]);
    site.write("hashes.json", file.to_string());
    let hashes = &site.ok("recipes resolve hashes.json a").await.json()["User"][0];
    let mut python = Command::new(repository().join(".venv/bin/python"));
    python.args(["-c", VERIFY, password, &hashes.to_string()]);
    site.spawn(&mut python).output().await.exits(0);
}
