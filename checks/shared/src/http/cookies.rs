//! The cookies of one session, kept by the rules of RFC 6265.

use std::cmp::Reverse;

use cookie::Cookie;
use cookie_store::{CookieExpiration, CookieStore};
use serde_json::{Value, json};
use url::Url;

/// A shorter value is more likely a setting, such as a language, than a credential.
const SHORTEST_SECRET: usize = 12;

pub(super) struct CookieJar {
    base: Url,
    /// A login's cookies have no path or domain. Each goes everywhere, until the app replaces it.
    login: Vec<(String, String)>,
    store: CookieStore,
}

impl CookieJar {
    pub fn new(base: Url, login: Vec<(String, String)>) -> Self {
        Self {
            base,
            login,
            store: CookieStore::new(),
        }
    }

    /// Sets or removes a cookie, as a `Set-Cookie` header in the answer from `url` asks.
    pub fn apply(&mut self, set_cookie: &str, url: &Url) {
        let Ok(cookie) = cookie_store::Cookie::parse(set_cookie, url) else {
            return;
        };
        if cookie.domain.matches(url) && cookie.path.matches(&self.base) {
            self.login.retain(|(name, _)| name != cookie.name());
        }
        // The store refuses a cookie for another site, and a browser drops that without a word too.
        _ = self.store.insert(cookie.into_owned(), url);
    }

    /// The cookies that go to `url`, those with longer paths first.
    fn pairs_for(&self, url: &Url) -> Vec<(&str, &str)> {
        let mut cookies = self.store.matches(url);
        cookies.sort_by_key(|cookie| Reverse(cookie.path.len()));
        let mut pairs: Vec<_> = cookies.iter().map(|cookie| cookie.name_value()).collect();
        for (name, value) in &self.login {
            pairs.push((name, value));
        }
        pairs
    }

    pub fn header_for(&self, url: &Url) -> Option<String> {
        let mut pairs = Vec::new();
        for (name, value) in self.pairs_for(url) {
            pairs.push(format!("{name}={value}"));
        }
        if pairs.is_empty() {
            None
        } else {
            Some(pairs.join("; "))
        }
    }

    pub fn value(&self, name: &str, url: &Url) -> Option<String> {
        let elsewhere = self
            .store
            .iter_unexpired()
            .map(|cookie| cookie.name_value());
        let mut all = self.pairs_for(url).into_iter().chain(elsewhere);
        let (_, value) = all.find(|(own, _)| *own == name)?;
        Some(value.to_owned())
    }

    pub fn described(&self) -> Vec<Value> {
        let mut described = Vec::new();
        for cookie in self.store.iter_unexpired() {
            let expires = match cookie.expires {
                CookieExpiration::AtUtc(time) => Some(time.unix_timestamp()),
                CookieExpiration::SessionEnd => None,
            };
            described.push(json!({
                "name": cookie.name(),
                "value": cookie.value(),
                "domain": cookie.domain(),
                "path": String::from(&cookie.path),
                "expires": expires,
                "httpOnly": cookie.http_only(),
                "secure": cookie.secure(),
                "sameSite": cookie.same_site().map(|rule| rule.to_string()),
            }));
        }
        described
    }

    pub fn long_values(&self) -> Vec<String> {
        let values = self
            .store
            .iter_any()
            .map(|cookie| cookie.value().to_owned());
        values
            .filter(|value| value.len() >= SHORTEST_SECRET)
            .collect()
    }
}

/// Each `name=value` in a `Cookie` header. In a `Set-Cookie` header the attributes count as well.
pub fn cookie_pairs(header: &str) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for cookie in Cookie::split_parse(header).flatten() {
        pairs.push((cookie.name().to_owned(), cookie.value().to_owned()));
    }
    pairs
}

/// Two `Cookie` headers as one. Where both have a name, the later one's value counts.
pub(super) fn merged_cookies(earlier: &str, later: &str) -> String {
    let replaced = cookie_pairs(later);
    let mut parts = Vec::new();
    for (name, value) in cookie_pairs(earlier) {
        if !replaced.iter().any(|(other, _)| *other == name) {
            parts.push(format!("{name}={value}"));
        }
    }
    if !later.is_empty() {
        parts.push(later.to_owned());
    }
    parts.join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What goes to `path`, after `/auth/login` has set these cookies for a user with a login.
    fn sent(set_cookies: &[&str], path: &str) -> String {
        let base = Url::parse("https://app.shop.test/").unwrap();
        let mut jar = CookieJar::new(base.clone(), vec![("sid".into(), "old".into())]);
        for set_cookie in set_cookies {
            jar.apply(set_cookie, &base.join("/auth/login").unwrap());
        }
        jar.header_for(&base.join(path).unwrap())
            .unwrap_or_default()
    }

    #[test]
    fn a_cookie_goes_only_to_its_own_path_and_site() {
        let cookies = ["a=1; Path=/", "b=2", "c=3; Path=/; Domain=other.test"];
        assert_eq!(sent(&cookies, "/authors"), "a=1; sid=old");
        assert_eq!(sent(&cookies, "/auth/refresh"), "b=2; a=1; sid=old");
        assert_eq!(
            sent(&[r#"sid="a%20b="; Path=/; Domain=shop.test"#], "/"),
            r#"sid="a%20b=""#
        );
    }

    #[test]
    fn a_cookie_is_removed_by_any_past_date_but_only_at_its_own_path() {
        for ending in [
            "Max-Age=0",
            "max-age=-1",
            "Expires=Sat, 01 Jan 2000 00:00:00 GMT",
            "expires=Thu, 01-Jan-1970 00:00:01 GMT",
        ] {
            let removal = format!("sid=x; Path=/; {ending}");
            assert_eq!(sent(&[&removal], "/"), "", "{ending}");
            assert_eq!(sent(&["sid=new; Path=/", &removal], "/"), "", "{ending}");
        }
        assert_eq!(sent(&["sid=; Path=/old; Max-Age=0"], "/"), "sid=old");
    }

    #[test]
    fn a_steps_own_cookies_replace_only_their_namesakes() {
        assert_eq!(
            merged_cookies("sid=1; lang=en", "lang=de"),
            "sid=1; lang=de"
        );
    }
}
