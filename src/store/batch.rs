//! Runs a batch of jobs as one transaction.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use super::audit_index_batches::GatheredBatches;
use super::audit_log::Span;
use super::clock::Clock;
use super::clock_changes::{self, BootTime};
use super::connection::Connection;
use super::file_identity::FileIdentity;
use super::own_chain::{OwnBatch, OwnChain};
use super::pending_kills::PendingKills;
use super::sql::{Access, CommitError, Failed};
use super::transaction::InitialState;
use super::{Durability, Locks, Revisions, StoreError, StoreResult, Tx, idempotency_keys};
use crate::audit::Head;
use crate::model::{StoreKey, Timestamp};
use crate::snapshot::StoreLocation;

/// A connection that fails sooner than this was dead already, and did not just time out.
const ALREADY_DEAD_WITHIN: Duration = Duration::from_secs(1);
/// A batch with no lock that follows another within this time asks the database nothing before its
/// commit. After a longer pause it does, which finds a connection that died meanwhile.
const ASSUME_UNCHANGED_FOR: Duration = Duration::from_millis(10);

/// Runs batches on one connection, which is opened when first needed and again after any failure.
pub struct BatchRunner {
    pub location: Arc<ArcSwap<StoreLocation>>,
    pub key: Arc<StoreKey>,
    pub clock: Clock,
    /// The embedded store's file, as it was when this process began.
    pub store_file: Option<Arc<FileIdentity>>,
    pub pending_kills: Option<PendingKills>,
    pub connection: Option<Connection>,
    /// The boot time that this process last compared with the stored one.
    pub booted: Arc<Mutex<Option<BootTime>>>,
    /// Set when a batch goes to this process's own chains.
    pub has_appended: Arc<AtomicBool>,
    pub index_batches: Arc<Mutex<GatheredBatches>>,
    pub chain: Option<OwnChain>,
    /// The revisions that the last commit confirmed, and when.
    pub confirmed: Option<(Revisions, Instant)>,
    /// The root chain's head after the last commit, and the times of its span.
    pub open_span: Option<(Head, Span)>,
}

/// A job's part of a transaction.
pub trait Work: Send {
    fn run(&mut self, tx: &mut Tx) -> StoreResult<()>;
    /// Learns how the transaction ended, whether or not the work was run.
    fn finish(self: Box<Self>, outcome: Result<(), CommitError>);
}

pub struct Job {
    pub access: Access,
    pub locks: Locks,
    /// The idempotency key that the work will read.
    pub key_scope: Option<String>,
    pub work: Box<dyn Work>,
}

pub struct OpenTransaction {
    access: Access,
    locks: Locks,
    connection: Connection,
    initial: InitialState,
}

impl BatchRunner {
    /// Begins a transaction. If the clock may have been set, it takes the store's lock, since deadlines
    /// must move before any call is judged by them.
    pub fn begin(&mut self, access: Access, locks: Locks) -> Result<OpenTransaction, CommitError> {
        let mut begun = self.begin_under(access, locks)?;
        let is_partial = matches!(begun.locks, Locks::None | Locks::Rows(_));
        if !is_partial || self.knows_clock(begun.initial.now) {
            return Ok(begun);
        }
        if begun.locks != Locks::None {
            begun.connection.commit()?;
        }
        self.connection = Some(begun.connection);
        self.begin_under(access, Locks::Store)
    }

    /// A connection that died while it was idle is replaced, so no call fails for it.
    fn begin_under(
        &mut self,
        access: Access,
        locks: Locks,
    ) -> Result<OpenTransaction, CommitError> {
        let confirmed = self.confirmed.take().filter(|(_, at)| at.elapsed() < ASSUME_UNCHANGED_FOR);
        if let (Some((revisions, _)), Locks::None) = (confirmed, &locks)
            && let Some(connection) = self.connection.take()
        {
            let initial = InitialState { now: self.clock.now(), head: Head::default(), revisions };
            return Ok(OpenTransaction { access, locks, connection, initial });
        }
        let clock = &self.clock;
        let begin = |mut connection: Connection| {
            connection.begin_under(access, &locks)?;
            let initial = InitialState::read(&mut connection)?;
            clock.set(initial.now);
            Ok(OpenTransaction { access, locks: locks.clone(), connection, initial })
        };
        let started = Instant::now();
        catch_panic(|| match self.connection.take().map(begin) {
            Some(Ok(begun)) => Ok(begun),
            Some(Err(failure)) if started.elapsed() > ALREADY_DEAD_WITHIN => Err(failure),
            _ => begin(Connection::open(&self.location.load())?),
        })
    }

