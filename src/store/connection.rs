//! Where the two kinds of store differ. Everything above this speaks one SQL to both.

use super::sql::{Access, CommitError, Param, Row};
use super::{Locks, StoreResult, postgres, sqlite};
use crate::snapshot::StoreLocation;

pub enum Connection {
    Sqlite(sqlite::Session),
    Postgres(Box<postgres::Session>),
}

impl Connection {
    /// Every method here blocks, so none may run on a thread of the async runtime.
    pub fn open(location: &StoreLocation) -> StoreResult<Self> {
        Ok(match location {
            StoreLocation::Embedded(path) => Self::Sqlite(sqlite::Session::open(path)?),
            StoreLocation::Postgres(database) => {
                Self::Postgres(Box::new(postgres::Session::open(database.clone())?))
            }
        })
    }

    /// Lifts the time limits, for migrations and copies.
    pub fn with_long_timeouts(mut self) -> Self {
        if let Self::Postgres(session) = &mut self {
            session.timeouts = postgres::LONG_TIMEOUTS;
        }
        self
    }

    pub fn begin(&mut self, access: Access) -> StoreResult<()> {
        match self {
            Self::Sqlite(session) => session.begin(access),
            Self::Postgres(session) => session.begin(access),
        }
    }

    /// As [`Self::begin`], where PostgreSQL takes only these locks. With none, it opens no transaction.
    pub fn begin_under(&mut self, access: Access, locks: &Locks) -> StoreResult<()> {
        match (self, access, locks) {
            (Self::Postgres(_), Access::Write(_), Locks::None) => Ok(()),
            (Self::Postgres(session), Access::Write(_), _) => session.begin_under(locks),
            (connection, ..) => connection.begin(access),
        }
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    /// Runs a statement whose result nobody reads. On PostgreSQL it is sent with the next statement
    /// that is read, or with the commit, and its error shows there.
    pub fn send(&mut self, sql: &str, params: &[Param]) -> StoreResult<()> {
        match self {
            Self::Sqlite(session) => session.execute(sql, params).map(drop),
            Self::Postgres(session) => session.send(sql, params),
        }
    }

    /// As [`Self::send`], for a row of the record or its index. A batch's rows may go as one statement.
    pub fn append(&mut self, insert: &'static str, row: &[Param]) -> StoreResult<()> {
        match self {
            Self::Sqlite(session) => session.append(insert, row),
            Self::Postgres(session) => session.append(insert, row),
        }
    }

    /// Gives the number of rows changed.
    pub fn execute(&mut self, sql: &str, params: &[Param]) -> StoreResult<usize> {
        match self {
            Self::Sqlite(session) => session.execute(sql, params),
            Self::Postgres(session) => session.run(sql, params).map(|(_, changed)| changed),
        }
    }

    pub fn rows(&mut self, sql: &str, params: &[Param]) -> StoreResult<Vec<Row>> {
        match self {
            Self::Sqlite(session) => session.rows(sql, params),
            Self::Postgres(session) => session.run(sql, params).map(|(rows, _)| rows),
        }
    }

    pub fn migrate(&mut self, [for_sqlite, for_postgres]: &[&str; 2]) -> StoreResult<()> {
        match self {
            Self::Sqlite(session) => session.script(for_sqlite),
            Self::Postgres(session) => session.migrate(for_postgres),
        }
    }

    pub fn has_tables(&mut self) -> StoreResult<bool> {
        let query = match self {
            Self::Sqlite(_) => "SELECT 1 FROM sqlite_master WHERE name = 'revisions'",
            Self::Postgres(_) => postgres::HAS_TABLES,
        };
        Ok(!self.rows(query, &[])?.is_empty())
    }

    /// Wakes the other processes once this transaction is committed, where the store can.
    pub fn notify(&mut self) -> StoreResult<()> {
        match self {
            Self::Sqlite(_) => Ok(()),
            Self::Postgres(session) => session.send(postgres::NOTIFY, &[]),
        }
    }

    /// After a failure the connection is dropped, which rolls back what it had begun.
    pub fn commit(&mut self) -> Result<(), CommitError> {
        match self {
            Self::Sqlite(session) => Ok(session.commit()?),
            Self::Postgres(session) => session.commit(),
        }
    }
}
