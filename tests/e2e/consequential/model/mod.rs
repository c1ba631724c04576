//! Random histories, played against the binary and a reference model. `TOOLBOUND_TEST_SEED` plays one other.

mod reference;

use std::collections::HashMap;

use super::clock::Clock;
use super::*;
use reference::{Call, Reference, Step, Tool};

const STEPS: usize = 200;

#[test]
fn the_proxy_and_the_reference_model_agree_on_what_the_upstream_sees() {
    let chosen = std::env::var("TOOLBOUND_TEST_SEED").map(|seed| vec![seed.parse().unwrap()]);
    let mut reached = Vec::new();
    for seed in chosen.unwrap_or(vec![1, 2, 3]) {
        reached.extend(play(seed).iter().map(|call| call.tool));
    }
    assert!(
        Tool::ALL.iter().all(|tool| reached.contains(tool)),
        "the histories are too tame to show much"
    );
}

/// Gives the calls that reached the upstream.
fn play(seed: u64) -> Vec<Call> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut model = Reference::default();
    let mut real = Real::start();
    let mut history = Vec::new();
    for _ in 0..STEPS {
        let step = choose(&mut random, &model);
        history.push(step);
        assert_eq!(real.apply(step), model.apply(step), "seed {seed}, at the end of {history:?}");
        let expected: Vec<_> = model
            .sent
            .iter()
            .map(|call| json!({"text": call.tool.name(), "amount": call.amount}))
            .collect();
        assert_includes(&json!(real.upstream.arguments()), json!(expected));
    }
    let calls = history.iter().filter(|step| matches!(step, Step::Call(_))).count();
    assert_eq!(real.project.audit().len(), calls);
    real.project.run(&["audit", "verify"]).ok();
    model.sent
}

fn choose(random: &mut fastrand::Rng, model: &Reference) -> Step {
    let caller = random.choice(["bot", "other"]).unwrap();
    let tool = random.choice(Tool::ALL).unwrap();
    let fresh = Call { caller, tool, amount: random.u32(1..=2) };
    let ticketed = random.choice(model.ticketed());
    match (random.u32(0..100), ticketed) {
        (0..12, Some(call)) => Step::Approve(call),
        (12..16, Some(call)) => Step::Deny(call),
        (16..30, Some(call)) => Step::Call(call),
        (30..35, _) if !model.has_grant(caller) => Step::Grant(caller, random.u32(1..=3)),
        (35..38, _) => Step::Kill(tool),
        (38..46, _) => {
            random.choice(&model.killed).map_or(Step::Call(fresh), |tool| Step::Restore(*tool))
        }
        (46..48, _) => Step::Reload { strict: !model.strict },
        // Multiples of seven stay minutes clear of every deadline, so real time cannot tip one.
        (48..55, _) => Step::Wait { minutes: random.choice([7, 7, 28]).unwrap() },
        (55..58, _) => Step::Restart,
        _ => Step::Call(fresh),
    }
}

struct Real {
    proxy: Proxy,
    project: Project,
    upstream: Upstream,
    clock: Clock,
    tickets: HashMap<Call, String>,
}

impl Real {
    fn start() -> Real {
        let (project, upstream) = staffed();
        let bind = |tool: Tool| {
            let guard = match tool {
                Tool::Limited => json!({}),
                Tool::Approved => json!({"tier": "financial"}),
                Tool::Granted => json!({"hidden_until_approved": true}),
                Tool::Idempotent => json!({"idempotency_required": true}),
            };
            let name = tool.name();
            let named = json!({"internal_tool_name": name, "mcp_tool_name": "write", "fixed_arguments": {"text": name}});
            write(extended(named, guard))
        };
        project.bind(json!(Tool::ALL.map(bind)));
        project.yaml(
            "policies/limits.yaml",
            "limits: [{ name: budget, tools: [limited], sum: args.amount, max: 4, per: 1h, by: [caller] }]",
        );
        let clock = Clock::of(&project);
        Real { proxy: project.serve(), project, upstream, clock, tickets: HashMap::new() }
    }

    /// Whether the call or command succeeded.
    fn apply(&mut self, step: Step) -> bool {
        let succeeds = |args: &[&str]| self.project.run(args).code == 0;
        match step {
            Step::Call(call) => {
                let reply =
                    self.proxy.client(call.caller).call(call.tool.name(), amount(call.amount));
                if reply.error_type() == Some("approval_required") {
                    self.tickets.insert(call, ticket_of(reply.clone()));
                }
                reply.is_ok()
            }
            Step::Approve(call) => succeeds(&["approvals", "approve", &self.tickets[&call]]),
            Step::Deny(call) => succeeds(&["approvals", "deny", &self.tickets[&call]]),
            Step::Grant(caller, calls) => succeeds(&[
                "grant",
                caller,
                "granted",
                "--for",
                "1h",
                "--calls",
                &calls.to_string(),
            ]),
            Step::Kill(tool) => succeeds(&["kill", "tool", tool.name(), "--reason", "chance"]),
            Step::Restore(tool) => succeeds(&["restore", "tool", tool.name()]),
            Step::Reload { strict } => {
                let rule = "rules: [{ name: strict, when: args.amount > 1, effect: deny, reason: Too much. }]";
                self.project.more_policy(if strict { rule } else { "rules: []" });
                await_reload(&self.project, &self.proxy);
                true
            }
            Step::Wait { minutes } => {
                // A running proxy would see a clock that was set, not time that has passed.
                self.proxy.process.kill();
                self.clock.advance_minutes(minutes);
                self.proxy.restart();
                true
            }
            Step::Restart => {
                self.proxy.restart();
                true
            }
        }
    }
}
