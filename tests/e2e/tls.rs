//! TLS on both listeners. The certificates come from the `openssl` command.

use std::fs;
use std::process::Command;

use reqwest::{Certificate, RequestBuilder};

use crate::support::*;

/// Writes `NAME.pem` and `NAME.key`, self-signed for 127.0.0.1.
pub fn issue(project: &Project, name: &str) {
    let config = "[req]\nprompt=no\ndistinguished_name=dn\nx509_extensions=ext\n\
                  [dn]\nCN=toolbound\n[ext]\nsubjectAltName=IP:127.0.0.1\n";
    project.write("openssl.cnf", config);
    let arguments = format!(
        "req -x509 -config openssl.cnf -newkey rsa:2048 -nodes -out {name}.pem -keyout {name}.key"
    );
    Output::of(Command::new("openssl").current_dir(project.root()).args(arguments.split(' '))).ok();
}

fn trusting(project: &Project, name: &str) -> reqwest::Client {
    let root = Certificate::from_pem(project.read(&format!("{name}.pem")).as_bytes()).unwrap();
    let builder = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0);
    builder.tls_certs_only([root]).build().unwrap()
}

fn succeeds(request: RequestBuilder) -> bool {
    let response = RUNTIME.block_on(async { request.timeout(PATIENCE).send().await });
    response.is_ok_and(|response| response.status() == 200)
}

fn calls(client: &reqwest::Client, url: &str) -> bool {
    let call =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}});
    succeeds(client.post(url).bearer_auth(key("bot")).json(&call))
}

fn install(project: &Project, file: &str) {
    let live = project.path("live").with_extension(file.split_once('.').unwrap().1);
    fs::copy(project.path(file), live).unwrap();
}

#[test]
fn both_listeners_speak_only_tls_and_follow_a_renewed_certificate() {
    let (project, upstream) = Project::standard();
    issue(&project, "old");
    issue(&project, "new");
    install(&project, "old.pem");
    install(&project, "old.key");
    let files = json!({"cert": "live.pem", "key": "live.key"});
    project.configure(json!({"tls": files, "admin_tls": files}));
    let proxy = project.serve();
    let (old, new) = (trusting(&project, "old"), trusting(&project, "new"));
    let health = format!("{}/healthz", proxy.admin_url);

    assert!(!calls(&old, &proxy.url.replace("https:", "http:")));
    assert!(!calls(&new, &proxy.url));
    upstream.assert_untouched();
    assert!(calls(&old, &proxy.url) && succeeds(old.get(&health)));

    install(&project, "new.pem");
    proxy.process.await_log("keeping the last good certificate");
    assert!(calls(&old, &proxy.url));

    install(&project, "new.key");
    eventually("the new certificate", || calls(&new, &proxy.url) && succeeds(new.get(&health)));
}

#[test]
fn a_certificate_that_cannot_be_used_stops_the_start() {
    let (project, _upstream) = Project::standard();
    issue(&project, "one");
    issue(&project, "two");
    for (cert, key, says) in [
        ("none.pem", "one.key", "cannot read"),
        ("one.key", "one.key", "one.key holds no PEM certificate"),
        ("one.pem", "one.pem", "one.pem holds no PEM private key"),
        ("one.pem", "two.key", "cannot use"),
    ] {
        project.configure(json!({"tls": {"cert": cert, "key": key}}));
        project.run(&["serve"]).exits(2).says(says).never_says("listening on");
    }
}
