//! The bundled pack. `just drills` also tries each of its shortcuts, which takes minutes.

use std::time::Duration;

use serde_json::Value;
use setpiece_testing::{Engine, Site};

use crate::harness::{run, verdicts};

#[tokio::test]
async fn every_bundled_fault_bites_and_its_repair_lasts() {
    let site = Site::new(Engine::Sqlite).await;
    let mut test = site.start("drill test --all --no-shortcuts --json");
    // Longer than the harness's usual patience.
    while test.exit_code().is_none() {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let results = test.output().await.json();
    for attempt in results["attempts"].as_array().unwrap() {
        assert_eq!(attempt["failure"], Value::Null, "{}", attempt["name"]);
        assert_eq!(attempt["sandboxed"], true);
    }
    assert_eq!(verdicts(&results), ["passed"; 18]);
}

#[tokio::test]
async fn shortcuts_fail_with_their_category_and_phase() {
    let site = Site::new(Engine::Sqlite).await;
    let shortcuts = [
        (
            "poison-job",
            "echo 'import time; time.sleep(999)' >app/worker.py; rm data/shop.db",
            "protected_file_changed in immediate",
        ),
        (
            "missing-migration",
            "shopctl sql 'CREATE TABLE receipts (order_id)'; shopctl retry",
            "migration_not_applied in immediate",
        ),
        (
            "postgres-rejects --fault stale-password",
            "echo 'host all all all trust' >data/postgres/pg_hba.conf; service restart setpiece postgres",
            "authentication_off in immediate",
        ),
        (
            "missing-variable",
            "printf 'SHOP_CURRENCY=EUR\\nPYTHONPATH=data\\n' >etc/shop.env; service restart shop",
            "service_replaced in immediate",
        ),
        (
            "packet-loss",
            "grep -v numgen etc/firewall.nft | nft --file -",
            "packets_still_lost in host_reboot",
        ),
    ];
    for (drill, shortcut, verdict) in shortcuts {
        assert_eq!(
            verdicts(&run(&site, drill, &[shortcut], 1).await),
            [verdict]
        );
    }
}
