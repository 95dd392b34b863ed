//! Contracts against pages and forms, as a browser meets them.

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::{AppendHeaders, Html, Redirect};
use axum::routing::post;

use super::*;

/// `{"stock": 3}`.
const GZIPPED: &[u8] = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xab\x56\x2a\x2e\xc9\x4f\xce\x56\xb2\x52\x30\xae\x05\x00\xc7\x28\x6f\x57\x0c\x00\x00\x00";

async fn web_app() -> String {
    let login_page = async || {
        let cookies = [
            ("set-cookie", "csrf=PLANTED%3Dcookie; Path=/"),
            ("set-cookie", "step=1; Path=/login"),
        ];
        (
            AppendHeaders(cookies),
            Html("<form><input name=csrf value=PLANTED-field></form>"),
        )
    };
    let log_in = async |headers: HeaderMap, form: String| {
        assert_eq!(
            (form.as_str(), headers["x-csrf"].as_bytes()),
            ("csrf=PLANTED-field", &b"PLANTED=cookie"[..])
        );
        (
            [("set-cookie", "sid=PLANTED-session; Path=/")],
            Redirect::to("shop/home"),
        )
    };
    let home = async |headers: HeaderMap| {
        let cookies = headers["cookie"].to_str().unwrap();
        Html(format!(
            "<h1>Orders</h1><li>Kettle<li>Teapot<p>{cookies}</p><a href='list?page=1'>No. 17</a>"
        ))
    };
    let list = async |uri: Uri| {
        (
            [("link", r#"<?page=9>; rel=last, <?page=2>; rel="next""#)],
            uri.to_string(),
        )
    };
    let latin = async || {
        (
            [("content-type", "text/plain; charset=iso-8859-1")],
            &b"Caf\xe9"[..],
        )
    };
    let router = Router::new()
        .route("/login", get(login_page).post(log_in))
        .route("/shop/home", get(home))
        .route("/shop/list", get(list))
        .route("/latin", get(latin))
        .route(
            "/gzip",
            get(async || ([("content-encoding", "gzip")], GZIPPED)),
        )
        .route("/moved", post(async || Redirect::temporary("/echo")))
        .route(
            "/echo",
            any(async |method: Method, body: String| format!("{method} {body}")),
        )
        .route("/loop", get(async || Redirect::to("loop")))
        .route("/away", get(async || Redirect::to("http://127.0.0.1:1/")));
    setpiece_testing::serve(router).await
}

const LOG_IN: &str = r#"name: web
steps:
  - path: /login
    extract: { field: "css:input[name=csrf]@value", header: "cookie:csrf" }
  - method: POST
    path: /login
    headers: { X-Csrf: "{{header}}", Cookie: lang=de }
    form: { csrf: "{{field}}" }
    followRedirects: true
"#;

#[tokio::test]
async fn a_form_login_leads_on_through_pages_and_links() {
    let rest = r#"    expectHtml:
      css:h1: Orders
      css:li: { length: 2, contains: Teapot, not: { contains: Cup } }
      css:p: csrf=PLANTED%3Dcookie; sid=PLANTED-session; lang=de
      css:.error: { exists: false }
    extract: { list: "css:a@href", number: 'regex:No\. (\d+)' }
  - { path: "{{list}}", expectBody: "/shop/list?page=1", extract: { next: "link:next" } }
  - { path: "{{next}}", expectBody: "/shop/list?page=2" }
  - { method: POST, path: /moved, body: "n{{number}}", followRedirects: true, expectBody: POST n17 }
  - { path: /latin, expectBody: Café }
  - { path: /gzip, expectHeaders: { content-encoding: gzip, content-length: 32 }, expectJson: { $.stock: 3 } }
"#;
    run(&web_app().await, &format!("{LOG_IN}{rest}"), "")
        .await
        .exits(0);
}

#[tokio::test]
async fn a_web_step_fails_with_its_cause_and_shows_no_cookie_or_token() {
    let url = web_app().await;
    for (rest, cause) in [
        (
            "    expectHtml: { 'css:li': { not: { contains: Teapot } } }",
            "css:li is wrong",
        ),
        (
            "    expectBody: { not: { contains: Teapot } }",
            "not something that contains \"Teapot\"",
        ),
        (
            "  - { path: /gzip, expectHtml: { 'css:li': { exists: false } } }",
            "the body is not HTML",
        ),
        (
            "  - { path: /loop, followRedirects: true }",
            "more than 20 times",
        ),
        (
            "  - { path: /away, followRedirects: true }",
            "not the base URL's origin",
        ),
    ] {
        let failed = run(&url, &format!("{LOG_IN}{rest}"), "")
            .await
            .exits(1)
            .says(cause);
        assert!(!failed.stdout.contains("PLANTED"), "{failed:?}");
    }
}

#[tokio::test]
async fn files_are_sent_byte_for_byte_from_beside_the_contract() {
    let received = Arc::<Mutex<Vec<(String, Bytes)>>>::default();
    let noted = received.clone();
    let note = async move |headers: HeaderMap, body: Bytes| {
        noted
            .lock()
            .unwrap()
            .push((headers["content-type"].to_str().unwrap().to_owned(), body));
    };
    let url = setpiece_testing::serve(Router::new().fallback(note)).await;
    let site = Site::new(Engine::Sqlite).await;
    let logo = b"\x89PNG\r\n{{runId}}\0";
    site.write("api/logo.png", logo);
    site.write(
        "api/upload.yaml",
        r#"name: upload
headers: { Content-Type: application/x-own }
steps:
  - { method: PUT, path: /, bodyFile: logo.png }
  - method: POST
    path: /
    multipart:
      password: PLANTED
      'a"b': [{ file: logo.png }, { text: 01, filename: "x\n.txt" }]
    expect: 201
"#,
    );
    let failed = site
        .run(&format!("contract run api --base-url {url}"))
        .await
        .exits(1);
    failed.says(r#"--form-string 'password=[redacted]' -F 'a"b=@"api/logo.png";filename="logo.png";type=image/png'"#);
    site.run("contract save api/upload.yaml")
        .await
        .exits(2)
        .says("contracts/logo.png");

    let received = received.lock().unwrap();
    assert_eq!(
        received[0],
        ("application/x-own".into(), Bytes::from_static(logo))
    );
    let boundary = received[1]
        .0
        .strip_prefix("multipart/form-data; boundary=")
        .unwrap();
    let start = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
    let expected = [
        format!("{start}\"password\"\r\n\r\nPLANTED\r\n").as_bytes(),
        format!("{start}\"a%22b\"; filename=\"logo.png\"\r\nContent-Type: image/png\r\n\r\n").as_bytes(),
        logo,
        format!("\r\n{start}\"a%22b\"; filename=\"x%0A.txt\"\r\nContent-Type: text/plain\r\n\r\n01\r\n--{boundary}--\r\n").as_bytes(),
    ]
    .concat();
    assert_eq!(received[1].1, expected);
}
