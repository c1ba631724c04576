//! Records what became of a call.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use super::context::CallContext;
use super::forward::{Attempts, MAY_HAVE_RUN};
use super::handles::CallMasking;
use super::shutdown::Shutdown;
use super::{Answer, shape, vouching};
use crate::admission::{CallEnd, Receipt};
use crate::audit::{Outcome, Status, clean};
use crate::model::{ErrorType, Executed, Failure, ResultJson, Timestamp};
use crate::policy::{self, Plan, Purpose};
use crate::store::handles::{self, NewHandles};
use crate::store::vouched::{self, NewVouches};
use crate::store::{Durability, Locks, PrintedAnswer, Store, StoreResult};
use crate::telemetry::Metrics;
use crate::wire::bulk;

/// How many times, a second apart, an outcome that could not be written is offered again.
const LATE_OUTCOME_TRIES: u32 = 600;

#[derive(Clone, Copy)]
pub struct Recorder<'a> {
    pub store: &'a Store,
    pub metrics: &'a Metrics,
    pub shutdown: &'a Shutdown,
    pub masking: &'a CallMasking<'a>,
}

/// All that is committed when a call ends.
struct Ended {
    receipt: Receipt,
    ending: CallEnd,
    outcome: Outcome,
    handles: Option<NewHandles>,
    vouches: Option<NewVouches>,
}

impl Ended {
    async fn commit(self: &Arc<Self>, store: &Store) -> StoreResult<()> {
        let Self { receipt, ending, handles, vouches, .. } = &**self;
        let durability = if receipt.has_key() { Durability::Synced } else { Durability::Committed };
        let mut hints = receipt.hints(ending);
        let more = handles.iter().map(NewHandles::locks);
        hints.locks =
            more.chain(vouches.iter().map(NewVouches::locks)).fold(hints.locks, Locks::and);
        hints.is_brief &= handles.as_ref().is_none_or(NewHandles::is_brief) && vouches.is_none();
        let ended = self.clone();
        let write = store.write_call(durability, hints, move |tx| {
            let Self { receipt, ending, outcome, handles, vouches } = &*ended;
            vouches.iter().try_for_each(|new| vouched::save(tx, new))?;
            handles.iter().try_for_each(|new| handles::save(tx, new))?;
            receipt.record_outcome(tx, ending, outcome)
        });
        write.await?;
        if let Some(new) = handles {
            handles::trim(store, new).await;
        }
        Ok(())
    }
}

/// Shapes the result, and commits the outcome, with the result's handles and the values that it vouches
/// for, before the client sees any of it.
pub async fn record(
    recorder: Recorder<'_>,
    context: &CallContext,
    plan: &Plan,
    receipt: Receipt,
    attempts: Attempts,
) -> Answer {
    let (left, weight) =
        (attempts.left, attempts.result.as_ref().map_or(0, |it| bytes_to_shape(plan, it)));
    let core = bulk::wait_for_core(weight).await;
    let ((result, ending, mut outcome), handles, vouches) = bulk::run(weight, || {
        let raw = attempts.result.as_ref().ok().filter(|_| *plan.purpose() == Purpose::Call);
        let vouches = raw.filter(|_| !plan.binding().vouches_for.is_empty()).and_then(|raw| {
            // A result with a number too large to parse is read as null, so none of its values is vouched for.
            let raw = raw.to_tree().unwrap_or_default();
            let (key, arguments) = (recorder.store.key(), plan.restored_arguments());
            vouching::from_result(
                key,
                &context.snapshot,
                plan.binding(),
                plan.run(),
                arguments,
                &raw,
            )
        });
        let built = build_outcome(recorder, context, plan, &receipt, attempts);
        (built, recorder.masking.take_new_handles(), vouches)
    });
    drop(core);
    let vouches = vouches.filter(|_| outcome.status == Status::Success).map(|(new, has_failed)| {
        outcome.flags.extend(has_failed.then(|| "vouches_for_failed".into()));
        new
    });
    recorder.metrics.count_outcome(plan.binding(), &outcome, context.started.elapsed());
    if commit(recorder, Arc::new(Ended { receipt, ending, outcome, handles, vouches })).await
        || !left
    {
        return result.map_or_else(Answer::Failed, Answer::Result);
    }
    let executed = result.map_or_else(|failure| failure.executed, |_| Executed::Yes);
    let failure = Failure::unavailable(
        "The call was made, but its outcome could not be recorded, so the result is withheld.",
    );
    Answer::Failed(match plan.binding().writes() {
        true => failure.executed(executed).then(MAY_HAVE_RUN).needs_a_person(),
        false => failure.executed(executed).then("Try again shortly."),
    })
}

