//! The cookies of one session. They are kept by name alone, whatever their path or domain.

use cookie::Cookie;
use cookie::time::OffsetDateTime;

/// Names with their values, the most recently set last.
pub(super) struct CookieJar(pub Vec<(String, String)>);

impl CookieJar {
    /// Sets or removes a cookie, as the value of one `Set-Cookie` header asks.
    pub fn apply(&mut self, set_cookie: &str) {
        let Ok(cookie) = Cookie::parse(set_cookie) else {
            return;
        };
        self.0.retain(|(name, _)| name != cookie.name());
        if !is_removal(&cookie) {
            self.0
                .push((cookie.name().to_owned(), cookie.value().to_owned()));
        }
    }
}

/// Servers remove a cookie by emptying it, by giving it no time to live, or by dating it to 1970.
fn is_removal(cookie: &Cookie) -> bool {
    let is_empty = cookie.value().trim_matches('"').is_empty();
    let has_no_time = cookie.max_age().is_some_and(|age| !age.is_positive());
    let is_backdated = cookie
        .expires_datetime()
        .is_some_and(|date| date.year() == OffsetDateTime::UNIX_EPOCH.year());
    is_empty || has_no_time || is_backdated
}

/// Each `name=value` in a `Cookie` header. In a `Set-Cookie` header the attributes count as well.
pub fn cookie_pairs(header: &str) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for cookie in Cookie::split_parse(header).flatten() {
        pairs.push((cookie.name().to_owned(), cookie.value().to_owned()));
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jar_after(set_cookie: &str) -> Vec<(String, String)> {
        let mut jar = CookieJar(vec![("sid".into(), "old".into())]);
        jar.apply(set_cookie);
        jar.0
    }

    #[test]
    fn a_cookie_is_replaced_with_its_value_as_it_was_sent() {
        assert_eq!(
            jar_after(r#" sid = "a%20b=" ; Max-Age=60; Path=/x"#),
            [("sid".into(), r#""a%20b=""#.into())]
        );
    }

    #[test]
    fn each_usual_way_to_remove_a_cookie_works() {
        for removal in [
            "sid=",
            r#"sid="""#,
            "sid=x; max-age=0",
            "sid=x; Max-Age=-1",
            "sid=x; Expires=Thu, 01 Jan 1970 00:00:00 GMT",
            "sid=deleted; expires=Thu, 01-Jan-1970 00:00:01 GMT",
        ] {
            assert_eq!(jar_after(removal), [], "{removal}");
        }
    }
}
