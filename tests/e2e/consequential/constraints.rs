//! `paths` and `urls`, from the client to what the upstream receives.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;

/// Binds `echo` with a string or a list as `target`, under `constraint`.
fn constrain(project: &Project, upstream: &Upstream, constraint: Value) {
    let text = json!({"type": "string"});
    upstream.offer(tool(
        "echo",
        json!({"target": text, "targets": {"type": "array", "items": text}, "base": text}),
    ));
    project.bind(json!({"internal_tool_name": "echo", "constraints": {"target": constraint, "targets": constraint}}));
    project.pin();
}

/// A folder with `work/sub`, `work/.env` and `outside/sub`, and links between them.
fn disk() -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for made in ["work/sub", "outside/sub", "work-old"] {
        fs::create_dir_all(root.join(made)).unwrap();
    }
    fs::write(root.join("work/.env"), "").unwrap();
    for (link, target) in [
        ("out", "outside/sub"),
        ("in", "work/sub"),
        ("env", "work/.env"),
        ("dangling", "outside/new"),
    ] {
        symlink(root.join(target), root.join("work").join(link)).unwrap();
    }
    (folder, root.to_str().unwrap().to_owned())
}

#[test]
fn no_spelling_of_a_path_leaves_its_folder_or_reaches_a_denied_file() {
    let (project, upstream) = Project::standard();
    let (_folder, root) = disk();
    constrain(
        &project,
        &upstream,
        json!({"paths": {"within": [format!("{root}/work")], "deny": [".env"]}}),
    );
    let bot = project.stdio("bot", Era::Modern);
    let absolute = [
        "work/../outside/a",
        "work/missing/../../outside/a",
        "work-old/a",
        "work/out/a",
        "work/out/../a",
        "work/dangling",
        "work/env",
        "work/.env",
        "work/.env/",
        "work/.env/.",
        "work/sub/.ENV",
        "work/.env\0.txt",
    ];
    let others = ["~/..", "sub/a", ""].map(String::from);
    for path in absolute.map(|path| format!("{root}/{path}")).into_iter().chain(others) {
        for arguments in
            [json!({"target": path}), json!({"targets": [format!("{root}/work/a"), path]})]
        {
            assert_eq!(
                bot.call("echo", arguments).error_type(),
                Some("validation_error"),
                "{path:?}"
            );
        }
    }
    upstream.assert_untouched();
}

#[test]
fn the_resolved_path_is_what_the_upstream_receives() {
    let (project, upstream) = Project::standard();
    let (_folder, root) = disk();
    constrain(
        &project,
        &upstream,
        json!({"paths": {"within": [format!("{root}/work")], "relative_to": "args.base"}}),
    );
    let bot = project.stdio("bot", Era::Modern);
    bot.call("echo", json!({"base": format!("{root}/outside"), "target": "a"}))
        .refused("validation_error");
    let base = format!("{root}/work");
    bot.call(
        "echo",
        json!({"base": base, "target": format!("{root}/work/in/./new"), "targets": ["in/../b"]}),
    )
    .ok();
    let resolved =
        json!({"target": format!("{root}/work/sub/new"), "targets": [format!("{root}/work/b")]});
    assert_includes(&json!(upstream.arguments()), json!([resolved]));
}

#[test]
fn the_projects_own_files_are_denied_even_within_an_allowed_folder() {
    let (project, upstream) = Project::standard();
    constrain(&project, &upstream, json!({"paths": {"within": ["{{workspace}}"]}}));
    let retention = json!({"keep": "1d", "archive": "old"});
    project.configure(json!({"audit": {"retention": retention, "checkpoints": {"file": "kept"}}}));
    crate::tls::issue(&project, "authority");
    let issuer = json!({"url": "https://127.0.0.1:1", "audience": "a", "ca_file": "authority.pem"});
    project.configure(json!({"issuers": {"own": issuer}}));
    let bot = project.stdio("bot", Era::Modern);
    for own in [
        "authority.pem",
        "old/audit.jsonl",
        "kept",
        "toolbound.yaml",
        "toolbound.lock",
        "policies/new.yaml",
        "bindings/main.yaml",
        ".toolbound/state.db",
    ] {
        bot.call("echo", json!({"target": project.path(own)})).refused("validation_error");
    }
    upstream.assert_untouched();
    bot.call("echo", json!({"target": project.path("notes.txt")})).ok();
}

