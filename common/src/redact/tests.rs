use serde_json::json;

use super::{MASK, Redactor};

#[test]
fn credentials_are_masked_by_key_and_wherever_they_are_repeated() {
    let reply = json!({
        "auth": {"cookies": [{"name": "sid", "value": "cookie-1"}], "headers": {"X-Login": "Bearer head-1"}},
        "refs": {"Session": [{"id": "head-1", "user": "u1"}], "User": [{"id": "u1", "api_key": 12345, "note": "has cookie-1"}]},
        "refsToken": "token-1",
    });
    let masked = json!({
        "auth": {"cookies": [{"name": "sid", "value": MASK}], "headers": {"X-Login": MASK}},
        "refs": {"Session": [{"id": MASK, "user": "u1"}], "User": [{"id": "u1", "api_key": MASK, "note": format!("has {MASK}")}]},
        "refsToken": MASK,
    });
    assert_eq!(Redactor::default().json(reply), masked);
}

#[test]
fn a_handle_stays_the_same_and_leads_back_to_its_secret() {
    let mut redactor = Redactor::with_handles();
    let first =
        redactor.json(json!({ "password": "secret", "pin": 42, "csrfToken": "abcdefghijklm" }));
    assert_eq!(
        first,
        json!({ "password": "{{secret.1}}", "pin": "{{secret.2}}", "csrfToken": "{{secret.3}}" })
    );
    let again = redactor.json(json!({ "abcdefghijklm": "is abcdefghijklm, 42" }));
    assert_eq!(again, json!({ "{{secret.3}}": "is {{secret.3}}, 42" }));
    assert_eq!(
        redactor.revealed(),
        json!({ "1": "secret", "2": "42", "3": "abcdefghijklm" })
    );
}

#[test]
fn an_error_that_quotes_its_input_gives_nothing_away() {
    let mut redactor = Redactor::default();
    redactor.learn(br#"{"create":{"User":[{"password":"correct horse"}]}}"#);
    assert_eq!(
        redactor.text("bad password correct horse"),
        "bad password [redacted]"
    );
    assert_eq!(
        redactor.text("[type=missing, input_value={'pa...ct hor'}, input_type=dict]"),
        "[type=missing, input_value=[redacted], input_type=dict]"
    );
    assert_eq!(
        redactor.text(r#"{"refsToken":"cut-off-he"#),
        r#"{"refsToken":"[redacted]"#
    );
}

#[test]
fn lists_of_secrets_are_masked_and_their_records_can_still_be_found() {
    let refs = json!({
        "tokens": [{"id": "0123456789abcdef", "value": "tok-1", "expires": "2030-01-01T00:00:00Z"}, "tok-2"],
        "secrets": [{"name": "stripe", "value": {"live": "sk-1"}, "blob": "c2VjcmV0LXNlY3JldA", "uses": 3}],
        "apiKeys": ["key-1"],
        "note": "tok-1 tok-2 sk-1 key-1",
    });
    let masked = json!({
        "tokens": [{"id": "0123456789abcdef", "value": MASK, "expires": "2030-01-01T00:00:00Z"}, MASK],
        "secrets": [{"name": "stripe", "value": {"live": MASK}, "blob": MASK, "uses": 3}],
        "apiKeys": [MASK],
        "note": format!("{MASK} {MASK} {MASK} {MASK}"),
    });
    assert_eq!(Redactor::default().json(refs), masked);
}

#[test]
fn a_url_keeps_all_but_its_secrets() {
    let refs = json!([
        "postgres://ada:p%40ss-1@db:5432/shop",
        "the password is p@ss-1",
        "redis://:pw@cache",
        "https://shop.test/in?next=home&token=magic-1",
        "http://shop.test:3000?email=ada@shop.test",
    ]);
    let masked = json!([
        "postgres://ada:[redacted]@db:5432/shop",
        "the password is [redacted]",
        "redis://:[redacted]@cache",
        "https://shop.test/in?next=home&token=[redacted]",
        "http://shop.test:3000?email=ada@shop.test",
    ]);
    assert_eq!(Redactor::default().json(refs), masked);
}

#[test]
fn a_logins_username_and_path_are_masked_but_a_cookies_path_is_not() {
    let reply = json!({
        "auth": {
            "credentials": {"username": "admin", "email": "ada@shop.test"},
            "path": "/in/0123456789abcdef",
            "cookies": [{"name": "sid", "path": "/shop"}],
        },
        "refs": {"role": "admin", "link": "https://shop.test/in/0123456789abcdef"},
    });
    let masked = json!({
        "auth": {
            "credentials": {"username": MASK, "email": "ada@shop.test"},
            "path": MASK,
            "cookies": [{"name": "sid", "path": "/shop"}],
        },
        "refs": {"role": "admin", "link": "https://shop.test[redacted]"},
    });
    assert_eq!(Redactor::default().json(reply), masked);
}

#[test]
fn a_long_secret_is_masked_even_if_it_is_cut_short() {
    let mut redactor = Redactor::default();
    redactor.learn_text(&"é".repeat(100_000));
    let quoted = format!("bad token {}è", "é".repeat(99_000));
    assert_eq!(redactor.text(&quoted), "bad token [redacted]è");
}

#[test]
fn a_secret_is_masked_however_it_is_escaped() {
    for (secret, escaped) in [
        ("s3cr*t-Horse9", "s3cr%2At-Horse9"),
        ("Tr0ub~dor&3xx", "Tr0ub~dor%263xx"),
        ("Tr0ub~dor&3xx", "Tr0ub%7Edor%263xx"),
        ("Tr0ub~dor&3xx", "Tr0ub~dor&#38;3xx"),
        ("Tr0ub~dor&3xx", "Tr0ub~dor&amp;3xx"),
        ("it's <a>!", "it's%20%3Ca%3E!"),
        ("it's <a>!", "it&#x27;s &lt;a&gt;!"),
        ("say\"when", "say%5C%22when"),
    ] {
        let mut redactor = Redactor::default();
        redactor.learn_text(secret);
        assert_eq!(redactor.text(escaped), MASK, "{escaped}");
    }
}

#[test]
fn a_form_and_a_relative_link_keep_all_but_their_secrets() {
    for text in [
        "access_token=SECRET&scope=repository",
        "/cb?sort_key=name&access_token=SECRET",
        "<a href='reset?a=1&amp;token=SECRET'>",
    ] {
        let sent = text.replace("SECRET", "gho_0123456789");
        let mut redactor = Redactor::default();
        redactor.learn_parameters(&sent);
        assert_eq!(redactor.text(&sent), text.replace("SECRET", MASK));
    }
}
