//! The store's tables, brought up to date by numbered migrations.

use super::connection::Connection;
use super::sql::{Access, damaged, params};
use super::{Durability, StoreError, StoreResult};
use crate::snapshot::StoreLocation;

/// Each migration for SQLite, and for PostgreSQL. A released one is never edited.
const MIGRATIONS: [[&str; 2]; 8] = [
    [include_str!("migrations/001.sql"), include_str!("migrations/001.postgres.sql")],
    [include_str!("migrations/002.sql"), include_str!("migrations/002.postgres.sql")],
    [include_str!("migrations/003.sql"), include_str!("migrations/003.postgres.sql")],
    [include_str!("migrations/004.sql"), include_str!("migrations/004.postgres.sql")],
    [include_str!("migrations/005.sql"), include_str!("migrations/005.postgres.sql")],
    [include_str!("migrations/006.sql"), include_str!("migrations/006.postgres.sql")],
    [include_str!("migrations/007.sql"), include_str!("migrations/007.postgres.sql")],
    [include_str!("migrations/008.sql"), include_str!("migrations/008.postgres.sql")],
];
pub const CURRENT: i64 = MIGRATIONS.len() as i64;

/// Connects, and migrates the store if its format is older.
pub fn open(location: &StoreLocation) -> StoreResult<Connection> {
    let mut connection = Connection::open(location)?;
    connection.begin(Access::Read)?;
    let found = read(&mut connection)?;
    connection.commit()?;
    if found < CURRENT {
        migrate(Connection::open(location)?.with_long_timeouts())?;
    }
    Ok(connection)
}

pub fn require_known(found: i64) -> StoreResult<i64> {
    if found > CURRENT {
        let version = env!("CARGO_PKG_VERSION");
        return Err(StoreError(format!(
            "it has format {found}, from a newer toolbound; this one ({version}) reads up to {CURRENT}"
        )));
    }
    Ok(found)
}

/// Migrates under the lock, so that only one of several starting processes does it.
fn migrate(mut connection: Connection) -> StoreResult<()> {
    connection.begin(Access::Write(Durability::Synced))?;
    let found = read(&mut connection)?;
    for migration in MIGRATIONS.iter().skip(found.max(0) as usize) {
        connection.migrate(migration)?;
    }
    connection.send("UPDATE revisions SET format = $1", params![CURRENT])?;
    Ok(connection.commit()?)
}

pub fn read(connection: &mut Connection) -> StoreResult<i64> {
    if !connection.has_tables()? {
        return Ok(0);
    }
    let rows = connection.rows("SELECT format FROM revisions", &[])?;
    require_known(rows.first().ok_or_else(damaged)?.integer(0)?)
}
