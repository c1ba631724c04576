//! Routes each message to its handler, whichever transport carried it.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{AbortHandle, Abortable};
use rmcp::model::ErrorCode;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::calls::{ASK_PREFIX, Calls};
use super::connecting::AccountWaits;
use super::exchange::{Exchange, Outbox};
use super::listen::Streams;
use super::parked::Parked;
use super::pending::Pending;
use super::replica_bus::{BusMessage, ReplicaBus};
use super::request::{Peer, Request};
use super::revision::{Revision, log_level};
use super::{lists, replica_forward};
use crate::gateway::{Gateway, answer_from_client};
use crate::model::json::json_text;
use crate::model::text::shorten;
use crate::model::{Kind, ResultJson};
use crate::wire::{self, Message, RpcError};

const MAX_QUOTED_BYTES: usize = 128;

pub struct Dispatcher {
    pub gateway: Arc<Gateway>,
    /// Ends streams and waits, which would otherwise never end. Calls are left to finish.
    pub stop: CancellationToken,
    pub calls: Calls,
    pub streams: Streams,
    /// Open requests by their session's name and their id, for a cancellation from another replica.
    requests: Pending<AbortHandle>,
}

impl Dispatcher {
    pub fn new(gateway: Arc<Gateway>, stop: CancellationToken) -> Arc<Self> {
        let (tasks, bus) = (TaskTracker::new(), ReplicaBus::new(gateway.clone()));
        let parked = Parked::new(gateway.process.clone(), stop.clone());
        let (questions, account_waits) = (Pending::default(), AccountWaits::new(stop.clone()));
        let dispatcher = Arc::new(Self {
            streams: Streams::new(gateway.clone(), stop.clone(), tasks.clone(), bus.clone()),
            calls: Calls { gateway: gateway.clone(), tasks, questions, parked, account_waits, bus },
            requests: Pending::default(),
            gateway,
            stop,
        });
        if dispatcher.gateway.store.has_replicas() {
            let (bus, reader) = (dispatcher.calls.bus.clone(), dispatcher.clone());
            tokio::spawn(bus.deliver(move |message| reader.receive_from_replica(message)));
        }
        dispatcher
    }

    fn receive_from_replica(self: &Arc<Self>, message: &BusMessage) {
        let Calls { gateway, tasks, questions, parked, bus, .. } = &self.calls;
        match message {
            BusMessage::Cancel { session, request } => {
                if let Some(request) = self.requests.take(&format!("{session} {request}")) {
                    request.abort();
                }
            }
            BusMessage::Answer { question, answer } => {
                if let (Some(asker), Some(answer)) = (questions.take(question), answer) {
                    let _ = asker.send(answer.clone());
                }
            }
            BusMessage::Retry { to, id, call, state, responses } if **to == *gateway.process => {
                let exchange = parked
                    .retry_request(call, state, responses)
                    .map(|it| self.request(Box::new(it)));
                tasks.spawn(replica_forward::reply(bus.clone(), id.clone(), exchange));
            }
            _ => {}
        }
    }

    pub fn request(self: &Arc<Self>, mut request: Box<Request>) -> Exchange {
        // The request is registered at once, so that the very next message can cancel it.
        let cancellable = request.peer.session.as_ref().map(|session| {
            let (id, (handle, registration)) = (json_text(&request.id), AbortHandle::new_pair());
            let name = session.name.as_ref().filter(|_| self.gateway.store.has_replicas());
            let shared = name.map(|name| self.requests.add(format!("{name} {id}"), handle.clone()));
            ((session.add_request(id, &handle), shared), registration)
        });
        let dispatcher = self.clone();
        Exchange::new(|outbox| async move {
            let mut outcome = {
                let work = pin!(dispatcher.answer(&mut request, &outbox));
                match cancellable {
                    Some((_entry, registration)) => {
                        Abortable::new(work, registration).await.ok()?
                    }
                    None => work.await,
                }
            };
            if let Ok(result) = &mut outcome {
                request.revision.add_required_fields(&mut result.tree);
            }
            Some(Message::Response { id: request.id, outcome })
        })
    }

