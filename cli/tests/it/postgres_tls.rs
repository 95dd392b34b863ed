//! A PostgreSQL server's certificate is checked whenever libpq would check it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use setpiece_testing::{Engine, Site};

const MAKE_CERTIFICATES: &str = "set -e
    key='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes'
    for name in right wrong; do openssl req -x509 $key -subj /CN=$name -keyout $name.key -out $name.pem; done
    openssl req $key -subj /CN=db -keyout data/server.key -out server.csr
    echo subjectAltName=IP:127.0.0.1 > names
    openssl x509 -req -in server.csr -CA right.pem -CAkey right.key -set_serial 1 -extfile names -out data/server.crt
    chmod 600 data/server.key";

#[tokio::test]
async fn the_server_is_verified_or_refused() {
    let mut site = Site::new(Engine::Postgres).await;
    let folder = site.postgres().folder().to_owned();
    make_certificates(&folder);
    site.postgres().sql("ALTER SYSTEM SET ssl = on").await;
    site.postgres().crash();
    site.postgres().restart().await;

    let url = site.env["SETPIECE_DATABASE_URL"].clone();
    let file = |name: &str| folder.join(name).display().to_string();
    for (query, system_roots, refusal) in [
        ("sslmode=require".to_owned(), "wrong.pem", None),
        (
            format!("sslmode=require&sslrootcert={}", file("right.pem")),
            "wrong.pem",
            None,
        ),
        (
            format!("sslmode=require&sslrootcert={}", file("wrong.pem")),
            "right.pem",
            Some("UnknownIssuer"),
        ),
        (
            "sslrootcert=system".into(),
            "wrong.pem",
            Some("UnknownIssuer"),
        ),
        (
            "sslmode=verify-full&sslrootcert=system".into(),
            "right.pem",
            None,
        ),
        (
            "sslmode=require&channel_binding=require".into(),
            "right.pem",
            Some("cannot honour"),
        ),
    ] {
        site.set("SETPIECE_DATABASE_URL", format!("{url}?{query}"));
        site.set("SSL_CERT_FILE", file(system_roots));
        let output = site.run("app ls").await;
        assert_eq!(output.code == 0, refusal.is_none(), "{query}: {output:?}");
        output.says(refusal.unwrap_or_default());
    }
}

fn make_certificates(folder: &Path) {
    let made = Command::new("sh")
        .args(["-c", MAKE_CERTIFICATES])
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(made.status.success(), "{made:?}");
    let owner = folder.join("data").metadata().unwrap().uid();
    std::os::unix::fs::chown(folder.join("data/server.key"), Some(owner), None).unwrap();
}
