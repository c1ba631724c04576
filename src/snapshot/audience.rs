//! Which bindings name which callers and roles, so that a list reads only those.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Binding;
use crate::model::Caller;

/// The numbers are places in `names`, which is in order.
pub struct Audiences {
    names: Vec<String>,
    by_caller: HashMap<String, Vec<usize>>,
    by_role: HashMap<String, Vec<usize>>,
}

impl Audiences {
    pub fn of(bindings: &BTreeMap<String, Vec<Arc<Binding>>>) -> Self {
        let (mut by_caller, mut by_role) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (place, versions) in bindings.values().enumerate() {
            for profile in versions.iter().map(|binding| &binding.profile) {
                // One that names both asks for both, so either finds it.
                let (index, names) = match &profile.allowed_callers[..] {
                    [] => (&mut by_role, &profile.allowed_roles[..]),
                    callers => (&mut by_caller, callers),
                };
                names.iter().for_each(|name| index.entry(name.clone()).or_default().push(place));
            }
        }
        Self { names: bindings.keys().cloned().collect(), by_caller, by_role }
    }

    /// At least every binding that names this caller.
    pub fn naming(&self, caller: &Caller) -> Vec<&String> {
        let by_role = caller.roles.iter().filter_map(|role| self.by_role.get(role));
        let mut places: Vec<_> = by_role.chain(self.by_caller.get(&caller.id)).flatten().collect();
        places.sort();
        places.dedup();
        places.into_iter().map(|place| &self.names[*place]).collect()
    }
}
