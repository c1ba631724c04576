//! Idempotency keys, and the answers that they replay.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::sql::{Param, json, params};
use super::{Stored, Tx};
use crate::model::{Timestamp, named};

/// One use of an idempotency key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    /// A keyed hash of what makes two calls the same call.
    pub scope: String,
    /// What the record shows, and the upstream may get.
    pub idempotency_key: String,
    pub state: ClaimState,
    pub input_hash: String,
    pub audit_id: String,
    pub caller: String,
    pub tenant_id: Option<String>,
    pub tool_name: String,
    pub process: String,
    pub claimed_at: Timestamp,
    /// A call still running after this was lost.
    pub deadline: Timestamp,
    pub window_ms: u64,
}

named! {
    pub enum ClaimState {
        Running = "running",
        Done = "done",
        /// It never ran, so the key is free for any arguments.
        Released = "released",
        /// It may be tried again, with the same arguments and key.
        Repeatable = "repeatable",
        Unknown = "unknown",
    }
}

impl Tx<'_> {
    /// A claim whose process or deadline has gone reads as `Unknown`.
    pub fn claim(&mut self, scope: &str) -> Stored<Option<Claim>> {
        if !self.memo.claims.contains_key(scope) {
            self.read_claims_ahead(&[scope.to_owned()])?;
        }
        let claim = self.memo.claims.get(scope).cloned().flatten();
        claim.map(|claim| self.as_it_stands(claim)).transpose()
    }

    /// In one round trip.
    pub(super) fn read_claims_ahead(&mut self, scopes: &[String]) -> Stored<()> {
        if scopes.is_empty() {
            return Ok(());
        }
        let places: Vec<_> = (2..scopes.len() + 2).map(|place| format!("?{place}")).collect();
        let query =
            format!("SELECT body FROM claims WHERE ends > ?1 AND scope IN ({})", places.join(","));
        let values: Vec<_> =
            [Param::from(self.now)].into_iter().chain(scopes.iter().map(Param::from)).collect();
        let found = self.bodies::<Claim>(&query, &values)?;
        let claims = &mut self.memo.claims;
        claims.extend(scopes.iter().map(|scope| (scope.clone(), None)));
        claims.extend(found.into_iter().map(|claim| (claim.scope.clone(), Some(claim))));
        Ok(())
    }

    pub fn unsettled_claims(&mut self) -> Stored<Vec<Claim>> {
        let open =
            self.bodies("SELECT body FROM claims WHERE state IN ('running', 'unknown')", &[])?;
        let mut claims =
            open.into_iter().map(|claim| self.as_it_stands(claim)).collect::<Stored<Vec<_>>>()?;
        claims.retain(|claim| claim.state == ClaimState::Unknown);
        claims.sort_by_key(|claim| claim.claimed_at);
        Ok(claims)
    }

    /// A claim that is running or unknown never lapses by itself.
    pub fn save_claim(&mut self, claim: &Claim, answer: Option<&Value>) -> Stored<()> {
        let ends = match claim.state {
            ClaimState::Running | ClaimState::Unknown => Timestamp(i64::MAX),
            ClaimState::Done | ClaimState::Released | ClaimState::Repeatable => {
                self.now + Duration::from_millis(claim.window_ms)
            }
        };
        self.memo.claims.insert(claim.scope.clone(), (ends > self.now).then(|| claim.clone()));
        let sealed = answer
            .map(|answer| self.key.seal(&format!("claim {}", claim.scope), &answer.to_string()));
        self.send(
            "INSERT INTO claims VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (scope) DO UPDATE \
             SET state = excluded.state, ends = excluded.ends, body = excluded.body, sealed = excluded.sealed",
            params![&claim.scope, claim.state.name(), ends, &json(claim)?, sealed.as_deref()],
        )
    }

    /// A clock that was set forward must not end the window in which a repeat is recognised.
    pub(super) fn postpone_claims(&mut self, live_at: Timestamp, by: Duration) -> Stored<()> {
        let query = "UPDATE claims SET ends = ends + ?1 WHERE ends > ?2 AND ends < ?3";
        let by = Timestamp(0) + by;
        self.send(query, params![by, live_at, i64::MAX - by.0])
    }

    pub fn claim_answer(&mut self, scope: &str) -> Stored<Option<Value>> {
        let text = self.unsealed(
            &format!("claim {scope}"),
            "SELECT sealed FROM claims WHERE scope = ?1",
            params![scope],
        )?;
        Ok(text.map(|text| serde_json::from_str(&text)).transpose()?)
    }

    fn as_it_stands(&mut self, mut claim: Claim) -> Stored<Claim> {
        if claim.state == ClaimState::Running
            && (self.now > claim.deadline || !self.is_alive(&claim.process)?)
        {
            claim.state = ClaimState::Unknown;
        }
        Ok(claim)
    }
}
