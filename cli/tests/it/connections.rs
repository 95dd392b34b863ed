//! HTTP connections: certificates, proxies, names and compression.

use serde_json::json;
use setpiece_testing::site::recipe;
use setpiece_testing::{Endpoint, Engine, Site, free_port};

use crate::programs::{program, start};

async fn site_with_recipes() -> Site {
    let site = Site::new(Engine::Sqlite).await;
    site.write("recipes.json", json!([recipe("standard")]).to_string());
    site
}

fn run_at(url: &str) -> String {
    format!("run standard --url {url} --recipes recipes.json -- true")
}

#[tokio::test]
async fn plain_http_needs_no_certificates_and_goes_through_the_proxy() {
    let (mut site, proxy) = (site_with_recipes().await, Endpoint::start().await);
    let no_certificates = site.write("empty.pem", "");
    site.set("SSL_CERT_FILE", no_certificates.display());
    site.set("HTTP_PROXY", proxy.url(""));
    site.ok(&run_at("http://app.test:3000/sdk")).await;
    assert_eq!(proxy.calls("down")[0].headers["host"], "app.test:3000");
}

#[tokio::test]
async fn a_name_under_localhost_is_this_machine() {
    let (site, endpoint) = (site_with_recipes().await, Endpoint::start().await);
    let host = format!("shop.localhost:{}", endpoint.port);
    site.ok(&run_at(&format!("http://{host}/sdk"))).await;
    assert_eq!(endpoint.calls("down")[0].headers["host"], host.as_str());
}

#[tokio::test]
async fn a_certificate_is_accepted_only_if_it_is_trusted_in_date_and_for_this_host() {
    // The server's certificate, the one in SSL_CERT_FILE, and why it is refused.
    let cases = [
        ("good", "good", None),
        ("issued", "authority", None),
        (
            "stranger",
            "good",
            Some("is not trusted; set SSL_CERT_FILE"),
        ),
        ("issued", "good", Some("is not trusted; set SSL_CERT_FILE")),
        (
            "good",
            "missing",
            Some("no trusted certificates were found"),
        ),
        ("other-host", "other-host", Some("not valid for name")),
        ("nameless", "nameless", Some("names no host")),
        ("for-clients", "for-clients", Some("is not for a server")),
        ("expired", "expired", Some("expired at 2021-01-01")),
        ("early", "early", Some("is not valid until 2098-01-01")),
    ];
    let mut site = Site::new(Engine::Sqlite).await;
    site.write("t.yaml", "name: t\nsteps:\n  - {path: /, expect: 204}\n");
    let mut making = start(&site, &["sh", &program("make-certificates.sh")]);
    making.output().await.exits(0);

    let ports = cases.map(|_| free_port());
    let mut words = vec!["node".to_owned(), program("tls-servers.js")];
    for ((served, ..), port) in cases.iter().zip(ports) {
        words.push(format!("{served}:{port}"));
    }
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let mut servers = start(&site, &words);
    servers.until_logged("listening").await;

    for ((_, trusted, refusal), port) in cases.into_iter().zip(ports) {
        site.set("SSL_CERT_FILE", format!("{trusted}.pem"));
        let line = format!("contract run t.yaml --base-url https://localhost:{port}");
        let output = site.run(&line).await;
        match refusal {
            Some(reason) => assert_ne!(output.says(reason).code, 0),
            None => _ = output.exits(0),
        }
    }
}

#[tokio::test]
async fn a_compressed_reply_keeps_its_token_and_is_limited_as_decoded() {
    let site = site_with_recipes().await;
    let port = free_port().to_string();
    let mut endpoint = start(&site, &["node", &program("compressing-endpoint.js"), &port]);
    endpoint.until_logged("listening").await;
    let run = |path: &str| run_at(&format!("http://127.0.0.1:{port}/{path}"));

    for path in [
        "gzip",
        "deflate",
        "bare-deflate",
        "brotli",
        "twice",
        "mislabelled",
    ] {
        site.ok(&run(path)).await;
        endpoint
            .until_logged(&format!("down with token-{path};"))
            .await;
    }
    site.run(&run("huge"))
        .await
        .exits(1)
        .says("reply_too_large");
}
