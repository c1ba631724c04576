//! Parses messages that may be large, within the limits on memory and on cores.

use std::num::NonZero;
use std::sync::LazyLock;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::offload::LARGE_BYTES;
pub use super::offload::run;
use super::reservation::{self, REQUESTS, RESULTS, Reservation};
use super::{Message, RpcError, Unreadable};
pub use crate::model::tree::{weight, weight_of};

/// More threads than cores would finish no sooner, and each would keep memory of its own.
static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get)));

/// Parses a client's message. Keep the reservation until the message is charged to its owner.
pub async fn parse_from_client(bytes: &[u8]) -> Result<(Reservation, Message), RpcError> {
    let reservation = REQUESTS.reserve(bytes).await;
    Ok((reservation, parse(bytes, Message::parse).await?))
}

/// Parses a server's message. A result comes with the reservation that its call must keep.
pub async fn parse_from_server(bytes: &[u8]) -> Result<(Message, Reservation), Unreadable> {
    reservation::release();
    let reservation = RESULTS.reserve(bytes).await;
    let message = parse(bytes, Message::parse_from_server).await?;
    // After a question the call waits for a person, so it must not keep a reservation.
    let ends_call = matches!(&message, Message::Response { outcome: Ok(result), .. }
        if result.tree["resultType"] != "input_required");
    Ok((message, if ends_call { reservation } else { Reservation::default() }))
}

/// Waits until work of this weight may [`run`]. Keep the permit for as long as that does.
pub async fn wait_for_core(weight: usize) -> Option<SemaphorePermit<'static>> {
    if weight < LARGE_BYTES { None } else { Box::pin(CORES.acquire()).await.ok() }
}

async fn parse<T>(bytes: &[u8], parse: impl FnOnce(&[u8]) -> T) -> T {
    let _core = wait_for_core(bytes.len()).await;
    run(bytes.len(), || parse(bytes))
}
