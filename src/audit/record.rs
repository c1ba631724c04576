//! What the audit record says of a call, and of an operator's action.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::json::json_text;
use crate::model::text::shorten;
use crate::model::tree::weight_of;
use crate::model::{ErrorType, Object, Risk, SideEffect, StoreKey, Tier, Timestamp, named};
use crate::redact::Redactor;

const MAX_TEXT_BYTES: usize = 1024;
const MAX_VALUE_BYTES: usize = 16 << 10;
/// The limit on all of a record's arguments together.
const MAX_VALUES_BYTES: usize = 32 << 10;
const MAX_VALUES: usize = 100;
const MAX_NAME_BYTES: usize = 256;
/// The most that one byte of text takes in JSON, as in `\u0001`.
const MAX_ESCAPE_BYTES: usize = 6;

/// One call. It is stored as its first entry and the updates that follow it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub audit_id: String,
    pub timestamp: Timestamp,
    pub request_id: String,
    pub run_id: Option<String>,
    pub workflow: Option<String>,
    pub model: Option<String>,
    pub caller: String,
    pub user_id: Option<String>,
    pub tenant_id: Option<String>,
    /// The OAuth client that the caller's token was issued to.
    pub client_id: Option<String>,
    pub roles: Option<Vec<String>>,
    pub tool_name: String,
    pub tool_version: Option<String>,
    pub upstream: Option<String>,
    pub tier: Option<Tier>,
    pub side_effect_level: Option<SideEffect>,
    pub risk_level: Option<Risk>,
    pub decision: RecordedDecision,
    pub reason: Option<String>,
    pub rule: Option<String>,
    pub shadow: bool,
    pub policy_revision: String,
    pub input_hash: String,
    pub arguments: Option<Object>,
    pub trusted_context: Option<Object>,
    pub approval_id: Option<String>,
    pub approvers: Option<Vec<String>>,
    pub idempotency_key: Option<String>,
    /// Extra facts for reports. They are stored, but left out of the published record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Context>,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    /// Where store format 1 has the caller's roles. Read them with [`Record::callers_roles`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<String>,
    /// The binding's `cost` at the time.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub cost: Value,
    /// The caller was told that there is no such tool.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
    /// The names of the arguments, if they passed the schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<Vec<String>>,
    /// The key of the call's run.
    pub run: Option<String>,
    /// An operator's grant made the tool visible to the caller.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub granted: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_token: bool,
    /// The caller's token narrowed its roles.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub roles_claimed: bool,
    /// A digest of the caller's `match`, which the token satisfied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vouched: Option<super::VouchedAnswers>,
    /// The labels that the call gives its run, if it is admitted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// The process that took the call. Once it is gone, no outcome will come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
}

/// How a call ended. A call whose outcome is never recorded keeps the status `unknown`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    pub error_type: Option<ErrorType>,
    pub output_hash: Option<String>,
    pub attempts: u64,
    pub affected_object_refs: Option<Vec<String>>,
    pub redactions: Option<u32>,
    pub flags: Vec<String>,
    pub latency_ms: Option<u64>,
}

named! {
    pub enum RecordedDecision {
        Allowed = "allowed",
        Denied = "denied",
        Held = "held",
        Approved = "approved",
    }
}

named! {
    #[derive(Default)]
    pub enum Status {
        Success = "success",
        Failed = "failed",
        Denied = "denied",
        ApprovalRequired = "approval_required",
        #[default]
        Unknown = "unknown",
    }
}

/// Something that an operator did, or that the proxy did in an operator's place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Action {
    pub audit_id: String,
    pub timestamp: Timestamp,
    pub operator: String,
    pub action: String,
    pub target: String,
    pub tenant_id: Option<String>,
    pub reason: Option<String>,
    pub details: Value,
}

impl Record {
    /// The record as it is stored: without its null fields, which read the same when absent.
    pub fn to_stored(&self) -> serde_json::Result<String> {
        let mut text = Vec::with_capacity(1024);
        // The pattern names every field, so a new one cannot be forgotten here.
        macro_rules! fields {
            ($kind:ident = $value:expr; $($always:ident)*; $($optional:ident)*; $($rest:ident)?) => {
                let $kind { $($always,)* $($optional,)* $($rest)? } = $value;
                $(push_field(&mut text, concat!(",\"", stringify!($always), "\":"), $always)?;)*
                $(if let Some(value) = $optional {
                    push_field(&mut text, concat!(",\"", stringify!($optional), "\":"), value)?;
                })*
            };
        }
        fields!(Record = self;
            audit_id timestamp request_id caller tool_name decision shadow policy_revision input_hash;
            run_id workflow model user_id tenant_id client_id roles tool_version upstream tier
            side_effect_level risk_level reason rule arguments trusted_context approval_id approvers idempotency_key
            context;
            outcome);
        fields!(Outcome = outcome;
            status attempts flags;
            error_type output_hash affected_object_refs redactions latency_ms;);
        // Every field starts with a comma, so the first comma becomes the opening brace.
        text[0] = b'{';
        text.push(b'}');
        String::from_utf8(text).map_err(serde::ser::Error::custom)
    }

