//! Reloads the files when they change. It polls them, since a watch on a file is lost when an editor
//! renames another over it or a link above it is swapped.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::task::spawn_blocking;

use crate::config::{self, FileStamps, Folders};
use crate::gateway::Gateway;
use crate::snapshot::Snapshot;
use crate::store::{Durability, Process, Store, StoreResult, settings};

const POLL: Duration = Duration::from_millis(100);
const QUIET_PERIOD: Duration = Duration::from_millis(500);
/// A failed reload is tried again, since it may have lacked a file that is not watched, such as a
/// secret.
const RETRY: Duration = Duration::from_secs(3);

pub async fn run(
    gateway: Arc<Gateway>,
    folders: Folders,
    stamp: FileStamps,
    report: watch::Sender<Process>,
) {
    let mut seen = (stamp, FileStamps::of_files(gateway.snapshot().settings.store_files.clone()));
    // The store's password was read before its file was stamped, and may have changed in between.
    if !gateway.snapshot().settings.store_files.is_empty() {
        let (store, folders) = (gateway.store.clone(), folders.clone());
        let _ = spawn_blocking(move || read_store_account(&store, &folders)).await;
    }
    let mut due = None;
    let mut operators_published = true;
    loop {
        tokio::time::sleep(POLL).await;
        let (looked_at, store_files) =
            (folders.clone(), gateway.snapshot().settings.store_files.clone());
        let look = move || (FileStamps::of(&looked_at), FileStamps::of_files(store_files));
        let Ok(stamps) = spawn_blocking(look).await else { continue };
        if stamps != seen {
            (seen, due) = (stamps, Some(Instant::now() + QUIET_PERIOD));
        } else if due.take_if(|at| *at <= Instant::now()).is_some() {
            match reload(&gateway, &folders).await {
                Ok((snapshot, needs_restart)) => {
                    let revision = snapshot.revision.clone();
                    operators_published =
                        publish_operators(&gateway.store, &snapshot).await.is_ok();
                    drop_in_background(gateway.replace(snapshot));
                    gateway.upstreams.connect_all();
                    tracing::info!("reloaded: policy revision {revision}");
                    for key in &needs_restart {
                        tracing::warn!(
                            "`{key}` has changed, and keeps its old value until a restart"
                        );
                    }
                    report.send_modify(|report| {
                        (report.policy_revision, report.reload_error) = (revision, None);
                        report.needs_restart = needs_restart;
                    });
                }
                Err(error) => {
                    due = Some(Instant::now() + RETRY);
                    if report.borrow().reload_error.as_ref() == Some(&error) {
                        continue;
                    }
                    gateway.metrics.reload_failures.inc();
                    tracing::error!("reload failed; the last good files stay in force");
                    error.lines().for_each(|line| tracing::error!("{line}"));
                    report.send_modify(|report| report.reload_error = Some(error));
                }
            }
        } else if !operators_published {
            operators_published =
                publish_operators(&gateway.store, &gateway.snapshot()).await.is_ok();
        }
    }
}

/// Freeing thousands of bindings takes a while, so no call should be the one to do it.
fn drop_in_background(old: Arc<Snapshot>) {
    tokio::spawn(async move {
        while Arc::strong_count(&old) > 1 {
            tokio::time::sleep(POLL).await;
        }
        spawn_blocking(move || drop(old));
    });
}

/// Stores the operators for commands to check against, so that a bad edit locks nobody out.
pub async fn publish_operators(store: &Store, snapshot: &Snapshot) -> StoreResult<()> {
    let operators = snapshot.operators.clone();
    store.write(Durability::Committed, move |tx| settings::save_operators(tx, &operators)).await
}

/// Gives the new snapshot, and the changed settings that it leaves out until a restart.
async fn reload(gateway: &Gateway, folders: &Folders) -> Result<(Snapshot, Vec<String>), String> {
    let (folders, running, store) = (folders.clone(), gateway.snapshot(), gateway.store.clone());
    let load = move || {
        // The password is read first and alone, so that a mistake in another file cannot hold it back.
        read_store_account(&store, &folders);
        let (loaded, needs_restart) = config::reload(&folders, &running)?;
        Ok::<_, config::Invalid>((super::log_warnings(loaded), needs_restart))
    };
    let loaded = spawn_blocking(load).await.map_err(|error| error.to_string())?;
    loaded.map_err(|invalid| invalid.to_string())
}

fn read_store_account(store: &Store, folders: &Folders) {
    if let Ok(location) = config::store_location(folders) {
        store.use_account_of(location);
    }
}
