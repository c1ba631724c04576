//! What a legacy client agreed in `initialize`, and what it has asked for since.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::future::AbortHandle;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use super::pending::{Entry, Pending};
use super::replica_bus::{BusMessage, ReplicaBus};
use super::revision::{LogLevel, Revision, opens_links, shows_forms};
use crate::gateway::Subscription;
use crate::model::Object;
use crate::wire::quota::Slot;

pub struct Session {
    /// The name by which other replicas know the session. A session without an id has none.
    pub name: Option<String>,
    pub revision: Revision,
    pub elicits: bool,
    pub opens_links: bool,
    ended: CancellationToken,
    /// The open requests by id, for `notifications/cancelled`.
    pub requests: Pending<AbortHandle>,
    pub log_level: Mutex<Option<LogLevel>>,
    subscriptions: Mutex<HashMap<String, AbortOnDropHandle<Option<()>>>>,
    updates: Arc<Updates>,
    stream: Mutex<Option<DropGuard>>,
}

/// The resources that changed. A set keeps this small for a client that is not listening.
#[derive(Default)]
struct Updates {
    uris: Mutex<BTreeSet<String>>,
    added: Notify,
}

impl Session {
    pub fn new(revision: Revision, elicits: bool) -> Self {
        Self {
            name: None,
            revision,
            elicits,
            opens_links: false,
            ended: CancellationToken::new(),
            requests: Pending::default(),
            log_level: Mutex::default(),
            subscriptions: Mutex::default(),
            updates: Arc::default(),
            stream: Mutex::default(),
        }
    }

    /// Opens a session for `initialize`. An unknown version gets the newest legacy revision.
    pub fn negotiate(params: &Object) -> Self {
        let asked = params.get("protocolVersion").and_then(|name| name.as_str());
        let known = asked.and_then(|name| Revision::parse(name).ok()).filter(|it| !it.is_modern());
        let (revision, capabilities) =
            (known.unwrap_or(Revision::NEWEST_LEGACY), params.get("capabilities"));
        let mut session = Self::new(revision, capabilities.is_some_and(shows_forms));
        session.opens_links = capabilities.is_some_and(|it| opens_links(it, revision));
        session
    }

    /// Cancels the session's requests, stream and subscriptions.
    pub fn end(&self) {
        self.ended.cancel();
        self.requests.take_all().iter().for_each(AbortHandle::abort);
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    /// Lets the session cancel a request, for as long as the entry is kept.
    pub fn add_request(&self, id: String, request: &AbortHandle) -> Entry<AbortHandle> {
        let entry = self.requests.add(id, request.clone());
        if self.has_ended() {
            request.abort();
        }
        entry
    }

    pub fn subscribe(
        &self,
        uri: String,
        mut subscription: Subscription,
        slot: Slot,
        bus: ReplicaBus,
    ) {
        let (updates, updated) = (self.updates.clone(), uri.clone());
        let (name, mut inbox) = (self.name.clone(), bus.inbox());
        let relay = tokio::spawn(self.ended.clone().run_until_cancelled_owned(async move {
            let _slot = slot;
            let is_unsubscribe = |message: &BusMessage| {
                matches!(message, BusMessage::Unsubscribe { session, uri }
                    if Some(session) == name.as_ref() && *uri == updated)
                .then_some(())
            };
            let announce = async {
                while subscription.updated().await.is_some() {
                    updates.uris.lock().insert(updated.clone());
                    updates.added.notify_one();
                    // The session's stream may be at another replica.
                    if let Some(session) = name.clone() {
                        bus.send(BusMessage::Updated { session, uri: updated.clone() }).await;
                    }
                }
            };
            tokio::select! {
                () = inbox.next(is_unsubscribe) => {}
                () = announce => {}
            }
        }));
        let mut subscriptions = self.subscriptions.lock();
        subscriptions.retain(|_, relay| !relay.is_finished());
        subscriptions.insert(uri, AbortOnDropHandle::new(relay));
    }

    pub fn unsubscribe(&self, uri: &str) {
        self.subscriptions.lock().remove(uri);
        self.updates.uris.lock().remove(uri);
    }

    /// Waits for the URI of a subscribed resource that has changed. Safe to cancel.
    pub async fn next_update(&self) -> String {
        loop {
            if let Some(uri) = self.updates.uris.lock().pop_first() {
                return uri;
            }
            self.updates.added.notified().await;
        }
    }

    /// A notification must go out once, so a new stream ends the one before it.
    pub fn replace_stream(&self) -> CancellationToken {
        let ended = self.ended.child_token();
        *self.stream.lock() = Some(ended.clone().drop_guard());
        ended
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_a_session_cancels_its_requests_and_one_that_arrives_just_after() {
        let session = Session::new(Revision::NEWEST_LEGACY, false);
        let [before, after] = [(); 2].map(|()| AbortHandle::new_pair().0);
        let _entry = session.add_request("1".into(), &before);
        assert!(!before.is_aborted());
        session.end();
        let _entry = session.add_request("2".into(), &after);
        assert!(before.is_aborted() && after.is_aborted());
    }
}
