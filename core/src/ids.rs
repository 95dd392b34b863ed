use std::fmt;
use std::str::FromStr;

use ring::digest;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
pub use setpiece_common::text::sha256_hex;
use uuid::Uuid;

use crate::clock::Millis;

/// An instance's id, which is the `testRunId`.
///
/// Factories often cut a `testRunId` short to make a unique name, so both of its ends are random.
/// The time sits in the middle, and the stored form is rotated to begin with it: new rows then land
/// together at the end of each index, and key order is the order of creation.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, sqlx::Type, sea_orm::DeriveValueType,
)]
#[sqlx(transparent)]
pub struct InstanceId(Uuid);

const ROTATION: u32 = 32;

impl InstanceId {
    pub fn new(now: Millis) -> Self {
        let random: u128 = rand::random();
        Self(Uuid::from_u128(
            Self::first_at(now).0.as_u128() | (random >> 48),
        ))
    }

    /// Sorts before every id that was made at `time` or later.
    pub fn first_at(time: Millis) -> Self {
        // 42 bits of time, around the version (8) and the variant of the UUID that is shown.
        let time = time.max(0) as u128;
        let head = (time >> 26 & 0xffff) << 32
            | 0x8 << 28
            | (time >> 14 & 0xfff) << 16
            | 0b10 << 14
            | (time & 0x3fff);
        Self(Uuid::from_u128(head << 80))
    }

    pub fn key(self) -> Uuid {
        self.0
    }

    pub fn from_key(key: Uuid) -> Self {
        Self(key)
    }

    pub fn public(self) -> Uuid {
        Uuid::from_u128(self.0.as_u128().rotate_right(ROTATION))
    }
}

impl From<Uuid> for InstanceId {
    fn from(public: Uuid) -> Self {
        Self(Uuid::from_u128(public.as_u128().rotate_left(ROTATION)))
    }
}

impl FromStr for InstanceId {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<Uuid>().map(Self::from)
    }
}

impl fmt::Display for InstanceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.public().fmt(f)
    }
}

impl fmt::Debug for InstanceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.public().fmt(f)
    }
}

impl Serialize for InstanceId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.public().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for InstanceId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Uuid::deserialize(deserializer).map(Self::from)
    }
}

impl sea_orm::TryFromU64 for InstanceId {
    fn try_from_u64(_: u64) -> Result<Self, sea_orm::DbErr> {
        Err(sea_orm::DbErr::ConvertFromU64("InstanceId"))
    }
}

/// The `testRunShortId` of a `testRunId`.
pub fn short_id(test_run_id: &str) -> String {
    hex::encode(&digest::digest(&digest::SHA256, test_run_id.as_bytes()).as_ref()[..4])
}

/// The same id for the same parts, so that storing a thing twice stores it once.
pub fn derived_id(scope: Uuid, parts: &[&str]) -> Uuid {
    let mut context = digest::Context::new(&digest::SHA256);
    context.update(scope.as_bytes());
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part.as_bytes());
    }
    let mut bytes = [0; 16];
    bytes.copy_from_slice(&context.finish().as_ref()[..16]);
    uuid::Builder::from_custom_bytes(bytes).into_uuid()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_valid_uuids_that_sort_by_time_and_differ_at_both_ends() {
        let times = [
            0,
            1,
            (1 << 14) - 1,
            1 << 14,
            1 << 26,
            1_800_000_000_000,
            1_800_000_000_001,
        ];
        assert!(times.map(InstanceId::new).is_sorted());

        let [a, b] = [(); 2].map(|()| InstanceId::new(1_800_000_000_000));
        assert_eq!(
            (a.public().get_version_num(), a.public().get_variant()),
            (8, uuid::Variant::RFC4122)
        );
        assert_eq!(a.to_string().parse::<InstanceId>().unwrap(), a);
        assert_ne!(a.to_string()[..8], b.to_string()[..8]);
        assert_ne!(a.to_string()[28..], b.to_string()[28..]);
    }
}
