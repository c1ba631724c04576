//! Work on a large message, kept off the threads that serve every other call.

use std::num::NonZero;
use std::sync::LazyLock;

use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::block_in_place;

use crate::model::Object;

/// About a millisecond of work: less is not worth another thread.
const LARGE_BYTES: usize = 128 << 10;

/// A large message waits as bytes, since its tree may be many times the size.
static PARSERS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get)));

pub async fn parse<T>(bytes: &[u8], parse: impl FnOnce(&[u8]) -> T) -> T {
    let _turn = turn(bytes.len()).await;
    run(bytes.len(), || parse(bytes))
}

/// The right to parse a message of this size. A small one needs none.
pub async fn turn(bytes: usize) -> Option<SemaphorePermit<'static>> {
    if bytes < LARGE_BYTES { None } else { Box::pin(PARSERS.acquire()).await.ok() }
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
            Value::Object(members) => weight_of(members),
            _ => 0,
        }
}

pub fn weight_of(members: &Object) -> usize {
    members.iter().map(|(key, value)| key.len() + weight(value)).sum()
}
