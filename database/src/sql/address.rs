//! Reads a database's URL, in the forms that apps and their frameworks use.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use url::Url;

use super::engine::Engine;
use crate::error::{Error, Result};

/// The parameters that the driver knows. It would log any other, value and all.
const POSTGRES_PARAMETERS: &[&str] = &[
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];
/// `charset` is left out, since literals are only escaped correctly for UTF-8.
const MYSQL_PARAMETERS: &[&str] = &[
    "socket", "ssl-ca", "ssl-cert", "ssl-key", "ssl-mode", "sslca", "sslmode",
];

/// Where a database is. It has no `Debug`, because a URL can hold a password.
pub enum Address {
    Server {
        engine: Engine,
        url: Url,
        /// Prisma's `?schema=`.
        namespace: Option<String>,
    },
    File(PathBuf),
}

impl Address {
    /// A relative path is taken from `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let text = text.trim();
        let Some((scheme, rest)) = text.split_once(':') else {
            return file(text, folder);
        };
        // SQLAlchemy adds its driver's name, as in `postgresql+psycopg`.
        let name = scheme.split('+').next().unwrap_or(scheme).to_lowercase();
        match name.as_str() {
            "postgres" | "postgresql" | "pgsql" | "postgis" => server(Engine::Postgres, rest),
            "mysql" | "mysql2" | "mariadb" => server(Engine::MySql, rest),
            "sqlite" | "sqlite3" | "file" => {
                let path = rest.split('?').next().unwrap_or(rest);
                let path = percent_decode_str(path).decode_utf8_lossy();
                let path = path.strip_prefix("//").unwrap_or(&path);
                // After `sqlite:///`, Django and SQLAlchemy read a relative path, and others an
                // absolute one.
                if name != "file"
                    && let Some(relative) = rest.starts_with("///").then(|| &path[1..])
                    && folder.join(relative).is_file()
                {
                    return file(relative, folder);
                }
                file(path, folder)
            }
            _ if folder.join(text).is_file() => file(text, folder),
            _ => Err(Error::Address(
                "the database's URL must start with postgres://, mysql://, mariadb://, sqlite: or file:, or be the path of a SQLite file".into(),
            )),
        }
    }
}

fn file(path: &str, folder: &Path) -> Result<Address> {
    if path.is_empty() || path.contains(":memory:") {
        return Err(Error::Address(
            "the database names no file. One in memory belongs to the app's process alone".into(),
        ));
    }
    let full = folder.join(path);
    if full.is_file() {
        return Ok(Address::File(std::path::absolute(&full).unwrap_or(full)));
    }
    // Prisma reads a relative path from the folder of its schema.
    let beside_prisma_schema = folder.join("prisma").join(path);
    if beside_prisma_schema.is_file() {
        return file(path, &folder.join("prisma"));
    }
    // A connection string of another form may hold a password.
    if path.contains(['=', '@']) {
        return Err(Error::Address(
            "the database is neither a SQLite file nor a URL such as postgres://user@host/name"
                .into(),
        ));
    }
    Err(Error::Address(format!(
        "there is no SQLite file at {}. Run the app's migrations first",
        full.display()
    )))
}

fn server(engine: Engine, rest: &str) -> Result<Address> {
    let (scheme, known) = match engine {
        Engine::Postgres => ("postgres", POSTGRES_PARAMETERS),
        _ => ("mysql", MYSQL_PARAMETERS),
    };
    let advice = "Percent-encode any of / ? # @ in its password";
    // libpq allows a user with no host, for a socket, which a URL parser does not.
    let rest = match rest.split_once("@/") {
        Some((user, path)) if !path.contains('@') => format!("{user}@localhost/{path}"),
        _ => rest.to_owned(),
    };
    let mut url = Url::parse(&format!("{scheme}:{rest}")).map_err(|error| {
        Error::Address(format!("cannot read the database's URL: {error}. {advice}"))
    })?;
    // Part of the password would otherwise be taken for the host or the name, and be shown.
    let is_cut_short = url.password().is_none()
        && url.port().is_some()
        && rest.contains('@')
        && url.username().is_empty();
    if !rest.starts_with("//")
        || url.path().contains('@')
        || url.fragment().is_some()
        || is_cut_short
    {
        return Err(Error::Address(format!(
            "cannot read the database's URL. {advice}"
        )));
    }

    let mut namespace = None;
    let mut kept = Vec::new();
    for (name, value) in url.query_pairs() {
        if name == "schema" && engine == Engine::Postgres {
            namespace = Some(value.into_owned());
        } else if name == "sslaccept" && value == "strict" {
            let mode = if engine == Engine::Postgres {
                "verify-full"
            } else {
                "verify_identity"
            };
            kept.push(("sslmode".to_owned(), mode.to_owned()));
        } else if known.contains(&&*name) {
            kept.push((name.into_owned(), value.into_owned()));
        }
    }
    url.query_pairs_mut().clear().extend_pairs(kept);
    if engine == Engine::MySql && url.path().trim_matches('/').is_empty() {
        return Err(Error::Address(
            "the URL names no database. Write it as mysql://user@host/name".into(),
        ));
    }
    Ok(Address::Server {
        engine,
        url,
        namespace,
    })
}

/// Whether the host is this machine, or has a bare name as a container beside it does.
pub fn is_local(host: &str) -> bool {
    if let Ok(address) = host.trim_matches(['[', ']']).parse::<IpAddr>() {
        return address.is_loopback();
    }
    // Resolvers read a name such as `134744072` or `0x8080808` as an IP address.
    let is_numeric = host.to_lowercase().starts_with("0x") || host.parse::<u64>().is_ok();
    host.starts_with('/') || !(host.contains(['.', ':', '%']) || is_numeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_sockets_and_bare_names_are_local() {
        for host in ["localhost", "127.0.0.2", "[::1]", "db", "/run/postgresql"] {
            assert!(is_local(host), "{host}");
        }
        for host in [
            "db.example.test",
            "192.0.2.1",
            "[2001:db8::1]",
            "3221225985",
            "0xc0000201",
        ] {
            assert!(!is_local(host), "{host}");
        }
    }

    #[test]
    fn a_url_that_cannot_be_read_is_not_quoted() {
        for url in [
            "postgres://ada:hunter2/x@db/shop",
            "postgres://ada:12/hunter2@db/shop",
            "postgres://ada:12?hunter2@db/shop",
            "mysql://ada:hunter2#@db/shop",
            "oracle://ada:hunter2@db/shop",
            "host=db password=hunter2",
        ] {
            let error = Address::parse(url, Path::new(".")).err().expect(url);
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
    }
}
