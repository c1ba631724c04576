//! A connection to one server, over either transport and in any protocol revision.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::future::OptionFuture;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::client_relay::{ClientRelay, cancellation, standard_reply};
use super::fault::Fault;
use super::http::{Endpoint, MirroredHeaders, Replies};
use super::oauth::Authorizer;
use super::process::{self, Multiplexer};
use super::results;
use super::server_events::ServerEvents;
use super::target::Target;
use crate::model::{Object, ResultJson};
use crate::snapshot::upstream::UpstreamSpec;
use crate::wire::{self, MODERN_VERSION, Message, Printed, meta};

/// How long a message that expects no answer may take.
const ONE_WAY_TIMEOUT: Duration = Duration::from_secs(2);

/// What the successive connections of one instance share.
pub struct InstanceContext {
    pub spec: Arc<UpstreamSpec>,
    pub events: Arc<ServerEvents>,
    pub authorizer: Option<Arc<Authorizer>>,
    /// Work that a shutdown waits for.
    pub tasks: TaskTracker,
    pub shutdown: CancellationToken,
}

/// The process or session ends when this is dropped, so calls that share it finish first.
pub struct Connection {
    pub version: &'static str,
    pub capabilities: Value,
    /// Cancelled once no new call should use this connection.
    pub lost: CancellationToken,
    pub transport: Transport,
    pub events: Arc<ServerEvents>,
    /// When a request last came to an end that its sender waited for.
    pub last_heard: Mutex<Instant>,
    next_id: AtomicU64,
    tasks: TaskTracker,
    _release: DropGuard,
}

pub enum Transport {
    Stdio(Arc<Multiplexer>),
    Http(Endpoint),
}

/// A request in flight. Dropping it before the answer tells the server to stop.
pub struct Exchange<'a> {
    pub id: u64,
    connection: &'a Connection,
    source: Source,
}

/// `cancels` is set while an older server would need `notifications/cancelled`.
enum Source {
    Stdio(process::Exchange),
    Http { replies: Option<Replies>, endpoint: Endpoint, cancels: bool },
}

impl Connection {
    /// Starts the process or prepares the endpoint. `handshake` must run before any call.
    pub fn new(target: &Target, context: &InstanceContext) -> Result<Self, String> {
        let InstanceContext { spec, events, authorizer, tasks, shutdown } = context;
        let (released, lost) = (shutdown.child_token(), CancellationToken::new());
        let transport = match target {
            Target::Child(launch) => {
                process::start(launch, spec, events.clone(), tasks, released.clone(), lost.clone())
                    .map(Transport::Stdio)
                    .map_err(|error| format!("cannot start a process: {error}"))?
            }
            Target::Remote(address) => {
                let endpoint = Endpoint::new(address.clone(), authorizer.clone())?;
                let (ending, released) = (endpoint.clone(), released.clone());
                tasks.spawn(async move {
                    released.cancelled().await;
                    timeout(ONE_WAY_TIMEOUT, ending.end_session()).await.ok();
                });
                Transport::Http(endpoint)
            }
        };
        Ok(Self {
            version: MODERN_VERSION,
            capabilities: Value::Null,
            lost,
            transport,
            events: events.clone(),
            last_heard: Mutex::new(Instant::now()),
            next_id: AtomicU64::new(1),
            tasks: tasks.clone(),
            _release: released.drop_guard(),
        })
    }

    /// Returns once a child has ended, so that its successor finds its locks and ports free.
    pub async fn end(self) {
        if let Transport::Stdio(child) = &self.transport {
            let reaped = child.reaped.clone();
            drop(self);
            reaped.cancelled().await;
        }
    }

    pub fn is_modern(&self) -> bool {
        self.version == MODERN_VERSION
    }

    /// Whether the server may be silent only because an earlier call still occupies it.
    pub fn is_busy_since(&self, moment: Instant) -> bool {
        matches!(&self.transport, Transport::Stdio(child) if child.is_busy_since(moment))
    }

