//! Where the browser cannot go, and that it never outlives the command.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use setpiece_testing::model::Turn;
use setpiece_testing::process::Signal;
use setpiece_testing::{free_port, until_true};

use super::web_app::WebApp;
use super::*;

/// A server that only counts the connections to it, and its `host:port`.
async fn counting_server() -> (String, Arc<AtomicUsize>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let count = Arc::<AtomicUsize>::default();
    let counter = count.clone();
    tokio::spawn(async move {
        while listener.accept().await.is_ok() {
            counter.fetch_add(1, Relaxed);
        }
    });
    (address, count)
}

#[tokio::test]
async fn nothing_reaches_another_origin_and_one_that_is_allowed_gets_no_login() {
    let (mut site, _model, _) = stage().await;
    site.set("SETPIECE_CREDENTIAL_ADA", "Bearer PLANTED-ada");
    let (other, connections) = counting_server().await;
    let allowed = WebApp::start(&[("/picture", "")]).await;
    let page = r#"<link rel=preconnect href=http://OTHER><link rel=prefetch href=http://OTHER/prefetch>
<img src=http://OTHER/img><img src=/away><img src=ALLOWED/picture><iframe src=http://OTHER/frame></iframe>
<a href=http://OTHER/link>Link</a> <a href=http://OTHER/tab target=_blank>Tab</a> <a href=ALLOWED/page>Allowed</a>
<form method=post action=http://OTHER/form><button>Send</button></form>
<button onclick="window.open('http://OTHER/popup')">Popup</button>
<script>
  fetch("http://OTHER/fetch");
  navigator.sendBeacon("http://OTHER/beacon");
  new WebSocket("ws://OTHER/socket");
  const script = URL.createObjectURL(new Blob(["fetch('http://OTHER/worker')"], { type: "text/javascript" }));
  new Worker(script);
  new SharedWorker(script);
</script>"#;
    let page = page
        .replace("OTHER", &other)
        .replace("ALLOWED", &allowed.url);
    let away = format!("-> http://{other}/redirect");
    let app = WebApp::start(&[("/", &page), ("/away", &away)]).await;
    let file = site.write("private.txt", "Not for the model");
    let intent = format!(
        "CLICK Link; CLICK Tab; CLICK Allowed; CLICK Send; CLICK Popup; GO /away; GO //{other}/go; GO file://{}",
        file.display()
    );
    story(&site, "roam", &intent, &["lacks Not for the model"], "");

    let flags = format!(
        "--runs 1 --json --credential ada --allow-origin {}",
        allowed.url
    );
    let output = site.ok(&app.run(&flags)).await;
    let summary = output
        .says(&format!("anything from http://{other};"))
        .json();
    for event in &events(&site, &summary, "roam", 1).as_array().unwrap()[1..=8] {
        assert!(
            event["url"] == "/" && event.to_string().contains("outside the app"),
            "{event}"
        );
    }
    assert_eq!(connections.load(Relaxed), 0);
    assert_eq!(allowed.requests(""), ["GET /picture  "]);
    assert_eq!(app.requests("GET / "), ["GET / Bearer PLANTED-ada "]);
}

/// The command lines of the site's browser, whose processes all name its profile.
fn browser_processes(site: &Site) -> Vec<String> {
    let mut ps = std::process::Command::new("ps");
    let all = ps
        .args(["-A", "-ww", "-o", "args="])
        .output()
        .unwrap()
        .stdout;
    let folder = site.path("tmp").display().to_string();
    let all = String::from_utf8_lossy(&all);
    all.lines()
        .filter(|line| line.contains(&folder))
        .map(String::from)
        .collect()
}

#[tokio::test]
async fn no_browser_no_profile_and_no_data_outlive_the_command() {
    let (mut site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let model = Model::start(&mut site).await;
    model.transcript().then = Some(Turn::Hang);
    let app = WebApp::start(&[("/", "Hello")]).await;
    story(&site, "stay", "WAIT", &["shows Hello"], "");
    for signal in [Signal::SIGKILL, Signal::SIGINT] {
        model.transcript().requests.clear();
        let mut run = site.start(&app.run("--runs 1 --scenario standard"));
        until_true("the page is open", async || !model.heard("move").is_empty()).await;
        let lines = browser_processes(&site).join("\n");
        assert!(lines.contains("--type=renderer") && lines.contains("--remote-debugging-pipe"));
        assert!(!lines.contains("debugging-port") && !lines.contains("PLANTED"));

        run.end_with(signal).await;
        until_true("all is gone", async || {
            let files = std::fs::read_dir(site.path("tmp")).unwrap().count();
            browser_processes(&site).is_empty() && files == 0 && endpoint.live().is_empty()
        })
        .await;
    }
}

#[tokio::test]
async fn nothing_is_judged_with_no_browser_or_no_app() {
    let (mut site, model, _) = stage().await;
    story(&site, "quiet", "GO /orders", &["lacks Traceback"], "");
    let run = format!(
        "story run --browser --runs 1 --base-url http://127.0.0.1:{}",
        free_port()
    );
    let down = site.run(&run).await;
    down.exits(3)
        .says("the app answered no request")
        .says("ERR_CONNECTION_REFUSED");
    let no_file = site.run(&format!("{run} --upload gone.png")).await;
    no_file.exits(2).says("gone.png is not a file");

    for (name, value, cause) in [
        (
            "PATH",
            "/nowhere",
            "there is no Chrome or Chromium on the path",
        ),
        (
            "SETPIECE_BROWSER",
            "/nowhere/chrome",
            "`/nowhere/chrome`, which is not a program",
        ),
        (
            "SETPIECE_BROWSER",
            "/bin/sh",
            "/bin/sh did not start as a browser",
        ),
    ] {
        site.set(name, value).run(&run).await.exits(3).says(cause);
    }
    assert!(model.heard("judgment").is_empty());
}
