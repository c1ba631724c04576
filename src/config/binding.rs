//! Reads one binding, as far as that can be done without its pinned definition.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use super::constraints::{self, Constraints};
use super::defaults::Entry;
use super::diagnostics::Diagnostics;
use super::expressions::{self, IN_AFFECTED, IN_TRUSTED};
use super::fields::Fields;
use super::folders::Folders;
use super::inspectors;
use super::settings::MainFile;
use super::yaml::Node;
use crate::contract::InputTerms;
use crate::expression::Expression;
use crate::model::{ErrorType, Kind, Risk, SideEffect, Tier};
use crate::snapshot::{Bound, Inspector, Lint, Profile, Retry, Subject, Trusted};

const MAX_NAME_CHARACTERS: usize = 64;
/// Hosts put their own prefix before a name, and providers count the whole.
const ADVISED_NAME_CHARACTERS: usize = 40;
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;

/// A binding as it is written, before `compile.rs` joins it to its pinned definition.
pub struct Draft<'a> {
    pub entry: &'a Entry,
    pub kind: Kind,
    pub profile: Profile,
    pub version: semver::Version,
    pub requires_approval: Option<bool>,
    pub description: Option<String>,
    pub terms: InputTerms,
    pub constraints: Constraints,
    pub trusted: Vec<Trusted>,
    /// Null for `none`, which also sets the upstream's aside.
    pub output_schema: Option<Value>,
    pub error_mapping: Vec<(ErrorType, Regex)>,
    pub affected_objects: Option<Expression>,
    pub vouches_for: Vec<(String, Expression)>,
    pub retry: Retry,
    pub examples: &'a [Node],
    pub redact: Option<&'a Node>,
    pub inspectors: Vec<Arc<Inspector>>,
    pub restore: &'a [(String, Node)],
    pub accepted: Vec<Lint>,
}

impl Draft<'_> {
    pub fn bound(&self) -> Bound {
        let Profile { name, mcp_server_name, mcp_tool_name, tier, .. } = self.profile.clone();
        Bound { name, upstream: mcp_server_name, key: (self.kind, mcp_tool_name), tier }
    }

    /// Where a field of the binding, or one entry of that field, is written.
    pub fn place_of(&self, field: &str, key: Option<&str>) -> &crate::model::Place {
        let node = self.entry.node.get(field).unwrap_or(&self.entry.node);
        &key.and_then(|key| node.get(key)).unwrap_or(node).place
    }
}

pub fn read_all<'a>(
    entries: &'a [Entry],
    folders: &Folders,
    main: &MainFile,
    path_rules: &constraints::PathRules,
    diagnostics: &'a Diagnostics,
) -> Vec<Draft<'a>> {
    let drafts: Vec<_> = entries
        .iter()
        .filter_map(|entry| read(entry, folders, main, path_rules, diagnostics))
        .collect();
    let mut seen = HashMap::<&str, Vec<&Draft>>::new();
    for draft in &drafts {
        let (name, upstream) = (&draft.profile.name, &draft.profile.mcp_server_name);
        let same_name = seen.entry(name).or_default();
        if let Some(first) = same_name
            .iter()
            .find(|other| other.version == draft.version || other.kind != draft.kind)
        {
            diagnostics.defined_twice(
                "binding",
                name,
                &first.entry.node.place,
                &draft.entry.node.place,
            );
        }
        same_name.push(draft);
        if !main.upstream_names.contains(upstream) {
            let place = draft.place_of("mcp_server_name", None);
            diagnostics.unknown(place, "upstream", upstream, &main.upstream_names);
        }
    }
    drafts
}

