//! The embedded store: one file, which the processes of one machine may share.

use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::types::Assign;
use rusqlite::{CachedStatement, Connection, ErrorCode, params_from_iter};

use super::file_identity::{FileIdentity, side_files};
use super::sql::{Access, Param, Row};
use super::suspend::KeepRunning;
use super::wal_checkpoints::Checkpointer;
use super::{Durability, StoreError, StoreResult, lock_holder};

const LOCK_WAIT: Duration = Duration::from_secs(3);
/// An inline commit makes no checkpoint, and adds about eight pages to the journal.
const MAX_INLINE_COMMITS: u32 = 200;

pub struct Session {
    connection: Connection,
    durability: Option<Durability>,
    /// How many transactions in a row were committed inline.
    inline_commits: u32,
    checkpoint_at: Option<u32>,
    checkpointer: Box<Checkpointer>,
    path: PathBuf,
    pub side_files: Vec<FileIdentity>,
    /// SQLite keeps no lock on this file, so closing it drops none.
    pub journal: Arc<File>,
    /// Declared after `connection`, so that it is dropped after the rollback.
    writing: Option<KeepRunning>,
}

impl Session {
    pub fn open(path: &Path) -> StoreResult<Self> {
        // The first process to open the file holds a lock while it reads the journal.
        let _running = KeepRunning::new();
        Self::connect(path).map_err(|error| with_lock_holder(error, path))
    }

    fn connect(path: &Path) -> StoreResult<Self> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        // SQLite gives its journals the permissions of this file. An existing one is not opened
        // here: closing any descriptor of it would drop this process's locks.
        match owner_only().create_new(true).open(path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
                return Err(error.into());
            }
            _ => {}
        }
        let connection = Connection::open(path)?;
        connection.busy_timeout(LOCK_WAIT)?;
        connection.set_prepared_statement_cache_capacity(96);
        // Switching to WAL does not wait for a lock by itself, and processes do start together.
        let started = Instant::now();
        while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
                || started.elapsed() > LOCK_WAIT
            {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        connection.pragma_update(None, "secure_delete", "ON")?;
        // On macOS a plain fsync leaves the data in the drive's cache. This covers checkpoints too.
        connection.pragma_update(None, "fullfsync", "ON")?;
        // A first read makes the side files.
        connection.execute_batch("SELECT 1 FROM sqlite_master LIMIT 0")?;
        let side_files = side_files(&path.canonicalize()?);
        let journal = Arc::new(File::open(&side_files[0])?);
        Ok(Self {
            connection,
            durability: None,
            inline_commits: 0,
            checkpoint_at: None,
            checkpointer: Box::new(Checkpointer::new(path.into())),
            path: path.into(),
            side_files: side_files.into_iter().filter_map(FileIdentity::at).collect(),
            journal,
            writing: None,
        })
    }

    pub fn begin(&mut self, access: Access) -> StoreResult<()> {
        self.inline_commits = 0;
        self.checkpoint_at(self.checkpointer.writers_limit())?;
        self.writing = (access != Access::Read).then(KeepRunning::new);
        self.open_transaction(access).map_err(|error| with_lock_holder(error, &self.path))
    }

    /// Makes a commit copy a journal of this many pages. Zero means never.
    fn checkpoint_at(&mut self, pages: u32) -> StoreResult<()> {
        if self.checkpoint_at != Some(pages) {
            self.connection.pragma_update(None, "wal_autocheckpoint", pages)?;
            self.checkpoint_at = Some(pages);
        }
        Ok(())
    }

    pub fn commit(&mut self) -> StoreResult<()> {
        self.execute("COMMIT", &[])?;
        if self.writing.take().is_some() {
            self.checkpointer.count_commit();
        }
        Ok(())
    }

    fn open_transaction(&mut self, access: Access) -> StoreResult<()> {
        let Access::Write(durability) = access else { return self.execute("BEGIN", &[]).map(drop) };
        if self.durability != Some(durability) {
            let level = if durability == Durability::Synced { "FULL" } else { "NORMAL" };
            self.connection.pragma_update(None, "synchronous", level)?;
            self.durability = Some(durability);
        }
        self.execute("BEGIN IMMEDIATE", &[]).map(drop)
    }

    /// Begins an unsynced write, but fails rather than wait for the lock or for a checkpoint that is due.
    pub fn try_begin(&mut self) -> StoreResult<()> {
        let writing = KeepRunning::try_new().ok_or_else(|| StoreError("about to stop".into()))?;
        match self.inline_commits {
            0 => self.checkpoint_at(0)?,
            MAX_INLINE_COMMITS => return Err(StoreError("a checkpoint is due".into())),
            _ => {}
        }
        self.inline_commits += 1;
        self.connection.busy_timeout(Duration::ZERO)?;
        let begun = self.open_transaction(Access::Write(Durability::Committed));
        self.writing = begun.is_ok().then_some(writing);
        self.connection.busy_timeout(LOCK_WAIT)?;
        begun
    }

    pub fn execute(&mut self, sql: &str, params: &[Param]) -> StoreResult<usize> {
        Ok(self.bind(sql, params)?.raw_execute()?)
    }

    /// `insert` takes the row's values in their order, so their names need not be read.
    pub fn append(&mut self, insert: &str, row: &[Param]) -> StoreResult<()> {
        self.connection.prepare_cached(insert)?.execute(params_from_iter(row))?;
        Ok(())
    }

    pub fn rows(&mut self, sql: &str, params: &[Param]) -> StoreResult<Vec<Row>> {
        let mut statement = self.bind(sql, params)?;
        let columns = statement.column_count();
        let read = |row: &rusqlite::Row| {
            (0..columns).map(|column| row.get(column)).collect::<Result<_, _>>().map(Row)
        };
        Ok(statement.raw_query().mapped(read).collect::<Result<_, _>>()?)
    }

    /// SQLite takes `$1` for a name, and numbers the names in the order in which they first appear.
    fn bind(&self, sql: &str, params: &[Param]) -> StoreResult<CachedStatement<'_>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        for place in 1..=statement.parameter_count() {
            let number =
                statement.parameter_name(place).and_then(|name| name.get(1..)?.parse().ok());
            let value = number.and_then(|number: usize| params.get(number.checked_sub(1)?));
            statement.raw_bind_parameter(place, value.ok_or(rusqlite::Error::InvalidQuery)?)?;
        }
        Ok(statement)
    }

    pub fn script(&mut self, script: &str) -> StoreResult<()> {
        Ok(self.connection.execute_batch(script)?)
    }
}