    pub fn callers_roles(&self) -> &[String] {
        let in_context = self.context.as_ref().map(|context| &context.roles);
        self.roles.as_ref().or(in_context).map_or(&[], Vec::as_slice)
    }

    /// The key of the run that holds all the calls of this caller, user and tenant.
    pub fn users_run_key(&self, key: &StoreKey) -> String {
        run_key(key, &json_text(&(&self.caller, &self.user_id, &self.tenant_id)), "")
    }
}

/// The key of one of an owner's runs. `part` is empty for the run that is all of their calls.
pub fn run_key(key: &StoreKey, owner: &str, part: &str) -> String {
    ["run_", key.hash("run", &[owner, part]).get(..24).unwrap_or_default()].concat()
}

fn push_field(text: &mut Vec<u8>, name: &str, value: &impl Serialize) -> serde_json::Result<()> {
    text.extend_from_slice(name.as_bytes());
    serde_json::to_writer(text, value)
}

impl Outcome {
    pub fn new(status: Status) -> Self {
        Self { status, ..Self::default() }
    }
}

impl Action {
    pub fn new(operator: &str, action: &str, target: &str, now: Timestamp) -> Self {
        Self {
            audit_id: crate::model::new_id("aud"),
            timestamp: now,
            operator: operator.to_owned(),
            action: action.to_owned(),
            target: clean(target),
            tenant_id: None,
            reason: None,
            details: Value::Null,
        }
    }

    pub fn because(self, reason: Option<&str>) -> Self {
        Self { reason: reason.map(clean), ..self }
    }

    pub fn with(self, details: Value) -> Self {
        Self { details, ..self }
    }

    pub fn for_tenant(self, tenant: Option<&str>) -> Self {
        Self { tenant_id: tenant.map(Into::into), ..self }
    }
}

/// Redacts free text and then shortens it. In that order, no half of a secret is left.
pub fn clean(text: &str) -> String {
    shorten(&Redactor::standard().text(text), MAX_TEXT_BYTES).into_owned()
}

/// Redacts and shortens the values that a record stores unhashed.
pub fn recordable(mut values: Object, redactor: &Redactor) -> Option<Object> {
    if values.is_empty() {
        return None;
    }
    let mut places = 0..MAX_VALUES;
    values.retain(|name, _| name.len() <= MAX_NAME_BYTES && places.next().is_some());
    let mut values = Value::Object(values);
    redactor.value(&mut values).ok()?;
    let Value::Object(mut values) = values else { return None };
    // Values this small need no shortening, even if every byte is escaped.
    if weight_of(&values) <= MAX_VALUE_BYTES / MAX_ESCAPE_BYTES {
        return Some(values);
    }
    // The shortest go first, so that a long body never pushes out a path.
    let mut texts = Vec::from_iter(values.values_mut().map(|value| (value.to_string(), value)));
    texts.sort_by_key(|(text, _)| text.len());
    let (mut room, count) = (MAX_VALUES_BYTES, texts.len());
    for (done, (text, value)) in texts.into_iter().enumerate() {
        let share = (room / (count - done)).min(MAX_VALUE_BYTES);
        room -= text.len().min(share);
        if text.len() > share {
            *value = shorten(value.as_str().unwrap_or(&text), share).into();
        }
    }
    Some(values)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_shortened_by_its_length_as_json_which_escapes_make_longer() {
        let text = "\u{1}".repeat(MAX_VALUE_BYTES);
        let kept = |length: usize| {
            let values = Object::from_iter([("a".into(), json!([text.get(..length)]))]);
            recordable(values, Redactor::standard()).unwrap()["a"].is_array()
        };
        assert!(kept(MAX_VALUE_BYTES / 6) && !kept(MAX_VALUE_BYTES / 6 + 1));
    }

    #[test]
    fn the_stored_form_is_the_whole_record_less_its_nulls() {
        let always = json!({
            "audit_id": "a", "timestamp": "2026-01-01T00:00:00.000Z", "request_id": "r",
            "caller": "c", "tool_name": "t", "decision": "held", "shadow": true,
            "policy_revision": "p", "input_hash": "i", "status": "failed", "attempts": 2,
            "flags": ["f"],
        });
        let optional = json!({
            "run_id": "1", "workflow": "2", "model": "3", "user_id": "4", "tenant_id": "5",
            "tool_version": "6", "upstream": "7", "tier": "financial", "side_effect_level": "read",
            "risk_level": "low", "reason": "8", "rule": "9", "arguments": {"a": null},
            "trusted_context": {}, "approval_id": "10", "approvers": [], "idempotency_key": "11",
            "context": {}, "error_type": "timeout", "output_hash": "12", "redactions": 0,
            "affected_object_refs": [], "latency_ms": 0, "client_id": "13", "roles": [],
        });
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut fields = always.as_object().unwrap().clone();
            fields.extend(
                optional.as_object().unwrap().clone().into_iter().filter(|_| random.bool()),
            );
            let record: Record = serde_json::from_value(fields.into()).unwrap();
            let mut whole = json!(record);
            whole.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            assert_eq!(record.to_stored().unwrap().parse::<Value>().unwrap(), whole);
        }
    }
}
