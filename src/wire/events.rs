//! The queue of a call's events for its client. Most calls have none, so an unused queue is one small
//! allocation, where a channel would set up room for dozens.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use super::ToClient;

const MAX_QUEUED: usize = 256;

#[derive(Default)]
struct Queue {
    events: VecDeque<ToClient>,
    reader: Option<Waker>,
    is_closed: bool,
}

#[derive(Clone)]
pub struct EventSender(Arc<Mutex<Queue>>);

/// Dropping this drops the unread events, and so cancels the questions among them.
pub struct EventReceiver(Arc<Mutex<Queue>>);

pub fn event_queue() -> (EventSender, EventReceiver) {
    let queue = Arc::default();
    (EventSender(Arc::clone(&queue)), EventReceiver(queue))
}

impl EventSender {
    /// Gives false, and drops the event, if the client has gone or reads too slowly.
    pub fn send(&self, event: ToClient) -> bool {
        let mut queue = self.0.lock();
        let fits = !queue.is_closed && queue.events.len() < MAX_QUEUED;
        if fits {
            queue.events.push_back(event);
            queue.reader.take().into_iter().for_each(Waker::wake);
        }
        fits
    }
}

impl EventReceiver {
    pub fn try_next(&mut self) -> Option<ToClient> {
        self.0.lock().events.pop_front()
    }

    pub fn poll_next(&mut self, context: &mut Context) -> Poll<ToClient> {
        let mut queue = self.0.lock();
        let event = queue.events.pop_front();
        if event.is_none() {
            queue.reader = Some(context.waker().clone());
        }
        event.map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for EventReceiver {
    fn drop(&mut self) {
        *self.0.lock() = Queue { is_closed: true, ..Queue::default() };
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot::{self, error::TryRecvError};

    use super::*;

    #[test]
    fn a_full_or_closed_queue_takes_nothing_and_closing_cancels_its_questions() {
        let ((sender, mut receiver), (reply, mut answer)) = (event_queue(), oneshot::channel());
        assert!((0..MAX_QUEUED).all(|_| sender.send(ToClient::Held)));
        assert!(!sender.send(ToClient::Held) && receiver.try_next().is_some());
        assert!(sender.send(ToClient::Elicit { key: None, params: 0.into(), reply }));
        drop(receiver);
        assert_eq!(answer.try_recv(), Err(TryRecvError::Closed));
        assert!(!sender.send(ToClient::Held));
    }
}
