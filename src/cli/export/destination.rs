//! A file that gets each entry once, whenever the export is interrupted. It is only appended to,
//! since a log shipper would read a truncated one again.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::lines::Format;
use crate::audit::Head;
use crate::operations::Resume;
use crate::store::{Change, owner_only, sync_folder_of};

const MAX_CURSOR_BYTES: u64 = 4096;

pub struct Destination {
    file: File,
    cursor: Cursor,
    cursor_path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Cursor {
    format: Format,
    last: Option<Head>,
    /// How long the file was once it had `last`.
    bytes: u64,
}

impl Destination {
    /// A new export goes on from `archived`, so that it notices what is archived before its next run.
    pub fn open(path: &Path, format: Format, archived: Head) -> anyhow::Result<Self> {
        let file = owner_only().read(true).append(true).create(true).open(path)?;
        file.try_lock().context("another export is writing to it")?;
        let cursor_path = path.with_added_extension("cursor");
        let mut cursor: Cursor = match File::open(&cursor_path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Cursor { format, last: None, bytes: 0 }
            }
            saved => serde_json::from_reader(saved?.take(MAX_CURSOR_BYTES))
                .with_context(|| format!("{} is not a cursor", cursor_path.display()))?,
        };
        ensure!(cursor.format == format, "it was begun in the other --format");
        cursor.last.get_or_insert(archived);
        let length = file.metadata()?.len();
        let mut destination = Self { file, cursor, cursor_path };
        // It was rotated, so a new one begins.
        if length == 0 {
            destination.cursor.bytes = 0;
            destination.save_cursor()?;
        }
        ensure!(length >= destination.cursor.bytes, "it is shorter than the last export left it");
        Ok(destination)
    }

    pub fn resume(&self) -> Resume {
        self.cursor.last.clone().map_or(Resume::Start, Resume::AfterEntry)
    }

    /// What lies past the cursor is from an export that was interrupted, and is not written again.
    pub fn append(&mut self, changes: &[Change], last: Head) -> anyhow::Result<()> {
        let Cursor { format, bytes, .. } = self.cursor;
        let mut lines = if bytes == 0 { format.header()? } else { Vec::new() };
        lines.extend(format.lines(changes)?);
        let mut written = Vec::new();
        self.file.seek(SeekFrom::Start(bytes))?;
        (&self.file).take(lines.len() as u64).read_to_end(&mut written)?;
        let rest = lines.strip_prefix(written.as_slice());
        self.file.write_all(rest.context("it holds something that this export did not write")?)?;
        self.file.sync_all()?;
        self.cursor = Cursor { format, last: Some(last), bytes: bytes + lines.len() as u64 };
        self.save_cursor()
    }

    fn save_cursor(&self) -> anyhow::Result<()> {
        let draft_path = self.cursor_path.with_added_extension("next");
        let mut draft = owner_only().create(true).truncate(true).open(&draft_path)?;
        draft.write_all(&serde_json::to_vec(&self.cursor)?)?;
        draft.sync_all()?;
        std::fs::rename(draft_path, &self.cursor_path)?;
        Ok(sync_folder_of(&self.cursor_path)?)
    }
}
