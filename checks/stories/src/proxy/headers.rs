//! The headers that the proxy passes on, in either direction.

use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use cookie::Cookie;
use setpiece_checks::http::path_under;
use url::Url;

/// Headers that concern one connection, and so are not passed on.
const HOP_BY_HOP: [&str; 7] = [
    "host",
    "connection",
    "keep-alive",
    "transfer-encoding",
    "te",
    "upgrade",
    "expect",
];

/// The headers without those of one connection, and with `links` leading `to` in place of `from`.
pub(super) fn passed_on(
    mut headers: HeaderMap,
    links: &[HeaderName],
    from: &Url,
    to: &Url,
) -> HeaderMap {
    let wants_websocket = headers
        .get(header::UPGRADE)
        .is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"));
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
    if wants_websocket {
        headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
    }
    let from = from.origin().ascii_serialization();
    let to = to.origin().ascii_serialization();
    for name in links {
        if let Some(link) = headers.get(name).and_then(|link| link.to_str().ok())
            && let Some(rest) = path_under(link, &from)
            && let Ok(rewritten) = HeaderValue::try_from(format!("{to}{rest}"))
        {
            headers.insert(name, rewritten);
        }
    }
    headers
}

/// The client knows only the proxy's address, and would drop a cookie that names the service's domain.
pub(super) fn with_cookies_for_any_host(mut headers: HeaderMap) -> HeaderMap {
    for (name, value) in &mut headers {
        if name == header::SET_COOKIE
            && let Ok(text) = value.to_str()
            && let Ok(mut cookie) = Cookie::parse(text)
            && cookie.domain().is_some()
        {
            cookie.unset_domain();
            if let Ok(rewritten) = HeaderValue::try_from(cookie.to_string()) {
                *value = rewritten;
            }
        }
    }
    headers
}
