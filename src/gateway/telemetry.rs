//! Tells the metrics, the traces and the log how a call went.

use super::Answer;
use super::context::CallContext;
use crate::audit::RecordedDecision;
use crate::model::{ErrorType, Failure, ResultJson};
use crate::telemetry::{Ending, Metrics, Outcome};

/// The last step of every call.
pub fn report_and_finish(
    metrics: &Metrics,
    context: &mut CallContext,
    answer: Answer,
    permitted: bool,
) -> Answer {
    let outcome = match &answer {
        Answer::Result(result) => outcome(Ok(result)),
        Answer::Failed(failure) => outcome(Err(failure)),
        Answer::Unknown => Outcome::UnknownTool,
        Answer::Ask { .. } => Outcome::Failed(ErrorType::ApprovalRequired),
    };
    let decision = match outcome {
        _ if permitted => RecordedDecision::Allowed,
        Outcome::Success | Outcome::ToolError => RecordedDecision::Allowed,
        Outcome::Failed(ErrorType::ApprovalRequired) => RecordedDecision::Held,
        _ => RecordedDecision::Denied,
    };
    let (binding, ending) = (context.binding.as_deref(), Ending { decision, outcome });
    let (caller, audit_id) = (context.caller.id.as_str(), context.audit_id.as_str());
    metrics.count_call(binding, ending);
    if let Some(span) = context.span.take() {
        span.end_server(binding, ending, caller, audit_id);
    }
    let tool = binding.map(|binding| binding.name());
    let (decision, outcome) = (decision.name(), outcome.name());
    tracing::debug!(caller, tool, decision, outcome, audit_id, "call");
    context.with_audit_id(answer)
}

pub fn outcome(result: Result<&ResultJson, &Failure>) -> Outcome {
    match result {
        Ok(result) if result.is_error() => Outcome::ToolError,
        Ok(_) => Outcome::Success,
        Err(failure) => Outcome::Failed(failure.error_type),
    }
}