impl Drop for Session {
    /// The last process to close the file holds a lock while it empties the journal.
    fn drop(&mut self) {
        self.writing = self.writing.take().or_else(KeepRunning::try_new);
    }
}

fn with_lock_holder(error: StoreError, path: &Path) -> StoreError {
    match lock_holder::pid(path) {
        Some(pid) => StoreError(format!("{error}: {}", lock_holder::describe(pid))),
        None => error,
    }
}

pub fn owner_only() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600).write(true);
    options
}

impl rusqlite::ToSql for Param<'_> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Integer(integer) => integer.to_sql(assign),
            Self::Text(text) => text.to_sql(assign),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Access, Durability, Session};

    #[test]
    fn a_short_command_keeps_the_journal_short_and_a_proxy_leaves_that_to_its_thread() {
        let folder = tempfile::tempdir().unwrap();
        let mut session = Session::open(&folder.path().join("db")).unwrap();
        let limits = Vec::from_iter((0..100).map(|_| {
            session.begin(Access::Write(Durability::Committed)).unwrap();
            session.commit().unwrap();
            session.rows("PRAGMA wal_autocheckpoint", &[]).unwrap()[0].integer(0).unwrap()
        }));
        assert_eq!((limits[0], limits[99]), (1000, 16_000));
    }

    #[test]
    fn a_sync_is_asked_to_reach_the_drive_itself() {
        let folder = tempfile::tempdir().unwrap();
        let mut session = Session::open(&folder.path().join("db")).unwrap();
        assert_eq!(session.rows("PRAGMA fullfsync", &[]).unwrap()[0].integer(0).unwrap(), 1);
    }
}
