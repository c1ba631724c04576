//! Runs one trim of handles at a time, and lets the calls of one owner share it. Side by side, each would
//! sort the owner's rows and delete the same ones.

use std::collections::HashMap;
use std::time::Instant;

use tokio::sync::Mutex;

use super::StoreResult;

/// When each owner's last trim began. Calls get the lock in the order in which they asked.
#[derive(Default)]
pub struct Trims(Mutex<HashMap<String, Instant>>);

impl Trims {
    /// Runs `trim` in its turn. It is skipped if another trim of this owner began during the wait and
    /// succeeded, since that one has counted this call's handles too.
    pub async fn run(
        &self,
        owner: &str,
        trim: impl Future<Output = StoreResult<()>>,
    ) -> StoreResult<()> {
        let asked = Instant::now();
        let mut latest = self.0.lock().await;
        // A trim that began earlier is of no use to this call, nor to those behind it.
        latest.retain(|_, began| *began > asked);
        if !latest.contains_key(owner) {
            let began = Instant::now();
            trim.await?;
            latest.insert(owner.to_owned(), began);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use futures_util::future::join_all;

    use super::*;
    use crate::store::sql::damaged;

    #[tokio::test]
    async fn calls_that_wait_together_share_their_owners_next_trim_that_succeeds() {
        let (trims, log) = (Trims::default(), RefCell::new(Vec::new()));
        let call = async |(number, owner)| {
            let trim = async {
                log.borrow_mut().push(number);
                tokio::task::yield_now().await;
                log.borrow_mut().push(number);
                if number == 1 { Err(damaged()) } else { Ok(()) }
            };
            trims.run(owner, trim).await.is_ok()
        };
        let owners = ["ann", "ann", "ann", "bob", "ann", "bob"];
        let succeeded = join_all(owners.into_iter().enumerate().map(&call)).await;
        assert_eq!(succeeded, [true, false, true, true, true, true]);
        assert!(call((6, "ann")).await);
        assert_eq!(*log.borrow(), [0, 0, 1, 1, 2, 2, 3, 3, 6, 6]);
    }
}
