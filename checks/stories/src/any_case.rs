//! Enums whose values are read in any letter case.

/// Implements serde's traits for enums that derive them with `#[serde(remote = "Self")]`.
macro_rules! in_any_case {
    ($($name:ty),*) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                Self::deserialize(serde::de::value::StringDeserializer::new(String::deserialize(deserializer)?.to_lowercase()))
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }
    )*};
}
pub(crate) use in_any_case;
