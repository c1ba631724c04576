//! Sends a permitted call, under its deadline and with the retries that its binding allows.
//! Every attempt after the first starts here, and is recorded before it leaves.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::Instant;

use super::handles::CallMasking;
use super::shape;
use super::shutdown::Shutdown;
use super::store_cache::StoreCache;
use crate::admission::{AdmittedCall, Permit};
use crate::model::{ErrorType, Executed, Failure, ResultJson};
use crate::policy::Objection;
use crate::snapshot::Binding;
use crate::upstream::{Attempt, Expiry, SendError, Upstreams};
use crate::wire::Client;

pub const MAY_HAVE_RUN: &str =
    "The call may have taken effect, so do not repeat it until the user has checked.";

pub struct Forwarder<'a> {
    pub upstreams: &'a Upstreams,
    pub store_cache: &'a StoreCache,
    pub shutdown: &'a Shutdown,
    pub client: &'a Client,
    pub masking: &'a CallMasking<'a>,
}

/// What the attempts came to.
pub struct Attempts {
    pub result: Result<ResultJson, Failure>,
    pub count: u64,
    /// Some attempt may have reached the upstream.
    pub left: bool,
    /// What was suspicious in an upstream's error, before it became a failure of ours.
    pub flags: Vec<&'static str>,
    /// For all the attempts, not only the last.
    executed: Executed,
    on_the_wire: bool,
    /// Why the latest attempt may be sent again, whatever `max_retries` is.
    expiry: Option<Expiry>,
    /// A call gets one such resend.
    resent: bool,
    /// The resend was turned away as well.
    expired_twice: bool,
}

impl Forwarder<'_> {
    pub async fn forward(&self, mut permit: Permit, has_key: bool) -> Attempts {
        let call = permit.call();
        let binding = call.plan().binding();
        let deadline = Instant::now() + binding.retry.timeout;
        let mut attempts = Attempts::new(Ok(ResultJson::default()));
        // A write with a key is left to finish: the client's retry then gets its result.
        let outlives_client = has_key && binding.writes();
        loop {
            let left = AtomicBool::new(false);
            let client_gone = async {
                self.client.cancel.cancelled().await;
                if outlives_client && left.load(Ordering::Relaxed) {
                    std::future::pending().await
                }
            };
            let stop = {
                // Pinned here, since `select!` would copy this large future.
                let attempt = pin!(self.attempt(permit, binding, &mut attempts, &left));
                tokio::select! {
                    biased;
                    () = client_gone => Some(Failure::unavailable("The client cancelled the call.")),
                    failure = self.killed(&call) => Some(failure),
                    () = self.shutdown.stopping.cancelled() => Some(Failure::unavailable("The proxy is shutting down. Reconnect in a moment.")),
                    () = attempt => None,
                    () = tokio::time::sleep_until(deadline) => Some(timed_out(binding)),
                }
            };
            if let Some(failure) = stop {
                let executed = if attempts.on_the_wire { Executed::Unknown } else { Executed::No };
                let is_in_doubt = attempts.on_the_wire && binding.writes();
                let failure = if is_in_doubt { failure.then(MAY_HAVE_RUN) } else { failure };
                attempts.fail(failure.executed(executed));
                return attempts;
            }
            match self.permit_for_retry(&call, &mut attempts, deadline).await {
                Some(next) => permit = next,
                None => return attempts,
            }
        }
    }

    async fn attempt(
        &self,
        mut permit: Permit,
        binding: &Binding,
        attempts: &mut Attempts,
        left: &AtomicBool,
    ) {
        attempts.expiry = None;
        let masker = &self.masking.masker;
        // The server's notifications and stderr may have restored values in them before it answers.
        let Client { wants_progress, log_level, .. } = self.client;
        let relays = *wants_progress || log_level.is_some() || permit.may_elicit();
        if (relays || permit.plan().restoration().is_some())
            && let Err(failure) = self.masking.read_restored(Executed::No).await
        {
            return attempts.fail(failure);
        }
        let lease = match self.upstreams.acquire(&permit).await {
            Ok(lease) => lease,
            Err(error) => return attempts.fail(shape::classify_error(binding, masker, error)),
        };
        if let Err(failure) = permit.refresh(&self.store_cache.store, lease.waited()).await {
            return attempts.fail(failure);
        }
        attempts.on_the_wire = true;
        left.store(true, Ordering::Relaxed);
        let Attempt { mut answer, expiry } = lease.send(permit, self.client, masker).await;
        if matches!(answer, Ok(_) | Err(SendError::Rejected(_)))
            && let Err(failure) = self.masking.read_restored(Executed::Yes).await
        {
            answer = Err(failure.into());
        }
        attempts.expired_twice |= attempts.resent && expiry.is_some();
        attempts.expiry = expiry;
        attempts.left |= matches!(answer, Err(SendError::TurnedAway(_)));
        attempts.flags = shape::error_flags(&answer);
        match answer
            .map_err(|error| shape::classify_error(binding, masker, error))
            .and_then(|result| shape::classify_result(binding, masker, result))
        {
            Ok(result) => {
                (attempts.result, attempts.left, attempts.on_the_wire) = (Ok(result), true, false)
            }
            Err(failure) => attempts.fail(failure),
        }
    }

    /// Waits out the back-off and records the next attempt. `None` if there is to be none.
    async fn permit_for_retry(
        &self,
        call: &Arc<AdmittedCall>,
        attempts: &mut Attempts,
        deadline: Instant,
    ) -> Option<Permit> {
        let (binding, failure) = (call.plan().binding(), attempts.result.as_ref().err()?);
        let resends = !attempts.resent
            && attempts.expiry.is_some_and(|expiry| expiry == Expiry::NotRun || !binding.writes());
        let pause = if resends { Duration::ZERO } else { attempts.backoff(binding, failure)? };
        if pause >= deadline.saturating_duration_since(Instant::now()) {
            return None;
        }
        let (store, number) = (&self.store_cache.store, attempts.count + 1);
        let permit = tokio::select! {
            () = self.client.cancel.cancelled() => return None,
            () = self.shutdown.draining.cancelled(), if !resends => return None,
            failure = self.killed(call) => Err(failure),
            () = tokio::time::sleep(pause) => Permit::for_retry(store, call.clone(), number, failure.error_type).await,
        };
        let permit = permit.map_err(|failure| attempts.fail(failure)).ok()?;
        (attempts.count, attempts.resent) = (number, attempts.resent || resends);
        Some(permit)
    }

    /// Returns once a kill covers the call.
    async fn killed(&self, call: &AdmittedCall) -> Failure {
        let mut cached = self.store_cache.kills_and_grants.subscribe();
        loop {
            let now = self.store_cache.store.now();
            if let Some(kill) =
                cached.borrow_and_update().kill(call.caller(), call.plan().binding(), now)
            {
                return *Objection::killed(kill, now).failure;
            }
            let _ = cached.changed().await;
        }
    }
}

