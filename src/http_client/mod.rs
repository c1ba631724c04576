//! What all outgoing HTTP requests share: the client's set-up, bounded reads, the discovery of an
//! issuer's metadata, and OAuth's requests. Start at [`builder`].

pub mod discovery;
pub mod oauth;

use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::Body as _;
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Body, ClientBuilder, RequestBuilder, redirect};
use serde_json::Value;

use crate::model::Timestamp;

/// Some firewalls, such as AWS WAF, block a request that has no `User-Agent`.
pub const USER_AGENT: &str = concat!("toolbound/", env!("CARGO_PKG_VERSION"));
pub const FETCH_TIMEOUT: Duration = Duration::from_secs(15);

pub enum BodyError {
    TooLarge,
    Broken(String),
}

/// The client follows no redirect, since one could lead to a host that nobody configured.
pub fn builder() -> ClientBuilder {
    ClientBuilder::new().user_agent(USER_AGENT).redirect(redirect::Policy::none())
}

pub async fn read_body(response: impl Into<Body>, max_bytes: usize) -> Result<Vec<u8>, BodyError> {
    let mut frames: Body = response.into();
    let announced = frames.size_hint().lower();
    if announced > max_bytes as u64 {
        return Err(BodyError::TooLarge);
    }
    let mut body = Vec::with_capacity(announced as usize);
    while let Some(frame) = frames.frame().await {
        let frame = frame.map_err(|error| BodyError::Broken(describe(error)))?;
        let chunk = frame.into_data().unwrap_or_default();
        if body.len() + chunk.len() > max_bytes {
            return Err(BodyError::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Fetches a JSON object. An OAuth error gives only its code: its description may quote a token.
pub async fn fetch_json(request: RequestBuilder, max_bytes: usize) -> Result<Value, String> {
    let accept = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
    let request = request.headers(accept).timeout(FETCH_TIMEOUT);
    let response = request.send().await.map_err(describe)?;
    let status = response.status();
    let body = read_body(response, max_bytes).await.unwrap_or_default();
    let document: Value = serde_json::from_slice(&body).unwrap_or_default();
    match document["error"].as_str() {
        Some(code) => Err(format!("HTTP {status}, {code}")),
        None if !status.is_success() => Err(format!("HTTP {status}")),
        None if document.is_object() => Ok(document),
        None => Err(format!("the answer is no JSON object of at most {} KiB", max_bytes >> 10)),
    }
}

/// The wait that a response asks for, in seconds or until a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    text.parse::<u32>().map(|seconds| Duration::from_secs(seconds.into())).ok().or_else(|| {
        let date = chrono::DateTime::parse_from_rfc2822(text).ok()?;
        Some(Timestamp(date.timestamp_millis()).since(Timestamp::now()))
    })
}

/// Prints an error with its causes, and without the URL, which may hold a credential.
pub fn describe(error: reqwest::Error) -> String {
    with_causes(error.without_url())
}

pub fn with_causes(error: impl std::error::Error + Send + Sync + 'static) -> String {
    format!("{:#}", anyhow::Error::new(error))
}
