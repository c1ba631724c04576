//! Keeps web pages out, unless they are invited: the `Host` and `Origin` checks, and CORS.

use std::net::SocketAddrV4;
use std::ops::ControlFlow::{self, Break, Continue};

use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_REQUEST_HEADERS, ORIGIN, VARY,
};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use url::Url;

use super::Endpoint;
use super::access::public_urls;
use super::reply::Refusal;
use crate::mcp::request::header;
use crate::snapshot::Snapshot;
use crate::snapshot::listener::is_loopback;

/// The CORS headers for a request that may go on, or else its whole answer.
pub(super) fn guard(
    endpoint: &Endpoint,
    method: &Method,
    headers: &HeaderMap,
) -> ControlFlow<Response, HeaderMap> {
    let origin = match check(&endpoint.dispatcher.gateway.snapshot(), endpoint.loopback, headers) {
        Ok(Some(invited)) => invited,
        Ok(None) => return Continue(HeaderMap::new()),
        Err(message) => return Break(Refusal::new(StatusCode::FORBIDDEN, message).into_response()),
    };
    let mut cors = HeaderMap::new();
    cors.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
    cors.insert(VARY, ORIGIN.into());
    if method == Method::OPTIONS {
        cors.insert(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
        let asked = headers.get(ACCESS_CONTROL_REQUEST_HEADERS);
        cors.extend(asked.map(|asked| (ACCESS_CONTROL_ALLOW_HEADERS, asked.clone())));
        return Break((StatusCode::NO_CONTENT, cors).into_response());
    }
    let exposed = HeaderValue::from_static("mcp-session-id, www-authenticate");
    cors.insert(ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
    Continue(cors)
}

/// Gives the origin if it is one that `allowed_origins` names.
fn check<'a>(
    snapshot: &Snapshot,
    loopback: bool,
    headers: &'a HeaderMap,
) -> Result<Option<&'a HeaderValue>, &'static str> {
    if !host_is_allowed(snapshot, loopback, header(headers, "host").unwrap_or_default()) {
        return Err("This Host is not in `allowed_hosts`");
    }
    let Some(origin) = headers.get(ORIGIN) else { return Ok(None) };
    let text = origin.to_str().unwrap_or_default();
    if snapshot.listeners.allowed_origins.iter().any(|it| it.eq_ignore_ascii_case(text)) {
        return Ok(Some(origin));
    }
    // These get no CORS headers, so a browser still keeps other local pages out.
    let local = Url::parse(text).is_ok_and(|url| {
        (loopback && is_loopback(&url))
            || public_urls(snapshot).any(|it| it.origin() == url.origin())
    });
    if local { Ok(None) } else { Err("This Origin is not in `allowed_origins`") }
}

/// A page can point its own name at 127.0.0.1, so there only known names pass. Elsewhere every
/// request needs a credential, which such a page does not have.
pub fn host_is_allowed(snapshot: &Snapshot, loopback: bool, host: &str) -> bool {
    let allowed = &snapshot.listeners.allowed_hosts;
    let passes_unread = if loopback { is_plainly_loopback(host) } else { allowed.is_empty() };
    if passes_unread {
        return true;
    }
    let Some(url) = host_url("http", host) else { return false };
    (loopback && is_loopback(&url))
        || allowed.iter().any(|it| it.eq_ignore_ascii_case(host) || Some(&**it) == url.host_str())
        || public_urls(snapshot).any(|it| it.host() == url.host())
}

/// The endpoint's URL, as a `Host` header gives it.
pub fn host_url(scheme: &str, host: &str) -> Option<Url> {
    let plain = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte));
    Url::parse(&format!("{scheme}://{host}/mcp")).ok().filter(|_| plain && !host.is_empty())
}

/// The usual spellings, which need no URL to be parsed.
fn is_plainly_loopback(host: &str) -> bool {
    match host.strip_prefix("localhost:") {
        Some(port) => !port.starts_with('+') && port.parse::<u16>().is_ok(),
        None => host.parse().is_ok_and(|address: SocketAddrV4| address.ip().is_loopback()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_that_is_plainly_loopback_is_loopback_as_a_url_too() {
        let names = ["127.0.0.1", "127.9.0.1", "0127.0.0.1", "128.0.0.1", "localhost", "evil.test"];
        let ends = [":", ":+80", ":80", "0", "65535", "+", "@", ".", "/", "evil.test", " "];
        let (mut random, mut passed) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..5000 {
            let mut host = random.choice(names).unwrap().to_owned();
            (0..random.usize(0..4)).for_each(|_| host += random.choice(ends).unwrap());
            if is_plainly_loopback(&host) {
                assert!(host_url("http", &host).is_some_and(|url| is_loopback(&url)), "{host}");
                passed += 1;
            }
        }
        assert!(passed > 50);
    }
}
