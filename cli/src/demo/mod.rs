//! `demo`: the whole story, through the real queue, on a database that is thrown away.

mod shop;

use anyhow::{Result, ensure};
use setpiece_api::provision::InstanceRequest;
use setpiece_api::routes::apps::{App, NewApp};
use setpiece_api::routes::recipes::Upload;
use setpiece_common::http::Clients;
use setpiece_core::queue::Role;
use setpiece_core::settings::{Database, Settings, Timings};
use setpiece_core::vault::{MasterKey, Secret, Vault};
use tokio::net::TcpListener;
use url::Url;

use crate::client::Client;
use crate::credentials;
use crate::embedded::Embedded;
use crate::exit::{self, Code};
use crate::lifecycle::{self, Order};
use crate::output::{count, print};
use crate::signals::Signals;
use shop::Shop;

pub async fn demo() -> Result<Code> {
    let mut signals = Signals::catch()?;
    let scratch = tempfile::tempdir()?;
    let vault = Vault::new(
        MasterKey::parse(MasterKey::generate().expose()).map_err(anyhow::Error::msg)?,
        [],
    );
    let settings = Settings {
        database: Database::Sqlite(scratch.path().join("demo.db")),
        vault,
        key_home: None,
        timings: Timings::default(),
    };
    let (embedded, client) = Embedded::start(&settings, Role::Command).await?;
    let result = tell_story(&client, &mut signals).await;
    embedded.stop().await;
    result
}

async fn tell_story(client: &Client, signals: &mut Signals) -> Result<Code> {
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
        .bytes(include_bytes!("recipes.json").into())
        .value()
        .await?;
    let scenario = upload.scenarios[0].name.clone();
    print(format_args!(
        "2. A test run asks for the scenario `{scenario}`, and the queue has the shop create it"
    ));
    let order = Order {
        app: app.name,
        request: InstanceRequest {
            scenario,
            ..Default::default()
        },
    };
    let Some(provisioned) = order.bring_up(client, signals).await? else {
        return Ok(signals.exit_code());
    };
    provisioned.check()?;
    let instance = &provisioned.instance.value;
    print(format_args!(
        "   Instance {} is {}.",
        instance.id,
        instance.status_name()
    ));
    print_rows(&shop);

    print("3. The test logs in with the cookie that came back");
    let cookie =
        credentials::cookie_header(&credentials::parsed(&instance.auth)).unwrap_or_default();
    ensure!(visit(&base, &cookie).await?, "the login did not work");

    print("4. The run ends, and the queue has the shop remove it all");
    let gone = lifecycle::tear_down(client, instance.id).await?.value;
    print(format_args!(
        "   Instance {} is {}.",
        gone.id,
        gone.status_name()
    ));
    print_rows(&shop);
    print("5. The login is gone too");
    ensure!(
        !visit(&base, &cookie).await? && shop.rows().is_empty(),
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
    rows.iter()
        .for_each(|(model, row)| print(format_args!("     {model:<6}{row}")));
    print("");
}

/// Whether the shop lets this cookie in.
async fn visit(base: &Url, cookie: &str) -> Result<bool> {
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
    Ok(status.is_success())
}
