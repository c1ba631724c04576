//! The messages in an HTTP response: one JSON body, or a stream of events.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use http_body_util::BodyExt;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use sse_stream::{Sse, SseByteStream};

use super::{Endpoint, Replies, Response};
use crate::http_client::{describe, read_body};
use crate::upstream::fault::Fault;
use crate::upstream::flood_limiter::FloodLimiter;
use crate::wire::{MAX_RESULT_BYTES, Message, Unreadable, bulk, reservation};

/// The wait before a stream is resumed, unless the server names its own.
const RESUME_DELAY: Duration = Duration::from_millis(500);
const MIN_RESUME_DELAY: Duration = Duration::from_millis(50);

pub fn is_event_stream(response: &Response) -> bool {
    const MEDIA_TYPE: &[u8] = b"text/event-stream";
    let content_type = response.headers().get(CONTENT_TYPE);
    let start = content_type.and_then(|it| it.as_bytes().get(..MEDIA_TYPE.len()));
    start.is_some_and(|it| it.eq_ignore_ascii_case(MEDIA_TYPE))
}

pub async fn only_message(response: Response) -> Result<Message, Fault> {
    let body = read_body(response.into_body(), MAX_RESULT_BYTES).await?;
    Ok(parse(&body).await?)
}

async fn parse(bytes: &[u8]) -> Result<Message, Unreadable> {
    let (message, reserved) = bulk::parse_from_server(bytes).await?;
    reservation::keep(reserved);
    Ok(message)
}

/// With `resumes`, a stream that ends before its answer goes on from its last event id, as
/// revision 2025-11-25 allows. That fetches the answer and never repeats the request.
pub fn events(response: Response, resumes: Option<Endpoint>) -> Replies {
    let reader = EventReader {
        events: bounded_events(response),
        resumes,
        last_id: None,
        delay: RESUME_DELAY,
        limiter: FloodLimiter::default(),
    };
    stream::unfold(reader, |mut reader| async { Some((reader.next().await?, reader)) }).boxed()
}

struct EventReader {
    events: BoxStream<'static, Result<Sse, Fault>>,
    resumes: Option<Endpoint>,
    last_id: Option<String>,
    delay: Duration,
    limiter: FloodLimiter,
}

impl EventReader {
    async fn next(&mut self) -> Option<Result<Message, Fault>> {
        loop {
            self.limiter.step().await;
            let event = match self.events.next().await {
                Some(Ok(event)) => event,
                Some(Err(Fault::Broken(_))) | None if self.resume().await.is_some() => continue,
                Some(Err(fault)) => return Some(Err(fault)),
                None => return None,
            };
            self.last_id = event.id.or(self.last_id.take());
            self.delay = event.retry.map_or(self.delay, Duration::from_millis);
            let Some(data) = event.data else { continue };
            match parse(data.as_bytes()).await {
                Ok(message) => {
                    if matches!(message, Message::Response { .. }) {
                        self.resumes = None;
                    }
                    return Some(Ok(message));
                }
                Err(Unreadable::TooLarge) => return Some(Err(Fault::TooLarge)),
                Err(Unreadable::Malformed) => {}
            }
        }
    }

    /// A failure here says nothing of whether the request ran, so its cause is not passed on.
    async fn resume(&mut self) -> Option<()> {
        let (endpoint, last_id) = (self.resumes.as_ref()?, self.last_id.as_ref()?);
        let mut headers = HeaderMap::new();
        headers.insert("last-event-id", last_id.parse().ok()?);
        tokio::time::sleep(self.delay.max(MIN_RESUME_DELAY)).await;
        self.events = bounded_events(endpoint.open_stream(headers).await.ok()?);
        Some(())
    }
}

/// The decoder has no limit of its own, so the bytes that it takes for each event are counted.
fn bounded_events(response: Response) -> BoxStream<'static, Result<Sse, Fault>> {
    let undecoded = Arc::new(AtomicUsize::new(0));
    let counter = undecoded.clone();
    let bytes = response.into_body().into_data_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| Fault::Broken(describe(error)))?;
        let total = counter.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len();
        if total > MAX_RESULT_BYTES { Err(Fault::TooLarge) } else { Ok(chunk) }
    });
    let events = SseByteStream::new(bytes).map(move |event| {
        undecoded.store(0, Ordering::Relaxed);
        event.map_err(|error| match error {
            sse_stream::Error::Body(cause) => cause.downcast().map_or(Fault::Malformed, |it| *it),
            _ => Fault::Malformed,
        })
    });
    events.boxed()
}
