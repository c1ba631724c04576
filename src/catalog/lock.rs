//! `toolbound.lock`: the launch commands and definitions that were reviewed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Definition, Drift, Key, Launch, Offer, difference};
use crate::model::Kind;
use crate::model::text::printable_json;

pub const LOCK_FILE: &str = "toolbound.lock";
/// The newest format of the lock. Format 1 has no `env`.
const FORMAT: u32 = 2;

/// The reviewed definitions, by upstream.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lock {
    pub upstreams: BTreeMap<String, Pinned>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pinned {
    pub launches: Vec<Launch>,
    /// The accepted versions of each definition. The first is the one that is published.
    pub definitions: BTreeMap<Key, Vec<Definition>>,
}

impl Pinned {
    pub fn accepts_launch(&self, launch: &Launch) -> bool {
        self.launches.iter().any(|accepted| accepted.accepts(launch))
    }

    /// Whether this command would be accepted with any `env`.
    pub fn leaves_env_open(&self, launch: &Launch) -> bool {
        launch.env.is_some()
            && self.launches.iter().any(|pin| pin.same_command(launch) && pin.env.is_none())
    }

    pub fn has_kind(&self, kind: Kind) -> bool {
        self.definitions.keys().any(|(pinned, _)| *pinned == kind)
    }

    /// The pinned definitions that `offer` lacks or has changed.
    pub fn drift(&self, offer: &Offer, forgive_text: bool) -> Vec<Drift> {
        let drifted = |(key, accepted): (&Key, &Vec<Definition>)| {
            let live = offer.definitions.get(key);
            let matches = |live: &Definition| {
                accepted.iter().any(|pinned| {
                    pinned == live || (forgive_text && pinned.same_but_for_text(live))
                })
            };
            (!live.is_some_and(matches)).then(|| Drift {
                kind: key.0,
                name: key.1.clone(),
                live_hash: live.map(|live| live.standard_hash.clone()),
                text_only: live
                    .is_some_and(|live| accepted.iter().any(|it| it.same_but_for_text(live))),
                bound_as: Vec::new(),
                difference: difference(
                    accepted.first().map(|pinned| &pinned.body),
                    live.map(|live| &live.body),
                ),
            })
        };
        self.definitions.iter().filter_map(drifted).collect()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LockFile<T> {
    format: u32,
    upstreams: BTreeMap<String, T>,
}

#[derive(Serialize, Deserialize)]
struct PinnedFile {
    launches: Vec<Launch>,
    #[serde(flatten)]
    definitions: BTreeMap<Kind, BTreeMap<String, Vec<Value>>>,
}

impl Lock {
    /// Reads the lock's text. An error has a line number and a message.
    /// The definitions of an upstream that is not wanted are skipped, since reading them takes time.
    pub fn parse(text: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Self, (u64, String)> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        #[derive(Deserialize)]
        struct OnlyLaunches {
            launches: Vec<Launch>,
        }
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let located = |error: serde_json::Error| (error.line() as u64, error.to_string());
        let Header { format } = serde_json::from_str(text).map_err(located)?;
        if !(1..=FORMAT).contains(&format) {
            return Err((
                1,
                format!("it has format {format}, and this toolbound reads 1 to {FORMAT}"),
            ));
        }
        let file: LockFile<&RawValue> = serde_json::from_str(text).map_err(located)?;
        // Only a parse of the whole text tells an error's line.
        let located = |error| {
            located(serde_json::from_str::<LockFile<PinnedFile>>(text).err().unwrap_or(error))
        };
        let mut lock = Self::default();
        for (upstream, entry) in file.upstreams {
            let PinnedFile { launches, definitions } = match is_wanted(&upstream) {
                true => serde_json::from_str(entry.get()).map_err(located)?,
                false => {
                    let OnlyLaunches { launches } =
                        serde_json::from_str(entry.get()).map_err(located)?;
                    PinnedFile { launches, definitions: BTreeMap::new() }
                }
            };
            let mut pinned = Pinned { launches, definitions: BTreeMap::new() };
            for (kind, by_name) in definitions {
                for body in by_name.into_values().flatten() {
                    let definition = Definition::new(kind, body).map_err(|why| (1, why))?;
                    pinned.definitions.entry(definition.key()).or_default().push(definition);
                }
            }
            lock.upstreams.insert(upstream, pinned);
        }
        Ok(lock)
    }

    /// Writes the lock in a stable order, with invisible characters escaped for a diff to show.
    pub fn render(&self) -> String {
        let entry = |(upstream, pinned): (&String, &Pinned)| {
            let mut definitions = BTreeMap::<_, BTreeMap<_, _>>::new();
            for ((kind, name), accepted) in &pinned.definitions {
                let bodies = accepted.iter().map(|definition| definition.body.clone()).collect();
                definitions.entry(*kind).or_default().insert(name.clone(), bodies);
            }
            (upstream.clone(), PinnedFile { launches: pinned.launches.clone(), definitions })
        };
        // The lowest format that fits keeps the lock readable for the most releases.
        let mut launches = self.upstreams.values().flat_map(|pinned| &pinned.launches);
        let format = if launches.any(|launch| launch.env.is_some()) { FORMAT } else { 1 };
        let file = LockFile { format, upstreams: self.upstreams.iter().map(entry).collect() };
        printable_json(&format!("{:#}\n", serde_json::json!(file))).into_owned()
    }

    pub fn accepts_launch(&self, upstream: &str, launch: &Launch) -> bool {
        self.upstreams.get(upstream).is_some_and(|pinned| pinned.accepts_launch(launch))
    }

    pub fn accepted(&self, upstream: &str, key: &Key) -> &[Definition] {
        let accepted = self.upstreams.get(upstream).and_then(|pinned| pinned.definitions.get(key));
        accepted.map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unwanted_upstream_keeps_only_its_launches_and_an_error_has_its_line_in_the_file() {
        let entry = r#"{"launches": [], "tool": {"a": [{"name": "a", "inputSchema": {}}]}}"#;
        let text =
            format!("{{\"format\": 1, \"upstreams\": {{\n\"x\": {entry},\n\"y\": {entry}}}}}");
        let lock = Lock::parse(&text, |name| name == "x").unwrap();
        assert_eq!(["x", "y"].map(|name| lock.upstreams[name].definitions.len()), [1, 0]);
        for is_wanted in [true, false] {
            let (line, _) = Lock::parse(&text.replace("[]", "7"), |_| is_wanted).unwrap_err();
            assert_eq!(line, 2);
        }
    }
}
