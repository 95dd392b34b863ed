//! Short hashes, by which stored runs notice that a story or a judge has changed.

use serde::Serialize;
use setpiece_common::json;
use setpiece_common::text::sha256_hex;

pub(crate) fn fingerprint(content: &impl Serialize) -> String {
    sha256_hex(json::text(content))[..16].to_owned()
}
