//! Everything that outlives a process: the record, kills, grants, tickets, limits, labels and keys.
//!
//! Only this module knows SQL, and it decides nothing. Other code passes [`Store::write`] or
//! [`Store::read`] a function over a [`Tx`], which calls the public module of each table that it needs.
//! Start reading at [`Store::write`], then at a table such as [`kills`].

pub mod archive;
pub mod audit_changes;
mod audit_filter;
pub mod audit_index;
mod audit_index_batches;
pub mod audit_log;
mod audit_postings;
pub mod audit_search;
mod batch;
mod clock;
mod clock_changes;
mod connection;
mod credentials;
mod file_identity;
mod format;
pub mod grants;
mod handle_trims;
pub mod handles;
pub mod host_calls;
pub mod idempotency_keys;
mod inline;
mod key_file;
pub mod kills;
pub mod kills_and_grants;
mod lock_holder;
mod locks;
mod named_locks;
mod new_values;
pub mod outbox;
mod own_chain;
mod pending_kills;
mod postgres;
pub mod processes;
pub mod prompts;
pub mod replica_messages;
pub mod restored_values;
pub mod runs;
pub mod sessions;
pub mod settings;
pub mod sign_ins;
pub mod spends;
mod sql;
mod sqlite;
mod suspend;
pub mod sweep;
pub mod tickets;
mod tie;
mod transaction;
mod transaction_cache;
mod transfer;
pub mod untied;
pub mod vouched;
mod wal_checkpoints;
mod worker;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use crate::snapshot::notify::Event;
use arc_swap::ArcSwap;
pub use archive::verify_archived;
pub use audit_changes::Change;
pub use audit_filter::{AuditFilter, AuditRecord, NameFilter};
use futures_util::{FutureExt, TryFutureExt};
pub use idempotency_keys::{IdempotencyKey, KeyState, PrintedAnswer, SealedAnswer};
pub use kills::KILLS_STAY_FRESH;
pub use lock_holder::describe as describe_lock_holder;
pub use locks::Locks;
pub use new_values::{NewValues, SealedNewValues};
use parking_lot::Mutex;
pub use processes::Process;
pub use runs::RunSummary;
pub use sqlite::owner_only;
pub use suspend::defer_ctrl_z;
pub use tickets::{Ticket, TicketState, Vote};
use tokio::sync::Notify;
pub use transaction::{Revisions, Tx};
pub use transfer::CopyKind;
pub use worker::JobHints;

use self::audit_index_batches::GatheredBatches;
use self::batch::BatchRunner;
use self::clock::Clock;
use self::file_identity::FileIdentity;
use self::handle_trims::Trims;
use self::pending_kills::PendingKills;
use self::sql::{Access, CommitError, Failed};
use self::transaction::InitialState;
use self::worker::Worker;
use crate::model::{StoreKey, Timestamp};
use crate::snapshot::StoreLocation;

/// How often the store is polled for kills and decisions when it cannot notify.
const POLL: Duration = Duration::from_millis(100);
const POLL_BEHIND_NOTIFICATIONS: Duration = Duration::from_millis(500);
/// How many times a job with no lock is run again because the kills changed under it.
const MAX_RERUNS: usize = 16;

#[derive(Clone)]
pub struct Store {
    /// Swapped when the database's password changes.
    location: Arc<ArcSwap<StoreLocation>>,
    pending_kills: Option<PendingKills>,
    key: Arc<StoreKey>,
    clock: Clock,
    changed: Arc<Notify>,
    has_appended: Arc<AtomicBool>,
    index_batches: Arc<Mutex<GatheredBatches>>,
    handle_trims: Arc<Trims>,
    writer: Worker,
    /// Only on PostgreSQL.
    side_writers: Option<SideWriters>,
    /// The reader has its own connection, so that reading never waits for a commit.
    reader: Worker,
    /// Searches have a third, so that reading the kills never waits for one.
    scanner: Worker,
}