pub fn timed_out(binding: &Binding) -> Failure {
    let (limit, name) = (humantime::format_duration(binding.retry.timeout), binding.name());
    let message = format!(
        "There was no answer within {limit}. If {name} needs longer, an operator can raise \
         `timeout_seconds` in its binding."
    );
    Failure::new(ErrorType::Timeout, message)
}

impl Attempts {
    pub fn new(result: Result<ResultJson, Failure>) -> Self {
        Self {
            result,
            count: 1,
            left: false,
            flags: Vec::new(),
            executed: Executed::No,
            on_the_wire: false,
            expiry: None,
            resent: false,
            expired_twice: false,
        }
    }

    pub fn fail(&mut self, failure: Failure) {
        self.left |= failure.executed != Executed::No;
        self.executed = self.executed.max(failure.executed);
        self.on_the_wire = false;
        self.result = Err(failure.executed(self.executed));
    }

    /// Whether the caller may safely make the call again.
    pub fn may_repeat(&self, binding: &Binding) -> bool {
        self.executed == Executed::No || self.may_retry(binding)
    }

    /// The wait before a retry, if the binding allows one.
    fn backoff(&self, binding: &Binding, failure: &Failure) -> Option<Duration> {
        let (retry, retries) = (&binding.retry, self.count - 1 - u64::from(self.resent));
        if retries >= retry.max_retries
            || !retry.error_types.contains(&failure.error_type)
            || !self.may_retry(binding)
        {
            return None;
        }
        let backoff =
            retry.backoff.saturating_mul(1 << retries.min(10)).mul_f64(1.0 + fastrand::f64() / 2.0);
        Some(backoff.max(Duration::from_millis(failure.retry_after_ms.unwrap_or(0))))
    }

    /// The proxy's own retries do not take an upstream's word that a write did not run.
    fn may_retry(&self, binding: &Binding) -> bool {
        !binding.writes() || !(self.left || self.expired_twice) || binding.sends_idempotency_key()
    }
}
