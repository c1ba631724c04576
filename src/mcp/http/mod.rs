//! The Streamable HTTP transport at `/mcp`. It checks the origin, authenticates, reads one message
//! and hands it to the dispatcher. Start at `Endpoint::serve`.

mod access;
mod backlog;
mod body;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod mirrored;
mod origin;
mod refusal;
mod refused_tokens;
mod reply;
mod sessions;

use std::ops::ControlFlow;
use std::sync::Arc;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tokio_util::sync::CancellationToken;

use super::dispatcher::Dispatcher;
use super::request::{Peer, Request};
use super::session::Session;
use crate::gateway::Gateway;
use crate::http_server::{ConnectionInfo, Handler, MAX_CONNECTIONS, ResponseFuture};
use crate::identity::{Authenticator, Guesses};
use crate::sign_in;
use crate::wire::headers::{PROTOCOL_VERSION, SESSION_ID};
use crate::wire::quota::Quota;
use crate::wire::{MODERN_VERSION, Message};
use access::METADATA_PATH;
use backlog::Backlog;
use refusal::Refusal;
use refused_tokens::RefusedTokens;
use reply::Streaming;
use sessions::Sessions;

pub struct Endpoint {
    dispatcher: Arc<Dispatcher>,
    authenticator: Authenticator,
    guesses: Guesses,
    refused_tokens: RefusedTokens,
    sessions: Sessions,
    sign_in: sign_in::Server,
    backlog: Quota,
    /// A connection with a slot of this quota is never closed to make room for another.
    connections: Quota,
    /// Whether the socket is on loopback. A reload can change `listen`, but does not move it.
    loopback: bool,
    encrypted: bool,
}

/// The MCP paths are matched by hand, since a router costs a twentieth of a small call's time.
impl Handler for Arc<Endpoint> {
    fn handle(&self, request: axum::extract::Request, from: Arc<ConnectionInfo>) -> ResponseFuture {
        let (endpoint, (head, body)) = (self.clone(), request.into_parts());
        Box::pin(async move {
            let (method, headers, path) = (&head.method, &head.headers, head.uri.path());
            let below = path.strip_prefix(METADATA_PATH);
            let is_metadata = below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
            let is_mcp = matches!(path, "/mcp" | "/mcp/");
            if !is_mcp && !is_metadata && !endpoint.sign_in.is_on() {
                return StatusCode::NOT_FOUND.into_response();
            }
            let cors = match origin::guard(&endpoint, method, headers) {
                ControlFlow::Continue(cors) => cors,
                ControlFlow::Break(response) => return response,
            };
            let mut response = if is_mcp {
                endpoint.serve(&from, head, body).await.into_response()
            } else if is_metadata {
                access::metadata(&endpoint, headers).into_response()
            } else {
                let request = axum::extract::Request::from_parts(head, body);
                Box::pin(endpoint.sign_in.serve(request, from)).await
            };
            response.headers_mut().extend(cors);
            response
        })
    }
}

impl Endpoint {
    pub fn new(gateway: Arc<Gateway>, stop: CancellationToken) -> Arc<Self> {
        let listeners = &gateway.snapshot().listeners;
        Arc::new(Self {
            loopback: listeners.listen.ip().is_loopback(),
            encrypted: listeners.tls.is_some(),
            authenticator: Authenticator::default(),
            guesses: Guesses::default(),
            refused_tokens: RefusedTokens::default(),
            sessions: Sessions::default(),
            sign_in: sign_in::Server::new(gateway.clone()),
            backlog: super::backlog::quota(),
            connections: Quota::new("connections", MAX_CONNECTIONS, MAX_CONNECTIONS / 2),
            dispatcher: Dispatcher::new(gateway, stop),
        })
    }

    async fn serve(
        &self,
        from: &ConnectionInfo,
        head: Parts,
        body: Body,
    ) -> Result<Response, Refusal> {
        let (method, headers) = (&head.method, &head.headers);
        let mut peer = access::authenticate(self, from.address.ip(), headers).await?;
        if from.slot.get().is_none()
            && let Ok(slot) = self.connections.take(&peer.caller)
        {
            let _ = from.slot.set(slot);
        }
        let mut backlog = Backlog::open(&self.backlog, &peer.caller)?;
        // The revision without sessions ignores a leftover session id.
        let modern = headers.get(PROTOCOL_VERSION).is_some_and(|it| it == MODERN_VERSION);
        let session_id = headers.get(SESSION_ID).filter(|_| !modern);
        let key = self.dispatcher.gateway.key();
        let find = |peer: &Peer| session_id.map(|id| self.sessions.find(key, &peer.caller, id));
        if method == Method::POST {
            let message = body::read(headers, body, &mut backlog).await?;
            if !matches!(&message, Message::Request { method, .. } if method == "initialize") {
                peer.session = find(&peer).transpose()?;
            }
            return self.post(peer, message, head, backlog).await;
        }
        match (method, find(&peer).transpose()?) {
            (&Method::GET, Some(session)) => {
                let stream = Box::pin(self.dispatcher.streams.open_legacy(&peer, session)).await;
                let busy = |error| Refusal::with(StatusCode::SERVICE_UNAVAILABLE, error);
                Ok(reply::event_stream(None, stream.map_err(busy)?, backlog))
            }
            (&Method::DELETE, Some(session)) => {
                session.end();
                Ok(StatusCode::OK.into_response())
            }
            _ => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "Without a session, use POST")
                .header(header::ALLOW, "POST")),
        }
    }

    async fn post(
        &self,
        peer: Peer,
        message: Message,
        head: Parts,
        backlog: Backlog,
    ) -> Result<Response, Refusal> {
        let headers = &head.headers;
        let Message::Request { id, method, params } = message else {
            Box::pin(self.dispatcher.accept(&peer, message)).await;
            return Ok(StatusCode::ACCEPTED.into_response());
        };
        let refuse = |error| Refusal::bad_request(error).with_id(id.clone());
        mirrored::check_version(headers, &params).map_err(refuse)?;
        let mut request =
            Request::read(peer, id.clone(), method, params, headers).map_err(refuse)?;
        request.memory.clone_from(&backlog.request);
        mirrored::check(headers, &request).map_err(refuse)?;

        let mut session_id = None;
        if request.method == "initialize" && !request.revision.is_modern() {
            let session = Session::negotiate(&request.params);
            let id = sessions::seal(self.dispatcher.gateway.key(), &request.peer.caller, &session);
            session_id = HeaderValue::try_from(id).ok();
            request.peer.session = Some(Arc::new(session));
        }
        let streaming =
            Streaming::choose(headers, &mut request).map_err(|it| it.with_id(id.clone()))?;
        // The head is a slice of the connection's buffer, which hyper can reuse only once it is dropped.
        drop(head);
        let (revision, exchange) = (request.revision, self.dispatcher.request(request));
        let mut response = reply::respond(exchange, id, revision, streaming, backlog).await;
        response.headers_mut().extend(session_id.map(|id| (SESSION_ID, id)));
        Ok(response)
    }
}
