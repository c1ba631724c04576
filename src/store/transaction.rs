//! One transaction: what it read when it began, and how the table modules run their statements.

use std::sync::LazyLock;

use serde::de::DeserializeOwned;

use super::audit_index_batches::OpenBatch;
use super::audit_log::Span;
use super::connection::Connection;
use super::file_identity::FileIdentity;
use super::own_chain::OwnBatch;
use super::sql::{Access, Param, Row, damaged};
use super::transaction_cache::TransactionCache;
use super::{Locks, StoreError, StoreResult, format, postgres};
use crate::audit::Head;
use crate::model::{Kill, StoreKey, Timestamp};

/// One transaction, which several jobs may share. The table modules take it as their first argument.
pub struct Tx<'a> {
    pub now: Timestamp,
    pub key: &'a StoreKey,
    pub(super) connection: &'a mut Connection,
    /// The end of the root chain. A job that appends to its writer's own chain cannot rely on it.
    pub head: Head,
    pub revisions: Revisions,
    /// `None` if entries go straight to the root chain.
    pub(super) own_batch: Option<OwnBatch>,
    /// Takes each entry that is appended, for the search index.
    pub(super) index_batch: Option<OpenBatch>,
    /// The times of the span that `head` is in, if this writer has appended all of its entries.
    pub(super) open_span: Option<Span>,
    pub(super) cache: TransactionCache,
    pub(super) store_file: Option<&'a FileIdentity>,
    pub(super) assumed_kills: Vec<Kill>,
}

/// Each number rises when its subject changes, so that one read shows whether anything has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Revisions {
    pub kills_and_grants: i64,
    pub tickets: i64,
    pub replica_messages: i64,
}

/// What nearly every batch needs, read in the round trip that begins it.
pub(super) struct InitialState {
    pub now: Timestamp,
    pub head: Head,
    pub revisions: Revisions,
}

impl InitialState {
    pub fn begin(connection: &mut Connection, access: Access) -> StoreResult<Self> {
        connection.begin(access)?;
        Self::read(connection)
    }

    /// Fails if the store was upgraded or moved while this process ran.
    pub fn read(connection: &mut Connection) -> StoreResult<Self> {
        static QUERIES: LazyLock<[String; 2]> = LazyLock::new(|| {
            ["NULL", postgres::CLOCK].map(|clock| {
                format!(
                    "SELECT format, moved_to, standing, tickets, seq, mac, {clock}, letters \
                     FROM revisions LEFT JOIN audit ON id = (SELECT max(id) FROM audit)"
                )
            })
        });
        let query = &QUERIES[usize::from(connection.is_postgres())];
        let row = connection.rows(query, &[])?.pop().ok_or_else(damaged)?;
        format::require_known(row.integer(0)?)?;
        if let Some(place) = row.optional_text(1) {
            return Err(StoreError(format!("it was moved to {place}; set `store` to that")));
        }
        Ok(Self {
            now: row.integer(6).map_or_else(|_| Timestamp::now(), Timestamp),
            head: Head {
                seq: row.integer(4).unwrap_or_default(),
                mac: row.optional_text(5).unwrap_or_default().to_owned(),
            },
            revisions: Revisions {
                kills_and_grants: row.integer(2)?,
                tickets: row.integer(3)?,
                replica_messages: row.integer(7)?,
            },
        })
    }
}

impl<'a> Tx<'a> {
    pub(super) fn new(
        connection: &'a mut Connection,
        key: &'a StoreKey,
        initial: InitialState,
    ) -> Self {
        let InitialState { now, head, revisions } = initial;
        let (own_batch, index_batch, open_span, cache, store_file, assumed_kills) =
            Default::default();
        Self {
            now,
            key,
            connection,
            head,
            revisions,
            own_batch,
            index_batch,
            open_span,
            cache,
            store_file,
            assumed_kills,
        }
    }

    /// Whether the job may change any row, whatever locks it asked for.
    pub fn has_store_lock(&self) -> bool {
        self.own_batch.as_ref().is_none_or(|batch| batch.locks == Locks::Store)
    }

    /// Fails if the embedded store's files were replaced. That refuses a call, but not the transaction.
    pub fn check_files(&mut self) -> StoreResult<()> {
        if let (Connection::Sqlite(session), false) = (&self.connection, self.cache.files_checked) {
            self.store_file
                .into_iter()
                .chain(&session.side_files)
                .try_for_each(FileIdentity::check)?;
            self.cache.files_checked = true;
        }
        Ok(())
    }

    /// Raises the revision of the kills and grants, and wakes the other processes.
    pub(super) fn mark_kills_or_grants_changed(&mut self) -> StoreResult<()> {
        if !self.has_store_lock() {
            return Err(lacks_lock());
        }
        self.revisions.kills_and_grants += 1;
        self.connection.notify()?;
        self.send("UPDATE revisions SET standing = standing + 1", &[])
    }

    pub(super) fn clear_cache(&mut self) {
        self.cache = TransactionCache::default();
    }

    /// Runs a statement without reading its result, which saves a round trip.
    pub(super) fn send(&mut self, sql: &str, params: &[Param]) -> StoreResult<()> {
        self.require_transaction()?;
        self.connection.send(sql, params)
    }

    /// As [`Self::send`], for a row that every writer shares. It is locked only during the commit.
    pub(super) fn send_last(&mut self, sql: &'static str) -> StoreResult<()> {
        self.require_transaction()?;
        match &mut self.own_batch {
            Some(batch) => batch.last_statements.push(sql),
            None => self.connection.send(sql, &[])?,
        }
        Ok(())
    }

    /// With no lock there is no transaction, so a change would take effect on its own.
    fn require_transaction(&self) -> StoreResult<()> {
        let has_no_lock = self.own_batch.as_ref().is_some_and(|it| it.locks == Locks::None);
        if has_no_lock { Err(lacks_lock()) } else { Ok(()) }
    }

    /// Gives the number of rows changed.
    pub(super) fn execute(&mut self, sql: &str, params: &[Param]) -> StoreResult<usize> {
        self.require_transaction()?;
        self.connection.execute(sql, params)
    }

    pub(super) fn rows(&mut self, sql: &str, params: &[Param]) -> StoreResult<Vec<Row>> {
        self.connection.rows(sql, params)
    }

    pub(super) fn row(&mut self, sql: &str, params: &[Param]) -> StoreResult<Option<Row>> {
        Ok(self.rows(sql, params)?.into_iter().next())
    }

    /// Parses each row's first column as JSON.
    pub(super) fn bodies<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        params: &[Param],
    ) -> StoreResult<Vec<T>> {
        self.rows(sql, params)?.iter().map(|row| row.json(0)).collect()
    }

    pub(super) fn body<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        params: &[Param],
    ) -> StoreResult<Option<T>> {
        self.row(sql, params)?.map(|row| row.json(0)).transpose()
    }

    /// Decrypts the first row's first column, which was sealed for `purpose` or is null.
    pub(super) fn unsealed(
        &mut self,
        purpose: &str,
        sql: &str,
        params: &[Param],
    ) -> StoreResult<Option<String>> {
        let row = self.row(sql, params)?;
        let open = |sealed| self.key.open(purpose, sealed).ok_or_else(damaged);
        row.as_ref().and_then(|row| row.optional_text(0)).map(open).transpose()
    }
}

fn lacks_lock() -> StoreError {
    StoreError("an internal error: a change was tried without its lock".into())
}
