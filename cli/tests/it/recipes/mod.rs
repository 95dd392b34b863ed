//! The project file, the recipe language, records, logins and breakers.

mod breaker;
mod files;
mod logins;
mod on_sdks;
mod project;
mod reuse;

use setpiece_testing::{Endpoint, Engine, Site};

const SHOP: &str = r#"
variables:
  phrase: { strategy: literal, value: PLANTED-password }
recipes:
  - name: shop
    variables:
      seats: { strategy: literal, value: 5 }
    create:
      Shop: [{ _alias: shop, id: 7, seats: "{{seats}}" }]
      User:
        - { _alias: owner, email: "{{fake.internet.email}}", password: "{{phrase}}" }
        - { _alias: clerks, _count: 2, email: "{{fake.internet.email}}", password: "{{phrase}}" }
"#;

/// A checkout whose project file names a new endpoint and the recipe `shop`, and has these lines too.
async fn project(engine: Engine, more_lines: &str) -> (Site, Endpoint) {
    let (mut site, endpoint) = (Site::new(engine).await, Endpoint::start().await);
    site.set("SETPIECE_LOG", "warn");
    site.write(".git/HEAD", "");
    site.write("scenarios/shop.yaml", SHOP);
    let url = endpoint.url("sdk");
    site.write(
        "setpiece.yaml",
        format!("url: {url}\nrecipes: scenarios/\n{more_lines}"),
    );
    (site, endpoint)
}
