//! Telling a sign-out link by its words.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use setpiece_common::json::regex;
use setpiece_common::text::variable_name;

/// `text` is a link's name or its path.
pub(crate) fn is_sign_out(text: &str) -> bool {
    // The text is compared in capitals, with `_` between its words and for any letter with an accent.
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let phrases = [
            "(^|_)(LOG|SIGN)_+(ME_)?(OUT|OFF)",
            "LOGOUT|LOGOFF|SIGNOUT",
            "END_?SESSION|SESSIONS?_(DESTROY|DELETE|END)",
            "ABMELDEN|AUSLOGGEN|UITLOGGEN|D.CONNE(XION|CTER)|CERRAR_SESI.N",
        ];
        regex(&format!("({})(_|$)", phrases.join("|")))
    });
    let decoded = percent_decode_str(text).decode_utf8_lossy();
    WORDS.is_match(&variable_name(&decoded))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sign_out_is_told_from_words_that_only_look_like_one() {
        for text in [
            "Sign Out",
            "Log me out",
            "/users/sign_out",
            "/index.php?action=doLogout",
            "/log%20off",
            "/session/destroy",
            "Déconnexion",
        ] {
            assert!(is_sign_out(text), "{text}");
        }
        for text in ["/catalog/outlet", "/blog/out", "Design outline", "Sign in"] {
            assert!(!is_sign_out(text), "{text}");
        }
    }
}
