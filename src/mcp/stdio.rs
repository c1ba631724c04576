//! Serves one local client on standard input and output.

use std::io::{self, BufRead, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use bytes::Bytes;
use rmcp::model::ErrorCode;
use serde_json::Value;
use tokio::io::AsyncRead;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::io::StreamReader;
use tokio_util::sync::CancellationToken;

use super::backlog::{self, TREES_OF_A_REQUEST};
use super::dispatcher::Dispatcher;
use super::exchange::{Exchange, Outgoing};
use super::request::{Peer, Request};
use super::revision::Revision;
use super::session::Session;
use crate::gateway::Gateway;
use crate::model::{Credential, Object};
use crate::wire::quota::Quota;
use crate::wire::{Line, LineReader, MAX_REQUEST_BYTES, Message, RpcError, bulk};

const MAX_OPEN_REQUESTS: usize = 2048;
const QUEUED_LINES: usize = 16;
/// How long open requests get to finish after the end of input.
const FINISH_TIMEOUT: Duration = Duration::from_secs(5);
/// How long cancelled calls then get to record their outcome, and the last lines to be written.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// Returns at the end of input, or when `stop` is cancelled.
pub async fn serve(
    gateway: Arc<Gateway>,
    caller: String,
    stop: CancellationToken,
) -> io::Result<()> {
    let closing = stop.child_token();
    let (output, written) = write_stdout();
    let mut connection = Connection {
        dispatcher: Dispatcher::new(gateway, closing.clone()),
        caller,
        session: Arc::new(Session::new(Revision::NEWEST_LEGACY, false)),
        output: output.clone(),
        exchanges: JoinSet::new(),
        backlog: backlog::quota(),
    };
    let read = tokio::select! {
        read = connection.read() => read,
        () = closing.cancelled() => Ok(()),
        () = output.closed() => Ok(()),
    };
    closing.cancel();

    let Connection { dispatcher, mut exchanges, .. } = { connection };
    let _ = timeout(FINISH_TIMEOUT, async { while exchanges.join_next().await.is_some() {} }).await;
    exchanges.shutdown().await;
    drop(output);
    let calls = &dispatcher.calls.tasks;
    calls.close();
    let _ = timeout(EXIT_TIMEOUT, async { tokio::join!(calls.wait(), written) }).await;
    read
}

struct Connection {
    dispatcher: Arc<Dispatcher>,
    caller: String,
    session: Arc<Session>,
    /// Lines wait as text, which is far smaller than their trees.
    output: mpsc::Sender<String>,
    exchanges: JoinSet<()>,
    backlog: Quota,
}

impl Connection {
    async fn read(&mut self) -> io::Result<()> {
        let mut lines = LineReader::new(read_stdin(), MAX_REQUEST_BYTES);
        while let Some(line) = lines.next().await? {
            while self.exchanges.try_join_next().is_some() {}
            if let Err((id, error)) = self.handle(line).await {
                let response = Message::Response { id, outcome: Err(error) };
                let _ = self.output.send(response.into_json()).await;
            }
        }
        Ok(())
    }

    async fn request(
        &mut self,
        id: Value,
        method: String,
        params: Object,
        weight: usize,
    ) -> Result<(), RpcError> {
        if self.exchanges.len() >= MAX_OPEN_REQUESTS {
            let message = format!("The limit of {MAX_OPEN_REQUESTS} open requests is reached");
            return Err(RpcError::new(ErrorCode::INTERNAL_ERROR, message));
        }
        let mut request = Request::read(self.peer()?, id, method, params, &HeaderMap::new())?;
        request.memory =
            backlog::charge(&self.backlog, &request.peer.caller, TREES_OF_A_REQUEST * weight)?;
        if request.method != "initialize" || request.revision.is_modern() {
            self.exchanges.spawn(self.forward(self.dispatcher.request(request)));
            return Ok(());
        }
        self.session.end();
        self.session = Arc::new(Session::negotiate(&request.params));
        request.peer.session = Some(self.session.clone());
        let stream =
            self.dispatcher.streams.open_legacy(&request.peer, self.session.clone()).await?;
        // `initialize` is answered before the stream starts, so that nothing overtakes the answer.
        self.forward(self.dispatcher.request(request)).await;
        self.exchanges.spawn(self.forward(stream));
        Ok(())
    }

    /// Returns the id and the error with which to refuse the line, if it is refused.
    async fn handle(&mut self, line: Line) -> Result<(), (Value, RpcError)> {
        let bytes = match line {
            Line::Whole(bytes) => bytes,
            Line::TooLong { head, tail } => {
                let id = id_at_either_end(&head, &tail).unwrap_or_default();
                return Err((id, RpcError::too_large()));
            }
        };
        let (_, message) = bulk::parse_from_client(&bytes).await.map_err(|it| (Value::Null, it))?;
        let weight = message.weight();
        if let Message::Request { id, method, params } = message {
            return self.request(id.clone(), method, params, weight).await.map_err(|it| (id, it));
        } else if let Ok(peer) = self.peer() {
            self.dispatcher.accept(&peer, message).await;
        }
        Ok(())
    }

    fn peer(&self) -> Result<Peer, RpcError> {
        let credential = Credential::Local(self.caller.clone());
        let caller = self.dispatcher.gateway.snapshot().caller(&credential).ok_or_else(|| {
            let message = format!("The policy has no caller `{}`", self.caller);
            RpcError::new(ErrorCode::INVALID_REQUEST, message)
        })?;
        Ok(Peer { credential, caller, session: Some(self.session.clone()) })
    }

    /// A call that waits for a person is dropped as soon as its client has gone.
    fn forward(&self, mut exchange: Exchange) -> impl Future<Output = ()> + use<> {
        let (output, closing) = (self.output.clone(), self.dispatcher.stop.clone());
        async move {
            let mut waits = false;
            loop {
                let outgoing = tokio::select! {
                    biased;
                    () = closing.cancelled(), if waits => return,
                    outgoing = exchange.next() => outgoing,
                };
                match outgoing {
                    None => return,
                    Some(Outgoing::Held) => waits = true,
                    Some(Outgoing::Message(message)) => {
                        waits |= matches!(message, Message::Request { .. });
                        if output.send(message.into_json()).await.is_err() {
                            return;
                        }
                    }
                }
            }
        }
    }
}

/// Finds the id of an overlong request, so that its refusal reaches the right request. Clients
/// write the id before the params or last of all.
fn id_at_either_end(head: &[u8], tail: &[u8]) -> Option<Value> {
    let (head, tail) = (String::from_utf8_lossy(head), String::from_utf8_lossy(tail));
    let before = head.split_once("\"params\"").map(|(members, _)| format!("{members}\"\":0}}"));
    let after = tail.match_indices(',').filter_map(|(comma, _)| tail.get(comma + 1..));
    let objects = before.into_iter().chain(after.map(|members| format!("{{{members}")));
    objects
        .filter_map(|json| serde_json::from_str::<Object>(&json).ok())
        .find_map(|mut members| members.remove("id").filter(|id| id.is_string() || id.is_number()))
}

/// Reads on a plain thread, since a read that blocks in Tokio's pool would keep the process alive.
fn read_stdin() -> impl AsyncRead + Unpin {
    let (sender, mut chunks) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        loop {
            let chunk = match stdin.fill_buf() {
                Ok([]) => return,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.map(Bytes::copy_from_slice),
            };
            stdin.consume(chunk.as_ref().map_or(0, Bytes::len));
            if sender.blocking_send(chunk).is_err() {
                return;
            }
        }
    });
    StreamReader::new(futures_util::stream::poll_fn(move |context| chunks.poll_recv(context)))
}

/// Writes on a plain thread. The receiver resolves once the senders are gone and all is written.
fn write_stdout() -> (mpsc::Sender<String>, oneshot::Receiver<()>) {
    let (sender, mut lines) = mpsc::channel::<String>(QUEUED_LINES);
    let (done, written) = oneshot::channel();
    std::thread::spawn(move || {
        let _done = done;
        while let Some(line) = lines.blocking_recv() {
            if io::stdout().write_all((line + "\n").as_bytes()).is_err() {
                return;
            }
        }
    });
    (sender, written)
}