    /// Begins an unsynced write on the embedded store, unless that would take a wait or fails. It also
    /// gives the journal, whose sync makes the commit survive the loss of power.
    pub fn try_begin(&mut self) -> Option<(OpenTransaction, Arc<File>)> {
        let Some(Connection::Sqlite(session)) = &mut self.connection else { return None };
        session.try_begin().ok()?;
        let (access, journal) = (Access::Write(Durability::Committed), session.journal.clone());
        let mut connection = self.connection.take()?;
        let initial = InitialState::read(&mut connection).ok()?;
        Some((OpenTransaction { access, locks: Locks::Store, connection, initial }, journal))
    }

    fn knows_clock(&self, now: Timestamp) -> bool {
        self.booted.lock().is_some_and(|known| known.agrees_with(BootTime::by(now)))
    }

    /// Runs the jobs and commits. The caller must finish each with the outcome.
    pub fn transact(
        &mut self,
        begun: OpenTransaction,
        batch: &mut [Job],
    ) -> Result<(), CommitError> {
        let OpenTransaction { access, locks, mut connection, initial } = begun;
        let booted = BootTime::by(initial.now);
        let checks_clock = access != Access::Read
            && locks == Locks::Store
            && !self.booted.lock().is_some_and(|known| known.agrees_with(booted));
        let has_own_chain =
            access != Access::Read && locks != Locks::RootChain && connection.is_postgres();
        let keys: Vec<_> = batch.iter_mut().filter_map(|job| job.key_scope.take()).collect();
        let outcome = catch_panic(|| {
            let mut tx = Tx::new(&mut connection, &self.key, initial);
            tx.store_file = self.store_file.as_deref();
            if has_own_chain {
                tx.own_batch = Some(OwnBatch::begin(&tx, self.chain.take(), locks));
            } else if access != Access::Read && !tx.connection.is_postgres() {
                tx.index_batch = self.index_batches.lock().resume(&tx.head);
            }
            tx.open_span =
                self.open_span.take().filter(|(head, _)| *head == tx.head).map(|(_, span)| span);
            if let Some(pending) = &self.pending_kills {
                pending.apply(&mut tx, access)?;
            }
            if checks_clock {
                clock_changes::follow(&mut tx, booted)?;
            }
            if tx.connection.is_postgres() {
                idempotency_keys::prefetch(&mut tx, &keys)?;
            }
            batch.iter_mut().try_for_each(|job| job.work.run(&mut tx))?;
            let Some(own_batch) = tx.own_batch.take() else {
                tx.connection.commit()?;
                self.open_span = tx.open_span.map(|span| (tx.head, span));
                tx.index_batch.into_iter().for_each(|it| self.index_batches.lock().committed(it));
                return Ok(());
            };
            let has_entries = !own_batch.entries.is_empty();
            self.has_appended.fetch_or(has_entries, Ordering::Relaxed);
            self.chain = Some(own_batch.commit(&mut tx)?);
            self.confirmed = has_entries.then(|| (tx.revisions, Instant::now()));
            Ok(())
        });
        if checks_clock && outcome.is_ok() {
            *self.booted.lock() = Some(booted);
        }
        // Dropping the connection rolls back what it had begun.
        let has_failed = outcome.as_ref().is_err_and(|error| error.failed != Failed::Outdated);
        self.connection = Some(connection).filter(|_| !has_failed);
        outcome
    }
}

fn catch_panic<T>(work: impl FnOnce() -> Result<T, CommitError>) -> Result<T, CommitError> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(StoreError("an internal error".into()).into()))
}
