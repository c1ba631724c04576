//! Compares what upstreams offer with the lock, and makes the next lock.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;

use crate::catalog::{Definition, Key, Launch, Lock, Offer, Pinned, difference};
use crate::model::text::nearest;
use crate::model::{Kind, named};
use crate::snapshot::Snapshot;
use crate::store::Store;
use crate::upstream;

const SIDE_BY_SIDE: usize = 16;

pub type Offers = BTreeMap<String, Result<Offer, String>>;

named! {
    pub enum State {
        Bound = "bound",
        Unbound = "unbound",
        Drifted = "drifted",
    }
}

#[derive(Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub name: String,
    pub state: State,
    pub pinned: bool,
    /// False for something bound that the upstream does not list.
    pub offered: bool,
    pub bindings: Vec<String>,
    pub invisible_characters: bool,
    pub description: Option<String>,
}

named! {
    pub enum ChangeKind {
        Added = "added",
        Changed = "changed",
        Removed = "removed",
        /// Bound, and not offered by the upstream.
        Missing = "missing",
    }
}

#[derive(Serialize)]
pub struct Change {
    pub upstream: String,
    /// `tool get_case`, or `command or URL`.
    pub subject: String,
    pub change: ChangeKind,
    pub difference: String,
    pub invisible_characters: bool,
}

pub struct Repin<'a> {
    snapshot: &'a Snapshot,
    /// Accept the live definitions beside the old ones.
    add: bool,
    pub lock: Lock,
    pub changes: Vec<Change>,
}

pub async fn discover(snapshot: &Snapshot, only: Option<&str>) -> anyhow::Result<Offers> {
    if let Some(name) = only.filter(|name| !snapshot.upstreams.contains_key(*name)) {
        let meant = nearest(name, snapshot.upstreams.keys().map(String::as_str));
        anyhow::bail!(
            "there is no upstream `{name}`{}",
            meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default()
        );
    }
    let specs: Vec<_> = snapshot
        .upstreams
        .values()
        .filter(|spec| only.is_none_or(|name| name == spec.name))
        .collect();
    let store = specs
        .iter()
        .any(|spec| spec.needs_store())
        .then(|| Store::open(&snapshot.settings.store))
        .transpose()?;
    let offers = stream::iter(specs).map(async |spec| {
        let offer = upstream::discover(spec, store.as_ref()).await;
        (spec.name.clone(), offer.and_then(|offer| with_all_bound(snapshot, &spec.name, offer)))
    });
    Ok(offers.buffer_unordered(SIDE_BY_SIDE).collect().await)
}

/// A list that failed says nothing of what is bound from it, so it must not read as drift.
fn with_all_bound(snapshot: &Snapshot, upstream: &str, offer: Offer) -> Result<Offer, String> {
    let mut bound = snapshot.bound_to(upstream);
    let failed = bound.find_map(|bound| offer.unlisted.get(&bound.key.0)).cloned();
    failed.map_or(Ok(offer), Err)
}

pub fn findings(snapshot: &Snapshot, upstream: &str, offer: &Offer) -> Vec<Finding> {
    let bound: Vec<_> = snapshot.bound_to(upstream).collect();
    let keys: BTreeSet<_> =
        offer.definitions.keys().chain(bound.iter().map(|bound| &bound.key)).collect();
    let finding = |key: &Key| {
        let (live, accepted) = (offer.definitions.get(key), snapshot.lock.accepted(upstream, key));
        let bindings: BTreeSet<_> = bound
            .iter()
            .filter(|bound| bound.key == *key)
            .map(|bound| bound.name.clone())
            .collect();
        let state = match live {
            _ if bindings.is_empty() => State::Unbound,
            Some(live) if accepted.is_empty() || accepted.contains(live) => State::Bound,
            _ => State::Drifted,
        };
        Finding {
            kind: key.0,
            name: key.1.clone(),
            state,
            pinned: !accepted.is_empty(),
            offered: live.is_some(),
            bindings: Vec::from_iter(bindings),
            invisible_characters: live.is_some_and(Definition::has_invisible_characters),
            description: live.and_then(|live| live.body["description"].as_str()).map(Into::into),
        }
    };
    keys.into_iter().map(finding).collect()
}

