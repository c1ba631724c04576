//! One caller asks for more than there is.

use std::sync::mpsc;

use super::*;

#[test]
fn a_second_caller_takes_a_place_from_a_full_queue_and_the_next_turn_but_one() {
    let (project, upstream) = Project::standard();
    project.configure(json!({"upstreams": {"up": {"max_concurrency": 1, "max_queue": 4}}}));
    let proxy = project.serve();
    let (sender, replies) = mpsc::channel();
    let start = |caller: &str| {
        let pending = proxy.client(caller).start_call("echo", json!({"text": caller}));
        let sender = sender.clone();
        std::thread::spawn(move || sender.send(pending.wait()));
    };
    upstream.once("echo", Behaviour::Hang);
    start("bot");
    upstream.await_calls(1);
    // Each refusal shows that the rest are waiting.
    for callers in [&["bot"; 5][..], &["other"]] {
        callers.iter().for_each(|caller| start(caller));
        let refusal = replies.recv().unwrap();
        assert!(refusal.mentions("max_queue"));
        assert_eq!(refusal.refused("temporary_unavailable")["executed"], "no");
    }

    upstream.release();
    assert!(replies.iter().take(5).all(|reply| reply.is_ok()));
    let order: Vec<_> = upstream.arguments().iter().map(|sent| sent["text"].clone()).collect();
    assert_eq!(order, ["bot", "bot", "other", "bot", "bot"]);
}

#[test]
fn a_low_limit_on_descriptors_is_raised_so_that_connections_cannot_use_them_up() {
    let (project, _upstream) = Project::standard();
    let mut command = std::process::Command::new("sh");
    command.args(["-c", "ulimit -Sn 64; exec \"$0\" serve", env!("CARGO_BIN_EXE_toolbound")]);
    command.current_dir(project.root()).env("TOOLBOUND_STORE_KEY", STORE_KEY);
    let proxy = Proxy::start(command);
    let address = proxy.url.trim_start_matches("http://").trim_end_matches("/mcp");
    let _idle: Vec<_> = (0..100).map(|_| std::net::TcpStream::connect(address).unwrap()).collect();
    proxy.client("bot").call("echo", json!({})).ok();
    assert!(!proxy.logs().contains("cannot accept"));
}
