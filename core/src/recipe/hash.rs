//! Password hashes, at the lowest cost that each format allows, since they guard only test data.

use std::num::NonZeroU32;

use argon2::{Argon2, Params, Version};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use ring::pbkdf2;
use unicode_normalization::UnicodeNormalization;

#[derive(Clone, Copy)]
pub enum Algorithm {
    Bcrypt,
    Argon2id,
    Django,
    BetterAuth,
}

pub const ALGORITHMS: [(&str, Algorithm); 4] = [
    ("bcrypt", Algorithm::Bcrypt),
    ("argon2id", Algorithm::Argon2id),
    ("django", Algorithm::Django),
    ("better-auth", Algorithm::BetterAuth),
];

const VALID: &str = "the parameters are constants that the algorithm allows";

impl Algorithm {
    /// The hash as an app stores it.
    pub fn hash(self, password: &str, salt: [u8; 16]) -> String {
        match self {
            Self::Bcrypt => {
                let parts = bcrypt::hash_with_salt(password, 4, salt).expect(VALID);
                parts.format_for_version(bcrypt::Version::TwoB)
            }
            Self::Argon2id => argon2id(password, salt),
            Self::Django => django(password, &hex::encode(salt)),
            Self::BetterAuth => better_auth(password, &hex::encode(salt)),
        }
    }
}

fn argon2id(password: &str, salt: [u8; 16]) -> String {
    let params = Params::new(8, 1, 1, None).expect(VALID);
    let mut key = [0; 32];
    Argon2::new(argon2::Algorithm::Argon2id, Version::V0x13, params)
        .hash_password_into(password.as_bytes(), &salt, &mut key)
        .expect(VALID);
    let salt = BASE64_STANDARD_NO_PAD.encode(salt);
    let key = BASE64_STANDARD_NO_PAD.encode(key);
    format!("$argon2id$v=19$m=8,t=1,p=1${salt}${key}")
}

fn django(password: &str, salt: &str) -> String {
    let mut key = [0; 32];
    pbkdf2::derive(
        pbkdf2::PBKDF2_HMAC_SHA256,
        NonZeroU32::MIN,
        salt.as_bytes(),
        password.as_bytes(),
        &mut key,
    );
    format!("pbkdf2_sha256$1${salt}${}", BASE64_STANDARD.encode(key))
}

/// This format does not record its parameters, so they have to be the ones that better-auth uses.
fn better_auth(password: &str, salt: &str) -> String {
    let params = scrypt::Params::new(14, 16, 1).expect(VALID);
    let password: String = password.nfkc().collect();
    let mut key = [0; 64];
    scrypt::scrypt(password.as_bytes(), salt.as_bytes(), &params, &mut key).expect(VALID);
    format!("{salt}:{}", hex::encode(key))
}
