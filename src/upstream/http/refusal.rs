//! Works out what a server means by an HTTP error, and whether it has lost the session.

use std::time::Duration;

use futures_util::StreamExt;
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Method, StatusCode};
use rmcp::model::ErrorCode;
use tokio::time::timeout;
use url::Url;

use super::{Endpoint, Response, read_body};
use crate::http_client::retry_after;
use crate::model::text::shorten;
use crate::model::{Object, new_id};
use crate::upstream::fault::{Fault, safe_for_log};
use crate::wire::{HEADER_MISMATCH, Message, Printed};

const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_TARGET_BYTES: usize = 200;
/// A session that does not answer within this time is taken to be busy rather than lost.
const SESSION_CHECK_TIMEOUT: Duration = Duration::from_secs(2);

impl Endpoint {
    /// Like [`Self::refusal`], and also finds out whether the session is the cause.
    pub(super) async fn refusal_of_request(&self, response: Response, is_call: bool) -> Fault {
        let status = response.status();
        match self.refusal(response, is_call).await {
            fault @ (Fault::Status { .. } | Fault::Rejected(_))
                if may_concern_session(&fault) && self.check_session().await.is_some() =>
            {
                Fault::SessionLost(status)
            }
            fault => fault,
        }
    }

    pub(super) async fn refusal(&self, response: Response, is_call: bool) -> Fault {
        let status = response.status();
        let by_status = Fault::Status { status, retry_after: retry_after(response.headers()) };
        match status.as_u16() {
            404 if self.shared.session.get().is_some() => return Fault::SessionExpired,
            300..=399 => {
                let target = redirect_target(&self.shared.address.url, response.headers());
                return target.map_or(by_status, |target| Fault::Redirected { status, target });
            }
            401 | 403 | 429 | 502..=504 => return by_status,
            _ => {}
        }
        let body = read_body(response.into_body(), MAX_ERROR_BYTES).await.unwrap_or_default();
        let Ok(Message::Response { id, outcome: Err(error) }) = Message::parse_from_server(&body)
        else {
            return by_status;
        };
        let is_modern_refusal = self.shared.legacy_version.get().is_none()
            && [HEADER_MISMATCH.0, ErrorCode::UNSUPPORTED_PROTOCOL_VERSION.0].contains(&error.code);
        // Any other error with no id means that a call was not read, which the status reports better.
        if id.is_u64() || (status == StatusCode::BAD_REQUEST && (!is_call || is_modern_refusal)) {
            return Fault::Rejected(error);
        }
        by_status
    }

    /// Asks on the session for something that any server gives, and returns its refusal, if any.
    /// Servers agree on neither the status nor the words with which they refuse a session.
    pub async fn check_session(&self) -> Option<Fault> {
        self.shared.session.get()?;
        let check = async {
            match self.ask("ping").await {
                // The error may be about `ping` alone, which not every server has.
                Err(Fault::Rejected(_) | Fault::Status { .. }) => self.ask("tools/list").await,
                answer => answer,
            }
        };
        timeout(SESSION_CHECK_TIMEOUT, check).await.ok()?.err().filter(may_concern_session)
    }

    async fn ask(&self, method: &str) -> Result<(), Fault> {
        let (id, none) = (new_id("check").into(), Object::new());
        let request = Printed::request(&id, method, &none, &none);
        let response = self.send(Method::POST, Some(request), HeaderMap::new()).await?;
        let mut replies = self.replies(self.accepted(response).await?).await?;
        while let Some(message) = replies.next().await {
            if let Message::Response { outcome, .. } = message? {
                return outcome.map(drop).map_err(Fault::Rejected);
            }
        }
        Err(Fault::Malformed)
    }
}

/// False of a fault that has a plain cause of its own, such as a server that asks for time.
fn may_concern_session(fault: &Fault) -> bool {
    match fault {
        Fault::Status { status, retry_after } => {
            *status != StatusCode::TOO_MANY_REQUESTS && retry_after.is_none()
        }
        Fault::Rejected(error) => error.code != ErrorCode::METHOD_NOT_FOUND.0,
        Fault::SessionExpired | Fault::Malformed => true,
        _ => false,
    }
}

/// Where a redirect points, without the parts of a URL that carry credentials.
fn redirect_target(from: &Url, headers: &HeaderMap) -> Option<String> {
    let target = from.join(headers.get(LOCATION)?.to_str().ok()?).ok().filter(Url::has_host)?;
    let text = format!("{}{}", target.origin().ascii_serialization(), target.path());
    Some(shorten(&safe_for_log(&text), MAX_TARGET_BYTES).into_owned())
}
