//! The project's files as people and their editors leave them.

use std::fs;

use crate::support::*;

const BINDING: &str = "# Reviewed by the tools team.
bindings:
  - internal_tool_name: say   # ours
    internal_version: 1.0.0
    mcp_server_name: up
    mcp_tool_name: echo
    allowed_roles: [user]
    side_effect_level: read
";

#[track_caller]
fn assert_serves_say(project: &Project) {
    project.run(&["tools", "--caller", "bot"]).ok().says("say");
}

#[test]
fn windows_line_ends_and_a_byte_order_mark_load() {
    let (project, _upstream) = Project::standard();
    project.write("bindings/say.yaml", BINDING);
    for file in ["toolbound.yaml", "toolbound.lock", "policies/main.yaml", "bindings/say.yaml"] {
        project.write(file, format!("\u{feff}{}", project.read(file).replace('\n', "\r\n")));
    }
    assert_serves_say(&project);
    project.run(&["pin", "--check"]).ok();
}

#[test]
fn line_numbers_hold_with_windows_line_ends() {
    let (project, _upstream) = Project::standard();
    project.write("bindings/say.yaml", BINDING.replace('\n', "\r\n").replace("allowed", "alowed"));
    project.run(&["check"]).exits(2).says("bindings/say.yaml:7");
}

#[test]
fn empty_files_and_files_of_comments_add_nothing() {
    let (project, _upstream) = Project::standard();
    for (name, text) in [("a", ""), ("b", "# Nothing yet.\n"), ("c", "---\n"), ("d", "\n\n")] {
        project.write(&format!("bindings/{name}.yaml"), text);
        project.write(&format!("policies/{name}.yaml"), text);
    }
    project.write("bindings/e.yaml", "bindings:\n");
    project.write("policies/e.yaml", "rules:\ncallers:\n");
    project.run(&["check"]).ok();
}

#[test]
fn folders_nest_and_yml_counts_but_other_files_do_not() {
    let (project, _upstream) = Project::standard();
    project.write("bindings/a team/deep/say.yml", BINDING);
    for litter in ["README.md", "main.yaml~", ".main.yaml.swp", "main.yaml.bak"] {
        project.write(&format!("bindings/{litter}"), "{ not yaml");
    }
    assert_serves_say(&project);
}

#[test]
fn a_second_document_in_a_file_is_never_silently_dropped() {
    let (project, _upstream) = Project::standard();
    project.more_policy("data: {}\n---\nrules: [{ name: stop, effect: deny, reason: No. }]");
    assert_ne!(project.run(&["call", "--caller", "bot", "echo"]).code, 0);
}

#[test]
fn a_file_that_is_not_yaml_is_an_error_that_names_it() {
    let (project, _upstream) = Project::standard();
    let nested = "[".repeat(100_000);
    for bytes in [&b"callers: [unclosed"[..], b"\xff\xfe\x00", b"- a list", nested.as_bytes()] {
        project.write("policies/bad.yaml", bytes);
        project.run(&["check"]).exits(2).says("policies/bad.yaml");
    }
}

#[test]
fn aliases_work_but_cannot_blow_up() {
    let (project, _upstream) = Project::standard();
    project.more_policy("callers:\n  a: &same { roles: [user] }\n  b: *same");
    project.run(&["tools", "--caller", "b"]).ok().says("echo");

    let level = |n: u32| format!("  k{n}: &k{n} [{}]\n", vec![format!("*k{}", n - 1); 9].join(","));
    let levels: String = (1..15).map(level).collect();
    project.write("policies/more.yaml", format!("data:\n  k0: &k0 [x]\n{levels}"));
    project.run(&["check"]).exits(2).says("policies/more.yaml").says("50000 aliases");
}

#[test]
fn a_damaged_lock_is_an_error() {
    let (project, _upstream) = Project::standard();
    project.write("toolbound.lock", format!("<<<<<<< HEAD\n{}", project.read("toolbound.lock")));
    project.run(&["check"]).exits(2).says("toolbound.lock");
}

#[test]
fn a_missing_config_file_is_named() {
    let project = Project::empty();
    fs::remove_file(project.path("toolbound.yaml")).unwrap();
    project.run(&["check"]).exits(2).says("toolbound.yaml");
}

#[test]
fn paths_resolve_against_the_config_file_not_the_working_directory() {
    let (project, _upstream) = Project::standard();
    let (config, elsewhere) = (project.path("toolbound.yaml"), tempfile::tempdir().unwrap());
    let call = || project.command(&["call", "--caller", "bot", "echo"]);
    Output::of(call().current_dir(&elsewhere).arg("--config").arg(&config)).ok();
    Output::of(call().current_dir(&elsewhere).env("TOOLBOUND_CONFIG", &config)).ok();
    assert_eq!(project.audit().len(), 2);
    assert_eq!(fs::read_dir(&elsewhere).unwrap().count(), 0);
}

#[test]
fn variables_and_files_expand_inside_strings() {
    let (project, upstream) = Project::standard();
    project.env("REGION", "north-east");
    project.write("secrets/token", "from-the-file\n");
    let headers = json!({"X-All": "${REGION}/${ZONE:-default}/${file:secrets/token}"});
    project.configure(json!({"upstreams": {"up": {"headers": headers}}}));
    project.run(&["call", "--caller", "bot", "echo"]).ok();
    let call = upstream.requests("tools/call").remove(0);
    assert_eq!(call.headers["x-all"], "north-east/default/from-the-file");
}

#[test]
fn an_unset_variable_is_named_and_nothing_is_sent_without_it() {
    let (project, upstream) = Project::standard();
    project.configure(json!({"upstreams": {"up": {"headers": {"X-Region": "${UNSET_REGION}"}}}}));
    project.run(&["check"]).says("UNSET_REGION");
    assert_ne!(project.run(&["call", "--caller", "bot", "echo"]).code, 0);
    upstream.assert_untouched();
}

#[test]
fn an_allowlist_with_its_last_item_commented_out_does_not_allow_everything() {
    let binding = "bindings:\n  - internal_tool_name: more\n    mcp_server_name: up\n    \
                   mcp_tool_name: echo\n    side_effect_level: read\n    allowed_roles: [user]\n";
    for (folder, before, key, code) in [
        ("bindings", binding, "exposed_arguments", 2),
        ("bindings", binding, "allowed_callers", 1),
        ("policies", "operators:\n  ops:\n", "tenants", 2),
        ("policies", "upstreams:\n", "hosts", 2),
    ] {
        let (project, _upstream) = Project::standard();
        project.write(&format!("{folder}/more.yaml"), format!("{before}    {key}:\n    # - one\n"));
        project.run(&["check", "--strict"]).exits(code).says(&format!("`{key}`"));
    }
}

#[test]
fn a_sound_rule_is_not_blamed_for_bindings_that_do_not_parse() {
    let (project, _upstream) = Project::standard();
    project.more_policy("rules: [{ name: never, tools: [echo], effect: deny }]");
    project.write("bindings/main.yaml", "bindings: [");
    project.run(&["check"]).exits(2).says("not valid YAML").never_says("matches no bound tool");
}
