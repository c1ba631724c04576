//! The Streamable HTTP transport to a server. It never sends a request twice. It asks `oauth` for
//! tokens, and knows nothing of pools or pins. Start at [`Endpoint::request`].

mod loopback;
mod mirror;
mod refusal;
mod replies;

use std::sync::{Arc, OnceLock};

use futures_util::stream::{self, BoxStream, StreamExt};
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};

pub use mirror::MirroredHeaders;

use self::loopback::LoopbackClient;
use super::address::Address;
use super::fault::Fault;
use super::oauth::Authorizer;
use crate::http_client::describe;
pub use crate::http_client::read_body;
use crate::model::{Kind, VerifiedToken};
use crate::wire::{Message, Printed};

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
/// The headers that are added to every request, for which the map is sized once.
const USUAL_HEADERS: usize = 8;

type Response = axum::http::Response<reqwest::Body>;

/// Messages from the server. Safe to poll in a `select!`.
pub type Replies = BoxStream<'static, Result<Message, Fault>>;

/// A handle on one endpoint, and on its session if it has one.
#[derive(Clone)]
pub struct Endpoint {
    shared: Arc<Shared>,
    /// The calling user's token, which is exchanged for one that the upstream accepts.
    subject: Option<Arc<VerifiedToken>>,
}

struct Shared {
    client: reqwest::Client,
    loopback: Option<LoopbackClient>,
    address: Address,
    authorizer: Option<Arc<Authorizer>>,
    session: OnceLock<HeaderValue>,
    legacy_version: OnceLock<&'static str>,
}

impl Endpoint {
    pub fn new(address: Address, authorizer: Option<Arc<Authorizer>>) -> Result<Self, String> {
        let (client, loopback) = (address.client()?, LoopbackClient::new(&address));
        let (session, legacy_version) = Default::default();
        let shared = Shared { client, loopback, address, authorizer, session, legacy_version };
        Ok(Self { shared: Arc::new(shared), subject: None })
    }

    pub fn on_behalf_of(&self, subject: Option<Arc<VerifiedToken>>) -> Self {
        Self { shared: self.shared.clone(), subject }
    }

    pub fn use_legacy_version(&self, version: &'static str) {
        self.shared.legacy_version.get_or_init(|| version);
    }

    pub async fn request(
        &self,
        request: Printed<'_>,
        headers: HeaderMap,
    ) -> Result<Replies, Fault> {
        let method = request.method;
        let (opens_session, is_call) = (method == "initialize", Kind::called_by(method).is_some());
        let response = self.send(Method::POST, Some(request), headers).await?;
        if !response.status().is_success() {
            return Err(Box::pin(self.refusal_of_request(response, is_call)).await);
        }
        if opens_session && let Some(session) = response.headers().get(SESSION_ID) {
            self.shared.session.get_or_init(|| session.clone());
        }
        self.replies(response).await
    }

    async fn replies(&self, response: Response) -> Result<Replies, Fault> {
        if replies::is_event_stream(&response) {
            let resumes = self.shared.legacy_version.get().map(|_| self.clone());
            return Ok(replies::events(response, resumes));
        }
        let message = replies::only_message(response).await?;
        Ok(stream::iter([Ok(message)]).boxed())
    }

    /// Sends a notification or a response.
    pub async fn send_one_way(&self, message: &Message) -> Result<(), Fault> {
        let message = Some(Printed::one_way(message));
        let response = self.send(Method::POST, message, HeaderMap::new()).await?;
        self.accepted(response).await.map(drop)
    }

    /// Opens the GET stream, on which an older server sends messages that belong to no request.
    pub async fn listen(&self) -> Result<Replies, Fault> {
        Ok(replies::events(self.open_stream(HeaderMap::new()).await?, None))
    }

    pub async fn end_session(&self) {
        if self.shared.session.get().is_some() {
            self.send(Method::DELETE, None, HeaderMap::new()).await.ok();
        }
    }

    async fn open_stream(&self, headers: HeaderMap) -> Result<Response, Fault> {
        let response = self.accepted(self.send(Method::GET, None, headers).await?).await?;
        replies::is_event_stream(&response).then_some(response).ok_or(Fault::Malformed)
    }

    async fn accepted(&self, response: Response) -> Result<Response, Fault> {
        if response.status().is_success() {
            return Ok(response);
        }
        Err(Box::pin(self.refusal(response, false)).await)
    }

    /// Gives the response whatever its status, unless it refuses an access token.
    async fn send(
        &self,
        method: Method,
        message: Option<Printed<'_>>,
        mut headers: HeaderMap,
    ) -> Result<Response, Fault> {
        let Shared { client, loopback, address, authorizer, session, legacy_version } =
            &*self.shared;
        headers.reserve(USUAL_HEADERS);
        headers.extend(address.headers.iter().map(|(name, value)| (name.clone(), value.clone())));
        let accepted = if message.is_some() {
            "application/json, text/event-stream"
        } else {
            "text/event-stream"
        };
        headers.insert(ACCEPT, HeaderValue::from_static(accepted));
        if let Some(session) = session.get() {
            headers.insert(SESSION_ID, session.clone());
        }
        if let Some(version) = legacy_version.get() {
            headers.insert(PROTOCOL_VERSION, HeaderValue::from_static(version));
        }
        let mut bearer = None;
        if let Some(authorizer) = authorizer {
            let header = Box::pin(authorizer.header(client, self.subject.clone())).await;
            headers.insert(AUTHORIZATION, bearer.insert(header.map_err(Fault::NoToken)?).clone());
        }
        // Some servers answer 401 to any method that they do not know, whatever the token.
        let bearer =
            bearer.filter(|_| message.as_ref().map(|it| it.method) != Some("server/discover"));
        let body = message.map(|message| reqwest::Body::from(message.json));
        if body.is_some() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        let response = match loopback {
            Some(loopback) => loopback.send(method, headers, body.unwrap_or_default()).await?,
            None => {
                let mut request = reqwest::Request::new(method, address.url.clone());
                (*request.headers_mut(), *request.body_mut()) = (headers, body);
                Box::pin(client.execute(request)).await.map_err(transport_fault)?.into()
            }
        };
        if let (StatusCode::UNAUTHORIZED, Some(authorizer), Some(bearer)) =
            (response.status(), authorizer, bearer)
        {
            authorizer.forget(&bearer);
            return Err(Fault::TokenExpired);
        }
        Ok(response)
    }
}

pub fn transport_fault(error: reqwest::Error) -> Fault {
    let never_left = error.is_connect() || error.is_builder();
    if never_left { Fault::Unreachable(describe(error)) } else { Fault::Broken(describe(error)) }
}