#[test]
fn a_url_must_name_an_allowed_host_however_it_is_spelt() {
    let (project, upstream) = Project::standard();
    constrain(&project, &upstream, json!({"urls": {"hosts": ["*.example.com"]}}));
    let bot = project.stdio("bot", Era::Modern);
    for url in [
        "https://docs.example.com.evil.test/",
        "https://docs.example.com@evil.test/",
        "https://evil.test\\@docs.example.com/",
        "https://evil.test/docs.example.com",
        "https://evil.test#.example.com",
        "https://notexample.com/",
        "ftp://docs.example.com/",
        "docs.example.com",
    ] {
        assert_eq!(
            bot.call("echo", json!({"target": url})).error_type(),
            Some("validation_error"),
            "{url}"
        );
    }
    upstream.assert_untouched();
    bot.call("echo", json!({"target": "HTTPS://Docs.Example.COM/a"})).ok();
    assert_eq!(upstream.arguments(), [json!({"target": "https://docs.example.com/a"})]);
}

#[test]
fn any_host_does_not_mean_a_local_one() {
    let (project, upstream) = Project::standard();
    constrain(&project, &upstream, json!({"urls": {"hosts": ["*"]}}));
    let bot = project.stdio("bot", Era::Modern);
    for host in [
        "localhost",
        "LOCALHOST.",
        "127.1",
        "2130706433",
        "0x7f.1",
        "[::1]",
        "[::ffff:127.0.0.1]",
        "10.0.0.7",
        "[fe80::7]",
    ] {
        let reply = bot.call("echo", json!({"target": format!("http://{host}/")}));
        assert_eq!(reply.error_type(), Some("validation_error"), "{host}");
    }
    upstream.assert_untouched();
    bot.call("echo", json!({"target": "https://example.org/"})).ok();
}

#[test]
fn a_linked_policy_and_a_secret_file_are_the_projects_own_too() {
    let (project, upstream) = Project::standard();
    project.write("common/rules.yaml", "rules: []");
    symlink("../common/rules.yaml", project.path("policies/rules.yaml")).unwrap();
    project.write("secrets/acme", "the-secret-of-acme");
    let headers = json!({"X-Key": "${file:secrets/{{caller.tenant}}}"});
    let up = json!({"headers": headers, "instances": "per_tenant", "pin_as": {"tenant": "acme"}});
    project.configure(json!({"upstreams": {"up": up}}));
    constrain(&project, &upstream, json!({"paths": {"within": [project.root()]}}));
    let bot = project.stdio("bot", Era::Modern);
    for own in ["common/rules.yaml", "secrets/acme", "secrets/globex"] {
        bot.call("echo", json!({"target": project.path(own)})).refused("validation_error");
    }
    upstream.assert_untouched();
    bot.call("echo", json!({"target": project.path("common/notes.txt")})).ok();
}

#[test]
fn another_unicode_form_of_a_name_does_not_get_past() {
    let (project, upstream) = Project::standard();
    let (_folder, root) = disk();
    symlink(format!("{root}/outside"), format!("{root}/work/Kb")).unwrap();
    let paths = json!({"within": [format!("{root}/work")], "deny": ["priv\u{e9}/"]});
    constrain(&project, &upstream, json!({"paths": paths}));
    let bot = project.stdio("bot", Era::Modern);
    let call = |path: &str| bot.call("echo", json!({"target": format!("{root}/work/{path}")}));
    call("prive\u{301}/a.txt").refused("validation_error");
    call("\u{212a}b/a.txt").refused("validation_error");
    upstream.assert_untouched();
    call("cafe\u{301}.txt").ok();
}
