//! Encryption at rest: AES-256-GCM over the compressed value, bound to the cell that holds it.
//!
//! A sealed value is a format byte, four bytes of key id, a nonce of twelve, then the ciphertext.

use std::fmt;

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use uuid::Uuid;

use crate::error::{Result, VaultError};

const FORMAT: u8 = 1;
/// Where a sealed value has the id of its key.
pub const KEY_ID: std::ops::Range<usize> = 1..5;
/// How many bytes of a sealed value come before the ciphertext.
pub const HEADER_LEN: usize = KEY_ID.end + NONCE_LEN;

/// Text that must not reach a log.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// The text itself, for the one place that needs it.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// The column and row where a value is stored. Its ciphertext opens nowhere else.
#[derive(Clone, Copy)]
pub struct Cell {
    column: &'static str,
    row: Uuid,
    part: i64,
}

/// A column of ciphertext, as `table.column`.
#[derive(Clone, Copy)]
pub struct Sealed(pub &'static str);

impl Sealed {
    /// An app's shared secret.
    pub const APP_SECRET: Self = Self("app.secret");
    /// Why the ups that a breaker has counted failed.
    pub const BREAKER: Self = Self("breaker.message");
    /// What an endpoint answered to one call.
    pub const CALL: Self = Self("call.outcome");
    /// A deployment's URLs, headers and secrets.
    pub const ENDPOINT: Self = Self("deployment.endpoint");
    /// The message of an instance's error.
    pub const ERROR: Self = Self("instance.error_message");
    /// The secret and headers of a pattern's previews.
    pub const PATTERN: Self = Self("pattern.access");
    /// A recipe's text.
    pub const RECIPE: Self = Self("recipe.body");
    /// What a deployment answered to `discover`.
    pub const SCHEMA: Self = Self("deployment.schema");
    /// An uploaded file's metadata.
    pub const SNAPSHOT: Self = Self("snapshot.metadata");
    /// The values of an instance's variables.
    pub const VARIABLES: Self = Self("instance.variables");

    /// This column in the row with that id.
    pub fn of(self, row: Uuid) -> Cell {
        self.of_part(row, 0)
    }

    /// This column in a row whose key is an id and a number.
    pub fn of_part(self, row: Uuid, part: i64) -> Cell {
        Cell {
            column: self.0,
            row,
            part,
        }
    }
}

impl Cell {
    fn binding(self, header: &[u8]) -> Aad<Vec<u8>> {
        Aad::from(
            [
                &header[..KEY_ID.end],
                self.column.as_bytes(),
                self.row.as_bytes(),
                &self.part.to_be_bytes(),
            ]
            .concat(),
        )
    }
}

/// A key that stored values are encrypted with.
#[derive(Clone)]
pub struct MasterKey {
    id: [u8; 4],
    cipher: LessSafeKey,
}

impl MasterKey {
    /// A new random key, as 64 hex digits.
    pub fn generate() -> Secret {
        hex::encode(rand::random::<[u8; 32]>()).into()
    }

    /// Reads 64 hex digits. The error says what is wrong without repeating any of the text.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let mut bytes = [0; 32];
        match text.chars().count() {
            64 => hex::decode_to_slice(text, &mut bytes)
                .map_err(|_| "must be 64 hex digits, but holds other characters")?,
            length => {
                return Err(format!(
                    "must be 64 hex digits, but has {length} characters"
                ));
            }
        }
        let mut id = [0; 4];
        id.copy_from_slice(
            &hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &bytes), b"key id").as_ref()[..4],
        );
        let cipher = UnboundKey::new(&AES_256_GCM, &bytes).expect("32 bytes make an AES-256 key");
        Ok(Self {
            id,
            cipher: LessSafeKey::new(cipher),
        })
    }
}

/// Encrypts ("seals") values with the current master key, and opens them with any that it has.
#[derive(Clone)]
pub struct Vault {
    keys: Vec<MasterKey>,
}

impl Vault {
    /// A vault that seals with `current`. The `others` are kept during a rotation.
    pub fn new(current: MasterKey, others: impl IntoIterator<Item = MasterKey>) -> Self {
        Self {
            keys: std::iter::once(current).chain(others).collect(),
        }
    }

    /// The ids of its keys, the current one first. An id tells nothing about its key.
    pub fn key_ids(&self) -> Vec<String> {
        self.keys.iter().map(|key| hex::encode(key.id)).collect()
    }

