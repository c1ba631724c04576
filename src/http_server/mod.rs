//! Serves HTTP for the MCP and admin listeners: sockets, TLS, connection limits, the `Host` check
//! and a graceful stop. It knows no routes and never uses the store. Start at [`Listener`].

mod certificate;
mod connection_info;
mod forwarded;
mod headers;
mod host;
mod socket;

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::response::Response;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{interval, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::snapshot::listener::Tls;
use certificate::Certificate;
pub use connection_info::ConnectionInfo;
use connection_info::Evictable;
pub use forwarded::client_address;
pub use headers::{bearer, header};
pub use host::{audience_urls, host_is_allowed, host_url, public_urls};
pub use socket::Socket;

pub const MAX_CONNECTIONS: usize = 8192;
const BACKLOG: u32 = 4096;
const MAX_HEAD_BYTES: usize = 128 * 1024;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a request's head may take to arrive, and so how long a connection may be idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How long requests in flight may take once the proxy is told to stop.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
const CERTIFICATE_POLL: Duration = Duration::from_millis(500);
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

pub type ResponseFuture = BoxFuture<'static, Response>;

/// Answers a listener's requests.
pub trait Handler: Clone + Send + Sync + 'static {
    fn handle(&self, request: Request, from: Arc<ConnectionInfo>) -> ResponseFuture;
}

impl Handler for Router {
    fn handle(&self, mut request: Request, from: Arc<ConnectionInfo>) -> ResponseFuture {
        request.extensions_mut().insert(ConnectInfo(from.address));
        TowerToHyperService::new(self.clone()).call(request).map(|Ok(response)| response).boxed()
    }
}

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    certificate: Option<Certificate>,
}

impl Listener {
    pub async fn bind(address: SocketAddr, tls: Option<&Tls>) -> io::Result<Self> {
        raise_open_file_limit();
        let certificate = match tls {
            Some(files) => Some(Certificate::load(files).await?),
            None => None,
        };
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        Ok(Self { address: socket.local_addr()?, socket, certificate })
    }

    /// The listener's scheme, address and port, with no path.
    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn url(&self) -> String {
        let scheme = if self.certificate.is_some() { "https" } else { "http" };
        format!("{scheme}://{}", self.address)
    }

    /// Returns once `stop` is cancelled and the requests in flight have finished.
    pub async fn serve(self, handler: impl Handler, stop: CancellationToken) {
        let Self { socket, address, mut certificate } = self;
        let (mut connections, mut evictable) = (JoinSet::new(), Evictable::default());
        let mut poll = interval(CERTIFICATE_POLL);
        loop {
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Some(_) = connections.join_next() => {}
                _ = poll.tick(), if certificate.is_some() => {
                    if let Some(certificate) = &mut certificate {
                        certificate.reload().await;
                    }
                }
                accepted = socket.accept() => match accepted {
                    Ok((stream, _))
                        if connections.len() >= MAX_CONNECTIONS && !evictable.close_oldest() =>
                    {
                        refuse(stream, certificate.is_some());
                    }
                    Ok((stream, peer)) => {
                        let tls = certificate.as_ref().map(|it| it.acceptor.clone());
                        let peer = ConnectionInfo::at(peer);
                        let (weak, handler) = (Arc::downgrade(&peer), handler.clone());
                        let task = serve_connection(stream, peer, tls, handler, stop.clone());
                        evictable.add(weak, connections.spawn(task), connections.len());
                    }
                    // Usually no descriptor is left; trying again at once would spin.
                    Err(error) => {
                        tracing::warn!("cannot accept a connection on {address}: {error}");
                        sleep(ACCEPT_BACKOFF).await;
                    }
                },
            }
        }
        drop(socket);
        let drained = async { while connections.join_next().await.is_some() {} };
        if timeout(DRAIN_TIMEOUT, drained).await.is_err() {
            tracing::warn!("closing {} busy connections on {address}", connections.len());
            connections.shutdown().await;
        }
    }
}

/// With the usual limit of 1,024 descriptors, clients could take those that the store needs.
fn raise_open_file_limit() {
    let Rlimit { current: Some(current), maximum } = getrlimit(Resource::Nofile) else { return };
    let wanted = maximum.unwrap_or(u64::MAX).min(4 * MAX_CONNECTIONS as u64).max(current);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }) {
        tracing::debug!("the limit of {current} open files stays: {error}");
    }
}

fn refuse(stream: TcpStream, encrypted: bool) {
    tracing::debug!("refused a connection: {MAX_CONNECTIONS} are open");
    if !encrypted && let Ok(mut stream) = stream.into_std() {
        let refusal = format!(
            "HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\r\n\
             The limit of {MAX_CONNECTIONS} connections is reached.\n"
        );
        let _ = stream.write_all(refusal.as_bytes());
    }
}

async fn serve_connection(
    stream: TcpStream,
    peer: Arc<ConnectionInfo>,
    tls: Option<TlsAcceptor>,
    handler: impl Handler,
    stop: CancellationToken,
) {
    if let Err(error) = set_socket_options(&stream) {
        return tracing::debug!("dropped a new connection: {error}");
    }
    let Some(tls) = tls else { return serve_requests(Socket(stream), peer, handler, stop).await };
    // The TLS state is boxed, so that it does not enlarge the task of a plain connection.
    let handshake = Box::pin(timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)));
    let stream = match stop.run_until_cancelled(handshake).await {
        Some(Ok(Ok(stream))) => Box::new(stream),
        Some(Ok(Err(error))) => return tracing::debug!("a TLS handshake failed: {error}"),
        Some(Err(_)) | None => return,
    };
    serve_requests(stream, peer, handler, stop).await;
}

fn set_socket_options(stream: &TcpStream) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        /// How long sent data may wait for a client that has vanished or never reads.
        const SEND_TIMEOUT: Duration = Duration::from_secs(60);
        socket2::SockRef::from(stream).set_tcp_user_timeout(Some(SEND_TIMEOUT))?;
    }
    stream.set_nodelay(true)
}

async fn serve_requests(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: Arc<ConnectionInfo>,
    handler: impl Handler,
    stop: CancellationToken,
) {
    let service = service_fn(move |request: hyper::Request<Incoming>| {
        handler.handle(request.map(Body::new), peer.clone()).map(Ok::<_, Infallible>)
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_header_size(MAX_HEAD_BYTES)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service)
    );
    // A child token keeps busy connections from contending for the shared token's lock.
    if stop.child_token().run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
