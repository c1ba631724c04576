//! On seeded random projects, the list, the call and a plain restatement of the rules agree.

use fastrand::Rng;

use crate::support::*;

const TIERS: [&str; 5] = ["read_only", "mutating", "destructive", "financial", "privileged"];
const ROLES: [&str; 3] = ["red", "green", "blue"];
const CALLERS: [&str; 5] = ["c0", "c1", "c2", "c3", "c4"];

struct Caller {
    name: &'static str,
    max_tier: usize,
    roles: Vec<&'static str>,
}

#[derive(Debug)]
struct Tool {
    name: String,
    tier: usize,
    roles: Vec<&'static str>,
    callers: Vec<&'static str>,
    denied_to: Option<&'static str>,
    awaits_grant: bool,
    fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Served,
    Unpinned,
    Killed,
    Drifted,
    Deprecated,
}

fn some_of(rng: &mut Rng, all: &[&'static str]) -> Vec<&'static str> {
    all.iter().copied().filter(|_| rng.bool()).collect()
}

impl Tool {
    fn random(rng: &mut Rng, number: usize) -> Tool {
        let fates = [Fate::Unpinned, Fate::Killed, Fate::Drifted, Fate::Deprecated];
        Tool {
            name: format!("tool_{number:02}"),
            tier: rng.usize(..TIERS.len()),
            roles: some_of(rng, &ROLES),
            callers: if rng.bool() { some_of(rng, &CALLERS) } else { Vec::new() },
            denied_to: CALLERS.get(rng.usize(..12)).copied(),
            awaits_grant: rng.u8(..10) == 0,
            fate: fates.get(rng.usize(..12)).copied().unwrap_or(Fate::Served),
        }
    }

    fn binding(&self) -> Value {
        let unless_empty = |names: &[&str]| json!((!names.is_empty()).then_some(names));
        let theirs = match self.fate {
            Fate::Unpinned => "unpinned",
            Fate::Drifted => "write",
            _ => "echo",
        };
        json!({
            "internal_tool_name": self.name, "mcp_tool_name": theirs, "tier": TIERS[self.tier],
            "allowed_roles": unless_empty(&self.roles), "allowed_callers": unless_empty(&self.callers),
            "hidden_until_approved": self.awaits_grant, "deprecated": self.fate == Fate::Deprecated,
            "requires_approval": false,
        })
    }

    fn rule(&self) -> Option<Value> {
        let when = format!("caller.id == '{}'", self.denied_to?);
        let name = format!("not-{}", self.name);
        Some(
            json!({"name": name, "tools": [self.name], "when": when, "effect": "deny", "reason": "No."}),
        )
    }

    fn is_known_to(&self, caller: &Caller) -> bool {
        let by_role = self.roles.iter().any(|role| caller.roles.contains(role));
        let by_name = self.callers.contains(&caller.name);
        let named = match (self.roles.is_empty(), self.callers.is_empty()) {
            (true, true) => false,
            (true, false) => by_name,
            (false, true) => by_role,
            (false, false) => by_role && by_name,
        };
        named
            && self.fate != Fate::Unpinned
            && self.tier <= caller.max_tier
            && !self.awaits_grant
            && self.denied_to != Some(caller.name)
    }
}

#[test]
fn a_tool_is_listed_exactly_when_a_call_to_it_passes_the_visibility_checks() {
    let mut served = 0;
    for seed in 0..4 {
        let rng = &mut Rng::with_seed(seed);
        let tools: Vec<_> = (0..30).map(|number| Tool::random(rng, number)).collect();
        let callers = CALLERS.map(|name| Caller {
            name,
            max_tier: rng.usize(..TIERS.len()),
            roles: some_of(rng, &ROLES),
        });
        let (project, upstream) = arrange(&tools, &callers);
        let proxy = project.serve();
        eventually("the drift to be seen", || proxy.client("witness").tools().is_empty());

        for caller in &callers {
            let client = proxy.client(caller.name);
            let listed = client.tools();
            for tool in &tools {
                let before = upstream.calls().len();
                let reply = client.call(&tool.name, json!({}));
                let is_known = tool.is_known_to(caller);
                let passes = is_known && tool.fate == Fate::Served;
                let context = format!("seed {seed}, {}: {tool:?} gave {reply:?}", caller.name);
                assert_eq!(reply.code().is_none(), is_known, "{context}");
                assert_eq!(reply.is_ok(), passes, "{context}");
                assert_eq!(listed.contains(&tool.name), passes, "{context}");
                assert_eq!(upstream.calls().len() - before, usize::from(passes), "{context}");
                served += usize::from(passes);
            }
        }
    }
    assert!(served > 30, "only {served} calls passed, which shows too little");
}

fn arrange(tools: &[Tool], callers: &[Caller]) -> (Project, Upstream) {
    let (project, upstream) = Project::standard();
    let witness = json!({"internal_tool_name": "write", "allowed_roles": null, "allowed_callers": ["witness"]});
    project.bind(tools.iter().map(Tool::binding).chain([witness]).collect());

    let mut policy = String::from("callers:\n  witness: { api_keys: [KEY(witness)] }\n");
    for Caller { name, max_tier, roles } in callers {
        let tier = TIERS[*max_tier];
        policy += &format!(
            "  {name}: {{ max_tier: {tier}, roles: {roles:?}, api_keys: [KEY({name})] }}\n"
        );
    }
    let rules: Value = tools.iter().filter_map(Tool::rule).collect();
    project.policy(&format!("{policy}rules: {rules}"));

    upstream.offer(tool("write", json!({})));
    for tool in tools.iter().filter(|tool| tool.fate == Fate::Killed) {
        project.run(&["kill", "tool", &tool.name, "--reason", "Chance."]).ok();
    }
    (project, upstream)
}

#[test]
fn a_list_holds_exactly_what_a_call_would_find_whoever_the_bindings_name() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut some_of = |names: [&'static str; 3]| -> Vec<_> {
        names.into_iter().filter(|_| random.u8(0..5) < 2).collect()
    };
    let (callers, roles) = (["ann", "bob", "cy"], ["red", "green", "blue"]);
    let (project, _upstream) = Project::standard();
    let entry = |(name, roles)| format!("{name}: {{ roles: [{roles}], api_keys: [KEY({name})] }}");
    let entries: Vec<_> =
        callers.into_iter().zip(["red", "red, green", "blue"]).map(entry).collect();
    project.policy(&format!("callers: {{ {} }}", entries.join(", ")));
    let names: Vec<_> = (10..40).map(|number| format!("tool{number}")).collect();
    let versions = names.iter().flat_map(|name| ["1.0.0", "2.0.0"].map(|version| (name, version)));
    let bind = |(name, version)| {
        json!({
            "internal_tool_name": name, "internal_version": version, "mcp_tool_name": "echo",
            "allowed_callers": some_of(callers), "allowed_roles": some_of(roles),
        })
    };
    project.bind(versions.map(bind).collect());
    let proxy = project.serve();
    for client in callers.map(|caller| proxy.client(caller)) {
        let found = names.iter().filter(|name| client.call(name, json!({})).is_ok());
        let found: Vec<_> = found.cloned().collect();
        assert!((1..names.len()).contains(&found.len()));
        assert_eq!(client.tools(), found);
    }
}
