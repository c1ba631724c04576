//! Bounds the calls under way, and counts those that were turned away without a record.

use std::sync::Arc;

use dashmap::DashMap;
use serde_json::json;

use crate::audit::Action;
use crate::model::{Caller, Failure, Timestamp};
use crate::store::{Durability, Store, audit_log};

const MINUTE_MS: i64 = 60_000;

#[derive(Default)]
pub struct CallsInFlight {
    /// By owner, so that one user of a shared caller leaves room for the rest.
    running: Arc<DashMap<String, usize>>,
    shed: DashMap<(String, Timestamp), u64>,
}

pub struct Slot {
    running: Arc<DashMap<String, usize>>,
    pub owner: String,
}

impl CallsInFlight {
    pub fn enter(&self, caller: &Caller, most: usize) -> Result<Slot, Failure> {
        let owner = caller.owner();
        let mut calls = self.running.entry(owner.clone()).or_default();
        *calls += 1;
        let fits = *calls <= most;
        drop(calls);
        let slot = Slot { running: self.running.clone(), owner };
        if fits {
            return Ok(slot);
        }
        self.count_shed(&caller.id);
        let who = if caller.user.is_some() { "user" } else { "caller" };
        let message = format!(
            "This {who} has reached the limit of {most} calls running or queued (max_calls). \
             Try again once some have finished."
        );
        Err(Failure::unavailable(message).retry_after_ms(Some(1000)))
    }

    pub fn count_shed(&self, caller: &str) {
        *self.shed.entry((caller.to_owned(), this_minute())).or_default() += 1;
    }

    /// Writes one summary for each caller and finished minute. A count that cannot be written is kept.
    pub async fn record_shed(&self, store: &Store, unfinished_too: bool) {
        let minute = this_minute();
        let shed = self.shed.iter().map(|entry| (entry.key().clone(), *entry.value()));
        let due: Vec<_> =
            shed.filter(|((_, start), _)| unfinished_too || *start < minute).collect();
        for ((caller, start), calls) in due {
            let action = Action::new("toolbound", "shed", &caller, store.now());
            let action = action.with(json!({ "minute": start, "calls": calls }));
            let write =
                store.write(Durability::Committed, move |tx| audit_log::append_action(tx, &action));
            if write.await.is_err() {
                return;
            }
            self.shed.remove(&(caller, start));
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.running.remove_if_mut(&self.owner, |_, calls| {
            *calls -= 1;
            *calls == 0
        });
    }
}

fn this_minute() -> Timestamp {
    Timestamp(Timestamp::now().0 / MINUTE_MS * MINUTE_MS)
}
