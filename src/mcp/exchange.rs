//! Everything that is sent for one request, in order.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;

use crate::model::Object;
use crate::wire::Message;

/// A request makes progress only while its exchange is read, and is cancelled when it is dropped.
pub struct Exchange {
    unread: Arc<Mutex<VecDeque<Outgoing>>>,
    work: Option<BoxFuture<'static, Option<Message>>>,
}

pub enum Outgoing {
    Message(Message),
    /// The call is held for approval.
    Held,
}

/// Where a request's handler puts what goes before the response.
pub struct Outbox(Arc<Mutex<VecDeque<Outgoing>>>);

impl Exchange {
    /// `work` returns the response, or nothing for a request that was cancelled.
    pub fn new<F>(work: impl FnOnce(Outbox) -> F) -> Self
    where
        F: Future<Output = Option<Message>> + Send + 'static,
    {
        let unread = Arc::default();
        Self { work: Some(Box::pin(work(Outbox(Arc::clone(&unread))))), unread }
    }

    /// Returns the next event, and last of all the response. Safe to cancel.
    pub fn next(&mut self) -> impl Future<Output = Option<Outgoing>> {
        poll_fn(|context| {
            let has_no_unread = self.unread.lock().is_empty();
            if has_no_unread
                && let Some(work) = &mut self.work
                && let Poll::Ready(response) = work.as_mut().poll(context)
            {
                self.work = None;
                self.unread.lock().extend(response.map(Outgoing::Message));
            }
            match self.unread.lock().pop_front() {
                None if self.work.is_some() => Poll::Pending,
                next => Poll::Ready(next),
            }
        })
    }
}

impl Outbox {
    /// Returns once the message is read, since the work is not polled before that.
    pub async fn send(&self, outgoing: Outgoing) {
        self.0.lock().push_back(outgoing);
        tokio::task::yield_now().await;
    }

    pub async fn notify(&self, method: &str, params: Value) {
        let (method, params) = (method.to_owned(), object(params));
        self.send(Outgoing::Message(Message::Notification { method, params })).await;
    }

    pub async fn ask(&self, id: &str, params: Value) {
        let (id, method, params) = (id.into(), "elicitation/create".to_owned(), object(params));
        self.send(Outgoing::Message(Message::Request { id, method, params })).await;
    }
}

fn object(params: Value) -> Object {
    match params {
        Value::Object(params) => params,
        _ => Object::new(),
    }
}
