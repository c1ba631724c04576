//! A table of open requests or questions, which a later message may refer to by key.

use std::sync::Arc;

use parking_lot::Mutex;
use slab::Slab;

/// Every request is added and few are ever looked for, so the table has no index.
pub struct Pending<T>(Arc<Table<T>>);

/// A taken value leaves `None`, so that its place is not reused while its entry exists.
type Table<T> = Mutex<Slab<Option<(String, T)>>>;

/// Removes its value from the table when it is dropped.
pub struct Entry<T> {
    table: Arc<Table<T>>,
    place: usize,
}

impl<T> Pending<T> {
    pub fn add(&self, key: String, value: T) -> Entry<T> {
        Entry { place: self.0.lock().insert(Some((key, value))), table: self.0.clone() }
    }

    /// Removes the value with this key. Some clients give every request the same id, and then none is
    /// taken: that would be a guess.
    pub fn take(&self, key: &str) -> Option<T> {
        let mut table = self.0.lock();
        let mut found = (table.iter_mut().map(|(_, place)| place))
            .filter(|place| place.as_ref().is_some_and(|(its, _)| its == key));
        let (Some(only), None) = (found.next(), found.next()) else { return None };
        only.take().map(|(_, value)| value)
    }

    pub fn take_all(&self) -> Vec<T> {
        self.0.lock().iter_mut().filter_map(|(_, place)| Some(place.take()?.1)).collect()
    }
}

impl<T> Default for Pending<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        self.table.lock().try_remove(self.place);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_one_value_with_a_key_is_taken_and_an_entry_removes_no_other() {
        let pending = Pending::default();
        let [first, twin] = [1, 2].map(|value| pending.add("a".into(), value));
        assert_eq!((pending.take("a"), pending.take("b")), (None, None));
        drop(twin);
        assert_eq!((pending.take("a"), pending.take("a")), (Some(1), None));
        let _later = pending.add("a".into(), 3);
        drop(first);
        assert_eq!(pending.take_all(), [3]);
    }
}