impl<'a> Repin<'a> {
    pub fn new(snapshot: &'a Snapshot, add: bool) -> Self {
        Self { snapshot, add, lock: Lock::clone(&snapshot.lock), changes: Vec::new() }
    }

    pub fn drop_removed_upstreams(&mut self) {
        for name in self
            .snapshot
            .lock
            .upstreams
            .keys()
            .filter(|name| !self.snapshot.upstreams.contains_key(*name))
        {
            self.lock.upstreams.remove(name);
            self.note(name, "upstream".into(), ChangeKind::Removed, String::new(), None);
        }
    }

    /// With `only`, the upstream's or our name of one tool; the others keep their pins.
    pub fn upstream(
        &mut self,
        name: &str,
        launch: &Launch,
        offer: &Offer,
        only: Option<&str>,
    ) -> anyhow::Result<()> {
        let bound = self.snapshot.bound_to(name);
        let chosen =
            bound.filter(|bound| only.is_none_or(|only| only == bound.key.1 || only == bound.name));
        let keys: BTreeSet<_> = chosen.map(|bound| &bound.key).collect();
        if let (Some(only), true) = (only, keys.is_empty()) {
            anyhow::bail!("no binding fronts `{only}` of {name}; only what is bound is pinned");
        }
        let mut pinned = self.lock.upstreams.remove(name).unwrap_or_default();
        self.launch(name, &mut pinned, launch);
        for key in &keys {
            self.definition(name, &mut pinned, key, offer.definitions.get(key));
        }
        if only.is_none() {
            for ((kind, theirs), _) in
                pinned.definitions.extract_if(.., |key, _| !keys.contains(key))
            {
                self.note(
                    name,
                    format!("{kind} {theirs}"),
                    ChangeKind::Removed,
                    String::new(),
                    None,
                );
            }
        }
        self.lock.upstreams.insert(name.to_owned(), pinned);
        Ok(())
    }

    fn launch(&mut self, upstream: &str, pinned: &mut Pinned, launch: &Launch) {
        if !pinned.accepts_launch(launch) {
            let old = pinned.launches.first().map(|old| json!(old.shown));
            let change = if old.is_some() { ChangeKind::Changed } else { ChangeKind::Added };
            self.note(
                upstream,
                "command or URL".into(),
                change,
                difference(old.as_ref(), Some(&json!(launch.shown))),
                None,
            );
            pinned.launches.push(launch.clone());
        }
        pinned.launches.retain(|accepted| self.add || accepted.sha256 == launch.sha256);
    }

    /// A tool that has vanished keeps its pin: its binding still names what was reviewed.
    fn definition(
        &mut self,
        upstream: &str,
        pinned: &mut Pinned,
        key: &Key,
        live: Option<&Definition>,
    ) {
        let subject = format!("{} {}", key.0, key.1);
        let Some(live) = live else {
            return self.note(upstream, subject, ChangeKind::Missing, String::new(), None);
        };
        let accepted = pinned.definitions.entry(key.clone()).or_default();
        if !accepted.contains(live) {
            let old = accepted.first().map(|old| &old.body);
            let change = if old.is_some() { ChangeKind::Changed } else { ChangeKind::Added };
            self.note(upstream, subject, change, difference(old, Some(&live.body)), Some(live));
            accepted.push(live.clone());
        }
        accepted.retain(|definition| self.add || definition == live);
    }

    fn note(
        &mut self,
        upstream: &str,
        subject: String,
        change: ChangeKind,
        difference: String,
        live: Option<&Definition>,
    ) {
        let invisible_characters = live.is_some_and(Definition::has_invisible_characters);
        self.changes.push(Change {
            upstream: upstream.to_owned(),
            subject,
            change,
            difference,
            invisible_characters,
        });
    }
}
