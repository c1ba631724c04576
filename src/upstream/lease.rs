//! Takes a slot on a checked connection, and sends one call through it.

use std::sync::Arc;
use std::time::Duration;

use super::client_relay::ClientRelay;
use super::connection::into_object;
use super::fault::{Expiry, Fault, SendError, safe_for_log};
use super::instance::{Checked, InUse, Instance};
use super::queue::Slot;
use crate::admission::Permit;
use crate::model::{ErrorType, Executed, Failure, Object, ResultJson};
use crate::redact::Masker;
use crate::wire::Client;

/// How often one call may come back as `input_required`, and with how many questions.
const MAX_INPUT_ROUNDS: usize = 8;
const MAX_QUESTIONS: usize = 16;
/// A server does not say when it has stopped a cancelled call, so its slot stays taken this long.
const CANCELLATION_GRACE: Duration = Duration::from_millis(500);

/// A slot on a connection on which the called tool, prompt or resource matches the lock.
pub struct Lease {
    instance: InUse,
    checked: Arc<Checked>,
    slot: Option<Slot>,
    waited: bool,
    in_flight: bool,
}

/// What came of sending a call once. The transport never sends it again by itself.
pub struct Attempt {
    /// The upstream's raw result.
    pub answer: Result<ResultJson, SendError>,
    pub expiry: Option<Expiry>,
}

impl Lease {
    pub(super) async fn acquire(instance: InUse, permit: &Permit) -> Result<Self, SendError> {
        let mut waited = false;
        // The slot comes first: definitions may change while a call is in the queue.
        let slot = Some(instance.slot(permit.caller(), &mut waited).await?);
        let checked = checked_for(&instance, permit, &mut waited).await?;
        Ok(Self { instance, checked, slot, waited, in_flight: false })
    }

    /// Whether time has passed since the permit was issued, so that kills must be read again.
    pub fn waited(&self) -> bool {
        self.waited
    }

    /// Sends the call once, which uses up its permit. Dropping the future cancels the call.
    pub async fn send(mut self, permit: Permit, client: &Client, masker: &Masker<'_>) -> Attempt {
        let permit = &permit;
        let caller = permit.caller();
        let relay = ClientRelay { caller, client, may_elicit: permit.may_elicit(), masker };
        self.in_flight = true;
        let attempt = match self.send_round(permit, Object::new(), relay).await {
            Ok(result) => Attempt {
                answer: self.answer_input_requests(permit, result, relay).await,
                expiry: None,
            },
            Err(fault) => Attempt { expiry: fault.expiry(), answer: Err(fault.into()) },
        };
        self.in_flight = false;
        attempt
    }

    /// Answers the upstream's requests for input, from the first round's result on.
    async fn answer_input_requests(
        &self,
        permit: &Permit,
        mut result: ResultJson,
        relay: ClientRelay<'_>,
    ) -> Result<ResultJson, SendError> {
        for _ in 0..MAX_INPUT_ROUNDS {
            if !self.checked.connection.is_modern() || result.tree["resultType"] != "input_required"
            {
                return Ok(result);
            }
            let input = Box::pin(gather_input(into_object(result.tree), relay)).await?;
            // The first round may have had effects, whatever becomes of this one.
            let round = Box::pin(self.send_round(permit, input, relay)).await;
            result = round.map_err(|fault| match fault.into() {
                SendError::Failed(failure) | SendError::TurnedAway(failure)
                    if failure.executed == Executed::No =>
                {
                    let message = "The upstream failed after it had asked for input. Part of the \
                                   call may have run, so check what it did before you repeat it.";
                    let failure = failure.executed(Executed::Unknown);
                    Failure { message: message.into(), ..failure }.into()
                }
                other => other,
            })?;
        }
        Err(unfinished(&format!("still asked for input after {MAX_INPUT_ROUNDS} rounds")))
    }

    async fn send_round(
        &self,
        permit: &Permit,
        input: Object,
        relay: ClientRelay<'_>,
    ) -> Result<ResultJson, Fault> {
        let params = (permit.params(), input);
        let mirrors = self.checked.callable.get(&permit.definition().key());
        let mirrors = mirrors.ok_or_else(|| Fault::Unreachable("it is not pinned".into()))?;
        let outcome =
            self.checked.connection.call(permit.method(), params, mirrors, Some(relay)).await;
        let outcome =
            outcome.and_then(|it| it.tree.is_object().then_some(it).ok_or(Fault::Malformed));
        outcome.inspect_err(|fault| {
            if !matches!(fault, Fault::Rejected(_)) {
                let (upstream, why) = (&permit.upstream().name, safe_for_log(&fault.to_string()));
                tracing::warn!(upstream, "a call failed: {why}");
            }
        })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !self.in_flight {
            return;
        }
        // A deadline may have passed because the server hangs.
        self.instance.poll_now.notify_one();
        if self.instance.context.spec.settings.max_concurrency.is_some() {
            let slot = self.slot.take();
            tokio::spawn(async move {
                tokio::time::sleep(CANCELLATION_GRACE).await;
                drop(slot);
            });
        }
    }
}

pub(super) async fn checked_for(
    instance: &Instance,
    permit: &Permit,
    waited: &mut bool,
) -> Result<Arc<Checked>, Failure> {
    let checked = instance.checked(waited).await?;
    if !checked.callable.contains_key(&permit.definition().key()) {
        let kind = permit.definition().kind;
        return Err(Failure::unavailable(format!(
            "The upstream's definition of this {kind} has drifted from the reviewed one. \
             An operator must review the change with `toolbound pin`."
        ))
        .needs_a_person());
    }
    Ok(checked)
}

/// The params that answer an `input_required` result.
async fn gather_input(mut result: Object, relay: ClientRelay<'_>) -> Result<Object, SendError> {
    let requests = into_object(result.remove("inputRequests").unwrap_or_default());
    let questions: Vec<_> = requests
        .into_iter()
        .map(|(key, request)| {
            let params = into_object(request["params"].clone());
            relay.may_ask(request["method"].as_str()?, &params).then_some((key, params))
        })
        .collect::<Option<_>>()
        .filter(|questions: &Vec<_>| questions.len() <= MAX_QUESTIONS)
        .ok_or_else(|| {
            unfinished(
                "asked the client for input that may not be passed on (only a form may, where the \
            binding has `elicitation: true` and the client shows forms)",
            )
        })?;
    let mut answers = Object::new();
    for (key, params) in questions {
        answers.insert(key.clone(), relay.ask(Some(key), params).await);
    }
    let mut input = Object::new();
    input.extend(result.remove_entry("requestState"));
    if !answers.is_empty() {
        input.insert("inputResponses".into(), answers.into());
    }
    if input.is_empty() { Err(Fault::Malformed.into()) } else { Ok(input) }
}

fn unfinished(what: &str) -> SendError {
    let message = format!(
        "The call was left unfinished: the upstream {what}. Part of it may have run, so check what it did before you repeat it."
    );
    Failure::new(ErrorType::Permanent, message).executed(Executed::Unknown).into()
}
