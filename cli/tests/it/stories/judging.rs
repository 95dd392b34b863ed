//! Verdicts, and what happens when the model gives none.

use setpiece_testing::model::Turn;

use super::*;

const PRINTS: &str = r#"echo '["paid", "charged twice"]'"#;

#[tokio::test]
async fn an_anti_pattern_overrides_met_criteria_under_either_rule() {
    let (site, _model, _) = stage().await;
    story(
        &site,
        "all-met",
        "Pay",
        &["shows paid"],
        "anti_patterns: [shows refund]",
    );
    story(
        &site,
        "half-met",
        "Pay",
        &["shows paid", "shows receipt"],
        "",
    );
    story(
        &site,
        "lenient",
        "Pay",
        &["shows paid", "shows receipt"],
        "judge_config: { require: Any }",
    );
    story(&site, "none-met", "Pay", &["shows receipt"], "");
    story(
        &site,
        "spoilt",
        "Pay",
        &["shows paid"],
        "anti_patterns: [shows charged twice]\njudge_config: { strict_mode: false }",
    );
    let run = format!("story run --runs 1 --json {}", actor(&site, PRINTS));
    let summary = site.run(&run).await.exits(1).json();
    let expected = [
        "all-met passed 1/1",
        "half-met failed 0/1",
        "lenient passed 1/1",
        "none-met failed 0/1",
        "spoilt failed 0/1",
    ];
    assert_eq!(
        (scores(&summary), &summary["domains"]["shop"]["value"]),
        (expected.map(String::from).into(), &json!(0.4))
    );
    let shortfall = &summary["stories"][4]["shortfalls"][0];
    assert_eq!(
        (
            &shortfall["isAntiPattern"],
            &shortfall["event"],
            &shortfall["line"]
        ),
        (&json!(true), &json!(2), &json!(8))
    );
    let any = scores(
        &site
            .run(&format!("{run} --require any"))
            .await
            .exits(1)
            .json(),
    );
    assert_eq!(
        any,
        expected.map(|score| score.replace("half-met failed 0", "half-met passed 1"))
    );
}

#[tokio::test]
async fn nonsense_and_outages_give_exit_code_3_no_verdict_and_leave_no_instance() {
    let (mut site, endpoint) = Site::with_app(Engine::Sqlite).await;
    story(
        &site,
        "pay",
        "Pay",
        &["shows paid"],
        "anti_patterns: [shows refund]",
    );
    let run = format!(
        "story run --runs 2 --json --scenario standard {}",
        actor(&site, PRINTS)
    );
    site.run(&run).await.exits(3).says("SETPIECE_LLM_URL");
    assert!(endpoint.calls("up").is_empty());

    let model = Model::start(&mut site).await;
    let both = |answer: Value| {
        Turn::Say(json!({ "statement_1": answer, "statement_2": answer }).to_string())
    };
    let fine = json!({ "quote": "Paid…", "reason": "Seen", "event": 1, "is_true": true });
    let choice = |choice: Value| Turn::Reply(200, json!({ "choices": [choice] }));
    for (turn, cause) in [
        (Turn::Say("Satisfactory!".into()), "makes no sense"),
        (
            Turn::Say(json!({ "statement_1": fine }).to_string()),
            "lacks `statement_2`",
        ),
        (
            both(json!({ "quote": "Paid…", "reason": "Seen", "event": 1, "is_true": "yes" })),
            "expected a boolean",
        ),
        (
            both(json!({ "quote": "", "reason": "Seen", "event": 3, "is_true": true })),
            "cites event 3",
        ),
        (
            both(json!({ "quote": " ", "reason": "Seen", "event": 1, "is_true": true })),
            "quotes no event",
        ),
        (
            both(json!({ "quote": "paid", "reason": "Seen", "event": 0, "is_true": true })),
            "quotes no event",
        ),
        (
            both(json!({ "quote": "paid", "reason": "Seen", "event": 2, "is_true": false })),
            "not in the event",
        ),
        (
            choice(json!({ "finish_reason": "length", "message": { "content": "{}" } })),
            "cut off",
        ),
        (
            choice(json!({ "message": { "content": null, "refusal": "No" } })),
            "refused",
        ),
        (Turn::Reply(200, json!("<html>")), "no message"),
        (
            Turn::Reply(400, json!({ "error": { "message": "too long" } })),
            "too long",
        ),
        (Turn::Reply(503, json!({})), "503"),
    ] {
        model.transcript().then = Some(turn);
        let summary = site.run(&run).await.exits(3).says(cause).json();
        assert_eq!(
            (scores(&summary), &summary["stories"][0]["satisfaction"]),
            (vec!["pay error 0/0".into()], &Value::Null)
        );
    }
    site.set("SETPIECE_LLM_KEY", "PLANTED-wrong")
        .run(&run)
        .await
        .exits(3)
        .says("Incorrect key: [redacted]");
    site.set(
        "SETPIECE_LLM_URL",
        format!("http://127.0.0.1:{}", setpiece_testing::free_port()),
    )
    .set("SETPIECE_LLM_RETRIES", 1);
    let before = endpoint.calls("up").len();
    site.run("story run --runs 50 -j 2 --scenario standard")
        .await
        .exits(3)
        .says("no verdict for 50: the model cannot be reached");
    assert_eq!(
        (endpoint.calls("up").len() - before, endpoint.live()),
        (2, vec![])
    );
    assert!(
        site.json("story history pay")
            .await
            .as_array()
            .unwrap()
            .is_empty()
    );
}