    /// The id of the key that it seals with.
    pub fn current_key_id(&self) -> String {
        hex::encode(self.current_key_bytes())
    }

    /// The same id, as it stands in a sealed value.
    pub fn current_key_bytes(&self) -> [u8; 4] {
        self.keys[0].id
    }

    /// Compresses and encrypts a value that is to be stored in `cell`.
    pub fn seal(&self, cell: Cell, value: &[u8]) -> Vec<u8> {
        let key = &self.keys[0];
        let nonce: [u8; NONCE_LEN] = rand::random();
        let packed = lz4_flex::block::compress_prepend_size(value);
        let mut sealed = Vec::with_capacity(HEADER_LEN + packed.len() + AES_256_GCM.tag_len());
        for part in [&[FORMAT][..], &key.id, &nonce, &packed] {
            sealed.extend_from_slice(part);
        }
        let binding = cell.binding(&sealed);
        let tag = key
            .cipher
            .seal_in_place_separate_tag(
                Nonce::assume_unique_for_key(nonce),
                binding,
                &mut sealed[HEADER_LEN..],
            )
            .expect("no value comes near GCM's limit of 64 GB");
        sealed.extend_from_slice(tag.as_ref());
        sealed
    }

    /// Decrypts a value that was read from `cell`.
    pub fn open(&self, cell: Cell, sealed: &[u8]) -> Result<Vec<u8>, VaultError> {
        let damaged = || VaultError::Damaged(cell.column);
        let (header, body) = sealed.split_at_checked(HEADER_LEN).ok_or_else(damaged)?;
        if header[0] != FORMAT {
            return Err(damaged());
        }
        let key = self.keys.iter().find(|key| key.id == header[KEY_ID]);
        let key =
            key.ok_or_else(|| VaultError::UnknownKey(cell.column, hex::encode(&header[KEY_ID])))?;
        let nonce =
            Nonce::try_assume_unique_for_key(&header[KEY_ID.end..]).map_err(|_| damaged())?;
        let mut body = body.to_vec();
        let packed = key
            .cipher
            .open_in_place(nonce, cell.binding(header), &mut body)
            .map_err(|_| damaged())?;
        lz4_flex::block::decompress_size_prepended(packed).map_err(|_| damaged())
    }

    /// Seals a value as JSON.
    pub fn seal_json(&self, cell: Cell, value: &impl Serialize) -> Vec<u8> {
        self.seal(cell, crate::json::text(value).as_bytes())
    }

    /// Opens a value that was sealed as JSON.
    pub fn open_json<T: DeserializeOwned>(&self, cell: Cell, sealed: &[u8]) -> Result<T> {
        Ok(serde_json::from_slice(&self.open(cell, sealed)?)?)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn key(digit: &str) -> MasterKey {
        MasterKey::parse(&digit.repeat(64)).unwrap()
    }

    proptest! {
        #![proptest_config(crate::test_support::seeded(128))]

        #[test]
        fn a_value_opens_only_unchanged_and_in_its_own_cell(value: Vec<u8>, row: u128, flip: prop::sample::Index) {
            let (vault, row) = (Vault::new(key("a"), []), Uuid::from_u128(row));
            let mut sealed = vault.seal(Sealed::CALL.of(row), &value);
            prop_assert_eq!(vault.open(Sealed::CALL.of(row), &sealed).unwrap(), value);
            for elsewhere in [Sealed::RECIPE.of(row), Sealed::CALL.of_part(row, 1), Sealed::CALL.of(Uuid::from_u128(!row.as_u128()))] {
                prop_assert!(vault.open(elsewhere, &sealed).is_err());
            }
            *flip.get_mut(&mut sealed) ^= 1;
            prop_assert!(vault.open(Sealed::CALL.of(row), &sealed).is_err());
        }
    }

    #[test]
    fn an_older_key_opens_but_does_not_seal() {
        let cell = Sealed::APP_SECRET.of(Uuid::nil());
        let (old, both) = (Vault::new(key("a"), []), Vault::new(key("b"), [key("a")]));
        assert_eq!(both.open(cell, &old.seal(cell, b"x")).unwrap(), b"x");
        assert!(matches!(
            old.open(cell, &both.seal(cell, b"x")),
            Err(VaultError::UnknownKey(..))
        ));
    }
}
