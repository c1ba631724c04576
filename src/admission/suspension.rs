//! Kills a caller or a user whose calls are refused too often.

use rust_decimal::Decimal;

use crate::audit::Record;
use crate::model::{ErrorType, Kill, KillScope};
use crate::snapshot::{Snapshot, Suspension};
use crate::store::{StoreResult, Tx, kills, kills_and_grants, spends};

/// Whether a policy counts this refusal.
pub fn counts(snapshot: &Snapshot, caller: &str, error_type: ErrorType) -> bool {
    policies(snapshot, caller, error_type).next().is_some()
}

fn policies<'a>(
    snapshot: &'a Snapshot,
    caller: &'a str,
    error_type: ErrorType,
) -> impl Iterator<Item = &'a Suspension> {
    // A kill, a drift or a full budget is not the caller's doing.
    let is_denial = matches!(error_type, ErrorType::Authorization | ErrorType::Validation);
    let covers = move |callers: &globset::GlobSet| callers.is_match(caller);
    let all = snapshot.suspensions.iter();
    all.filter(move |policy| is_denial && policy.callers.as_ref().is_none_or(covers))
}

/// Counts a refusal against the caller or its user, and kills whichever has had enough.
pub fn count_denial(
    tx: &mut Tx,
    snapshot: &Snapshot,
    record: &Record,
    error_type: ErrorType,
) -> StoreResult<()> {
    let caller = &record.caller;
    for policy in policies(snapshot, caller, error_type) {
        let (target, name, counted) = match &record.user_id {
            Some(user) if policy.by == Some(KillScope::User) => {
                (KillScope::User, user, "user denials")
            }
            _ => (KillScope::Caller, caller, "denials"),
        };
        let bucket = format!(":{}", tx.key.hash(counted, &[&policy.name, name]));
        let count = spends::exact_total(tx, &bucket, policy.per)? + Decimal::ONE;
        if count < Decimal::from(policy.denials) {
            spends::add(tx, (&bucket, policy.per), &record.audit_id, (Decimal::ONE, None), count)?;
            continue;
        }
        spends::clear_buckets(tx, &bucket)?;
        let per = humantime::format_duration(policy.per);
        let kill = Kill {
            target,
            name: Some(name.clone()),
            reason: format!("suspended by {}: {} denials in {per}", policy.name, policy.denials),
            by: format!("policy:{}", policy.name),
            at: tx.now,
            until: policy.duration.map(|duration| tx.now + duration),
        };
        // A kill that is in force already stays as it is.
        let stands = |other: &Kill| other.subject() == kill.subject() && other.in_force(kill.at);
        if !kills_and_grants::load(tx)?.kills.iter().any(stands) {
            kills::add(tx, &kill)?;
        }
    }
    Ok(())
}