#[tokio::test]
async fn a_missing_verdict_hides_no_failure_and_counts_as_no_pass() {
    let (site, model, _) = stage().await;
    let run = format!("story run --runs 10 --json {}", actor(&site, PRINTS));
    for (criterion, code, score) in [
        ("shows paid", 3, "pay error 9/9"),
        ("shows receipt", 1, "pay failed 0/9"),
    ] {
        story(&site, "pay", "Pay", &[criterion], "");
        model
            .transcript()
            .script
            .push_back(Turn::Reply(413, json!({})));
        assert_eq!(scores(&site.run(&run).await.exits(code).json()), [score]);
    }
}

#[tokio::test]
async fn passing_trouble_is_ridden_out_and_calls_are_bounded() {
    let (site, model, _) = stage().await;
    story(
        &site,
        "pay",
        "Pay",
        &["shows paid"],
        "judge_config: { model: opus, system_prompt: Mind the money. }",
    );
    let run = format!("story run {}", actor(&site, PRINTS));
    let fixed = json!({ "error": { "param": "temperature", "code": "unsupported_value" } });
    let fenced = r#"```json
{"statement_1": {"quote": "Paid…", "reason": "Seen", "event": 1, "is_true": true}}
```"#;
    let turns = [
        Turn::Reply(429, json!({})),
        Turn::Reply(400, fixed),
        Turn::Reply(500, json!({})),
        Turn::Say("Hm".into()),
        Turn::Say(fenced.into()),
    ];
    model.transcript().script.extend(turns);
    site.ok(&format!("{run} --runs 1"))
        .await
        .says("200 tokens in, 20 out");
    let requests = std::mem::take(&mut model.transcript().requests);
    assert_eq!(
        requests
            .iter()
            .map(|it| it["temperature"].as_f64())
            .collect::<Vec<_>>(),
        [Some(0.0), Some(0.0), None, None, None]
    );
    assert!(
        requests[0]["model"] == "scripted"
            && requests[0]["response_format"]["json_schema"]["strict"] == true
    );
    assert!(
        requests[0]["messages"][0]["content"]
            .as_str()
            .unwrap()
            .starts_with("Mind the money.")
    );

    story(&site, "pay-too", "Pay", &["shows paid"], "");
    model.transcript().delay = std::time::Duration::from_millis(300);
    site.ok(&format!("{run} --runs 6 --jobs 3 --judge-model other"))
        .await;
    let transcript = model.transcript();
    assert!(
        (2..=3).contains(&transcript.most_at_once)
            && transcript.requests.iter().all(|it| it["model"] == "other")
    );
}

#[tokio::test]
async fn review_points_at_the_line_and_calibration_exposes_a_judge_that_always_says_no() {
    let (site, model, _) = stage().await;
    story(
        &site,
        "pay",
        "Pay",
        &["shows paid"],
        "anti_patterns:\n  - It works badly",
    );
    site.run("story review")
        .await
        .exits(1)
        .says("pay.scenario.yaml:9: too vague: It works badly")
        .says("no flaw in 1 of 2");
    edit(&site, "pay", "It works badly", "shows refund");
    site.ok("story review pay").await;

    let no = json!({ "quote": "", "reason": "Unseen", "event": 0, "is_true": false });
    model.transcript().then = Some(Turn::Say(
        json!({ "statement_1": no, "statement_2": no, "statement_3": no }).to_string(),
    ));
    let result = site.run("story calibrate --json").await.exits(1).json();
    assert_eq!(
        ["agreed", "falsePasses", "falseFailures", "noVerdict"]
            .map(|key| result[key].as_u64().unwrap()),
        [12, 0, 12, 0]
    );
    site.ok("story calibrate --min-agreement 0.5")
        .await
        .says("12 of 24 verdicts agree");
    assert!(
        model
            .heard("judgment")
            .iter()
            .all(|heard| !heard.contains("it works") && !heard.contains("truth"))
    );
    let own = setpiece_testing::repository().join("examples/stories/cases.yaml");
    let own = std::fs::read_to_string(own).unwrap();
    site.write("cases.yaml", &own);
    let with_own = "story calibrate --cases cases.yaml";
    site.run(with_own)
        .await
        .exits(1)
        .says("8 of 16 verdicts agree");
    site.write("cases.yaml", own.replacen("[true, false]", "[true]", 1));
    site.run(with_own)
        .await
        .exits(2)
        .says("cases.yaml:15: `truth` needs a value for each");

    model.transcript().then = Some(Turn::Reply(503, json!({})));
    for command in ["story calibrate", "story review"] {
        site.run(command).await.exits(3).says("503");
    }
}

#[tokio::test]
async fn one_storys_missing_model_does_not_stop_the_others() {
    let (site, model, _) = stage().await;
    story(
        &site,
        "a",
        "Pay",
        &["shows paid"],
        "judge_config: { model: gone }",
    );
    story(&site, "b", "Pay", &["shows paid"], "");
    model
        .transcript()
        .script
        .push_back(Turn::Reply(404, json!({})));
    let summary = site
        .run(&format!(
            "story run --runs 2 --json {}",
            actor(&site, PRINTS)
        ))
        .await
        .exits(3)
        .json();
    assert_eq!(scores(&summary), ["a error 0/0", "b passed 2/2"]);
}

#[tokio::test]
async fn nothing_is_proved_absent_from_a_body_that_was_cut() {
    let (site, model, app) = stage().await;
    let answer = |is_true, depends_on_cut: Value| {
        let event = json!({ "event": 1, "quote": "GET /long", "reason": "Seen", "is_true": is_true, "depends_on_cut": depends_on_cut });
        let unseen = json!({ "event": 0, "quote": "", "reason": "Unseen", "is_true": false, "depends_on_cut": false });
        Turn::Say(json!({ "statement_1": event, "statement_2": unseen }).to_string())
    };
    let anti_pattern = "anti_patterns: [A Teapot is listed]";
    for (criterion, more, turn, flags, code) in [
        ("The list is shown", "", answer(true, json!(false)), "", 0),
        ("The list is shown", "", answer(true, json!(true)), "", 3),
        ("The list is shown", "", answer(true, Value::Null), "", 3),
        (
            "The list has no Teapot",
            "",
            answer(true, json!(false)),
            "",
            3,
        ),
        (
            "The list has a Teapot",
            "",
            answer(false, json!(true)),
            "",
            3,
        ),
        (
            "The list is shown",
            anti_pattern,
            answer(true, json!(false)),
            "",
            3,
        ),
        (
            "The list is shown",
            anti_pattern,
            answer(false, json!(false)),
            "",
            1,
        ),
        (
            "The list has no Teapot",
            anti_pattern,
            answer(true, Value::Null),
            " --max-body 9000",
            0,
        ),
    ] {
        story(&site, "list", "GET /long", &[criterion], more);
        model
            .transcript()
            .script
            .extend([Turn::Usual, Turn::Usual, turn]);
        let output = site
            .run(&app.run(&format!("--runs 1{flags}")))
            .await
            .exits(code);
        assert_eq!(
            output.stdout.contains("--max-body"),
            code == 3,
            "{output:?}"
        );
    }
}

#[tokio::test]
async fn citing_another_event_proves_nothing_absent_from_a_cut_body() {
    let (site, model, app) = stage().await;
    story(&site, "list", "Cancel", &["The list has no Teapot"], "");
    let act = |action, path| {
        Turn::Say(json!({ "thought": "", "action": action, "path": path }).to_string())
    };
    let finding = json!({ "event": 1, "quote": "DELETE /teapot", "reason": "Gone", "is_true": true, "depends_on_cut": false });
    model.transcript().script.extend([
        act("DELETE", "/teapot"),
        act("GET", "/long"),
        act("FINISH", ""),
        Turn::Say(json!({ "statement_1": finding }).to_string()),
    ]);
    let output = site.run(&app.run("--runs 1")).await;
    output.exits(3).says("--max-body");
}

#[tokio::test]
async fn a_model_is_asked_again_without_what_it_refuses_in_whatever_words() {
    let (site, model, _) = stage().await;
    story(
        &site,
        "pay",
        "Pay",
        &["shows paid"],
        "judge_config: { max_tokens: 500 }",
    );
    let answer = json!({ "statement_1": { "quote": "paid", "reason": "Seen", "event": 1, "is_true": true } });
    let parts = json!([{ "type": "text", "text": "<think>{\"a\": 1}</think>Here: " }, { "type": "text", "text": answer.to_string() }]);
    model.transcript().script.extend([
        Turn::Reply(400, json!("Use 'max_completion_tokens' instead")),
        Turn::Reply(422, json!({ "detail": "Sampling is fixed for this model" })),
        Turn::Reply(
            200,
            json!({ "choices": [{ "message": { "content": parts } }] }),
        ),
    ]);
    site.ok(&format!(
        "story run --runs 2 --jobs 1 {}",
        actor(&site, PRINTS)
    ))
    .await;
    let sent = |it: &Value| {
        json!([
            it["temperature"],
            it["max_tokens"],
            it["max_completion_tokens"]
        ])
    };
    assert_eq!(
        model
            .transcript()
            .requests
            .iter()
            .map(sent)
            .collect::<Value>(),
        json!([
            [0.0, 500, null],
            [0.0, null, 500],
            [null, null, 500],
            [null, null, 500]
        ])
    );
}
