//! The bindings as they are written, whether or not they fit a pin. `pin` and `bind` read these.

use std::collections::HashMap;

use super::binding::{self, Draft};
use super::compile::own_expressions;
use super::diagnostics::Diagnostics;
use super::folders::Folders;
use super::policies::{self, Policies};
use super::sources::Sources;
use super::{defaults, settings};
use crate::contract::InputTerms;
use crate::expression::Expression;
use crate::model::{Kind, Place};
use crate::snapshot::Bound;

pub struct Outline {
    pub bound: Bound,
    pub place: Place,
    /// How many bindings of tools come before it in its file.
    pub position: usize,
    pub terms: InputTerms,
    /// The arguments that `audit_arguments` and `restore` name.
    pub mentioned: Vec<String>,
    /// Whether it, or its file's `defaults`, says if its masks are reversible.
    pub sets_reversible: bool,
    /// Each argument that a constraint, a rule, a limit or the like names, and where that is written.
    pub guarded: Vec<(String, Place)>,
}

impl Outline {
    /// Whether callers are kept from this argument of the upstream's, as long as it is optional.
    pub fn hides(&self, name: &str) -> bool {
        let InputTerms { mapping, trusted, fixed, hidden, exposed, required, .. } = &self.terms;
        let renamed = mapping.iter().find(|(_, theirs)| *theirs == name).map(|(ours, _)| ours);
        let ours = renamed.map_or(name, String::as_str);
        trusted.iter().chain(fixed.keys()).chain(hidden).any(|it| it == name)
            || exposed.as_ref().is_some_and(|all| !all.iter().chain(required).any(|it| it == ours))
    }
}

/// Reads the outlines of a project that `load_for_pinning` accepts.
pub fn outlines(folders: &Folders) -> Vec<Outline> {
    let diagnostics = Diagnostics::default();
    let mut sources = Sources::new(folders, &diagnostics);
    let main = settings::read(&sources.settings(), folders, &diagnostics);
    let policies = policies::read(&sources.folder("policies"), &main.upstreams, &diagnostics);
    let entries = defaults::entries(&sources.folder("bindings"), &diagnostics);
    let mut counts = HashMap::new();
    let outline = |draft: &Draft| {
        let place = draft.entry.node.place.clone();
        let count = counts.entry(place.file.clone()).or_insert(0);
        let position = *count;
        *count += usize::from(draft.kind == Kind::Tool);
        let restored = draft.restore.iter().map(|(name, _)| name);
        let mentioned = draft.profile.audit_arguments.iter().chain(restored).cloned().collect();
        let sets_reversible = draft.redact.is_some_and(|redact| redact.get("reversible").is_some());
        let guarded = guarded(draft, &policies);
        Outline {
            bound: draft.bound(),
            place,
            position,
            terms: draft.terms.clone(),
            mentioned,
            sets_reversible,
            guarded,
        }
    };
    let path_rules = super::constraints::PathRules::new(folders, &main.settings, &[], true);
    binding::read_all(&entries, folders, &main, &path_rules, &diagnostics)
        .iter()
        .map(outline)
        .collect()
}

fn guarded(draft: &Draft, policies: &Policies) -> Vec<(String, Place)> {
    let terms = &draft.terms;
    let fields: [(_, Vec<_>); 6] = [
        ("constraints", terms.constraints.keys().collect()),
        ("trusted_arguments", terms.trusted.iter().collect()),
        ("fixed_arguments", terms.fixed.keys().collect()),
        ("hidden_arguments", terms.hidden.iter().collect()),
        ("required_arguments", terms.required.iter().collect()),
        ("input_mapping", terms.mapping.keys().collect()),
    ];
    let mut found = Vec::new();
    for (field, names) in fields {
        let place = |name: &String| draft.place_of(field, Some(name)).clone();
        found.extend(names.into_iter().map(|name| (name.clone(), place(name))));
    }
    let mut note = |expression: &Expression, place: &Place| {
        found.extend(expression.reads.fields_of("args").map(|name| (name.into(), place.clone())));
    };
    own_expressions(draft).for_each(|(expression, place)| note(expression, place));
    for rule in policies.rules.iter().filter(|rule| rule.selector.covers(&draft.profile)) {
        rule.guard.when.iter().for_each(|when| note(when, &rule.source_at));
    }
    for limit in policies.limits.iter().filter(|limit| limit.selector.covers(&draft.profile)) {
        limit.guard.expressions().for_each(|expression| note(expression, &limit.source_at));
    }
    found
}