    /// Sends a request of the proxy's own, which no client sees.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value, Fault> {
        let (params, mirrors) = (into_object(params), MirroredHeaders::default());
        let mut result = self.call(method, (&params, Object::new()), &mirrors, None).await?;
        result.expand().map_err(|_| Fault::Malformed)?;
        Ok(result.tree)
    }

    /// `params` are those that every attempt has, and those that this one adds.
    pub async fn call(
        &self,
        method: &str,
        params: (&Object, Object),
        mirrors: &MirroredHeaders,
        relay: Option<ClientRelay<'_>>,
    ) -> Result<ResultJson, Fault> {
        let answer = async {
            match self.open(method, params, mirrors, relay).await?.answer(relay).await {
                Err(Fault::Rejected(_)) if relay.is_some() && self.has_lost_session().await => {
                    Err(Fault::SessionLost(StatusCode::OK))
                }
                answer => answer,
            }
        };
        let answer = answer.await;
        *self.last_heard.lock() = Instant::now();
        let answer = match answer {
            Ok(result) => results::read(result, self.is_modern()),
            Err(Fault::Rejected(error)) if relay.is_some() => {
                Err(results::read_error(error, method, self.is_modern()))
            }
            failed => failed,
        };
        answer.inspect_err(|fault| match fault {
            // `initialize` follows a failed probe, on this connection.
            _ if method == "server/discover" => {}
            _ if fault.ends_connection() => self.lost.cancel(),
            // The server may have been replaced by one with other definitions, or of another revision.
            Fault::Broken(_)
            | Fault::HeaderMismatch
            | Fault::Status { status: StatusCode::BAD_REQUEST, .. }
                if relay.is_some() =>
            {
                self.events.request_recheck();
            }
            _ => {}
        })
    }

    async fn has_lost_session(&self) -> bool {
        let Transport::Http(endpoint) = &self.transport else { return false };
        // The server has just answered in JSON-RPC, so only a refusal outweighs that.
        Box::pin(endpoint.check_session()).await.is_some_and(|it| !matches!(it, Fault::Malformed))
    }

    pub async fn open(
        &self,
        method: &str,
        (params, mut added): (&Object, Object),
        mirrors: &MirroredHeaders,
        relay: Option<ClientRelay<'_>>,
    ) -> Result<Exchange<'_>, Fault> {
        let (id, modern) = (self.next_id.fetch_add(1, Ordering::Relaxed), self.is_modern());
        let mut meta = Object::new();
        if let Some(relay) = relay {
            relay.add_meta(id, modern, &mut meta);
        }
        if modern {
            meta.insert(meta::PROTOCOL_VERSION.into(), MODERN_VERSION.into());
            meta.insert(meta::CLIENT_INFO.into(), wire::implementation());
            meta.insert(meta::CLIENT_CAPABILITIES.into(), client_capabilities());
        }
        if !meta.is_empty() {
            added.insert("_meta".into(), meta.into());
        }
        let caller = relay.map(|relay| relay.caller);
        let cancellable = !matches!(method, "initialize" | "server/discover");
        let request = Printed::request(&id.into(), method, params, &added);
        let exchange = |source| Exchange { id, connection: self, source };
        match &self.transport {
            Transport::Stdio(child) => {
                let opened = child.open(id, request.json, caller, cancellable)?;
                Ok(exchange(Source::Stdio(opened)))
            }
            Transport::Http(endpoint) => {
                let endpoint = endpoint.on_behalf_of(caller.and_then(|it| it.token.clone()));
                let headers =
                    if modern { mirrors.headers(method, params) } else { HeaderMap::new() };
                let cancels = cancellable && !modern;
                // The exchange is made before the request leaves, so that any later drop cancels.
                let mut exchange = exchange(Source::Http { replies: None, endpoint, cancels });
                if let Source::Http { replies, endpoint, cancels } = &mut exchange.source {
                    let response = endpoint.request(request, headers).await;
                    *replies = Some(response.inspect_err(|_| *cancels = false)?);
                }
                Ok(exchange)
            }
        }
    }

    /// Sends a notification or a response.
    pub async fn send_one_way(&self, message: &Message) -> Result<(), Fault> {
        match &self.transport {
            Transport::Stdio(child) => child.send_one_way(message),
            Transport::Http(endpoint) => endpoint.send_one_way(message).await?,
        }
        Ok(())
    }
}

