//! The ids of things. Each kind has a type of its own, so that two cannot be swapped.

use std::fmt;
use std::str::FromStr;

use ring::digest;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
pub use setpiece_common::text::sha256_hex;
use uuid::Uuid;

use crate::time::Timestamp;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub Uuid);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id! {
    /// An app's id.
    AppId
}
id! {
    /// A deployment's id, which is also the id of its lane in the queue.
    DeploymentId
}
id! {
    /// The id of a pattern that allows preview URLs.
    PatternId
}
id! {
    /// The id of one version of a recipe. It is derived from the recipe's text.
    RecipeId
}
id! {
    /// The id of a lease, which a running process renews to show that it is alive.
    LeaseId
}

/// An instance's id, which is the `testRunId`.
///
/// Factories often cut a `testRunId` short to make a unique name, so both of its ends are random.
/// The time sits in the middle, and the stored form is rotated to begin with it: new rows then land
/// together at the end of each index, and key order is the order of creation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstanceId(Uuid);

const ROTATION: u32 = 32;

impl InstanceId {
    /// A new id for an instance that is asked for at `now`.
    pub fn new(now: Timestamp) -> Self {
        let random: u128 = rand::random();
        Self(Uuid::from_u128(
            Self::first_at(now).0.as_u128() | (random >> 48),
        ))
    }

    /// Sorts before every id that was made at `time` or later.
    pub fn first_at(time: Timestamp) -> Self {
        // 42 bits of time, around the version (8) and the variant of the UUID that is shown.
        let time = time.as_millis().max(0) as u128;
        let high = (time >> 26) & 0xffff;
        let middle = 0x8000 | ((time >> 14) & 0xfff);
        let low = 0x8000 | (time & 0x3fff);
        let head = high << 32 | middle << 16 | low;
        Self(Uuid::from_u128(head << 80))
    }

    /// The form in which the id is stored, which sorts by time.
    pub fn key(self) -> Uuid {
        self.0
    }

    /// The id whose stored form is `key`.
    pub fn from_key(key: Uuid) -> Self {
        Self(key)
    }

    /// The form in which callers and endpoints see the id.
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
        assert!(
            times
                .map(Timestamp::from_millis)
                .map(InstanceId::new)
                .is_sorted()
        );

        let [a, b] = [(); 2].map(|()| InstanceId::new(Timestamp::from_millis(1_800_000_000_000)));
        assert_eq!(
            (a.public().get_version_num(), a.public().get_variant()),
            (8, uuid::Variant::RFC4122)
        );
        assert_eq!(a.to_string().parse::<InstanceId>().unwrap(), a);
        assert_ne!(a.to_string()[..8], b.to_string()[..8]);
        assert_ne!(a.to_string()[28..], b.to_string()[28..]);
    }
}
