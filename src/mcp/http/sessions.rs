//! Legacy session ids. An id carries its session's revision and capabilities, sealed with the
//! store's key, so any process can serve it. The table keeps only this process's part of a session.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::{HeaderValue, StatusCode};
use parking_lot::Mutex;

use super::refusal::Refusal;
use crate::mcp::revision::Revision;
use crate::mcp::session::Session;
use crate::model::{Caller, StoreKey, sha256_hex};

const MAX_IDLE_SESSIONS: usize = 10_000;
const FORGET_AFTER: Duration = Duration::from_secs(3600);
const SWEEP_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Sessions(Mutex<Table>);

#[derive(Default)]
struct Table {
    known: HashMap<HeaderValue, Known>,
    added_since_sweep: usize,
    swept: Option<Instant>,
}

struct Known {
    owner: Caller,
    session: Arc<Session>,
    used: Instant,
}

/// Ends the terms of a session whose client takes URL elicitation.
const OPENS_LINKS: &str = " links";

pub fn seal(key: &StoreKey, caller: &Caller, session: &Session) -> String {
    let links = if session.opens_links { OPENS_LINKS } else { "" };
    let terms = format!("{} {}{links}", session.revision.name(), session.elicits);
    key.seal(&purpose(&caller.owner()), &terms)
}

fn open(key: &StoreKey, owner: &str, id: &HeaderValue) -> Option<Session> {
    let terms = key.open(&purpose(owner), id.to_str().ok()?)?;
    let (revision, elicits) = terms.trim_end_matches(OPENS_LINKS).split_once(' ')?;
    let mut session = Session::new(Revision::parse(revision).ok()?, elicits.parse().ok()?);
    session.opens_links = terms.ends_with(OPENS_LINKS);
    Some(session)
}

/// Binds an id to its owner, and not to a token, whose bytes change on every refresh.
fn purpose(owner: &str) -> String {
    format!("session of {owner}")
}

impl Sessions {
    /// A session that is forged, ended or someone else's gets one and the same refusal.
    pub fn find(
        &self,
        key: &StoreKey,
        caller: &Caller,
        id: &HeaderValue,
    ) -> Result<Arc<Session>, Refusal> {
        let unknown = || Refusal::new(StatusCode::NOT_FOUND, "Unknown session");
        let now = Instant::now();
        let mut table = self.0.lock();
        table.sweep(now);
        if let Some(known) = table.known.get_mut(id) {
            if !known.owner.has_owner_of(caller) || known.session.has_ended() {
                return Err(unknown());
            }
            known.used = now;
            return Ok(known.session.clone());
        }
        let mut session = open(key, &caller.owner(), id).ok_or_else(unknown)?;
        session.name = Some(sha256_hex(id.as_bytes()));
        let session = Arc::new(session);
        // The id is copied, since the header is a slice of the connection's whole buffer.
        let id = HeaderValue::from_bytes(id.as_bytes()).map_err(|_| unknown())?;
        table.known.insert(
            id,
            Known { owner: caller.without_claims(), session: session.clone(), used: now },
        );
        table.added_since_sweep += 1;
        Ok(session)
    }
}

impl Table {
    /// A session with a request or a stream open is never forgotten.
    fn sweep(&mut self, now: Instant) {
        const KEPT: usize = MAX_IDLE_SESSIONS / 2;
        if self.added_since_sweep < KEPT && self.swept.is_some_and(|at| now < at + SWEEP_EVERY) {
            return;
        }
        (self.added_since_sweep, self.swept) = (0, Some(now));
        let mut ages = Vec::new();
        for known in self.known.values_mut() {
            if Arc::strong_count(&known.session) > 1 {
                known.used = now;
            } else {
                ages.push(now.duration_since(known.used));
            }
        }
        ages.sort_unstable();
        let oldest = ages.get(KEPT).map_or(FORGET_AFTER, |age| FORGET_AFTER.min(*age));
        self.known.retain(|_, known| now.duration_since(known.used) <= oldest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_sessions_are_forgotten_but_still_served_and_busy_ones_are_kept() {
        let key = StoreKey::from_hex(&StoreKey::generate_hex()).unwrap();
        let caller = Caller::of_user("ada");
        let terms = Session::new(Revision::parse("2025-03-26").unwrap(), true);
        let new_id = || HeaderValue::try_from(seal(&key, &caller, &terms)).unwrap();
        let sessions = Sessions::default();
        let find = |id: &HeaderValue| sessions.find(&key, &caller, id).ok().unwrap();

        let (busy_id, idle_id) = (new_id(), new_id());
        let (busy, idle) = (find(&busy_id), Arc::downgrade(&find(&idle_id)));
        for _ in 0..2 * MAX_IDLE_SESSIONS {
            find(&new_id());
        }
        assert!(sessions.0.lock().known.len() <= MAX_IDLE_SESSIONS + 2);
        assert!(Arc::ptr_eq(&busy, &find(&busy_id)) && idle.upgrade().is_none());
        assert_eq!((find(&idle_id).revision, find(&idle_id).elicits), (terms.revision, true));
    }
}
