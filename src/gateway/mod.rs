//! The path of one call, where every transport ends: decide, admit, forward, shape, record, answer.
//!
//! This module ties `policy`, `admission`, `upstream` and the store together, and knows no transport.
//! Start reading at [`Gateway::run_call`]. Each step that it calls has a file of its own.

mod completion;
mod context;
mod forward;
mod handles;
mod hold;
mod host;
mod inspect;
mod load;
mod outcome;
mod recent_runs;
mod replay;
mod shape;
mod shutdown;
mod store_cache;
mod subscription;
mod telemetry;
mod vouching;

use std::ops::ControlFlow;
use std::sync::Arc;

use arc_swap::ArcSwap;
pub use hold::answer_from_client;
pub use host::{HostAnswer, HostRequest, HostResult};
use serde_json::Value;
pub use subscription::Subscription;

use self::context::CallContext;
use self::forward::Forwarder;
use self::handles::CallMasking;
use self::inspect::InspectorClients;
use self::load::CallsInFlight;
use self::outcome::Recorder;
use self::recent_runs::RecentRuns;
use self::shutdown::Shutdown;
use self::store_cache::StoreCache;
use self::telemetry::report_and_finish;
use self::vouching::CallAnswers;
use crate::admission::{self, Admission, Permit, Receipt};
use crate::model::{Call, Caller, Failure, Kind, ResultJson, StoreKey, new_id};
use crate::policy::{self, History, Page, Plan, Purpose};
use crate::snapshot::Snapshot;
use crate::store::Store;
use crate::telemetry::{Metrics, Tracer};
use crate::upstream::Upstreams;
use crate::wire::{Client, bulk};

pub struct Gateway {
    pub process: Arc<str>,
    pub store: Store,
    pub upstreams: Upstreams,
    pub metrics: Metrics,
    pub tracer: Option<Tracer>,
    pub store_cache: StoreCache,
    pub load: CallsInFlight,
    pub shutdown: Shutdown,
    snapshot: ArcSwap<Snapshot>,
    inspectors: InspectorClients,
    recent_runs: RecentRuns,
}

pub enum Answer {
    Result(ResultJson),
    /// The tool does not exist, or is not this caller's to see.
    Unknown,
    Failed(Failure),
    /// A question for the person at a modern client, who then calls again.
    Ask {
        token: String,
        params: Value,
    },
}

impl Gateway {
    pub async fn call(&self, call: Call, client: Client) -> Answer {
        self.run_call(call, Purpose::Call, client).await
    }

    pub async fn complete(
        &self,
        call: Call,
        argument: &str,
        value: &str,
        client: Client,
    ) -> Answer {
        let purpose = Purpose::Complete { argument: argument.to_owned(), value: value.to_owned() };
        self.run_call(call, purpose, client).await
    }

    /// Records a call that its transport has found malformed.
    pub async fn record_malformed(&self, call: Call, why: &str) {
        if let Ok(mut context) = CallContext::begin(self, call, Purpose::Call, Client::silent()) {
            context.malformed = Some(why.to_owned());
            if let ControlFlow::Break(answer) = self.admit(&mut context).await {
                report_and_finish(&self.metrics, &mut context, answer, false);
            }
        }
    }

    async fn run_call(&self, call: Call, purpose: Purpose, client: Client) -> Answer {
        let mut context = match CallContext::begin(self, call, purpose, client) {
            Ok(context) => context,
            Err(failure) => return Answer::Failed(failure),
        };
        let (permit, receipt) = match self.admit(&mut context).await {
            ControlFlow::Break(answer) => {
                return report_and_finish(&self.metrics, &mut context, answer, false);
            }
            ControlFlow::Continue(admitted) => admitted,
        };
        let admitted = permit.call();
        let plan = admitted.plan();
        let client_span = context.span.as_ref().map(|span| span.child(&mut context.client.trace));
        let Self { upstreams, store_cache, shutdown, .. } = self;
        let masking = self.masking(&context, plan);
        let (client, masking) = (&context.client, &masking);
        let forwarder = Forwarder { upstreams, store_cache, shutdown, client, masking };
        let mut attempts = forwarder.forward(permit, receipt.has_key()).await;
        if let Some(span) = client_span {
            span.end_client(plan.binding(), telemetry::outcome(attempts.result.as_ref()));
        }
        if let Ok(result) = &mut attempts.result {
            completion::apply_rules(&context, plan, self.store.now(), &mut result.tree);
        }
        let answer =
            outcome::record(self.recorder(masking), &context, plan, receipt, attempts).await;
        report_and_finish(&self.metrics, &mut context, answer, true)
    }

