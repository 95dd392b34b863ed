//! How secret a value is, going by the keys that lead to it.

use serde_json::Value;

use super::names::{is_attribute, is_content, is_id, is_login, is_sensitive};

/// Where in a document a value is.
#[derive(Clone, Copy, PartialEq)]
pub enum Position {
    Ordinary,
    /// Somewhere below a key such as `password` or `token`.
    Secret,
    /// Somewhere below `auth` or `credentials`, and not in a cookie.
    Login,
    /// A login's `username` or `path`. It may be an API key or a sign-in link, or just `admin`.
    LoginDetail,
    /// A list under a name such as `Session` or `tokens`. Its objects are a model's records, which
    /// are not secret as a whole.
    ListOfSecrets,
    /// A field of such a record, whose name does not say whether it is the secret.
    RecordField,
}

impl Position {
    /// The position of a value that is under `key`, in an object at this position.
    pub fn of_entry(self, key: &str, value: &Value) -> Self {
        match self {
            Self::Ordinary => Self::of_key(key, value, Self::Ordinary),
            Self::ListOfSecrets | Self::RecordField => {
                if is_content(key) {
                    Self::Secret
                } else if is_id(key) || is_attribute(key) {
                    Self::of_key(key, value, Self::Ordinary)
                } else {
                    Self::of_key(key, value, Self::RecordField)
                }
            }
            Self::Secret | Self::Login | Self::LoginDetail => self.inside_secret(key, value),
        }
    }

    fn of_key(key: &str, value: &Value, otherwise: Self) -> Self {
        if is_login(key) {
            Self::Login
        } else if !is_sensitive(key) {
            otherwise
        } else if value.is_array() && !key.eq_ignore_ascii_case("cookies") {
            Self::ListOfSecrets
        } else {
            Self::Secret
        }
    }

    fn inside_secret(self, key: &str, value: &Value) -> Self {
        let is_in_login = self != Self::Secret;
        if key.eq_ignore_ascii_case("cookies") {
            Self::Secret
        } else if is_in_login && matches!(key, "username" | "path") {
            Self::LoginDetail
        } else if is_attribute(key) && !value.is_object() {
            Self::Ordinary
        } else if is_in_login {
            Self::Login
        } else {
            Self::Secret
        }
    }
}