/// Each has its own connection, so that it never waits behind a job that waits for another replica.
#[derive(Clone)]
struct SideWriters {
    without_locks: Worker,
    root_chain: Worker,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// The commit survives the death of the process.
    Committed,
    /// The commit survives the loss of power too.
    Synced,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(String);

pub type StoreResult<T> = Result<T, StoreError>;

impl Store {
    /// Creates the store or brings it up to date. It blocks while it does.
    pub fn open(location: &StoreLocation) -> StoreResult<Self> {
        let open = || {
            let mut connection = format::open(location)?;
            let key = Arc::new(key_file::load(location, &mut connection)?);
            let initial = InitialState::begin(&mut connection, Access::Read)?;
            let clock = Clock::new(location, initial.now);
            let clock_was_set =
                clock_changes::was_set(&mut Tx::new(&mut connection, &key, initial))?;
            connection.commit()?;
            let store_file =
                location.files().into_iter().next().and_then(FileIdentity::at).map(Arc::new);
            let pending_kills = match location {
                StoreLocation::Embedded(file) => Some(PendingKills::beside(file)?),
                StoreLocation::Postgres(_) => None,
            };
            let location = Arc::new(ArcSwap::from_pointee(location.clone()));
            let (booted, has_appended, index_batches) = Default::default();
            let runner = |connection| BatchRunner {
                location: location.clone(),
                key: key.clone(),
                clock: clock.clone(),
                store_file: store_file.clone(),
                connection,
                pending_kills: pending_kills.clone(),
                booted: Arc::clone(&booted),
                has_appended: Arc::clone(&has_appended),
                index_batches: Arc::clone(&index_batches),
                chain: None,
                confirmed: None,
                open_span: None,
            };
            let mut writer = runner(None);
            // An empty write moves the deadlines, so that a command that only reads sees them rightly.
            let access = Access::Write(Durability::Committed);
            if clock_was_set && let Ok(open) = writer.begin(access, Locks::Store) {
                let _ = writer.transact(open, &mut []);
            }
            let side_writers = match connection.is_postgres() {
                true => Some(SideWriters {
                    without_locks: Worker::start(runner(None))?,
                    root_chain: Worker::start(runner(None))?,
                }),
                false => None,
            };
            let (reader, scanner) = (runner(Some(connection)), runner(None));
            let (reader, writer, scanner) =
                (Worker::start(reader)?, Worker::start(writer)?, Worker::start(scanner)?);
            let changed = Arc::default();
            Ok(Self {
                location,
                pending_kills,
                key,
                clock,
                changed,
                has_appended,
                index_batches,
                handle_trims: Arc::default(),
                writer,
                side_writers,
                reader,
                scanner,
            })
        };
        on_own_thread(open)
            .map_err(|why| StoreError(format!("the store {location} cannot be opened: {why}")))
    }

    /// The time for deadlines that processes share. On PostgreSQL it is the database's.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn location(&self) -> Arc<StoreLocation> {
        self.location.load_full()
    }

    /// Makes later connections use this location's account and TLS settings, if it names the same store.
    pub fn use_account_of(&self, location: StoreLocation) {
        if self.location().is_same_store(&location) {
            self.location.store(Arc::new(location));
        }
    }

    pub fn has_replicas(&self) -> bool {
        self.side_writers.is_some()
    }

    pub fn key(&self) -> &StoreKey {
        &self.key
    }