    /// Decides and admits until the call has a permit or an answer. Each round reads the files
    /// and the store afresh, so a call that waited is judged as of when it wakes.
    async fn admit(&self, context: &mut CallContext) -> ControlFlow<Answer, (Permit, Receipt)> {
        let (mut kills_and_grants, mut history) = (self.store_cache.current(), None);
        let mut seal_for = None;
        if let Err(error) = context.note_prompt(self).await {
            return ControlFlow::Break(Answer::Failed(context.refuse_unrecorded(self, &error)));
        }
        loop {
            if let Err(error) = context.look_up_handles(self).await {
                return ControlFlow::Break(Answer::Failed(context.refuse_unrecorded(self, &error)));
            }
            let admitting = bulk::run(context.weight(self), || {
                let (request, mut decision) =
                    context.decide(self, &kills_and_grants, history.take());
                let is_ready = !context.answers.want(&request, &mut decision);
                is_ready.then(|| admission::admit(&self.store, request, decision, seal_for.take()))
            });
            let Some(admitting) = admitting else {
                match Box::pin(context.answers.look_up(&self.store)).await {
                    Ok(current) => history = Some(current),
                    Err(error) => {
                        let failure = context.refuse_unrecorded(self, &error);
                        return ControlFlow::Break(Answer::Failed(failure));
                    }
                }
                continue;
            };
            let answer = match admitting.await {
                Ok(Admission::Permitted(admitted)) => {
                    let plan = admitted.0.plan();
                    let is_untrusted = plan.is_noted_as_untrusted(&context.snapshot);
                    let tool = plan.binding().name();
                    self.recent_runs.add_call(plan.run(), tool, plan.labels(), is_untrusted);
                    return ControlFlow::Continue(*admitted);
                }
                Ok(Admission::Stale(newer, longer)) => {
                    (kills_and_grants, history) = (self.store_cache.update(newer), Some(longer));
                    continue;
                }
                Ok(Admission::Outdated | Admission::HasExpiredSpends) => continue,
                Ok(Admission::NeedsSealedArguments(approval_id)) => {
                    seal_for = Some(approval_id);
                    continue;
                }
                Ok(Admission::NeedsInspection(request)) => {
                    Box::pin(context.ask_inspectors(&self.inspectors, request)).await;
                    continue;
                }
                Ok(Admission::Held(ticket, failure)) => {
                    let Self { store_cache, snapshot, shutdown, .. } = self;
                    let held =
                        hold::hold(store_cache, snapshot, shutdown, context, &ticket, failure);
                    Box::pin(held).await?;
                    context.answers = CallAnswers::default();
                    continue;
                }
                Ok(Admission::Duplicate(scope)) => {
                    let (store, client) = (&self.store, &context.client);
                    Box::pin(hold::wait_for_duplicate(store, &self.shutdown, client, &scope)).await;
                    context.answers = CallAnswers::default();
                    continue;
                }
                Ok(Admission::Replay(key)) => Box::pin(replay::replay(&self.store, *key)).await,
                Ok(Admission::Refused(failure)) => Answer::Failed(failure),
                Ok(Admission::Hidden) => Answer::Unknown,
                Ok(Admission::StoreReplaced(error)) | Err(error) => {
                    Answer::Failed(context.refuse_unrecorded(self, &error))
                }
            };
            return ControlFlow::Break(answer);
        }
    }

    /// Keeps the copy of the kills and grants up to date, for as long as the gateway takes calls.
    pub async fn follow_changes(&self) {
        self.store.with_notifications(self.store_cache.follow(&self.snapshot)).await;
    }

    pub fn list(&self, caller: &Caller, kind: Kind, page: Page) -> Vec<Arc<Value>> {
        let snapshot = self.snapshot();
        self.store_cache.with_facts(&self.store_cache.current(), &History::default(), |facts| {
            policy::list(&snapshot, facts, caller, kind, page)
                .iter()
                .map(|binding| binding.published.clone())
                .collect()
        })
    }

    pub fn new(snapshot: Snapshot, store: Store) -> Arc<Self> {
        let upstreams = Upstreams::new(store.clone());
        upstreams.apply(&snapshot);
        Arc::new(Self {
            process: new_id("proc").into(),
            store_cache: StoreCache::new(store.clone(), upstreams.observations()),
            store,
            upstreams,
            metrics: Metrics::default(),
            tracer: Tracer::from_environment(),
            snapshot: ArcSwap::from_pointee(snapshot),
            inspectors: InspectorClients::default(),
            recent_runs: RecentRuns::default(),
            load: CallsInFlight::default(),
            shutdown: Shutdown::default(),
        })
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.load_full()
    }

    pub fn key(&self) -> &StoreKey {
        self.store.key()
    }

    /// Puts a new snapshot in force, and gives the old one.
    pub fn replace(&self, snapshot: Snapshot) -> Arc<Snapshot> {
        self.upstreams.apply(&snapshot);
        let old = self.snapshot.swap(Arc::new(snapshot));
        self.store_cache.changes.send_replace(());
        old
    }

    fn masking<'a>(&'a self, context: &CallContext, plan: &'a Plan) -> CallMasking<'a> {
        CallMasking::new(&self.store, &context.snapshot, &context.caller, plan.binding())
    }

    fn recorder<'a>(&'a self, masking: &'a CallMasking<'a>) -> Recorder<'a> {
        Recorder { store: &self.store, metrics: &self.metrics, shutdown: &self.shutdown, masking }
    }
}
