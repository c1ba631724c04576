//! Content that a client's revision lacks costs only itself.

use super::{body, post};
use crate::support::*;

fn result_in(proxy: &Proxy, version: &str, method: &str) -> Value {
    let agreed = send(post(proxy, "initialize", json!({"protocolVersion": version})));
    let request = post(proxy, method, json!({"name": "echo"}));
    Reply(body(&send(request.header("mcp-session-id", &agreed.headers["mcp-session-id"])))).ok()
}

#[test]
fn a_block_that_a_revision_lacks_becomes_a_note() {
    let (project, upstream) = Project::standard();
    let content = json!([
        // Large enough for the content to be printed before it is adapted.
        {"type": "image", "data": "AAAA".repeat(1024), "mimeType": "image/png", "novel": true},
        {"type": "resource", "resource": {"uri": "docs://a", "text": "A"}},
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "docs://b", "name": "b"},
        {"type": "hologram"},
    ]);
    upstream.on("echo", Behaviour::Result(json!({"content": content})));
    let proxy = project.serve();
    for (version, kept) in [("2024-11-05", 2), ("2025-03-26", 3), ("2025-06-18", 4)] {
        let result = result_in(&proxy, version, "tools/call");
        let (same, notes) = result["content"].as_array().unwrap().split_at(kept);
        assert_eq!(same, &content.as_array().unwrap()[..kept], "{version}");
        assert_includes(&json!(notes), json!(vec![json!({"type": "text"}); 5 - kept]));
        assert!(result.to_string().contains("docs://b"));
    }
}

#[test]
fn structured_content_that_is_no_object_reaches_a_legacy_client_as_text() {
    let (project, upstream) = Project::standard();
    let mut echo = tool("echo", json!({}));
    echo["outputSchema"] = json!({"type": "array"});
    upstream.offer(echo);
    upstream.on("echo", Behaviour::Result(json!({"content": [], "structuredContent": [1, 2]})));
    project.pin();
    let proxy = project.serve();

    assert_eq!(
        proxy.client("bot").call("echo", json!({})).ok()["structuredContent"],
        json!([1, 2])
    );
    assert_eq!(result_in(&proxy, "2025-11-25", "tools/call"), text_result("[1,2]"));
    assert!(!result_in(&proxy, "2025-11-25", "tools/list").to_string().contains("outputSchema"));
}
