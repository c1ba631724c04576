//! The embedded store: one file, which the processes of one machine may share.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::types::Assign;
use rusqlite::{Connection, ErrorCode, params_from_iter};

use super::connection::Access;
use super::sql::{Param, Row};
use super::{Durability, Stored};

const LOCK_WAIT: Duration = Duration::from_secs(3);

pub struct Session {
    connection: Connection,
    durability: Option<Durability>,
}

impl Session {
    pub fn open(path: &Path) -> Stored<Self> {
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
        Ok(Self { connection, durability: None })
    }

    pub fn begin(&mut self, access: Access) -> Stored<()> {
        let Access::Write(durability) = access else { return self.execute("BEGIN", &[]).map(drop) };
        if self.durability != Some(durability) {
            let level = if durability == Durability::Synced { "FULL" } else { "NORMAL" };
            self.connection.pragma_update(None, "synchronous", level)?;
            self.durability = Some(durability);
        }
        self.execute("BEGIN IMMEDIATE", &[]).map(drop)
    }

    /// Fails rather than wait for the lock.
    pub fn begin_at_once(&mut self, access: Access) -> Stored<()> {
        self.connection.busy_timeout(Duration::ZERO)?;
        let begun = self.begin(access);
        self.connection.busy_timeout(LOCK_WAIT)?;
        begun
    }

    pub fn execute(&mut self, sql: &str, params: &[Param]) -> Stored<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params_from_iter(params))?)
    }

    pub fn rows(&mut self, sql: &str, params: &[Param]) -> Stored<Vec<Row>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let columns = statement.column_count();
        let read = |row: &rusqlite::Row| {
            (0..columns).map(|column| row.get(column)).collect::<Result<_, _>>().map(Row)
        };
        Ok(statement.query_map(params_from_iter(params), read)?.collect::<Result<_, _>>()?)
    }

    pub fn script(&mut self, script: &str) -> Stored<()> {
        Ok(self.connection.execute_batch(script)?)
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
