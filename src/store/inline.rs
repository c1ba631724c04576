//! Commits the embedded store's brief jobs on the runtime's own thread, whose caches hold their data.
//! Only a sync goes to another thread, and the store's lock is free while it lasts.
//!
//! So others may read a commit before it is synced. No call with an effect acts on that too early,
//! since its own sync covers the whole journal.

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::batch::{BatchRunner, Job};
use super::sql::{Access, CommitError, Failed};
use super::{Durability, StoreError};

/// Under overload one yield may take long, so no further one begins after this time.
const MAX_GATHER: Duration = Duration::from_millis(2);

pub struct InlineCommits {
    unsynced: Mutex<Queue>,
    synced: Mutex<Queue>,
    runner: Arc<Mutex<BatchRunner>>,
    /// Takes the jobs that would have to wait for the store.
    thread: mpsc::Sender<Job>,
}

#[derive(Default)]
struct Queue {
    jobs: Vec<Job>,
    /// A task is committing this queue's jobs.
    is_served: bool,
}

impl InlineCommits {
    pub fn new(runner: Arc<Mutex<BatchRunner>>, thread: mpsc::Sender<Job>) -> Arc<Self> {
        Arc::new(Self { unsynced: Mutex::default(), synced: Mutex::default(), runner, thread })
    }

    pub fn add(self: &Arc<Self>, job: Job) {
        let syncs = job.access == Access::Write(Durability::Synced);
        let mut queue = self.queue(syncs).lock();
        queue.jobs.push(job);
        if !std::mem::replace(&mut queue.is_served, true) {
            drop(queue);
            tokio::spawn(self.clone().serve(syncs));
        }
    }

    fn queue(&self, syncs: bool) -> &Mutex<Queue> {
        if syncs { &self.synced } else { &self.unsynced }
    }

    /// Jobs that arrive during a sync wait for its end, and so share the next commit.
    async fn serve(self: Arc<Self>, syncs: bool) {
        loop {
            let mut batch = gather(self.queue(syncs)).await;
            if let Some(committed) = self.try_commit(&mut batch) {
                let outcome = match committed {
                    Ok(journal) if syncs => sync(journal).await,
                    other => other.map(drop),
                };
                batch.into_iter().for_each(|job| job.work.finish(outcome.clone()));
            } else {
                for job in batch {
                    let _ = self.thread.send(job).await;
                }
            }
            let mut queue = self.queue(syncs).lock();
            queue.is_served = !queue.jobs.is_empty();
            if !queue.is_served {
                return;
            }
        }
    }

    /// Gives the journal that has the commit. `None` if the jobs would have to wait for the store.
    fn try_commit(&self, batch: &mut [Job]) -> Option<Result<Arc<File>, CommitError>> {
        let mut runner = self.runner.try_lock()?;
        let (begun, journal) = runner.try_begin()?;
        Some(runner.transact(begun, batch).map(|()| journal))
    }
}

/// Yields for as long as that brings more jobs. A timer would leave the core idle, and its caches cold.
async fn gather(queue: &Mutex<Queue>) -> Vec<Job> {
    let began = Instant::now();
    loop {
        let before = queue.lock().jobs.len();
        tokio::task::yield_now().await;
        if queue.lock().jobs.len() == before || began.elapsed() >= MAX_GATHER {
            return std::mem::take(&mut queue.lock().jobs);
        }
    }
}

async fn sync(journal: Arc<File>) -> Result<(), CommitError> {
    let synced = tokio::task::spawn_blocking(move || journal.sync_data()).await;
    synced.map_err(Into::into).flatten().map_err(|error| CommitError {
        error: StoreError(format!("the journal could not be synced: {error}")),
        failed: Failed::InDoubt,
    })
}

#[cfg(test)]
mod tests {
    use std::os::fd::OwnedFd;

    use super::*;
    use crate::snapshot::StoreLocation;
    use crate::store::connection::Connection;
    use crate::store::{JobHints, Store};

    #[tokio::test]
    async fn an_inline_commit_that_must_be_synced_ends_as_the_sync_of_the_journal_does() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&StoreLocation::Embedded(folder.path().join("store"))).unwrap();
        let commit = async |durability| {
            let (hints, mut is_undone) =
                (JobHints { is_brief: true, ..JobHints::default() }, false);
            let outcome =
                store.try_call(durability, hints, |_| Ok(()), |()| is_undone = true).await;
            (outcome.is_ok(), is_undone)
        };
        // The first job opens the connection, on the store's thread.
        assert_eq!(commit(Durability::Synced).await, (true, false));
        let runner = &store.writer.inline.as_ref().unwrap().runner;
        drop(runner.lock());
        assert_eq!(commit(Durability::Synced).await, (true, false));

        // A pipe cannot be synced.
        if let Some(Connection::Sqlite(session)) = &mut runner.lock().connection {
            session.journal = Arc::new(OwnedFd::from(std::io::pipe().unwrap().0).into());
        }
        assert_eq!(commit(Durability::Committed).await, (true, false));
        assert_eq!(commit(Durability::Synced).await, (false, true));
    }
}
