//! The variables that expressions read. Only those that a binding's expressions name are built.

use serde_json::{Value, json};

use super::{History, Objection, Run};
use crate::expression::{Reads, Scope};
use crate::model::{Caller, ErrorType, Timestamp};
use crate::snapshot::{Binding, Snapshot, Trusted};

pub(super) fn scope<'a>(
    snapshot: &'a Snapshot,
    binding: &Binding,
    caller: &Caller,
    now: Timestamp,
) -> Scope<'a> {
    scope_for(snapshot, (binding, &binding.reads), caller, now)
}

pub(super) fn scope_for<'a>(
    snapshot: &'a Snapshot,
    (binding, reads): (&Binding, &Reads),
    caller: &Caller,
    now: Timestamp,
) -> Scope<'a> {
    let mut scope = snapshot.constants.scope();
    if reads.variable("caller") {
        let Caller { id, user, tenant, roles, max_tier, .. } = caller;
        let claims = || caller.claims().cloned().unwrap_or_default().into();
        let fields: [(_, &dyn Fn() -> Value); 6] = [
            ("id", &|| json!(id)),
            ("user", &|| json!(user)),
            ("tenant", &|| json!(tenant)),
            ("roles", &|| json!(roles)),
            ("max_tier", &|| json!(max_tier)),
            ("claims", &claims),
        ];
        let read = fields.into_iter().filter(|(name, _)| reads.reaches("caller", name));
        scope.set("caller", &read.map(|(name, value)| (name, value())).collect());
    }
    if reads.variable("tool") {
        scope.set("tool", &binding.profile.to_variable());
    }
    if reads.variable("now") {
        scope.set_now(now);
    }
    if reads.detects() {
        scope.set_redactor(&binding.redactor);
    }
    scope
}

pub(super) fn set_run(scope: &mut Scope, binding: &Binding, run: &Run, history: &History) {
    set_run_for(scope, &binding.reads, run, history);
}

pub(super) fn set_run_for(scope: &mut Scope, reads: &Reads, run: &Run, history: &History) {
    if reads.variable("run") {
        let (id, state) = (run.harness.run_id.as_ref().or(run.key.as_ref()), &run.harness.state);
        let History { labels, called, .. } = history;
        scope.set("run", &json!({ "id": id, "state": state, "labels": labels, "called": called }));
    }
}

pub(super) fn trusted_value(argument: &Trusted, scope: &Scope) -> Result<Value, Objection> {
    let why = match argument.expression.evaluate(scope) {
        Ok(Value::Null) => "it has no value".to_owned(),
        Ok(value) if is_empty(&value) => "it is empty".to_owned(),
        Ok(value) => return Ok(value),
        Err(why) => why,
    };
    let (path, source) = (&argument.path, &argument.expression.source);
    let message =
        format!("This call lacks trusted context: `{path}` comes from `{source}`, and {why}.");
    let objection = Objection::new(ErrorType::Authorization, message);
    Err(match argument.expression.reads.variable("args") {
        true => {
            objection.then("Check the arguments that it reads. If they are right, tell the user.")
        }
        false => objection.for_the_user(
            "the caller's sign-in or its harness must supply it, and no argument can.",
        ),
    })
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(object) => object.is_empty(),
        _ => false,
    }
}
