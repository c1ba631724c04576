//! Checks a call against its limits, and works out what it spends of each.

use std::time::Duration;

use rust_decimal::Decimal;

use crate::model::{StoreKey, Timestamp};
use crate::policy::{Identity, Objection, Plan, Spend};
use crate::snapshot::Measure;
use crate::store::{StoreResult, Tx, spends};

/// The hashes under which one spend is stored, since its values are arguments.
pub struct SpendKeys {
    meaning: Key,
    /// Where a store may already hold spends that were counted by their spelling.
    spelling: Option<Key>,
}

struct Key {
    bucket: String,
    item: Option<String>,
}

impl SpendKeys {
    pub fn of(secret: &StoreKey, spend: &Spend, run: &str) -> Self {
        // A run's buckets start with it, to be cleared with it.
        let prefix = if spend.by_run { run } else { "" };
        let key = |text: fn(&Identity) -> &str| Key {
            bucket: format!("{prefix}:{}", secret.hash("bucket", &[text(&spend.bucket)])),
            item: (spend.item.as_ref())
                .map(|item| secret.hash("item", &[text(&spend.bucket), text(item)])),
        };
        let differs = spend.item.iter().chain([&spend.bucket]).any(|it| it.spelling.is_some());
        Self { meaning: key(|it| &it.meaning), spelling: differs.then(|| key(Identity::spelled)) }
    }

    pub fn buckets(&self) -> impl Iterator<Item = &str> {
        self.spelling.iter().chain([&self.meaning]).map(|key| key.bucket.as_str())
    }
}

impl Key {
    /// The bucket's total, and whether the item is already in it. `None` as for [`spends::total`].
    fn read(
        &self,
        tx: &mut Tx,
        window: Duration,
        low_enough: Decimal,
    ) -> StoreResult<Option<(Decimal, bool)>> {
        let Some(spent) = spends::total(tx, &self.bucket, window, low_enough)? else {
            return Ok(None);
        };
        let counted =
            self.item.as_ref().map(|item| spends::has_item(tx, &self.bucket, item)).transpose()?;
        Ok(Some((spent, counted == Some(true))))
    }
}

/// What a call takes from one bucket if it goes ahead.
pub struct Charge {
    pub bucket: String,
    window: Duration,
    amount: Decimal,
    item: Option<String>,
    total: Decimal,
}

pub enum Limits {
    Fit(Vec<Charge>),
    Refused(Objection),
    /// A slice of expired spends was dropped, and more must go before the call can be judged.
    Unknown,
}

/// Checks every limit. One with `require_approval` adds that to the plan; one in shadow is only noted.
pub fn check(
    tx: &mut Tx,
    plan: &mut Plan,
    keys: Vec<SpendKeys>,
    shadowed: &mut Option<Objection>,
) -> StoreResult<Limits> {
    let (mut charges, mut needs) = (Vec::new(), Vec::new());
    for (spend, keys) in plan.spends().iter().zip(keys) {
        let Some((charge, excess)) = Charge::of(tx, spend, keys)? else {
            return Ok(Limits::Unknown);
        };
        if excess > Decimal::ZERO {
            let mut objection = spend.objection();
            match &spend.limit.approval {
                _ if spend.shadow => {
                    let refuses = !objection.holds();
                    objection.note_in(shadowed);
                    // Enforced, it would not have been counted, and shadow shows what enforcing does.
                    if refuses {
                        continue;
                    }
                }
                Some(terms) => needs.push(terms.need(
                    &plan.binding().approval,
                    Some(&spend.limit.name),
                    &objection.reason,
                )),
                None => {
                    let wait = charge.time_to_fit(tx, spend, excess)?;
                    objection.failure.retryable = wait.is_some();
                    objection.failure.retry_after_ms =
                        wait.map(|wait| (wait.as_millis() as u64).max(1));
                    return Ok(Limits::Refused(with_next_step(objection, spend, tx.now, wait)));
                }
            }
        }
        charges.push(charge);
    }
    plan.require_approvals(needs);
    Ok(Limits::Fit(charges))
}

fn with_next_step(
    objection: Objection,
    spend: &Spend,
    now: Timestamp,
    wait: Option<Duration>,
) -> Objection {
    let can_be_smaller =
        matches!(spend.limit.measure, Measure::Sum(_)) && !spend.limit.max.is_zero();
    match wait {
        Some(wait) => objection.then(&format!("Try again after {}.", now + wait)),
        None if can_be_smaller && spend.amount > spend.limit.max => {
            objection.then("Waiting will not help: this call alone is over it. If the task needs that much, tell the user.")
        }
        None => objection.for_the_user("waiting will not help, and only an operator can raise it."),
    }
}

impl Charge {
    /// Gives the charge, and by how much it would pass the limit. An item that is already counted
    /// always fits.
    fn of(tx: &mut Tx, spend: &Spend, keys: SpendKeys) -> StoreResult<Option<(Self, Decimal)>> {
        let Spend { window, amount, .. } = *spend;
        let charge = |Key { bucket, item }, total| Self { bucket, window, amount, item, total };
        // With two buckets to add up, both totals must be exact.
        let low_enough = if keys.spelling.is_some() {
            Decimal::ZERO
        } else {
            spend.limit.max.saturating_sub(amount)
        };
        let Some((spent, counted)) = keys.meaning.read(tx, window, low_enough)? else {
            return Ok(None);
        };
        if counted {
            return Ok(Some((charge(keys.meaning, spent), Decimal::ZERO)));
        }
        let total = spent.saturating_add(amount);
        let mut excess = total - spend.limit.max;
        if let Some(spelling) = keys.spelling {
            match spelling.read(tx, window, low_enough)? {
                None => return Ok(None),
                Some((spent, true)) => return Ok(Some((charge(spelling, spent), Decimal::ZERO))),
                _ if spelling.bucket == keys.meaning.bucket => {}
                Some((spent, false)) => excess = excess.saturating_add(spent),
            }
        }
        Ok(Some((charge(keys.meaning, total), excess)))
    }

    pub fn store(&self, tx: &mut Tx, audit_id: &str) -> StoreResult<()> {
        spends::add(
            tx,
            (&self.bucket, self.window),
            audit_id,
            (self.amount, self.item.as_deref()),
            self.total,
        )
    }

    /// How long until the charge fits; `None` when waiting would not help.
    fn time_to_fit(
        &self,
        tx: &mut Tx,
        spend: &Spend,
        excess: Decimal,
    ) -> StoreResult<Option<Duration>> {
        if self.amount > spend.limit.max || (spend.limit.per.is_none() && !spend.by_run) {
            return Ok(None);
        }
        spends::time_to_free(tx, &self.bucket, self.window, excess).map(Some)
    }
}
