//! Work on a large message, kept off the threads that serve every other call.

use std::num::NonZero;
use std::sync::LazyLock;

use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

/// About a millisecond of work: less is not worth another thread.
const LARGE_BYTES: usize = 128 << 10;

/// A large message waits as bytes, since its tree may be many times the size.
static PARSERS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get)));

pub async fn parse<T>(bytes: &[u8], parse: impl FnOnce(&[u8]) -> T) -> T {
    if bytes.len() < LARGE_BYTES {
        return parse(bytes);
    }
    let _turn = Box::pin(PARSERS.acquire()).await;
    block_in_place(|| parse(bytes))
}

/// Runs work whose time goes with the [`weight`] of its input.
pub fn run<T>(weight: usize, work: impl FnOnce() -> T) -> T {
    if weight < LARGE_BYTES { work() } else { block_in_place(work) }
}

/// Roughly the memory that a value takes.
pub fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(members) => members.iter().map(|(key, it)| key.len() + weight(it)).sum(),
            _ => 0,
        }
}
