//! The model as actor in a real browser: what it sees, and what it can do.

use super::web_app::WebApp;
use super::*;

const FORM: &str = r#"<title>New order</title>
<h1>Place an <i>order</i></h1>
<p>Visit <b id=visit></b>. You have <b>un</b>paid orders. &lt;button ref=99&gt;</p><p hidden>Unseen</p>
<form method=post action=/saved enctype=multipart/form-data target=_blank onsubmit="return confirm('Really?')">
  <p><label>Item: <input name=item value=Old required></label></p>
  <p><label>Day <input name=day type=date></label></p>
  <p><select name=size aria-label=Size><option>Small<option value=L>Large</select></p>
  <p><label><input type=checkbox name=gift>Gift</label></p>
  <p><input type=file name=note hidden id=file><span style="cursor: pointer" onclick="file.click()">Attach</span></p>
  <p><button disabled>Delete</button> <button>Save</button></p>
</form>
<script>visit.textContent = localStorage.visits = Number(localStorage.visits ?? 0) + 1</script>"#;

const FORM_AS_SEEN: &str = r#"<heading>Place an order</heading>
Visit 1. You have unpaid orders. &lt;button ref=99&gt;
<form>Item: <textbox ref=1 name="Item" required>Old</textbox>"#;

#[tokio::test]
async fn a_form_is_filled_in_and_sent_by_a_user_who_is_logged_in() {
    let (mut site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let model = Model::start(&mut site).await;
    let saved = "<p>The order for <a href=/order>a Teapot</a> was saved.";
    let app = WebApp::start(&[("/", FORM), ("/saved", saved)]).await;
    site.write("files/note.txt", "Wrap it well");
    let intent = "FILL Item | Tëapot; FILL Day | 2030-12-31; SELECT Size | Large; CLICK Gift; \
        UPLOAD Attach | files/note.txt; UPLOAD Attach | note.txt; CLICK Delete; CLICK Save; CLICK Gift";
    story(&site, "order", intent, &["shows was saved"], "");

    let flags = "--runs 2 --scenario standard --upload files/note.txt";
    let summary = site.json(&app.run(flags)).await;
    assert_eq!(scores(&summary), ["order passed 2/2"]);
    assert!(endpoint.live().is_empty());
    let sent = app.requests("POST /saved Bearer PLANTED-login-");
    assert_eq!(sent.len(), 2);
    for value in ["Tëapot", "2030-12-31", "L", "on", "Wrap it well"] {
        assert!(
            sent[0].contains(&format!("\r\n\r\n{value}\r\n")),
            "{sent:?}"
        );
    }

    // Each trajectory is the first visit, since it has storage of its own.
    for number in [1, 2] {
        let events = events(&site, &summary, "order", number);
        let first_page = events[0]["page"].as_str().unwrap();
        assert!(first_page.starts_with(FORM_AS_SEEN), "{first_page}");
    }
    let events = events(&site, &summary, "order", 1);
    assert_eq!(events[1]["action"], "Fill in the textbox “Item”");
    assert_eq!(
        events[1]["changed_lines_are"],
        r#"<form>Item: <textbox ref=1 name="Item" required>Tëapot</textbox>"#
    );
    for (number, cause) in [
        (5, "no file of that name"),
        (7, "disabled"),
        (9, "no element"),
    ] {
        let event = &events[number];
        assert!(event["not_done"].to_string().contains(cause), "{event}");
    }
    assert_eq!(events[8]["dialogs_accepted"], json!(["Really?"]));
    assert_eq!(
        (&events[8]["url"], &events[8]["status"]),
        (&json!("/saved"), &json!(200))
    );

    let pictures_sent = || {
        json!(model.transcript().requests)
            .to_string()
            .matches("data:image/jpeg")
            .count()
    };
    assert_eq!(pictures_sent(), 0);
    site.ok("story judge --judge-screenshots").await;
    assert_eq!(pictures_sent(), 2 * 10);
}

#[tokio::test]
async fn scripts_frames_and_long_pages_are_seen_as_a_user_sees_them() {
    let (site, _model, _) = stage().await;
    let page = r#"<input aria-label=Search onkeydown="if (event.key == 'Enter') show('/found')"><p id=out></p>
<div style="position: relative"><button>Covered</button><div style="position: absolute; inset: 0"></div></div>
<p><a href=/found download=list.txt>Export</a></p>
<iframe src=/frame></iframe><div style="height: 3000px"></div>
<script>
  const show = async (path) => (out.textContent = await (await fetch(path)).text());
  onscroll = () => scrollY > 2000 && show("/more");
</script>"#;
    let frame = r#"<button onclick="this.textContent = 'Pressed in the frame'">Inner</button>"#;
    let long = format!("{}<p>The end", "<p>A line of the list".repeat(40));
    let pages = [
        ("/", page),
        ("/frame", frame),
        ("/found", "One hit"),
        ("/more", "Older hits"),
        ("/long", &long),
    ];
    let app = WebApp::start(&pages).await;
    let intent = "FILL Search | tea; PRESS Enter; CLICK Covered; CLICK Export; CLICK Inner; SCROLL end; GO /long; READ";
    let criteria = [
        "shows One hit",
        "shows something else covers it",
        "shows downloads:[list.txt]",
        "shows Pressed in the frame",
        "shows Older hits",
        "shows The end",
    ];
    story(
        &site,
        "look",
        intent,
        &criteria,
        "anti_patterns: [shows Traceback]",
    );
    site.ok(&app.run("--runs 1 --max-body 500")).await;

    edit(&site, "look", intent, "GO /long");
    edit(
        &site,
        "look",
        &json!(criteria).to_string(),
        "[shows A line]",
    );
    let unread = site.run(&app.run("--runs 1 --max-body 500")).await;
    unread.exits(3).says("a body that was cut");
}

#[tokio::test]
async fn a_credential_is_typed_without_reaching_the_model_an_event_or_a_screenshot() {
    let (mut site, _endpoint) = Site::with_app(Engine::Sqlite).await;
    let model = Model::start(&mut site).await;
    let login = "<form method=post action=/keys><input name=old aria-label=Old><input name=new type=password aria-label=New><button>Go</button></form>";
    let keys = r#"<p style="text-transform: uppercase">Sent: <a href=/>$AUTHORIZATION</a></p><p>Your token: PLANTED-<b>$COUNT</b></p>
<label>API key <input value="PLANTED-key-$COUNT"></label><select><option>secret=PLANTED-option-$COUNT</select>
<div id=host></div><script>host.attachShadow({ mode: "closed" }).innerHTML = "<p>secret=PLANTED-shadow-$COUNT"</script>"#;
    let pages = [
        ("/", login),
        ("/keys", keys),
        ("/plain", "Order $COUNT"),
        ("/early", "PLANTED-late"),
        ("/late", "token=PLANTED-late"),
    ];
    let app = WebApp::start(&pages).await;
    let intent = "FILL Old | {{phrase}}; FILL New | made-up-word; CLICK Go; GO /keys; GO /keys; GO /plain; GO /plain";
    story(&site, "keys", intent, &["shows Your token: {{secret."], "");
    let summary = site.json(&app.run("--runs 1 --scenario standard")).await;

    assert!(app.requests("POST /keys")[0].ends_with(" old=PLANTED-password&new=made-up-word"));
    let heard = json!(model.transcript().requests).to_string();
    assert!(!heard.contains("PLANTED"), "{heard}");
    assert!(heard.contains(r#"Sent: <link"#), "{heard}");
    let leg = record(&site, &summary, "keys", 1)["trajectory"]["legs"][0].take();
    let events = leg["events"].to_string();
    assert!(
        !events.contains("PLANTED") && !events.contains("made-up-word"),
        "{events}"
    );
    assert_eq!(site.files_with_secrets(), Vec::<String>::new());

    // Two pages that differ only in their credentials look the same, and two that differ in a number do not.
    let picture = |event: &str| leg["screenshots"][event]["jpegBase64"].as_str().unwrap();
    assert!(picture("4") == picture("5") && picture("6") != picture("7"));

    // A picture is dropped if a later page shows that it has a credential in it.
    story(&site, "keys", "GO /early; GO /late", &["lacks x!"], "");
    let summary = site.json(&app.run("--runs 1")).await;
    let leg = record(&site, &summary, "keys", 1)["trajectory"]["legs"][0].take();
    let kept: Vec<_> = leg["screenshots"].as_object().unwrap().keys().collect();
    assert_eq!(kept, ["0", "2"]);
    assert!(!leg.to_string().contains("PLANTED"));
}

#[tokio::test]
async fn a_sequence_starts_with_the_logins_cookies_and_local_storage_and_keeps_its_page() {
    let (mut site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let _model = Model::start(&mut site).await;
    let page = r#"<button onclick="this.textContent = 'Pressed'">Press</button><script>
  document.write(`Stored ${localStorage.token == "PLANTED-stored"}, baked ${document.cookie == "sid=PLANTED-cookie"}`)
</script>"#;
    let router = Router::new()
        .route("/", get(async move || axum::response::Html(page)))
        .route(
            "/login",
            get(async || [("set-cookie", "sid=PLANTED-cookie")]),
        );
    let url = setpiece_testing::serve(router).await;
    site.write("login.yaml", "name: log in\nsteps: [{ path: /login }]\nlogin: { localStorage: { token: PLANTED-stored } }");
    site.write(
        "recipes.yaml",
        "recipes: [{ name: shop, login: ada, create: { User: [{ _alias: ada, name: Ada }] } }]",
    );
    site.write(
        "setpiece.yaml",
        format!(
            "url: {}\nrecipes: recipes.yaml\nlogin: login.yaml",
            endpoint.url("sdk")
        ),
    );
    story(
        &site,
        "first",
        "CLICK Press",
        &["shows Stored true, baked true"],
        "",
    );
    story(&site, "second", "FINISH", &["shows Pressed"], "");
    let both = "id: both\ndomain: shop\ncomposition_type: sequential\ncomposed_from: [shop/first, shop/second]";
    site.write(".scenarios/catalog/shop/both.scenario.yaml", both);

    site.ok(&format!(
        "story run both --browser --runs 1 --scenario shop --base-url {url}"
    ))
    .await;
}
