//! The proof that one attempt at a call may leave.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::json;

use crate::catalog::Definition;
use crate::model::{Caller, ErrorType, Failure, Object, Timestamp};
use crate::policy::{Objection, Plan};
use crate::snapshot::upstream::UpstreamSpec;
use crate::store::{
    Durability, JobHints, KILLS_STAY_FRESH, Locks, Store, StoreResult, Tx, audit_log,
    kills_and_grants,
};

/// How many times a permit reads the kills again because its last reading has grown old.
const MAX_KILL_CHECKS: usize = 3;

/// Proof that one attempt was allowed and recorded. It cannot be copied, and sending consumes it.
pub struct Permit {
    call: Arc<AdmittedCall>,
    kills_read_at: Timestamp,
}

/// The destination and the request of an admitted call. Without a [`Permit`] it cannot be sent.
pub struct AdmittedCall {
    plan: Box<Plan>,
    caller: Arc<Caller>,
    audit_id: String,
    method: &'static str,
    params: Object,
}

impl Permit {
    pub(super) fn new(
        mut plan: Box<Plan>,
        caller: Arc<Caller>,
        volatile: &Object,
        receipt: &super::Receipt,
    ) -> Self {
        let ((method, params), audit_id) = (plan.take_request(volatile), receipt.audit_id.clone());
        let call = Arc::new(AdmittedCall { plan, caller, audit_id, method, params });
        Self { call, kills_read_at: receipt.at }
    }

    /// Records one more attempt at the call, unless a kill stops it, and gives the permit for it.
    pub async fn for_retry(
        store: &Store,
        call: Arc<AdmittedCall>,
        attempt: u64,
        after: ErrorType,
    ) -> Result<Self, Failure> {
        let writes = call.plan.binding().writes();
        let durability = if writes { Durability::Synced } else { Durability::Committed };
        let hints = JobHints { locks: Locks::None, ..JobHints::default() };
        let recorded = store.write_call(durability, hints, move |tx| {
            if let Err(killed) = call.check_kills(tx)? {
                return Ok(Err(killed));
            }
            let update = json!({ "attempts": attempt, "retried_after": after });
            audit_log::append_update(tx, &call.audit_id, &update)?;
            Ok(Ok(Self { call, kills_read_at: tx.now }))
        });
        recorded.await.map_err(|_| store_is_down())?
    }

    /// Reads the kills again if the call has waited in a queue, or if time has passed in any other way.
    pub async fn refresh(&mut self, store: &Store, mut has_waited: bool) -> Result<(), Failure> {
        for _ in 0..MAX_KILL_CHECKS {
            let now = store.now();
            if !has_waited && now.since(self.kills_read_at) < KILLS_STAY_FRESH {
                break;
            }
            let call = self.call.clone();
            let check = move |tx: &mut Tx| call.check_kills(tx);
            // On the embedded store, the lock makes this wait for a kill that is being committed.
            let checked = match store.has_replicas() {
                true => store.read(check).await,
                false => store.write(Durability::Committed, check).await,
            };
            checked.map_err(|_| store_is_down())??;
            (self.kills_read_at, has_waited) = (now, false);
        }
        Ok(())
    }

    pub fn call(&self) -> Arc<AdmittedCall> {
        self.call.clone()
    }
}

impl Deref for Permit {
    type Target = AdmittedCall;

    fn deref(&self) -> &AdmittedCall {
        &self.call
    }
}

impl AdmittedCall {
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn upstream(&self) -> &Arc<UpstreamSpec> {
        &self.plan.binding().upstream
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn definition(&self) -> &Definition {
        &self.plan.binding().definition
    }

    pub fn method(&self) -> &str {
        self.method
    }

    pub fn params(&self) -> &Object {
        &self.params
    }

    pub fn may_elicit(&self) -> bool {
        self.plan.binding().profile.elicitation
    }

    fn check_kills(&self, tx: &mut Tx) -> StoreResult<Result<(), Failure>> {
        let stored = kills_and_grants::load(tx)?;
        let kill = stored.kill(&self.caller, self.plan.binding(), tx.now);
        Ok(kill.map_or(Ok(()), |kill| Err(*Objection::killed(kill, tx.now).failure)))
    }
}

fn store_is_down() -> Failure {
    Failure::unavailable(
        "The proxy's store is unavailable. Try again shortly; if it lasts, tell the user.",
    )
}