    /// Runs `work` under [`Locks::Store`], and returns once that is committed. Jobs that arrive
    /// together share one commit, so `work` must not fail for a reason of its own: a refusal is a value.
    pub fn write<T: Send + 'static>(
        &self,
        durability: Durability,
        work: impl FnOnce(&mut Tx) -> StoreResult<T> + Send + 'static,
    ) -> impl Future<Output = StoreResult<T>> {
        self.write_under(durability, Locks::Store, work)
    }

    /// As [`Self::write`], for a job that needs only some rows, and no sync.
    pub fn write_rows<T: Send + 'static>(
        &self,
        locks: Locks,
        work: impl FnOnce(&mut Tx) -> StoreResult<T> + Send + 'static,
    ) -> impl Future<Output = StoreResult<T>> {
        self.write_under(Durability::Committed, locks, work)
    }

    fn write_root_chain<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> StoreResult<T> + Send + 'static,
    ) -> impl Future<Output = StoreResult<T>> {
        self.write_under(Durability::Synced, Locks::RootChain, work)
    }

    /// As [`Self::write`], for the work of one call. It is run again if the kills change under it.
    pub async fn write_call<T: Send + 'static>(
        &self,
        durability: Durability,
        hints: JobHints,
        work: impl FnOnce(&mut Tx) -> StoreResult<T> + Clone + Send + 'static,
    ) -> StoreResult<T> {
        for _ in 0..MAX_RERUNS {
            let tried = self.try_call(durability, hints.clone(), work.clone(), drop);
            if let Some(value) = tried.await? {
                return Ok(value);
            }
        }
        Err(StoreError("the kills or the clock keep changing".into()))
    }

    /// As [`Self::write_call`], but it gives `None` if the kills changed under the work, which then
    /// had no effect. If it fails but may have been committed all the same, `undo` is given its value.
    pub fn try_call<T: Send + 'static>(
        &self,
        durability: Durability,
        hints: JobHints,
        work: impl FnOnce(&mut Tx) -> StoreResult<T> + Send + 'static,
        undo: impl FnOnce(T),
    ) -> impl Future<Output = StoreResult<Option<T>>> {
        self.run_write(durability, hints, work, undo).map(|ran| match ran {
            Ok(value) => Ok(Some(value)),
            Err(CommitError { failed: Failed::Outdated, .. }) => Ok(None),
            Err(CommitError { error, .. }) => Err(error),
        })
    }

    fn write_under<T: Send + 'static>(
        &self,
        durability: Durability,
        locks: Locks,
        work: impl FnOnce(&mut Tx) -> StoreResult<T> + Send + 'static,
    ) -> impl Future<Output = StoreResult<T>> {
        self.run_write(durability, JobHints { locks, ..JobHints::default() }, work, drop).err_into()
    }

    fn run_write<T: Send + 'static>(
        &self,
        durability: Durability,
        mut hints: JobHints,
        work: impl FnOnce(&mut Tx) -> StoreResult<T> + Send + 'static,
        undo: impl FnOnce(T),
    ) -> impl Future<Output = Result<T, CommitError>> {
        let worker = match (&self.side_writers, &hints.locks) {
            (Some(side), Locks::None) => &side.without_locks,
            (Some(side), Locks::RootChain) => &side.root_chain,
            (Some(_), _) => &self.writer,
            (None, _) => {
                hints.locks = Locks::Store;
                &self.writer
            }
        };
        worker.run(Access::Write(durability), hints, Box::new(work), undo)
    }

    pub fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> StoreResult<T> + Send + 'static,
    ) -> impl Future<Output = StoreResult<T>> {
        self.reader.run(Access::Read, JobHints::default(), Box::new(work), drop).err_into()
    }

    /// As [`Self::read`], for pages of the record. [`Self::tie`] brings those up to date.
    pub fn scan<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> StoreResult<T> + Send + 'static,
    ) -> impl Future<Output = StoreResult<T>> {
        self.scanner.run(Access::Read, JobHints::default(), Box::new(work), drop).err_into()
    }

    /// Makes every commit so far survive the loss of power. Call it before a checkpoint or an export.
    pub fn sync(&self) -> StoreResult<()> {
        let StoreLocation::Embedded(path) = &*self.location() else { return Ok(()) };
        let [journal, _] = file_identity::side_files(&path.canonicalize()?);
        Ok(tokio::task::block_in_place(|| std::fs::File::open(journal)?.sync_all())?)
    }

    /// Runs `follow` while PostgreSQL's notifications wake [`Self::changed`].
    pub async fn with_notifications(&self, follow: impl Future<Output = ()>) {
        tokio::select! {
            () = postgres::listen(&self.location, &self.changed) => {}
            () = follow => {}
        }
    }

    /// Returns when kills, grants or tickets are worth reading again.
    pub async fn changed(&self) {
        let poll = self.location().notifier().map_or(POLL, |_| POLL_BEHIND_NOTIFICATIONS);
        let _ = tokio::time::timeout(poll, self.changed.notified()).await;
    }
}

/// A PostgreSQL connection has a runtime of its own, which cannot run on a thread of another runtime.
fn on_own_thread<T: Send>(work: impl FnOnce() -> StoreResult<T> + Send) -> StoreResult<T> {
    let joined = std::thread::scope(|scope| scope.spawn(work).join());
    joined.unwrap_or_else(|_| Err(StoreError("an internal error".into())))
}

/// Makes a new or renamed file's name survive the loss of power.
pub fn sync_folder_of(file: &Path) -> std::io::Result<()> {
    match std::path::absolute(file)?.parent() {
        Some(folder) => std::fs::File::open(folder)?.sync_all(),
        None => Ok(()),
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self(format!("a stored value is damaged, at column {}", error.column()))
    }
}
