use serde_json::json;

use super::is_in_event;

#[test]
fn a_quote_has_whole_words_and_numbers_in_their_order() {
    let event = json!({
        "state": "unpaid", "paid": false, "sent": true, "total": 1200, "change": -5.25, "ids": [1, 2], "rest": [],
        "page": "<h1>Caf&eacute; <b>M&#252;ller</b></h1>\nSum: 1,500 non-refundable 注文は完了しました",
    });
    for quote in [
        r#"{ "state": "UNPAID", "total": 1200 }"#,
        "Café Müller … Sum",
        r"M&#252;ller</b></h1>\nSum: 1,500",
        "ids: [1, 2]",
        r#""ids":[1,2],"rest":[]"#,
        "-5.25",
        "完了",
    ] {
        assert!(is_in_event(quote, &event), "{quote}");
    }
    for quote in [
        r#""state": "paid""#,
        r#""paid": true"#,
        r#""ids": []"#,
        "120",
        "500",
        "5.25",
        "-5",
        "refundable",
        "eacute",
        "了完",
    ] {
        assert!(!is_in_event(quote, &event), "{quote}");
    }
}

#[test]
fn a_quote_keeps_its_fields_in_one_object_and_with_their_values() {
    let orders = json!([
        { "item": "Teapot", "paid": false, "sent": true, "gift": { "to": "Ada", "wrapped": true } },
        { "item": "Kettle", "count": 2, "paid": true, "late": false },
    ]);
    for (quote, is_true) in [
        (r#"{"item": "Kettle", "paid": true}"#, true),
        (r#""item": "Teapot", "sent": true"#, true),
        (r#"[{"item": "Teapot", …}, {"item": "Kettle"}]"#, true),
        (r#""gift": {"wrapped": true}"#, true),
        (r#""wrapped":true}},{"item":"Kettle""#, true),
        ("Teapot, Kettle", true),
        ("late", true),
        (r#"{"item": "Teapot", "paid": true}"#, false),
        (r#""item": "Teapot", "paid": true"#, false),
        (r#"{"item": "Teapot", "wrapped": true}"#, false),
        (r#""sent" ... false"#, false),
        (r#""late" ... true"#, false),
        ("true, late", false),
        ("Kettle, Teapot", false),
    ] {
        // An actor may give a body as JSON, or as its text.
        for event in [
            json!({ "body": orders }),
            json!({ "body": orders.to_string() }),
        ] {
            assert_eq!(is_in_event(quote, &event), is_true, "{quote} in {event}");
        }
    }
}

#[test]
fn a_quote_keeps_signs_and_does_not_part_what_a_reader_sees_as_one() {
    for (event, right, wrong) in [
        ("Owes -$50.00", "owes -50.00", "$50.00"),
        ("Owes −50", "-50", "50"),
        ("stock < 5", "stock <5", "stock > 5"),
        ("stock <= 5", "stock <= 5", "stock < 5"),
        ("Total: $50", "Total 50", "€50"),
        ("rate .5", "rate 0.5", "5"),
        ("1\u{202f}200 €", "1 200 €", "200 €"),
        ("un&shy;paid", "unpaid", "paid"),
        ("<b>un</b>paid", "unpaid", "paid"),
        ("non\u{2011}refundable", "non-refundable", "refundable"),
        ("Total 5", "<b>Total</b> 5", "<b>Total</b> 50"),
        ("Tea<b>pot</b> paid", "Teapot paid", "pot paid"),
        (
            "<td>1</td><td>20</td><a>Home</a><a>Orders</a>",
            "20 Home Orders",
            "120",
        ),
        (
            "<a class='unpaid' href='/1.pdf'>Tea</a>",
            "/1.pdf",
            "<a class='paid'>Tea</a>",
        ),
        ("ids [1,200]", "[1, 200]", "1,200"),
    ] {
        let event = json!(event);
        assert!(is_in_event(right, &event), "{right} in {event}");
        assert!(!is_in_event(wrong, &event), "{wrong} in {event}");
    }
}

#[test]
fn a_value_with_no_words_can_be_quoted_and_takes_no_others_value() {
    let event = json!({ "action": "Open", "url": "/", "status": 200, "page": "Hello" });
    for quote in [
        &event.to_string(),
        r#""url": "/", "page": "Hello""#,
        r#""action": "Open", "url": "/""#,
    ] {
        assert!(is_in_event(quote, &event), "{quote}");
    }
    assert!(!is_in_event(r#""url" ... "Hello""#, &event));
}
