//! The steps of the demo, and what is said about each.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use setpiece_client::{
    Client, EmbeddedService, Project, Source, SourceOptions, Target, acquire, parse_part, tear_down,
};
use setpiece_core::recipe::Overrides;
use setpiece_core::settings::Timings;
use setpiece_core::vault::{MasterKey, Vault};
use setpiece_queue::Role;
use setpiece_store::{DatabaseUrl, Settings};

use super::shop::Shop;
use crate::exit::{self, Code};
use crate::input;
use crate::output::{self, print};
use crate::signals::Signals;

const RECIPES: &str = include_str!("recipes.yaml");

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
    let result = run_steps(service.client(), scratch.path(), &mut signals).await;
    service.stop().await;
    result
}

async fn run_steps(client: &Client, folder: &Path, signals: &mut Signals) -> Result<Code> {
    let (database, recipes) = (folder.join("shop.db"), folder.join("recipes.yaml"));
    std::fs::write(&recipes, RECIPES)?;
    let mut shop = Shop::create(&database).await?;
    print("1. A sample shop has a SQLite database, with one row of its own");
    let before = print_rows(&mut shop).await?;

    print(
        "2. A test asks for the scenario `standard`, and Setpiece fills in what the recipe leaves out\n",
    );
    for line in RECIPES.lines() {
        print(format_args!("   {line}"));
    }
    let options = SourceOptions {
        target: Target {
            database: Some(database.to_string_lossy().into_owned()),
            ..Target::default()
        },
        recipes: Some(recipes),
        snapshot: None,
    };
    let source = Source::open(client, &Project::default(), options, input::secret).await?;
    let request = source.request("standard", Overrides::new())?;
    let Some(acquired) = acquire(client, &request, signals).await? else {
        return Ok(signals.exit_code());
    };
    acquired.ensure_up()?;
    let instance = &acquired.instance.value;
    let records = parse_part(&instance.records);
    print(format_args!("\n   records.owner      {}", records["owner"]));
    print(format_args!(
        "   records.orders[0]  {}",
        records["orders"][0]
    ));
    print_rows(&mut shop).await?;

    print("3. The test pays that order, so the shop adds a row that no recipe knows of");
    let order_id = records["orders"][0]["id"].as_i64();
    shop.pay(order_id.context("the order has no id")?).await?;
    print_rows(&mut shop).await?;

    print(
        "4. The test ends. The recipe's rows go, the payment goes with them, and the older row stays",
    );
    tear_down(client, instance.id).await?;
    ensure!(
        print_rows(&mut shop).await? == before,
        "the database is not as it was"
    );

    print("With your own app, in its repository:\n");
    print("   setpiece init --database postgres://localhost/shop_test");
    print("   setpiece run standard -- npm test");
    Ok(exit::DONE)
}

async fn print_rows(shop: &mut Shop) -> Result<String> {
    let rows = shop.rows().await?;
    print(format_args!("   Rows: {rows}\n"));
    Ok(rows)
}
