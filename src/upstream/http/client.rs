//! The HTTP client for an upstream and its authorization server.

use std::time::Duration;

use reqwest::{Certificate, Client, Response, redirect};
use url::Url;

use crate::snapshot::listener::is_loopback;
use crate::snapshot::upstream::Proxy;
use crate::upstream::fault::Fault;

/// Node and uvicorn close an idle connection after five seconds. A request that met that close
/// would have an unknown outcome.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub const AGENT: &str = concat!("toolbound/", env!("CARGO_PKG_VERSION"));

/// The way to a server: whom to trust, and whom to go through.
#[derive(Clone, PartialEq)]
pub struct Route {
    /// PEM certificates to trust beside the system's.
    pub authorities: Option<Vec<u8>>,
    pub proxy: Proxy,
    /// Without TLS the system's certificates are not loaded, and a machine may then have none.
    pub uses_tls: bool,
}

impl Route {
    pub fn client(&self, url: &Url) -> Result<Client, String> {
        let mut builder = Client::builder()
            .user_agent(AGENT)
            .redirect(redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .connect_timeout(CONNECT_TIMEOUT);
        if !self.uses_tls {
            builder = builder.tls_certs_only([]);
        } else if let Some(pem) = &self.authorities {
            let found = Certificate::from_pem_bundle(pem).ok().filter(|found| !found.is_empty());
            builder = builder.tls_certs_merge(found.ok_or("`ca_file` holds no PEM certificate")?);
        }
        builder = match &self.proxy {
            Proxy::Through(proxy) => {
                builder.proxy(reqwest::Proxy::all(proxy.clone()).map_err(describe)?)
            }
            Proxy::FromEnvironment if !is_loopback(url) => builder,
            Proxy::FromEnvironment | Proxy::Direct => builder.no_proxy(),
        };
        builder.build().map_err(describe)
    }
}

pub async fn read_body(mut response: Response, limit: usize) -> Result<Vec<u8>, Fault> {
    let announced = response.content_length().unwrap_or(0);
    if announced > limit as u64 {
        return Err(Fault::TooLarge);
    }
    let mut body = Vec::with_capacity(announced as usize);
    while let Some(chunk) = response.chunk().await.map_err(|it| Fault::Broken(describe(it)))? {
        if body.len() + chunk.len() > limit {
            return Err(Fault::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub fn transport_fault(error: reqwest::Error) -> Fault {
    let never_left = error.is_connect() || error.is_builder();
    if never_left { Fault::Unreachable(describe(error)) } else { Fault::Broken(describe(error)) }
}

/// With its causes, and without the URL, which may hold a credential.
pub fn describe(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::new(error.without_url()))
}
