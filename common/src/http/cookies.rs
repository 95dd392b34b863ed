//! The `Cookie` header.

use cookie::Cookie;

/// The value of a `Cookie` header, with the cookies that a login gives as a header first.
pub fn cookie_header(given: Option<&str>, cookies: &[(String, String)]) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(given) = given {
        parts.push(given.to_owned());
    }
    for (name, value) in cookies {
        parts.push(Cookie::new(name, value).stripped().to_string());
    }
    let header = parts.join("; ");
    if header.is_empty() {
        None
    } else {
        Some(header)
    }
}
