//! Servers that answer too slowly, too much or wrongly. More are in `upstream_children`.

use super::*;
use crate::upstream_children::unruly;

#[test]
fn a_server_that_drips_or_floods_without_end_meets_the_deadline() {
    for how in ["drip", "flood"] {
        let project = unruly("refuse", json!({}));
        project.bind(json!({"internal_tool_name": "act", "timeout_seconds": 2}));
        let proxy = project.serve();
        let client = proxy.client("bot");
        eventually("the server", || client.call("act", json!({"how": "nothing"})).is_ok());
        let failure = client.call("act", json!({"how": how})).refused("timeout");
        assert_eq!(failure["executed"], "unknown", "{how}");
        assert_eq!(project.last_record()["error_type"], "timeout");
    }
}

#[test]
fn over_http_only_the_first_answer_with_the_calls_own_id_counts() {
    let (project, upstream) = Project::standard();
    let client = project.connect(Transport::Http, "bot", Era::Modern);
    let noise = json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": {}});
    let stray = json!({"jsonrpc": "2.0", "id": 999, "result": text_result("stray")});
    let before = |messages| Behaviour::Send(messages, Box::new(Behaviour::text("own")));

    let mut flood = vec![noise; 5000];
    flood.extend([json!("garbage"), stray.clone()]);
    upstream.once("write", before(flood));
    assert_eq!(client.call("write", json!({})).text(), "own");

    for whole_body in [stray, json!("garbage")] {
        upstream.once("write", before(vec![whole_body]));
        let reply = client.call("write", json!({}));
        assert!(reply.failure()["executed"] == "unknown" && !reply.mentions("stray"), "{reply:?}");
    }
    assert_eq!(upstream.calls().len(), 3);
}

#[test]
fn a_result_of_too_many_values_fails_that_call_alone() {
    let project = unruly("refuse", json!({}));
    let client = project.stdio("bot", Era::Modern);
    let reply = client.call("act", json!({"how": "zeros"}));
    assert!(reply.refused("permanent_failure")["executed"] == "yes" && reply.mentions("values"));
    client.call("act", json!({"how": "nothing"})).ok();
}
