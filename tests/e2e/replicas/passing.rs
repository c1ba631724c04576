//! Messages that reach one replica and concern what another holds.

use reqwest::Method;

use super::*;

fn post(proxy: &Proxy, caller: &str, session: &Client, mut message: Value) -> HttpAnswer {
    message["jsonrpc"] = json!("2.0");
    let request = http(Method::POST, &proxy.url).bearer_auth(key(caller));
    send(request.header("mcp-session-id", session.session().unwrap()).json(&message))
}

fn asking() -> (Project, Upstream, [Proxy; 2]) {
    let (project, upstream) = cluster();
    let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    let question = json!({"message": "Who?", "requestedSchema": schema});
    upstream.on("echo", Behaviour::Ask("elicitation/create", question));
    project.bind(json!({"internal_tool_name": "echo", "elicitation": true}));
    let proxies = [project.serve(), project.serve()];
    (project, upstream, proxies)
}

fn accept(name: &str) -> Value {
    json!({"action": "accept", "content": {"name": name}})
}

#[test]
fn a_cancellation_stops_its_own_sessions_call_at_another_replica() {
    let (project, upstream) = cluster();
    upstream.on("echo", Behaviour::Hang);
    let [here, there] = [project.serve(), project.serve()];
    let [one, two] = [(); 2].map(|()| here.connect("bot", Era::Legacy));
    let call = one.message("tools/call", json!({"name": "echo"}));
    let [_cancelled, spared] = [&one, &two].map(|client| client.start_message(call.clone()));
    upstream.await_calls(2);

    let params = json!({"requestId": call["id"]});
    post(&there, "bot", &one, json!({"method": "notifications/cancelled", "params": params}));
    eventually("the cancellation", || upstream.cancellations() > 0);
    upstream.release();
    spared.wait().ok();
}

#[test]
fn a_legacy_clients_answer_finds_its_question_and_another_callers_does_not() {
    let (project, upstream, [here, there]) = asking();
    let (_never, wait) = std::sync::mpsc::channel::<()>();
    let wait = parking_lot::Mutex::new(wait);
    let silent = Dial::from(Era::Legacy).eliciting(move |_| json!(wait.lock().recv().is_ok()));
    let (client, intruder) = (here.connect("bot", silent), here.connect("other", Era::Legacy));
    let pending = client.start_call("echo", json!({}));
    let id = wait_for("the question", || client.notifications().pop())["id"].clone();

    post(&there, "other", &intruder, json!({"id": id, "result": accept("Eve")}));
    post(&there, "bot", &client, json!({"id": id, "result": accept("Ada Lovelace")}));
    assert!(pending.wait().text().contains("Ada") && !upstream.saw("Eve"));
    assert!(!project.store_holds("Ada Lovelace"));
}

#[test]
fn a_modern_clients_retry_finds_its_parked_call_or_learns_that_it_is_gone() {
    let (project, upstream, [mut here, there]) = asking();
    let call = |proxy: &Proxy, caller: &str, asked: &Value, name: &str| {
        let meta = json!({"io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}});
        let keys = asked["inputRequests"].as_object().into_iter().flat_map(|all| all.keys());
        let responses: Value = keys.map(|key| (key.clone(), accept(name))).collect();
        let params = json!({
            "name": "echo", "arguments": {}, "_meta": meta,
            "requestState": asked["requestState"], "inputResponses": responses,
        });
        proxy.client(caller).request("tools/call", params)
    };
    let asked = call(&here, "bot", &Value::Null, "").ok();
    assert_eq!(call(&there, "other", &asked, "Eve").code(), Some(-32602));
    assert!(call(&there, "bot", &asked, &"Eve".repeat(30_000)).mentions("64 KiB"));
    assert!(call(&there, "bot", &asked, "Ada").text().contains("Ada"));
    assert_eq!(call(&there, "bot", &asked, "Eve").code(), Some(-32602));

    let asked = call(&here, "bot", &Value::Null, "").ok();
    here.process.kill();
    assert!(call(&there, "bot", &asked, "Eve").mentions("has expired"));
    let refusals = project.run(&["audit", "list", "--json", "--decision", "denied"]).ok();
    assert_eq!(refusals.json_lines().len(), 4);
    assert!(!upstream.saw("Eve"));
}

#[test]
fn updates_reach_a_stream_at_another_replica_which_can_also_unsubscribe() {
    let (project, _unused) = cluster();
    let upstream = Upstream::http(Era::Legacy);
    let uri = json!({"uri": "docs://news"});
    upstream.offer_in("resources", json!({"name": "news", "uri": "docs://news"}));
    project.upstream("feed", &upstream);
    let binding =
        "{ name: news, uri: 'docs://news', mcp_server_name: feed, allowed_roles: [user] }";
    project.yaml("bindings/news.yaml", &format!("resources: [{binding}]"));
    project.pin();
    let [here, there] = [project.serve(), project.serve()];
    let [client, bystander] = ["bot", "other"].map(|caller| here.connect(caller, Era::Legacy));
    client.listen(&[]);
    bystander.listen(&[]);

    post(
        &there,
        "bot",
        &client,
        json!({"id": "s", "method": "resources/subscribe", "params": uri}),
    );
    let heard = |client: &Client| json!(client.notifications()).to_string().contains("docs://news");
    eventually("an update", || {
        upstream.notify("notifications/resources/updated", uri.clone());
        heard(&client)
    });
    client.request("resources/unsubscribe", uri).ok();
    eventually("the unsubscription", || upstream.requests("resources/unsubscribe").len() == 1);
    assert!(!heard(&bystander));
}
