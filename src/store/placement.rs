//! Notices when the embedded store's path no longer leads to the file that a proxy has open.
//! Commands would then work on another store, and a kill would not arrive.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{StoreError, Stored, Tx};
use crate::snapshot::StoreLocation;

pub struct Placement(Option<Opened>);

struct Opened {
    configured: PathBuf,
    real: PathBuf,
    identity: Identity,
}

type Identity = (u64, u64);

impl Placement {
    /// For a store that has just been opened.
    pub fn of(location: &StoreLocation) -> Self {
        Self(location.files().into_iter().next().and_then(|configured| {
            let real = configured.canonicalize().ok()?;
            Some(Opened { identity: identity(&real)?, configured, real })
        }))
    }

    /// A link on the path may be swapped, for as long as no other store appears behind it.
    fn check(&self) -> Stored<()> {
        let Some(Opened { configured, real, identity: opened }) = &self.0 else { return Ok(()) };
        if identity(configured).or_else(|| identity(real)) == Some(*opened) {
            return Ok(());
        }
        Err(StoreError(format!(
            "{} is no longer the file that this proxy opened; put that back, or restart",
            configured.display()
        )))
    }
}

impl Tx<'_> {
    /// The error is for the call that asks. It is no reason to fail the transaction.
    pub fn check_placement(&mut self) -> Stored<()> {
        if !self.memo.is_in_place {
            self.placement.map_or(Ok(()), Placement::check)?;
            self.memo.is_in_place = true;
        }
        Ok(())
    }
}

fn identity(path: &Path) -> Option<Identity> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}
