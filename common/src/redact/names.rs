//! What the name of a key says about its value.

const SENSITIVE_NAMES: [&str; 7] = ["auth", "pass", "pw", "pwd", "pin", "otp", "totp"];
const SENSITIVE_ENDINGS: [&str; 4] = ["key", "keys", "hash", "hashes"];
const SENSITIVE_PARTS: [&str; 11] = [
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "secret",
    "token",
    "credential",
    "cookie",
    "session",
    "authorization",
    "jwt",
];

/// Whether a key's name suggests that its value is a secret, or a list of them.
pub fn is_sensitive(key: &str) -> bool {
    let mut key = key.to_ascii_lowercase();
    key.retain(|character| character != '_' && character != '-');
    let singular = key.strip_suffix('s').unwrap_or(&key);
    SENSITIVE_NAMES.contains(&key.as_str())
        || SENSITIVE_NAMES.contains(&singular)
        || SENSITIVE_ENDINGS.iter().any(|ending| key.ends_with(ending))
        || SENSITIVE_PARTS.iter().any(|part| key.contains(part))
}

/// Inside credentials, what says whose they are or where they apply. People need these to find rows.
pub fn is_attribute(key: &str) -> bool {
    [
        "name", "email", "username", "domain", "path", "sameSite", "_ref",
    ]
    .contains(&key)
}

/// Whether a key holds one login, even if that is written as a list of objects.
pub fn is_login(key: &str) -> bool {
    ["auth", "credentials"].contains(&key)
}

/// In a record of a model such as `Token`, whether this field is the token itself.
pub fn is_content(key: &str) -> bool {
    ["value", "code", "data", "raw", "plaintext", "content"]
        .iter()
        .any(|name| key.eq_ignore_ascii_case(name))
}

/// Whether a field identifies its record or another one.
pub fn is_id(key: &str) -> bool {
    ["id", "_alias"].contains(&key) || key.ends_with("Id") || key.ends_with("_id")
}
