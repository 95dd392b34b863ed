//! The steps of the demo, and what is said about each.

use anyhow::{Result, ensure};
use axum::http::StatusCode;
use setpiece_client::{Client, EmbeddedService, Logins, UpRequest, acquire, tear_down};
use setpiece_common::http::Clients;
use setpiece_core::settings::Timings;
use setpiece_core::vault::{MasterKey, Secret, Vault};
use setpiece_queue::Role;
use setpiece_queue::use_cases::apps::{App, NewApp};
use setpiece_queue::use_cases::provision::InstanceRequest;
use setpiece_queue::use_cases::recipes::Upload;
use setpiece_store::{DatabaseUrl, Settings};
use tokio::net::TcpListener;
use url::Url;

use super::shop::Shop;
use crate::exit::{self, Code};
use crate::output::{self, count, print};
use crate::signals::Signals;

pub async fn demo() -> Result<Code> {
    let mut signals = Signals::catch()?;
    let scratch = tempfile::tempdir()?;
    let key = MasterKey::parse(MasterKey::generate().expose()).map_err(anyhow::Error::msg)?;
    let settings = Settings {
        database: DatabaseUrl::Sqlite(scratch.path().join("demo.db")),
        vault: Vault::new(key, []),
        key_home: None,
        timings: Timings::default(),
    };
    let service = EmbeddedService::start(&settings, Role::Command, output::reporter()).await?;
    let result = run_steps(service.client(), &mut signals).await;
    service.stop().await;
    result
}

async fn run_steps(client: &Client, signals: &mut Signals) -> Result<Code> {
    let secret = Secret::from(uuid::Uuid::new_v4().to_string());
    let shop = Shop::new(secret.expose());
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let base: Url = format!("http://{}", listener.local_addr()?).parse()?;
    tokio::spawn(axum::serve(listener, shop.router()).into_future());
    print(format_args!(
        "1. A sample shop is running, with an SDK endpoint at {base}api/autonoma"
    ));
    print_rows(&shop);

    let app = NewApp {
        name: "shop".into(),
        url: format!("{base}api/autonoma"),
        secret,
        headers: Default::default(),
        max_concurrent: None,
        max_live: None,
    };
    client.post(&[&"apps"]).json(&app).value::<App>().await?;
    let upload: Upload = client
        .post(&[&"apps", &app.name, &"recipes"])
        .json_bytes(include_bytes!("recipes.json").into())
        .value()
        .await?;
    let scenario = upload.scenarios[0].name.clone();
    print(format_args!(
        "2. A test run asks for the scenario `{scenario}`, and the queue has the shop create it"
    ));
    let request = UpRequest {
        app: app.name,
        body: InstanceRequest {
            scenario,
            ..Default::default()
        },
    };
    let Some(acquired) = acquire(client, &request, signals).await? else {
        return Ok(signals.exit_code());
    };
    acquired.ensure_up()?;
    let instance = &acquired.instance.value;
    print(format_args!(
        "   Instance {} is {}.",
        instance.id,
        instance.status_name()
    ));
    print_rows(&shop);

    print("3. The test logs in with the cookie that came back");
    let login = Logins::default().log_in(client, instance, None).await?;
    let cookie = login.cookie_header().unwrap_or_default();
    let status = visit(&base, &cookie).await?;
    ensure!(status.is_success(), "the login did not work");

    print("4. The run ends, and the queue has the shop remove it all");
    let gone = tear_down(client, instance.id).await?.value;
    print(format_args!(
        "   Instance {} is {}.",
        gone.id,
        gone.status_name()
    ));
    print_rows(&shop);
    print("5. The login is gone too");
    let status = visit(&base, &cookie).await?;
    ensure!(
        !status.is_success() && shop.rows().is_empty(),
        "the teardown left data behind"
    );

    print(
        "With your own app, in its repository:\n\n   export SETPIECE_SDK_SECRET=…   # the endpoint's shared secret",
    );
    print(
        "   setpiece run standard --url http://localhost:3000/api/autonoma -- npx playwright test",
    );
    Ok(exit::DONE)
}

fn print_rows(shop: &Shop) {
    let rows = shop.rows();
    print(format_args!(
        "   The shop's database has {}{}",
        count(rows.len(), "row"),
        if rows.is_empty() { "." } else { ":" }
    ));
    for (model, row) in rows {
        print(format_args!("     {model:<6}{row}"));
    }
    print("");
}

/// Asks for the shop's orders with this cookie, and prints the answer.
async fn visit(base: &Url, cookie: &str) -> Result<StatusCode> {
    let response = Clients::default()
        .for_url(base)?
        .get(base.join("orders")?)
        .header("cookie", cookie)
        .send()
        .await?;
    let status = response.status();
    print(format_args!(
        "   GET /orders gives {status}: {}\n",
        response.text().await?
    ));
    Ok(status)
}
