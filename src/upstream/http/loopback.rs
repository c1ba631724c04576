//! Plain HTTP to a server on this machine. The call that uses a connection drives it, so a request
//! passes through no other task, and through none of the layers for proxies, TLS and HTTP/2.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use axum::http::{Request, Response, Uri};
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::task::{ArcWake, AtomicWaker, waker_ref};
use hyper::body::{Body as HttpBody, Frame, Incoming, SizeHint};
use hyper::client::conn::http1;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use reqwest::header::{HOST, HeaderMap, HeaderValue, USER_AGENT};
use reqwest::{Body, Method};
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, timeout};

use crate::http_client::{self, with_causes};
use crate::http_server::Socket;
use crate::snapshot::listener::is_loopback;
use crate::snapshot::upstream::Proxy;
use crate::upstream::address::{Address, CONNECT_TIMEOUT, IDLE_TIMEOUT};
use crate::upstream::fault::Fault;

/// Each connection keeps its buffer, and a response's head must fit in it.
const MAX_BUFFER_BYTES: usize = 128 << 10;
/// How long a server that has answered may take to read the rest of its request.
const LATE_READ_TIMEOUT: Duration = Duration::from_secs(30);

/// The idle connections, each with when it was last used. The latest is at the end.
type Idle = Mutex<Vec<(Box<Connection>, Instant)>>;

pub struct LoopbackClient {
    uri: Uri,
    path: Uri,
    host: HeaderValue,
    idle: Arc<Idle>,
}

struct Connection {
    sender: http1::SendRequest<Body>,
    /// `None` once it has closed. Its errors reach the request or the body.
    socket: Option<http1::Connection<TokioIo<Socket>, Body>>,
    waiting: Arc<WaitingCall>,
}

/// The call that waits for a connection, if one does. hyper wakes its driver whenever a body is read,
/// and a call that is not waiting would be polled again for nothing.
#[derive(Default)]
struct WaitingCall(AtomicWaker);

impl ArcWake for WaitingCall {
    fn wake_by_ref(waiting: &Arc<Self>) {
        waiting.0.wake();
    }
}

/// A response's body. Dropping it closes its connection, unless the response has ended.
struct ResponseBody {
    body: Incoming,
    has_ended: bool,
    connection: Option<Box<Connection>>,
    idle: Arc<Idle>,
}

impl LoopbackClient {
    /// Returns `None` for an address that is remote, or needs TLS, a proxy or a user name.
    pub fn new(Address { url, proxy, .. }: &Address) -> Option<Self> {
        let is_plain = url.scheme() == "http" && !url.authority().contains('@');
        if !is_plain || !is_loopback(url) || matches!(proxy, Proxy::Through(_)) {
            return None;
        }
        let (uri, host): (Uri, _) = (url.as_str().parse().ok()?, url.authority().parse().ok()?);
        let (path, idle) = (uri.path_and_query()?.clone().into(), Arc::default());
        tokio::spawn(close_unused(Arc::downgrade(&idle)));
        Some(Self { uri, path, host, idle })
    }

    pub async fn send(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Body,
    ) -> Result<Response<Body>, Fault> {
        headers.entry(HOST).or_insert_with(|| self.host.clone());
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(http_client::USER_AGENT));
        let mut request = Request::new(body);
        *request.method_mut() = method;
        *request.uri_mut() = self.path.clone();
        *request.headers_mut() = headers;
        loop {
            let idle = self.idle.lock().pop().filter(|(_, since)| since.elapsed() < IDLE_TIMEOUT);
            let (mut connection, was_idle) = match idle {
                Some((connection, _)) => (connection, true),
                None => (Box::pin(self.connect()).await?, false),
            };
            // The response arrives only while the connection is driven, so it is polled without a waker.
            // `unconstrained` keeps Tokio from postponing that poll, which nothing would then repeat.
            let mut sent = pin!(unconstrained(connection.sender.try_send_request(request)));
            let answered = poll_fn(|context| {
                connection.drive(context);
                sent.as_mut().now_or_never().map_or(Poll::Pending, Poll::Ready)
            });
            let mut failed = match answered.await {
                Ok(response) => {
                    // The call no longer waits, so reading the body must not wake it.
                    connection.waiting.0.take();
                    let (connection, idle) = (Some(connection), self.idle.clone());
                    return Ok(response.map(|body| {
                        Body::wrap(ResponseBody { body, has_ended: false, connection, idle })
                    }));
                }
                Err(failed) => failed,
            };
            // hyper gives a request back only if the connection closed before any of it was written.
            request = match failed.take_message() {
                Some(unsent) if was_idle => unsent,
                _ => return Err(Fault::Broken(with_causes(failed.into_error()))),
            };
        }
    }

    async fn connect(&self) -> Result<Box<Connection>, Fault> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connector = TowerToHyperService::new(connector);
        let stream = hyper::service::Service::call(&connector, self.uri.clone()).await;
        let stream = stream.map_err(|error| Fault::Unreachable(with_causes(error)))?;
        let stream = TokioIo::new(Socket(stream.into_inner()));
        let opened = http1::Builder::new().max_buf_size(MAX_BUFFER_BYTES).handshake(stream).await;
        let (sender, socket) = opened.map_err(|error| Fault::Unreachable(with_causes(error)))?;
        Ok(Box::new(Connection { sender, socket: Some(socket), waiting: Arc::default() }))
    }
}

impl Connection {
    fn drive(&mut self, context: &mut Context) {
        self.waiting.0.register(context.waker());
        let waker = waker_ref(&self.waiting);
        self.socket
            .take_if(|socket| socket.poll_unpin(&mut Context::from_waker(&waker)).is_ready());
    }
}

impl HttpBody for ResponseBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let mut frame = Pin::new(&mut self.body).poll_frame(context);
        if let (Poll::Pending, Some(connection)) = (&frame, &mut self.connection) {
            connection.drive(context);
            frame = Pin::new(&mut self.body).poll_frame(context);
        }
        self.has_ended = matches!(frame, Poll::Ready(None));
        frame
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for ResponseBody {
    fn drop(&mut self) {
        let Some(mut connection) = self.connection.take() else { return };
        if !connection.sender.is_ready() {
            connection.drive(&mut Context::from_waker(Waker::noop()));
        }
        let has_ended = self.has_ended || self.body.is_end_stream();
        if connection.sender.is_ready() {
            self.idle.lock().push((connection, Instant::now()));
        } else if let (true, Some(socket)) = (has_ended, connection.socket) {
            // The server answered before it had read the request. Without its sender, the socket
            // closes once that is written.
            tokio::spawn(timeout(LATE_READ_TIMEOUT, socket));
        }
    }
}

async fn close_unused(idle: Weak<Idle>) {
    loop {
        tokio::time::sleep(IDLE_TIMEOUT).await;
        let Some(idle) = idle.upgrade() else { return };
        idle.lock().retain(|(_, since)| since.elapsed() < IDLE_TIMEOUT);
    }
}

#[cfg(test)]
mod tests;
