//! A table of open requests or questions, which a later message may refer to by key.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

pub struct Pending<T>(Arc<Mutex<Entries<T>>>);

struct Entries<T> {
    /// Some clients give every request the same id, so a key can be there more than once.
    values: BTreeMap<(String, u64), T>,
    next_serial: u64,
}

/// Removes its value from the table when it is dropped.
pub struct Entry<T> {
    entries: Arc<Mutex<Entries<T>>>,
    key: (String, u64),
}

impl<T> Pending<T> {
    pub fn add(&self, key: String, value: T) -> Entry<T> {
        let mut entries = self.0.lock();
        entries.next_serial += 1;
        let key = (key, entries.next_serial);
        entries.values.insert(key.clone(), value);
        Entry { entries: self.0.clone(), key }
    }

    /// Removes the value with this key. If several have it, none is taken: that would be a guess.
    pub fn take(&self, key: &str) -> Option<T> {
        let mut entries = self.0.lock();
        let mut found = entries.values.range((key.to_owned(), 0)..=(key.to_owned(), u64::MAX));
        let (Some((only, _)), None) = (found.next(), found.next()) else { return None };
        let only = only.clone();
        entries.values.remove(&only)
    }

    pub fn take_all(&self) -> impl Iterator<Item = T> + use<T> {
        std::mem::take(&mut self.0.lock().values).into_values()
    }
}

impl<T> Default for Pending<T> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Entries { values: BTreeMap::new(), next_serial: 0 })))
    }
}

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        self.entries.lock().values.remove(&self.key);
    }
}
