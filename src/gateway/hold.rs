//! Calls that wait: for a person, or for the same call that is already running.

use std::ops::ControlFlow;
use std::time::Duration;

use arc_swap::ArcSwap;
use serde_json::{Value, json};

use super::Answer;
use super::context::CallContext;
use super::shutdown::Shutdown;
use super::store_cache::StoreCache;
use crate::admission::answer_at_client;
use crate::model::text::{printable, printable_json};
use crate::model::{Caller, Failure};
use crate::snapshot::Snapshot;
use crate::store::{Durability, KeyState, Store, Ticket, TicketState, idempotency_keys, tickets};
use crate::wire::{Client, ToClient};

/// How long the person at an older client has, whatever `approval_wait` is. Clients give up at 60 s.
const CLIENT_ANSWER_WAIT: Duration = Duration::from_secs(55);
/// Longer arguments would not be read in a dialog, so they go to an operator's ticket.
const MAX_SHOWN_BYTES: usize = 64 << 10;
const DUPLICATE_POLL: Duration = Duration::from_millis(25);
const TOKEN_PREFIX: &str = "ask.";

/// Waits for approval. Continues when the call is worth deciding again, and breaks with its answer
/// otherwise.
pub async fn hold(
    cache: &StoreCache,
    snapshot: &ArcSwap<Snapshot>,
    shutdown: &Shutdown,
    context: &mut CallContext,
    ticket: &Ticket,
    failure: Failure,
) -> ControlFlow<Answer> {
    context.held_as = Some(ticket.approval_id.clone());
    let wants_client = !ticket.dismissed
        && match context.is_from_hook {
            // A host runs the tool on one yes, so that must be all that the call needs.
            true => ticket.unmet_needs().all(|need| need.via_client && need.quorum <= 1),
            false => ticket.unmet_needs().any(|need| need.via_client),
        };
    if wants_client
        && context.client.elicits
        && !context.asked_at_client
        && let Some((token, params)) = question(&cache.store, &context.caller, ticket).await
    {
        if context.client.modern {
            return ControlFlow::Break(Answer::Ask { token, params });
        }
        context.asked_at_client = context.client.events.send(ToClient::Ask { token, params });
    }
    let mut wait = context.snapshot.settings.approval_wait;
    if wants_client && context.asked_at_client {
        wait = wait.max(CLIENT_ANSWER_WAIT);
    }
    let wait = wait.saturating_sub(context.started.elapsed());
    if wait.is_zero() {
        return ControlFlow::Break(Answer::Failed(failure));
    }
    context.client.events.send(ToClient::Held);
    tokio::select! {
        // The cancellation is checked first, so that a call whose client has gone is never decided
        // again.
        biased;
        () = context.client.cancel.cancelled() => {}
        () = shutdown.draining.cancelled() => {}
        () = next_change(cache, snapshot, context, ticket) => return ControlFlow::Continue(()),
        () = tokio::time::sleep(wait) => {}
    }
    ControlFlow::Break(Answer::Failed(failure))
}

/// Takes the answer to a question from [`hold`], which another process may have asked.
pub async fn answer_from_client(
    store: &Store,
    caller: &Caller,
    token: &str,
    answer: Option<&Value>,
) {
    let sealed = token.strip_prefix(TOKEN_PREFIX);
    let Some(id) = sealed.and_then(|sealed| store.key().open(&purpose(caller), sealed)) else {
        return;
    };
    let agreed = answer.and_then(agreement);
    let caller = caller.clone();
    let saved =
        store.write(Durability::Synced, move |tx| answer_at_client(tx, &caller, &id, agreed));
    if let Err(error) = saved.await {
        tracing::error!("an answer from a client was lost: {error}");
    }
}

pub async fn wait_for_duplicate(store: &Store, shutdown: &Shutdown, client: &Client, scope: &str) {
    while !client.cancel.is_cancelled() && !shutdown.draining.is_cancelled() {
        tokio::time::sleep(DUPLICATE_POLL).await;
        let scope = scope.to_owned();
        let key = store.read(move |tx| idempotency_keys::get(tx, &scope)).await;
        if !matches!(key, Ok(Some(key)) if key.state == KeyState::Running) {
            return;
        }
    }
}

/// Returns when the ticket, the files, or a kill or grant has changed.
async fn next_change(
    cache: &StoreCache,
    snapshot: &ArcSwap<Snapshot>,
    context: &CallContext,
    ticket: &Ticket,
) {
    let (mut tickets, mut changes) = (cache.tickets.subscribe(), cache.changes.subscribe());
    loop {
        let id = ticket.approval_id.clone();
        let read = cache.store.read(move |tx| Ok((tickets::get(tx, &id)?, tx.revisions)));
        let unchanged = read.await.is_ok_and(|(stored, revisions)| {
            let same = |stored: Ticket| {
                stored.state == TicketState::Pending
                    && (stored.dismissed, stored.votes.len())
                        == (ticket.dismissed, ticket.votes.len())
            };
            stored.is_some_and(same)
                && revisions.kills_and_grants == context.kills_and_grants_revision
        });
        if !unchanged || !std::sync::Arc::ptr_eq(&context.snapshot, &snapshot.load()) {
            return;
        }
        tokio::select! {
            _ = tickets.changed() => {}
            _ = changes.changed() => {}
        }
    }
}

async fn question(store: &Store, caller: &Caller, ticket: &Ticket) -> Option<(String, Value)> {
    let id = ticket.approval_id.clone();
    let arguments = store.read(move |tx| tickets::arguments(tx, &id)).await.ok()??;
    let arguments = format!("{arguments:#}");
    let new_values = ticket.new_values.as_ref().and_then(|new| new.open(store.key()));
    let new_values = new_values.map(|new| new.without_own_credentials().summary());
    if arguments.len() + new_values.as_ref().map_or(0, String::len) > MAX_SHOWN_BYTES {
        return None;
    }
    let mut lines =
        vec![format!("Allow {} to call {} ({})?", ticket.caller, ticket.tool_name, ticket.tier)];
    lines.extend(ticket.needs.iter().map(|need| match &need.rule {
        Some(rule) => format!("{rule}: {}", need.reason),
        None => need.reason.clone(),
    }));
    lines.extend(new_values.map(|values| format!("New to this run: {values}.")));
    lines.extend(ticket.run.summary());
    let mut message: String = lines.iter().map(|line| format!("{}\n", printable(line))).collect();
    message += &printable_json(&crate::redact::mask_own_credentials(&arguments));
    let token =
        format!("{TOKEN_PREFIX}{}", store.key().seal(&purpose(caller), &ticket.approval_id));
    // Some clients accept a form with no fields by themselves, and fill in defaults.
    let approve = json!({ "type": "boolean", "title": "Approve this call" });
    let form =
        json!({ "type": "object", "properties": { "approve": approve }, "required": ["approve"] });
    Some((token, json!({ "message": message, "requestedSchema": form })))
}

/// `None` when the answer says neither yes nor no, which leaves the ticket to an operator.
fn agreement(answer: &Value) -> Option<bool> {
    match answer["action"].as_str()? {
        "accept" => answer["content"]["approve"].as_bool(),
        "decline" => Some(false),
        _ => None,
    }
}

/// A token opens only for the caller, user and tenant that it was made for.
fn purpose(caller: &Caller) -> String {
    format!("ask {}", caller.owner())
}
