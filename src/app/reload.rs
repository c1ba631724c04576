//! Follows the files. Their stamps are polled: a watch on a file or folder goes deaf when an editor
//! renames over it or a link above it is swapped, and a poll does not.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::task::spawn_blocking;

use crate::config::{Folders, Stamp};
use crate::gateway::Gateway;
use crate::snapshot::Snapshot;
use crate::store::{Durability, Process, Store, Stored};

const POLL: Duration = Duration::from_millis(100);
const STILLNESS: Duration = Duration::from_millis(500);
/// What a reload lacked may be a file that is not watched, such as a secret.
const RETRY: Duration = Duration::from_secs(3);

pub async fn run(
    gateway: Arc<Gateway>,
    folders: Folders,
    mut seen: Stamp,
    report: watch::Sender<Process>,
) {
    let mut due = None;
    let mut operators_published = true;
    loop {
        tokio::time::sleep(POLL).await;
        let looked_at = folders.clone();
        let Ok(stamp) = spawn_blocking(move || Stamp::of(&looked_at)).await else { continue };
        if stamp != seen {
            (seen, due) = (stamp, Some(Instant::now() + STILLNESS));
        } else if due.take_if(|at| *at <= Instant::now()).is_some() {
            match reload(&gateway, &folders).await {
                Ok(snapshot) => {
                    let revision = snapshot.revision.clone();
                    operators_published =
                        publish_operators(&gateway.store, &snapshot).await.is_ok();
                    retire(gateway.replace(snapshot));
                    gateway.upstreams.connect_all();
                    tracing::info!("reloaded: policy revision {revision}");
                    report.send_modify(|report| {
                        (report.policy_revision, report.reload_error) = (revision, None)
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
fn retire(old: Arc<Snapshot>) {
    tokio::spawn(async move {
        while Arc::strong_count(&old) > 1 {
            tokio::time::sleep(POLL).await;
        }
        spawn_blocking(move || drop(old));
    });
}

/// Commands check operators against these, so that a bad edit locks nobody out.
pub async fn publish_operators(store: &Store, snapshot: &Snapshot) -> Stored<()> {
    let operators = snapshot.operators.clone();
    store.write(Durability::Committed, move |tx| tx.save_operators(&operators)).await
}

async fn reload(gateway: &Gateway, folders: &Folders) -> Result<Snapshot, String> {
    let folders = folders.clone();
    let loaded =
        spawn_blocking(move || super::load(&folders)).await.map_err(|error| error.to_string())?;
    let (old, new) = (gateway.snapshot(), loaded.map_err(|invalid| invalid.to_string())?);
    let (was, is) = (&old.listeners, &new.listeners);
    let fixed = [
        ("store", old.settings.store == new.settings.store),
        ("listen", was.listen == is.listen),
        ("admin_listen", was.admin_listen == is.admin_listen),
        ("tls", was.tls == is.tls),
        ("admin_tls", was.admin_tls == is.admin_tls),
    ];
    match fixed.iter().find(|(_, same)| !same) {
        Some((key, _)) => Err(format!("`{key}` has changed, which takes a restart")),
        None => Ok(new),
    }
}
