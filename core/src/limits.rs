//! The stated limits. Input past one of them is refused before any work is done.

/// The size of a recipe file.
pub const FILE_BYTES: usize = 16 << 20;
/// The size of all of a file's recipes, with what each inherits and with their copies.
pub const EXPANDED_FILE_BYTES: usize = 64 << 20;
/// How many password hashes one recipe may have.
pub const HASHES_PER_RECIPE: usize = 32;
/// How many recipes one file may hold.
pub const RECIPES_PER_FILE: usize = 1_000;
/// How many records one recipe may create.
pub const RECORDS_PER_RECIPE: usize = 50_000;
/// The size of the `create` payload with its variables filled in.
pub const PAYLOAD_BYTES: usize = 16 << 20;
/// How deeply a recipe's JSON may be nested.
pub const NESTING: usize = 64;
/// The size of an endpoint's reply. It holds each record twice, once in base64, and the factories
/// add fields of their own.
pub const REPLY_BYTES: usize = 64 << 20;
/// The length of a scenario's name, a snapshot's id or a subject's id.
pub const NAME_BYTES: usize = 200;
/// The length of an endpoint's URL.
pub const URL_BYTES: usize = 2_048;
/// The length of a shared secret or of a header's value.
pub const SECRET_BYTES: usize = 4_096;
/// How many custom headers a deployment may have.
pub const HEADERS: usize = 32;
/// How many ups may wait for one deployment.
pub const QUEUE_DEPTH: i64 = 100_000;
/// The highest limit on calls at once that a deployment may be given.
pub const MAX_CONCURRENT: i32 = 100_000;
/// How many instances a warm pool may hold.
pub const POOL_SIZE: i32 = 1_000;
/// How many deployments an app may have before a new preview takes the place of an idle one.
pub const PREVIEWS_PER_APP: usize = 1_000;
/// The longest life that an instance may be given.
pub const TTL_SECONDS: u32 = 30 * 24 * 3_600;
/// How long one API call may wait for its work to end.
pub const WAIT_SECONDS: u32 = 300;
/// How many items one page of a list may have.
pub const PAGE: u32 = 1_000;
