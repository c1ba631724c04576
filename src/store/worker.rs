//! Gathers the jobs that arrive together into one batch, and finds a thread for it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::batch::{BatchRunner, Job, Work};
use super::inline::InlineCommits;
use super::sql::{Access, CommitError, Failed};
use super::{Locks, StoreError, StoreResult, Tx};
use crate::snapshot::StoreLocation;

const MAX_QUEUED: usize = 8192;
const MAX_BATCH: usize = 256;
/// A commit costs PostgreSQL more than a call does. So after a batch with no lock, the next gathers jobs
/// for this long for each job beyond the first that it had. A lone client never waits.
const GATHER_FOR_EACH_JOB: Duration = Duration::from_micros(500);
const MAX_GATHER: Duration = Duration::from_millis(3);

#[derive(Clone)]
pub struct Worker {
    /// The queue of the worker's thread, which may wait for a lock, a disk or a database.
    jobs: mpsc::Sender<Job>,
    /// Only an embedded store commits inline.
    pub(super) inline: Option<Arc<InlineCommits>>,
}

/// What is known of a job before it runs.
#[derive(Clone, Default)]
pub struct JobHints {
    pub locks: Locks,
    /// The idempotency key that the job will read.
    pub key_scope: Option<String>,
    /// The job touches a bounded number of rows, whatever the store holds.
    pub is_brief: bool,
}

/// Work whose value is held back until its transaction has ended.
struct Awaited<F, T> {
    work: Option<Box<F>>,
    value: Option<T>,
    reply: oneshot::Sender<(Result<(), CommitError>, Option<T>)>,
}

impl<F: FnOnce(&mut Tx) -> StoreResult<T> + Send, T: Send> Work for Awaited<F, T> {
    fn run(&mut self, tx: &mut Tx) -> StoreResult<()> {
        self.value = self.work.take().map(|work| work(tx)).transpose()?;
        Ok(())
    }

    fn finish(self: Box<Self>, outcome: Result<(), CommitError>) {
        let _ = self.reply.send((outcome, self.value));
    }
}

impl Worker {
    pub fn start(runner: BatchRunner) -> StoreResult<Self> {
        let is_embedded = matches!(**runner.location.load(), StoreLocation::Embedded(_));
        let ((jobs, queue), runner) = (mpsc::channel(MAX_QUEUED), Arc::new(Mutex::new(runner)));
        let inline = is_embedded.then(|| InlineCommits::new(runner.clone(), jobs.clone()));
        std::thread::Builder::new().name("store".into()).spawn(move || serve(&runner, queue))?;
        Ok(Self { jobs, inline })
    }

    /// `undo` gets the job's value if nobody knows whether it was committed.
    pub async fn run<T: Send + 'static>(
        &self,
        access: Access,
        JobHints { locks, key_scope, is_brief }: JobHints,
        work: Box<impl FnOnce(&mut Tx) -> StoreResult<T> + Send + 'static>,
        undo: impl FnOnce(T),
    ) -> Result<T, CommitError> {
        let (reply, replied) = oneshot::channel();
        let work = Box::new(Awaited { work: Some(work), value: None, reply });
        let stopped = || CommitError::from(StoreError("the store has stopped".into()));
        let job = Job { access, locks, key_scope, work };
        match self.inline.as_ref().filter(|_| is_brief) {
            Some(inline) => inline.add(job),
            None => self.jobs.send(job).await.map_err(|_| stopped())?,
        }
        match replied.await.map_err(|_| stopped())? {
            (Ok(()), value) => value.ok_or_else(stopped),
            (Err(error), value) => {
                if error.failed == Failed::InDoubt
                    && let Some(value) = value
                {
                    undo(value);
                }
                Err(error)
            }
        }
    }
}

fn serve(runner: &Mutex<BatchRunner>, mut queue: mpsc::Receiver<Job>) {
    let (mut batch, mut gather_until) = (Vec::new(), None::<Instant>);
    while queue.blocking_recv_many(&mut batch, MAX_BATCH) > 0 {
        if let Some(until) = gather_until.filter(|_| batch.len() < MAX_BATCH) {
            std::thread::sleep(until.saturating_duration_since(Instant::now()));
            let room = MAX_BATCH - batch.len();
            batch.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(room));
        }
        let access = batch.iter().map(|job| job.access).max().unwrap_or(Access::Read);
        let (mut runner, behind) = (runner.lock(), queue.len());
        let locks = batch.iter_mut().map(|job| std::mem::take(&mut job.locks)).reduce(Locks::and);
        let gather = (locks == Some(Locks::None))
            .then(|| MAX_GATHER.min(GATHER_FOR_EACH_JOB * (batch.len() as u32 - 1)));
        match runner.begin(access, locks.unwrap_or_default()) {
            Ok(begun) => {
                let outcome = runner.transact(begun, &mut batch);
                batch.drain(..).for_each(|job| job.work.finish(outcome.clone()));
            }
            // The queued jobs fail too: each has waited as long, and would wait as long again.
            Err(failure) => {
                let behind = std::iter::from_fn(|| queue.try_recv().ok()).take(behind);
                for job in batch.drain(..).chain(behind) {
                    job.work.finish(Err(failure.clone()));
                }
            }
        }
        gather_until = gather.map(|time| Instant::now() + time);
    }
}