fn read<'a>(
    entry: &'a Entry,
    folders: &Folders,
    main: &MainFile,
    path_rules: &constraints::PathRules,
    diagnostics: &'a Diagnostics,
) -> Option<Draft<'a>> {
    let mut fields = entry.node.fields(diagnostics);
    let names = read_names(entry.kind, &mut fields, diagnostics);
    let version = read_version(fields.get("internal_version"), diagnostics);
    let upstream = fields.required_text("mcp_server_name", "UPSTREAM");
    let (side_effect_level, tier) = read_tier(entry.kind, &mut fields, diagnostics);
    let requires_approval = fields.flag("requires_approval");
    let text_map = |entries: &[(String, Node)]| -> BTreeMap<String, String> {
        entries
            .iter()
            .filter_map(|(key, node)| Some((key.clone(), node.text(diagnostics)?.into())))
            .collect()
    };
    let json_map = |entries: &[(String, Node)]| {
        entries.iter().map(|(key, node)| (key.clone(), node.to_json())).collect()
    };
    let trusted = fields.entries("trusted_arguments");
    let constraints =
        constraints::read(fields.entries("constraints"), folders, path_rules, diagnostics);
    let terms = InputTerms {
        mapping: text_map(fields.entries("input_mapping")),
        trusted: trusted.iter().map(|(path, _)| path.clone()).collect(),
        declared: json_map(fields.entries("declared_arguments")),
        fixed: json_map(fields.entries("fixed_arguments")),
        hidden: fields.texts("hidden_arguments"),
        exposed: fields.allowlist("exposed_arguments").map(|node| node.texts(diagnostics)),
        required: fields.texts("required_arguments"),
        ignored: fields.texts("ignored_arguments"),
        constraints: constraints.keywords.clone(),
        descriptions: text_map(fields.entries("argument_descriptions")),
    };
    let trusted = trusted.iter().filter_map(|(path, node)| {
        Some(Trusted {
            path: path.clone(),
            expression: expressions::read(node, IN_TRUSTED, diagnostics)?,
        })
    });
    let trusted = trusted.collect();
    let cost = fields.get("cost").and_then(|node| node.amount(diagnostics)).unwrap_or_default();
    let (kind, name, their_name) =
        names.clone().unwrap_or((entry.kind, String::new(), String::new()));
    let profile = Profile {
        name,
        internal_version: version.to_string(),
        mcp_server_name: upstream.clone().unwrap_or_default(),
        mcp_tool_name: their_name,
        input_mapping: terms.mapping.clone(),
        output_mapping: text_map(fields.entries("output_mapping")),
        allowed_roles: fields.texts("allowed_roles"),
        allowed_callers: fields.texts("allowed_callers"),
        side_effect_level,
        tier,
        risk_level: fields.choice("risk_level", Risk::NAMES).unwrap_or(tier.default_risk()),
        requires_approval: requires_approval.unwrap_or(tier.needs_approval_by_default()),
        hidden_until_approved: fields.flag("hidden_until_approved").unwrap_or(false),
        owner_team: fields.text("owner_team"),
        tier_reason: fields.text("tier_reason"),
        tags: fields.texts("tags"),
        data_classification: fields.text("data_classification"),
        labels: fields.texts("labels"),
        untrusted_output: fields.flag("untrusted_output").unwrap_or(false),
        elicitation: fields.flag("elicitation").unwrap_or(false),
        deprecated: fields.flag("deprecated").unwrap_or(false),
        audit_arguments: fields.texts("audit_arguments"),
        idempotency_required: fields.flag("idempotency_required").unwrap_or(false),
        cost: cost.to_string().parse().unwrap_or_default(),
    };
    if let Some(place) = fields.place_of("allowed_callers")
        && profile.allowed_callers.is_empty()
        && !profile.allowed_roles.is_empty()
    {
        let message =
            "`allowed_callers` is empty, so every caller with one of the roles is allowed";
        diagnostics.warning(place, message, "name the callers, or remove the key");
    }
    let draft = Draft {
        entry,
        kind,
        profile,
        version,
        requires_approval,
        description: fields.text("description"),
        terms,
        constraints,
        trusted,
        output_schema: fields.get("output_schema").map(|it| read_output_schema(it, diagnostics)),
        error_mapping: fields
            .entries("error_mapping")
            .iter()
            .flat_map(|entry| read_patterns(entry, diagnostics))
            .collect(),
        affected_objects: fields
            .get("affected_objects")
            .and_then(|node| expressions::read(node, IN_AFFECTED, diagnostics)),
        vouches_for: super::vouching::read_sources(fields.entries("vouches_for"), diagnostics),
        retry: read_retry(&mut fields, diagnostics),
        examples: fields.items("examples"),
        redact: fields.get("redact"),
        inspectors: inspectors::named(fields.items("inspect"), &main.inspectors, diagnostics),
        restore: fields.entries("restore"),
        accepted: super::accepted_warnings::read(&mut fields, Subject::Binding, diagnostics),
    };
    (names.is_some() && upstream.is_some()).then_some(draft)
}

/// Returns the kind, the name that callers use, and the upstream's name.
fn read_names(
    kind: Kind,
    fields: &mut Fields,
    diagnostics: &Diagnostics,
) -> Option<(Kind, String, String)> {
    let ours = fields
        .require(if kind == Kind::Tool { "internal_tool_name" } else { "name" }, "cases_search");
    let name = ours.and_then(|node| read_name(node, diagnostics));
    let (kind, theirs) = match kind {
        Kind::Tool => (kind, fields.required_text("mcp_tool_name", "search")),
        Kind::Prompt => (kind, fields.text("mcp_prompt_name").or(name.clone())),
        Kind::Resource | Kind::Template => {
            match (fields.text("uri"), fields.text("uri_template")) {
                (Some(uri), None) => (Kind::Resource, Some(uri)),
                (None, Some(template)) => (Kind::Template, Some(template)),
                _ => {
                    let help = "give one of them, as `toolbound discover` shows it";
                    diagnostics.error(
                        fields.place,
                        "a resource has either `uri` or `uri_template`",
                        help,
                    );
                    (kind, None)
                }
            }
        }
    };
    Some((kind, name?, theirs?))
}

