//! Calls whose outcome nobody knows, until an operator has looked.

use serde_json::json;

use super::{Desk, denied};
use crate::audit::{Action, Status};
use crate::model::{ErrorType, Executed, Failure};
use crate::snapshot::Permission;
use crate::store::{Claim, ClaimState, Durability, Kept};

impl Desk {
    pub async fn unsettled(&self) -> anyhow::Result<Vec<Claim>> {
        self.require_read_or(Permission::Maintain)?;
        let mut claims = self.store.read(|tx| tx.unsettled_claims()).await?;
        claims.retain(|claim| self.operator.sees_tenant(claim.tenant_id.as_deref()));
        Ok(claims)
    }

    /// If it did not run, its key is free again. If it did, a repeat is told so.
    pub async fn settle(&self, key: String, executed: bool, reason: String) -> anyhow::Result<()> {
        self.require(Permission::Maintain)?;
        let (operator, missing) = (
            self.operator.clone(),
            format!("{key} is not unsettled; `toolbound unsettled` lists what is"),
        );
        let write = self.store.write(Durability::Synced, move |tx| {
            let is_it = |claim: &Claim| {
                (claim.idempotency_key == key || claim.audit_id == key)
                    && operator.sees_tenant(claim.tenant_id.as_deref())
            };
            let Some(mut claim) = tx.unsettled_claims()?.into_iter().find(is_it) else {
                return Ok(false);
            };
            let message =
                "The same call has already run, as an operator has confirmed. Its result was lost.";
            let done = Failure::new(ErrorType::Conflict, message).executed(Executed::Yes);
            let done = Failure {
                audit_id: Some(claim.audit_id.clone()),
                user_action_required: false,
                ..done
            };
            claim.state = if executed { ClaimState::Done } else { ClaimState::Released };
            let answer = executed.then(|| Kept::new(tx.key, &claim, &done.to_tool_result()));
            tx.save_claim(&claim, answer.as_ref())?;
            tx.log_update(
                &claim.audit_id,
                &json!({ "status": if executed { Status::Success } else { Status::Failed } }),
            )?;
            let action = Action::new(&operator.name, "settle", &claim.idempotency_key, tx.now)
                .because(Some(&reason));
            let details = json!({ "executed": executed, "audit_id": claim.audit_id });
            tx.log_action(&action.for_tenant(claim.tenant_id.as_deref()).with(details))
                .map(|()| true)
        });
        if write.await? { Ok(()) } else { denied(missing) }
    }
}