    /// Handles a message that gets no response.
    pub async fn accept(&self, peer: &Peer, message: Message) {
        match message {
            Message::Notification { method, params } if method == "notifications/cancelled" => {
                // Without a session an id is ambiguous: many clients may share a key and an id.
                if let (Some(session), Some(id)) = (&peer.session, params.get("requestId")) {
                    let request = id.to_string();
                    if let Some(request) = session.requests.take(&request) {
                        request.abort();
                    } else if let Some(session) = session.name.clone() {
                        self.calls.bus.send_later(BusMessage::Cancel { session, request });
                    }
                }
            }
            // A response is a legacy client's answer to an `elicitation/create`.
            Message::Response { id: Value::String(id), outcome } => {
                let (question, answer) =
                    (peer.caller.owner() + &id, outcome.ok().map(|it| it.tree));
                if id.starts_with(ASK_PREFIX) {
                    answer_from_client(&self.gateway.store, &peer.caller, &id, answer.as_ref())
                        .await;
                } else if let Some(asker) = self.calls.questions.take(&question) {
                    let _ = answer.map(|answer| asker.send(answer));
                } else {
                    self.calls.bus.send(BusMessage::Answer { question, answer }).await;
                }
            }
            _ => {}
        }
    }

    async fn answer(&self, request: &mut Request, outbox: &Outbox) -> Result<ResultJson, RpcError> {
        match Kind::called_by(&request.method) {
            Some(kind) => replica_forward::call(&self.calls, kind, request, outbox).await,
            // Rare paths are boxed, since a future is as large as its largest branch.
            None if request.method == "completion/complete" => {
                Box::pin(self.calls.complete(request, outbox)).await
            }
            None => Box::pin(self.answer_other(request, outbox)).await.map(Into::into),
        }
    }

    async fn answer_other(
        &self,
        request: &mut Request,
        outbox: &Outbox,
    ) -> Result<Value, RpcError> {
        let modern = request.revision.is_modern();
        match request.method.as_str() {
            "server/discover" if modern => Ok(self.discover()),
            "subscriptions/listen" if modern => self.streams.listen(request, outbox).await,
            "initialize" if !modern => Ok(self.initialize(&request.peer)),
            "ping" if !modern => Ok(json!({})),
            "logging/setLevel" if !modern => set_log_level(request),
            "resources/subscribe" if !modern => self.streams.subscribe(request).await,
            "resources/unsubscribe" if !modern => self.streams.unsubscribe(request),
            method => match Kind::ALL.into_iter().find(|kind| kind.list_method() == method) {
                // A legacy client was told what is offered once, perhaps before a reload.
                Some(kind) if !modern || lists::is_offered(&self.gateway, kind) => {
                    lists::page(&self.gateway, kind, request).await
                }
                _ => Err(RpcError::new(
                    ErrorCode::METHOD_NOT_FOUND,
                    format!("Method not found: {}", shorten(method, MAX_QUOTED_BYTES)),
                )),
            },
        }
    }

    fn discover(&self) -> Value {
        let versions: Vec<_> = Revision::names().collect();
        let mut result =
            json!({ "supportedVersions": versions, "capabilities": self.capabilities() });
        Revision::MODERN.forbid_caching(&mut result);
        result
    }

    /// Answers `initialize`, for which the transport has already opened the session.
    fn initialize(&self, peer: &Peer) -> Value {
        let revision = peer.session.as_ref().map_or(Revision::NEWEST_LEGACY, |it| it.revision);
        json!({
            "protocolVersion": revision.name(),
            "capabilities": self.capabilities(),
            "serverInfo": wire::implementation(),
        })
    }

    fn capabilities(&self) -> Value {
        let mut capabilities = json!({ "tools": { "listChanged": true }, "logging": {} });
        if lists::is_offered(&self.gateway, Kind::Resource) {
            capabilities["resources"] = json!({ "listChanged": true, "subscribe": true });
        }
        if lists::is_offered(&self.gateway, Kind::Prompt) {
            capabilities["prompts"] = json!({ "listChanged": true });
        }
        if lists::is_offered(&self.gateway, Kind::Prompt)
            || self.gateway.snapshot().offers(Kind::Template)
        {
            capabilities["completions"] = json!({});
        }
        capabilities
    }
}

fn set_log_level(request: &Request) -> Result<Value, RpcError> {
    let level = log_level(request.params.get("level").unwrap_or(&Value::Null))?;
    if let Some(session) = &request.peer.session {
        *session.log_level.lock() = Some(level);
    }
    Ok(json!({}))
}