fn read_name(node: &Node, diagnostics: &Diagnostics) -> Option<String> {
    let name = node.text(diagnostics)?;
    let allowed =
        |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '-');
    if name.is_empty() || name.len() > MAX_NAME_CHARACTERS || !name.chars().all(allowed) {
        let help = format!("use up to {MAX_NAME_CHARACTERS} letters, digits, `_` and `-`");
        diagnostics.error(
            &node.place,
            format!("model providers would refuse the name `{name}`"),
            help,
        );
    } else if name.len() > ADVISED_NAME_CHARACTERS {
        let help = format!("keep it within {ADVISED_NAME_CHARACTERS} characters");
        diagnostics.warning(
            &node.place,
            format!("`{name}` may be too long once a host adds its prefix"),
            help,
        );
    }
    Some(name.to_owned())
}

/// `2` and `v2.1` read as 2.0.0 and 2.1.0.
fn read_version(node: Option<&Node>, diagnostics: &Diagnostics) -> semver::Version {
    let version = node.and_then(|node| {
        let text = node.text(diagnostics)?.trim_start_matches(['v', 'V']);
        let version =
            ["", ".0", ".0.0"].iter().find_map(|rest| format!("{text}{rest}").parse().ok());
        version.or_else(|| {
            diagnostics.reject(&node.place, "this is not a version", "write it like 1.0.0")
        })
    });
    version.unwrap_or(semver::Version::new(1, 0, 0))
}

fn read_tier(kind: Kind, fields: &mut Fields, diagnostics: &Diagnostics) -> (SideEffect, Tier) {
    let level = match kind {
        Kind::Tool => fields.require("side_effect_level", "read"),
        _ => fields.get("side_effect_level"),
    };
    let level = level
        .and_then(|node| node.choice(SideEffect::NAMES, diagnostics))
        .unwrap_or(SideEffect::Read);
    let lowest = level.lowest_tier();
    let Some(node) = fields.get("tier") else { return (level, lowest) };
    let tier = node.choice(Tier::NAMES, diagnostics).unwrap_or(lowest);
    if tier < lowest {
        let message = format!("tier `{tier}` is lower than `side_effect_level: {level}` allows");
        diagnostics.error(
            &node.place,
            message,
            format!("write `{lowest}` or higher, or remove `tier`"),
        );
    }
    (level, tier)
}

fn read_output_schema(node: &Node, diagnostics: &Diagnostics) -> Value {
    match node.to_json() {
        schema @ Value::Object(_) => schema,
        Value::String(word) if word.eq_ignore_ascii_case("none") => Value::Null,
        _ => {
            let help = "write a JSON Schema, or `none` to leave results unchecked";
            node.mismatch("a schema or `none`", help, diagnostics).unwrap_or_default()
        }
    }
}

fn read_patterns(
    (name, node): &(String, Node),
    diagnostics: &Diagnostics,
) -> Vec<(ErrorType, Regex)> {
    let Some(error_type) = diagnostics.choose(&node.place, "error type", name, ErrorType::NAMES)
    else {
        return Vec::new();
    };
    let compile = |pattern: &String| {
        let help = "write a regular expression, with `\\` before a literal `(`, `[` or `*`";
        Regex::new(pattern)
            .inspect_err(|error| diagnostics.error(&node.place, error.to_string(), help))
            .ok()
    };
    node.texts(diagnostics)
        .iter()
        .filter_map(compile)
        .map(|pattern| (error_type, pattern))
        .collect()
}

fn read_retry(fields: &mut Fields, diagnostics: &Diagnostics) -> Retry {
    let timeout = fields.get("timeout_seconds").and_then(|node| {
        let seconds = node
            .text(diagnostics)?
            .parse()
            .ok()
            .filter(|n| (0.001..=MAX_TIMEOUT_SECONDS).contains(n));
        let help =
            format!("write a number above zero and up to {MAX_TIMEOUT_SECONDS}, with no unit");
        seconds.or_else(|| node.mismatch("a number of seconds", &help, diagnostics))
    });
    let error_types = fields.get("retryable_error_types").map(|list| {
        list.items().iter().filter_map(|node| node.choice(ErrorType::NAMES, diagnostics)).collect()
    });
    let transient = || vec![ErrorType::Timeout, ErrorType::Unavailable, ErrorType::RateLimited];
    Retry {
        timeout: Duration::from_secs_f64(timeout.unwrap_or(30.0)),
        max_retries: fields.integer("max_retries", 0..=20).unwrap_or(0),
        backoff: Duration::from_millis(
            fields.integer("retry_backoff_ms", 0..=600_000).unwrap_or(200),
        ),
        error_types: error_types.unwrap_or_else(transient),
        idempotency_window: fields.period("idempotency_window").unwrap_or(Duration::from_secs(600)),
    }
}
