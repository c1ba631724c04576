//! The time by which shared deadlines are judged.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};

use crate::model::Timestamp;
use crate::snapshot::StoreLocation;

/// Less than this is drift, or a slow answer from the database.
const LEAST_LEAP: Duration = Duration::from_secs(15);
/// Nobody can set it, and it runs while the machine sleeps.
#[cfg(target_os = "linux")]
const STEADY: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const STEADY: ClockId = ClockId::Monotonic;

/// For a database: what it last said, and when. The embedded store goes by this machine's clock.
#[derive(Clone)]
pub struct Clock(Option<Arc<Mutex<(Timestamp, Instant)>>>);

impl Clock {
    pub fn new(location: &StoreLocation, now: Timestamp) -> Self {
        let remote = matches!(location, StoreLocation::Postgres(_));
        Self(remote.then(|| Arc::new(Mutex::new((now, Instant::now())))))
    }

    pub fn set(&self, now: Timestamp) {
        if let Some(reading) = &self.0 {
            *reading.lock() = (now, Instant::now());
        }
    }

    pub fn now(&self) -> Timestamp {
        self.0.as_ref().map_or_else(Timestamp::now, |reading| {
            let (then, at) = *reading.lock();
            then + at.elapsed()
        })
    }
}

/// What the store's clock said at one moment.
#[derive(Clone, Copy)]
pub struct Reading {
    pub said: Timestamp,
    steady: Duration,
}

impl Reading {
    pub fn of(said: Timestamp) -> Self {
        Self { said, steady: clock_gettime(STEADY).try_into().unwrap_or_default() }
    }

    /// By how much the clock was set forward since `earlier`, if it was.
    pub fn leap_since(&self, earlier: &Self) -> Option<Duration> {
        let passed = self.steady.saturating_sub(earlier.steady);
        self.said.since(earlier.said).checked_sub(passed).filter(|leap| *leap >= LEAST_LEAP)
    }
}