impl Exchange<'_> {
    /// The next message that concerns this request. Safe to cancel.
    pub async fn next(&mut self) -> Result<Message, Fault> {
        let replies = match &mut self.source {
            Source::Stdio(exchange) => return exchange.next().await,
            Source::Http { replies, .. } => replies.as_mut().ok_or(Fault::Malformed)?,
        };
        loop {
            let ended = || Fault::Broken("the server closed the stream before it answered".into());
            match replies.next().await.ok_or_else(ended)?? {
                Message::Notification { method, params }
                    if self.connection.events.handle(&method, &params) => {}
                Message::Response { id, outcome }
                    if id != self.id && !(id.is_null() && outcome.is_err()) =>
                {
                    wire::reservation::release()
                }
                message => return Ok(message),
            }
        }
    }

    async fn answer(mut self, relay: Option<ClientRelay<'_>>) -> Result<ResultJson, Fault> {
        let (mut question, mut asked_as) = (None, None);
        loop {
            let reply = tokio::select! {
                message = self.next() => match (message?, relay) {
                    (Message::Response { outcome, .. }, _) => {
                        self.finish();
                        return outcome.map_err(Fault::Rejected);
                    }
                    (Message::Notification { method, params }, relay) => {
                        if method == "notifications/cancelled" && params.get("requestId") == asked_as.as_ref() {
                            question = None;
                        }
                        relay.inspect(|it| it.notify(self.id, &method, params));
                        continue;
                    }
                    (Message::Request { id, method, params }, Some(relay))
                        if question.is_none() && relay.may_ask(&method, &params) =>
                    {
                        asked_as = Some(id.clone());
                        question = Some(Box::pin(async move {
                            Message::Response { id, outcome: Ok(relay.ask(None, params).await.into()) }
                        }));
                        continue;
                    }
                    (Message::Request { id, method, .. }, _) => standard_reply(id, &method),
                },
                Some(reply) = OptionFuture::from(question.as_mut()) => {
                    question = None;
                    reply
                }
            };
            // The call has left, so a failure here must not read as one that never ran.
            Box::pin(self.connection.send_one_way(&reply))
                .await
                .map_err(|fault| Fault::Broken(fault.to_string()))?;
        }
    }

    /// Reads an answered stream to its end, so that its connection returns to the pool.
    fn finish(&mut self) {
        let Source::Http { replies, cancels, .. } = &mut self.source else { return };
        *cancels = false;
        if let Some(mut rest) = replies.take()
            && !matches!(rest.next().now_or_never(), Some(None))
        {
            tokio::spawn(timeout(ONE_WAY_TIMEOUT, rest.into_future()));
        }
    }
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        if let Source::Http { endpoint, cancels: true, .. } = &self.source {
            let (endpoint, notice) = (endpoint.clone(), cancellation(self.id));
            let send_one_way =
                async move { timeout(ONE_WAY_TIMEOUT, endpoint.send_one_way(&notice)).await.ok() };
            self.connection.tasks.spawn(send_one_way);
        }
    }
}

/// Capabilities are the same for every caller, since they can change what a server lists.
pub fn client_capabilities() -> Value {
    json!({ "elicitation": { "form": {} } })
}

pub fn into_object(value: Value) -> Object {
    match value {
        Value::Object(object) => object,
        _ => Object::new(),
    }
}
