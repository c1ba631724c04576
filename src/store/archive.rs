//! Retention. The oldest entries go to files, each named by its first entry, and the store keeps a
//! sealed note of the last one that went, from which the rest of the chain verifies.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use tempfile::NamedTempFile;
use tokio::task::block_in_place;

use super::audit_log::SPAN;
use super::sql::{damaged, json, params};
use super::{Store, StoreError, StoreResult, Tx, audit_log, settings, sync_folder_of};
use crate::audit::{Action, Broken, Entry, Head, ROOT_CHAIN, Verifier};
use crate::model::Timestamp;

const SETTING: &str = "archived through";
/// One file's entries are deleted in one transaction, which calls on the embedded store wait for.
const ENTRIES_PER_FILE: i64 = 5000;
const MAX_LINE_BYTES: u64 = 64 << 20;

/// The last entry that was archived. A forged note reads as none, so verification fails.
pub fn last_archived(tx: &mut Tx) -> StoreResult<Head> {
    let note = settings::get(tx, SETTING)?.and_then(|sealed| tx.key.open(SETTING, &sealed));
    Ok(note.map(|note| serde_json::from_str(&note)).transpose()?.unwrap_or_default())
}

/// The number of the last entry that is older than `before`, or zero.
fn last_before(tx: &mut Tx, before: Timestamp) -> StoreResult<i64> {
    let query = "SELECT coalesce(max(id), 0) FROM audit WHERE latest IS NOT NULL AND earliest < $1";
    let span = tx.row(query, params![before])?.ok_or_else(damaged)?.integer(0)?;
    let query = "SELECT coalesce(max(id), 0) FROM audit WHERE at < $1 AND id > $2 AND id <= $3";
    let mut last = 0;
    // The newest entries have no span yet.
    for end in [span, tx.head.seq] {
        let row = tx.row(query, params![before, end - SPAN, end])?.ok_or_else(damaged)?;
        last = last.max(row.integer(0)?);
    }
    Ok(last)
}

/// Deletes the entries up to `through`. Gives false if the store's entry of that number is a different
/// one.
fn prune(tx: &mut Tx, through: &Head, action: &Action) -> StoreResult<bool> {
    if last_archived(tx)?.seq >= through.seq {
        return Ok(true);
    }
    if !audit_log::contains_head(tx, through)? {
        return Ok(false);
    }
    audit_log::append_action(tx, action)?;
    settings::save(tx, SETTING, &tx.key.seal(SETTING, &json(through)?))?;
    super::audit_postings::remove_through(tx, through.seq)?;
    tx.send("DELETE FROM audit WHERE id <= $1", params![through.seq]).map(|()| true)
}

impl Store {
    /// Moves entries to `folder`, up to the first that is not older than `before`, and says how
    /// many went. An entry is deleted only once it has been read back from its file and verified.
    pub async fn archive(&self, folder: &Path, before: Timestamp, by: &str) -> StoreResult<i64> {
        self.tie().await;
        let bounds = move |tx: &mut Tx| Ok((last_archived(tx)?.seq, last_before(tx, before)?));
        let (start, end) = self.scan(bounds).await?;
        loop {
            let after = self.scan(last_archived).await?;
            let file = file_after(folder, &after);
            let drafted = self.draft(folder, &after, end, before).await;
            let failed = |why| StoreError(format!("{} was not archived: {why}", file.display()));
            let Some(draft) = drafted.map_err(failed)? else { return Ok(after.seq - start) };
            let mut verifier = Verifier::new(self.key(), &[]);
            verifier.skip_to(after.clone());
            let stored = block_in_place(|| {
                keep(draft, &file)?;
                verify_archived(folder, &mut verifier)
            });
            let foreign = |why: &str| failed(StoreError(format!("the file there differs: {why}")));
            stored.map_err(failed)?.map_err(|broken| foreign(&broken.to_string()))?;

            let through = verifier.reached();
            let action = Action::new(by, "archive", &file.to_string_lossy(), self.now())
                .with(json!({ "first_entry": after.seq + 1, "last_entry": through.seq }));
            if !self.write_root_chain(move |tx| prune(tx, &through, &action)).await? {
                return Err(foreign("it has entries that the store never had"));
            }
        }
    }

    /// Writes the next entries to a temporary file. `None` if none is due, or another process has done
    /// it.
    async fn draft(
        &self,
        folder: &Path,
        after: &Head,
        end: i64,
        before: Timestamp,
    ) -> StoreResult<Option<NamedTempFile>> {
        std::fs::create_dir_all(folder)?;
        let draft = NamedTempFile::new_in(folder)?;
        let mut verifier = Verifier::new(self.key(), &[]);
        verifier.skip_to(after.clone());
        let end = end.min(after.seq + ENTRIES_PER_FILE);
        // An entry from a clock that ran ahead would hold back all the old ones after it.
        let ahead = self.now() + Duration::from_secs(3600);
        let is_due = |entry: &Entry| entry.seq <= end && (entry.at < before || entry.at > ahead);
        loop {
            let position = verifier.reached().seq;
            let read = move |tx: &mut Tx| {
                Ok((last_archived(tx)?, audit_log::entries_after(tx, position)?))
            };
            let (archived, page) = self.scan(read).await?;
            if archived != *after {
                return Ok(None);
            }
            let entries = page.into_iter().map(|(_, entry)| entry);
            block_in_place(|| -> StoreResult<()> {
                let mut lines = BufWriter::new(draft.as_file());
                for entry in entries.take_while(is_due) {
                    writeln!(lines, "{}", json(&entry)?)?;
                    verifier.next(entry).map_err(|broken| StoreError(broken.to_string()))?;
                }
                Ok(lines.flush()?)
            })?;
            if verifier.reached().seq == position {
                return Ok((position > after.seq).then_some(draft));
            }
        }
    }
}

/// Gives the draft its name. If a crash or another replica has left a file there, that file is used.
fn keep(draft: NamedTempFile, file: &Path) -> StoreResult<()> {
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(file) {
        Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error.into()),
        _ => Ok(sync_folder_of(file)?),
    }
}

/// Verifies the one archive file that follows the verifier's position.
pub fn verify_archived(folder: &Path, verifier: &mut Verifier) -> StoreResult<Result<(), Broken>> {
    let after = verifier.reached();
    let broken = |seq, problem| Ok(Err(Broken { chain: ROOT_CHAIN.to_owned(), seq, problem }));
    let mut lines = match File::open(file_after(folder, &after)) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return broken(after.seq + 1, "is missing from the archive");
        }
        file => BufReader::new(file?),
    };
    loop {
        let mut line = Vec::new();
        let length = lines.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
        if length == 0 && verifier.reached() != after {
            return Ok(Ok(()));
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let Ok(entry) = serde_json::from_slice(line) else {
            return broken(verifier.reached().seq + 1, "cannot be read from the archive");
        };
        if let Err(broken) = verifier.next(entry) {
            return Ok(Err(broken));
        }
    }
}

fn file_after(folder: &Path, head: &Head) -> PathBuf {
    folder.join(format!("audit-{:012}.jsonl", head.seq + 1))
}