/// The bytes that shaping a result works through.
fn bytes_to_shape(plan: &Plan, result: &ResultJson) -> usize {
    let binding = plan.binding();
    let needs_tree = binding.output.reads_values()
        || binding.affected_objects.is_some()
        || !binding.vouches_for.is_empty();
    if needs_tree { result.weight_as_tree() } else { result.weight() }
}

/// Gives the answer for the client, the end of the call for its key, and the outcome for the record.
fn build_outcome(
    recorder: Recorder<'_>,
    context: &CallContext,
    plan: &Plan,
    receipt: &Receipt,
    attempts: Attempts,
) -> (Result<ResultJson, Failure>, CallEnd, Outcome) {
    let (key, binding) = (recorder.store.key(), plan.binding());
    let mut outcome = Outcome {
        attempts: attempts.count,
        flags: context.flags(),
        ..Outcome::new(Status::Success)
    };
    let (may_repeat, left) = (attempts.may_repeat(binding), attempts.left);
    let mut result = attempts.result.and_then(|result| {
        shape::shape(plan, &recorder.masking.masker, result, &mut outcome, |redacted| {
            let payload = || match &redacted.structured {
                Some(json) => json.to_tree().map(|tree| Some(Cow::Owned(tree))),
                None => crate::contract::payload(&redacted.tree),
            };
            policy::affected_objects(
                &context.snapshot,
                plan,
                &context.caller,
                payload,
                Timestamp::now(),
            )
        })
    });
    let ending = match &mut result {
        Ok(result) => {
            result.print_content();
            let (answer, failed) = (PrintedAnswer::new(key, result), result.is_error());
            outcome.output_hash = Some(answer.digest.output_hash.clone());
            outcome.status = if failed { Status::Failed } else { Status::Success };
            if failed && !binding.writes() {
                CallEnd::Repeatable
            } else {
                receipt.answered(key, answer)
            }
        }
        Err(failure) => {
            let unknown = failure.executed == Executed::Unknown && binding.writes();
            failure.retryable &= may_repeat && !(unknown && receipt.has_key());
            failure.user_action_required |= unknown;
            outcome.status = if unknown { Status::Unknown } else { Status::Failed };
            outcome.error_type = Some(failure.error_type);
            outcome.flags.extend(attempts.flags.into_iter().map(String::from));
            if left && outcome.affected_object_refs.is_none() {
                let affected = policy::affected_objects(
                    &context.snapshot,
                    plan,
                    &context.caller,
                    || Ok(None),
                    Timestamp::now(),
                );
                outcome.affected_object_refs = affected
                    .and_then(Result::ok)
                    .map(|refs| refs.iter().map(|text| clean(text)).collect());
            }
            match () {
                () if !left => CallEnd::NeverLeft,
                () if unknown => CallEnd::Unknown,
                () if failure.retryable || !binding.writes() => CallEnd::Repeatable,
                // A kill between two attempts is not the call's answer.
                () if may_repeat && failure.error_type == ErrorType::Unavailable => {
                    CallEnd::Repeatable
                }
                // Once a person has mended the cause, a repeat must run rather than get this failure.
                () if failure.user_action_required && failure.executed == Executed::No => {
                    CallEnd::Repeatable
                }
                () => {
                    let audit_id = Some(context.audit_id.clone());
                    let answer = Failure { audit_id, ..failure.clone() }.to_tool_result();
                    receipt.answered(key, PrintedAnswer::new(key, &answer.into()))
                }
            }
        }
    };
    outcome.latency_ms = Some(context.started.elapsed().as_millis() as u64);
    (result, ending, outcome)
}

/// Gives whether the outcome was committed now. If not, it is tried again in the background.
async fn commit(recorder: Recorder<'_>, end: Arc<Ended>) -> bool {
    let Recorder { store, metrics, shutdown, .. } = recorder;
    let Err(error) = end.commit(store).await else { return true };
    tracing::error!("an outcome could not be recorded: {error}");
    metrics.store_errors.inc();
    let store = store.clone();
    // A shutdown waits for this task as for a call.
    shutdown.calls.spawn(shutdown.stopping.clone().run_until_cancelled_owned(async move {
        for _ in 0..LATE_OUTCOME_TRIES {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if end.commit(&store).await.is_ok() {
                break;
            }
        }
    }));
    false
}
