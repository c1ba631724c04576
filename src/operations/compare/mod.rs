//! What a change to the project breaks, and what it newly allows.

mod bindings;
mod policies;

use crate::snapshot::Snapshot;

#[derive(Default)]
pub struct Comparison {
    pub breaking: Vec<String>,
    /// Errs toward listing: an expression that changed may be wider, so it is here.
    pub widenings: Vec<String>,
}

pub fn compare(old: &Snapshot, new: &Snapshot) -> Comparison {
    let mut comparison = Comparison::default();
    bindings::compare(old, new, &mut comparison);
    policies::compare(old, new, &mut comparison.widenings);
    comparison
}

/// The widenings of one thing.
struct About<'a> {
    subject: String,
    found: &'a mut Vec<String>,
}

impl About<'_> {
    fn note(&mut self, what: impl std::fmt::Display) {
        self.found.push(format!("{}: {what}", self.subject));
    }

    fn when(&mut self, happened: bool, what: impl std::fmt::Display) {
        if happened {
            self.note(what);
        }
    }

    /// Notes each item of `these` that `those` lacks.
    fn each_extra<T: PartialEq + std::fmt::Display>(
        &mut self,
        what: &str,
        these: &[T],
        those: &[T],
    ) {
        for item in these.iter().filter(|item| !those.contains(item)) {
            self.note(format_args!("{what} {item}"));
        }
    }
}
