//! Subscriptions to resources, which are judged as reads when they begin and at each update.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::context::CallContext;
use super::forward::{Attempts, timed_out};
use super::telemetry::report_and_finish;
use super::{Answer, Gateway, outcome, shape, vouching};
use crate::model::{Call, Executed};
use crate::policy::{self, History, Purpose, Question, Run, Verdict};
use crate::store::{StoreResult, runs};
use crate::upstream::ResourceWatch;
use crate::vouch::{Answers, Item};
use crate::wire::{Client, bulk};

/// An update waits for a store that is down, and asks it this often.
const STORE_RETRY: Duration = Duration::from_secs(1);

/// Tells that one resource has changed, without its content.
pub struct Subscription {
    gateway: Arc<Gateway>,
    call: Call,
    run: Run,
    binding: String,
    watch: ResourceWatch,
    /// The values that the guards asked about when it was opened.
    asked: Vec<Item>,
}

impl Subscription {
    pub async fn open(gateway: &Arc<Gateway>, call: Call) -> Result<Subscription, Answer> {
        let subscribed = call.clone();
        let mut context = CallContext::begin(gateway, call, Purpose::Subscribe, Client::silent())
            .map_err(Answer::Failed)?;
        let (permit, receipt) = match gateway.admit(&mut context).await {
            ControlFlow::Break(answer) => {
                return Err(report_and_finish(&gateway.metrics, &mut context, answer, false));
            }
            ControlFlow::Continue(admitted) => admitted,
        };
        let admitted = permit.call();
        let (plan, binding) = (admitted.plan(), admitted.plan().binding());
        let mut attempts = Attempts::new(Ok(json!({}).into()));
        let masking = gateway.masking(&context, plan);
        let watch = async {
            masking.read_restored(Executed::No).await?;
            gateway.upstreams.watch_resource(permit).await
        };
        let watch = match tokio::time::timeout(binding.retry.timeout, watch).await {
            Ok(watch) => {
                watch.map_err(|error| shape::classify_error(binding, &masking.masker, error))
            }
            Err(_) => Err(timed_out(binding)),
        };
        attempts.left = watch.is_ok();
        let watch = watch.map_err(|failure| attempts.fail(failure));
        let answer =
            outcome::record(gateway.recorder(&masking), &context, plan, receipt, attempts).await;
        let asked = context.answers.known.iter().map(|(item, _)| item.clone()).collect();
        match (report_and_finish(&gateway.metrics, &mut context, answer, true), watch) {
            (Answer::Result(_), Ok(watch)) => Ok(Subscription {
                gateway: gateway.clone(),
                run: Run { key: Some(plan.run().into()), harness: subscribed.harness.clone() },
                call: subscribed,
                binding: binding.name().to_owned(),
                watch,
                asked,
            }),
            (answer, _) => Err(answer),
        }
    }

    /// `None` once the resource may no longer be read.
    pub async fn updated(&mut self) -> Option<()> {
        self.watch.updated().await?;
        let (answers, history) = loop {
            match self.run_so_far().await {
                Ok(found) => break found,
                Err(_) => tokio::time::sleep(STORE_RETRY).await,
            }
        };
        self.may_read(&Answers::NONE.with(answers), &history)
    }

    async fn run_so_far(&self) -> StoreResult<(Vec<(Item, bool)>, History)> {
        match self.run.key.as_deref().filter(|_| !self.asked.is_empty()) {
            Some(run) => {
                vouching::look_up(&self.gateway.store, (run, ""), self.asked.clone()).await
            }
            None => Ok((Vec::new(), self.history().await?)),
        }
    }

    /// The run's history, or an empty one if no rule reads it.
    async fn history(&self) -> StoreResult<History> {
        let snapshot = self.gateway.snapshot();
        let mut versions = snapshot.bindings.get(&self.binding).into_iter().flatten();
        match self.run.key.clone().filter(|_| versions.any(|it| it.reads.run_history())) {
            Some(run) => self.gateway.store.read(move |tx| runs::history(tx, &run)).await,
            None => Ok(History::default()),
        }
    }

    /// An update is judged as a read would be, but spends no limit.
    fn may_read(&self, vouched: &Answers, history: &History) -> Option<()> {
        let Self { gateway, call, run, .. } = self;
        let (snapshot, kills_and_grants) = (gateway.snapshot(), gateway.store_cache.current());
        let caller = snapshot.caller(&call.credential)?;
        let versions = snapshot.bindings.get(&self.binding)?;
        let Call { kind, name, arguments, .. } = call;
        let purpose = &Purpose::Subscribe;
        let question = Question { caller: &caller, kind: *kind, name, arguments, purpose, run };
        // To resolve a path may take for ever, on a mount that hangs.
        let resolves = versions.iter().any(|binding| !binding.constraints.is_empty());
        let decision = bulk::run(if resolves { usize::MAX } else { 0 }, || {
            gateway.store_cache.with_facts(&kills_and_grants, history, |facts| {
                policy::decide(&snapshot, &policy::Facts { vouched, ..*facts }, &question)
            })
        });
        let Verdict::Proceed(plan) = decision.verdict else { return None };
        (plan.needs().is_empty() && plan.binding().name() == self.binding).then_some(())
    }
}
