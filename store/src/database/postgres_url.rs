//! Reads a PostgreSQL URL. Where sqlx would check less than libpq does, this makes up for it or
//! refuses the URL.

use std::collections::BTreeMap;
use std::path::PathBuf;

use setpiece_core::settings::variable;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

use crate::error::{Result, bad_setting};

/// Parameters that ask for a check which sqlx cannot make: the name, the variable that libpq reads
/// in its place, and the values that ask for nothing.
const UNSUPPORTED: [(&str, &str, &[&str]); 7] = [
    (
        "channel_binding",
        "PGCHANNELBINDING",
        &["disable", "prefer"],
    ),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    (
        "ssl_min_protocol_version",
        "PGSSLMINPROTOCOLVERSION",
        &["TLSv1", "TLSv1.1", "TLSv1.2"],
    ),
];

/// The URL's parameters, and the environment that fills in for them.
struct Parameters<E> {
    in_url: BTreeMap<String, String>,
    environment: E,
}

impl<E: Fn(&str) -> Option<String>> Parameters<E> {
    fn get(&self, names: &[&str], variable: &str) -> Option<String> {
        let in_url = names
            .iter()
            .find_map(|name| self.in_url.get(*name).cloned());
        in_url
            .or_else(|| (self.environment)(variable))
            .filter(|value| !value.is_empty())
    }
}

pub fn connect_options(url: &str) -> Result<PgConnectOptions> {
    options_in(url, variable)
}

fn options_in(url: &str, environment: impl Fn(&str) -> Option<String>) -> Result<PgConnectOptions> {
    let invalid = || bad_setting("SETPIECE_DATABASE_URL is not a valid PostgreSQL URL");
    let options: PgConnectOptions = url.parse().map_err(|_| invalid())?;
    let url = Url::parse(url).map_err(|_| invalid())?;
    let parameters = Parameters {
        in_url: url.query_pairs().into_owned().collect(),
        environment,
    };
    for (name, variable, harmless) in UNSUPPORTED {
        if let Some(value) = parameters.get(&[name], variable)
            && !harmless.contains(&value.as_str())
        {
            return Err(bad_setting(format!(
                "Setpiece cannot honour `{name}={value}`, from SETPIECE_DATABASE_URL or {variable}. Remove it, and have the server's certificate checked with `sslmode=verify-full`"
            )));
        }
    }

    let mut mode = None;
    if let Some(name) = parameters.get(&["sslmode", "ssl-mode"], "PGSSLMODE") {
        // sqlx takes a mistyped PGSSLMODE for `prefer`, which checks nothing.
        let unknown = |_| bad_setting(format!("`{name}` is not an `sslmode` of PostgreSQL"));
        mode = Some(name.parse::<PgSslMode>().map_err(unknown)?);
    }
    let roots = parameters.get(&["sslrootcert", "ssl-root-cert", "ssl-ca"], "PGSSLROOTCERT");
    if roots.as_deref() == Some("system") {
        return with_system_roots(options, mode);
    }
    let home = (parameters.environment)("HOME");
    let usual_file = home.map(|home| PathBuf::from(home).join(".postgresql/root.crt"));
    let Some(file) = roots
        .map(PathBuf::from)
        .or(usual_file.filter(|file| file.exists()))
    else {
        return Ok(options);
    };
    let mode = match mode {
        // With a root certificate at hand, libpq's `require` checks the server against it.
        Some(PgSslMode::Require | PgSslMode::VerifyCa) => PgSslMode::VerifyCa,
        Some(PgSslMode::VerifyFull) => PgSslMode::VerifyFull,
        _ => return Ok(options),
    };
    let pem = std::fs::read(&file).map_err(|error| {
        bad_setting(format!(
            "cannot read the `sslrootcert` {}: {error}",
            file.display()
        ))
    })?;
    Ok(options.ssl_mode(mode).ssl_root_cert_from_pem(pem))
}

fn with_system_roots(
    options: PgConnectOptions,
    mode: Option<PgSslMode>,
) -> Result<PgConnectOptions> {
    // Anyone can get a certificate from a public authority, so only the host's name proves anything.
    if !matches!(mode, None | Some(PgSslMode::VerifyFull)) {
        return Err(bad_setting(
            "`sslrootcert=system` needs `sslmode=verify-full`, in SETPIECE_DATABASE_URL",
        ));
    }
    let options = options.ssl_mode(PgSslMode::VerifyFull);
    Ok(match openssl_probe::probe().cert_file {
        Some(file) => options.ssl_root_cert(file),
        // sqlx's own list of public authorities is then the only one.
        None => options.ssl_root_cert_from_pem(Vec::new()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(query: &str, environment: &[(&str, &str)]) -> String {
        let lookup = |name: &str| {
            let found = environment.iter().find(|(known, _)| *known == name);
            found.map(|(_, value)| (*value).to_owned())
        };
        match options_in(&format!("postgres://db.test/app?{query}"), lookup) {
            Ok(options) => format!("{:?}", options.get_ssl_mode()),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_check_that_is_asked_for_is_made_or_refused() {
        let any_file = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
        for (query, environment, expected) in [
            ("sslmode=require", None, "Require"),
            (
                "sslmode=require",
                Some(("PGSSLROOTCERT", any_file)),
                "VerifyCa",
            ),
            (
                "sslmode=require&sslrootcert=missing.pem",
                None,
                "cannot read the `sslrootcert` missing.pem",
            ),
            ("sslrootcert=system", None, "VerifyFull"),
            ("sslrootcert=system&sslmode=verify-full", None, "VerifyFull"),
            (
                "sslrootcert=system&sslmode=require",
                None,
                "needs `sslmode=verify-full`",
            ),
            ("sslmode=require&channel_binding=prefer", None, "Require"),
            (
                "channel_binding=require",
                None,
                "cannot honour `channel_binding=require`",
            ),
            (
                "",
                Some(("PGSSLCRL", "revoked.pem")),
                "cannot honour `sslcrl=",
            ),
            (
                "",
                Some(("PGSSLMODE", "verify_full")),
                "`verify_full` is not an `sslmode`",
            ),
        ] {
            let found = mode(query, environment.as_slice());
            assert!(found.contains(expected), "{query}: {found}");
        }
    }
}
