//! Compiles the project's files into a `Snapshot`, or reports everything that is wrong with them.
//!
//! The module reads files and environment variables, and writes nothing. Start with
//! `compile_project` here; `fields.rs` has the helpers with which each key is read.

mod accepted_warnings;
mod audit;
mod binding;
mod command;
mod compile;
mod constraints;
mod coverage;
mod default_arguments;
mod defaults;
mod diagnostics;
pub mod expand;
mod expressions;
mod fields;
mod file_kind;
mod folders;
mod guarantees;
mod guards;
mod host;
mod inspectors;
mod issuers;
mod listeners;
mod misfits;
mod notify;
mod outline;
mod policies;
mod policy_tests;
mod principals;
mod published;
mod real_path;
mod redaction;
mod references;
mod restore;
mod secret_files;
mod settings;
mod sources;
mod store;
mod upstreams;
mod vouching;
mod walk;
mod yaml;

use std::path::PathBuf;
use std::sync::Arc;

pub use diagnostics::{Diagnostic, Severity};
pub use fields::parse_duration;
pub use file_kind::FileKind;
pub use folders::Folders;
pub use outline::{Outline, outlines};
pub use real_path::real_path;
pub use sources::FileStamps;
pub use store::DEFAULT_STORE;
pub use upstreams::OWN_HEADERS;
pub use walk::walk;

use self::diagnostics::Diagnostics;
use self::misfits::OnMisfit;
use self::sources::Sources;
use crate::catalog::{LOCK_FILE, Lock};
use crate::expression::Constants;
use crate::model::{Kind, Place};
use crate::snapshot::issuer::Issuer;
use crate::snapshot::{
    Audiences, CallerMatches, Masks, OperatorEntry, Snapshot, StoreLocation, Vouching,
};
use crate::vouch::Globs;

pub struct Loaded {
    pub snapshot: Snapshot,
    pub warnings: Vec<Diagnostic>,
}

/// Every error in the files, and then every warning.
#[derive(Debug)]
pub struct Invalid(pub Vec<Diagnostic>);

/// Loads the files for `check` and `test`, to which a disabled binding is an error.
pub fn load(folders: &Folders) -> Result<Loaded, Invalid> {
    compile_project(folders, None, Compile::All(OnMisfit::Fail), |_| Vec::new())
}

/// Loads the files as a starting proxy does: a disabled binding is a warning, and is in
/// [`Snapshot::disabled`].
pub fn load_for_serving(folders: &Folders) -> Result<Loaded, Invalid> {
    compile_project(folders, None, Compile::All(OnMisfit::Warn), |_| Vec::new())
}

/// As [`load_for_serving`], but of the bindings only those of a host's own tools are compiled. Every
/// file is still read and checked.
pub fn load_for_hook(folders: &Folders) -> Result<Loaded, Invalid> {
    compile_project(folders, None, Compile::HostTools, |_| Vec::new())
}

/// As [`load_for_serving`], with `lock` in place of the project's own.
pub fn load_against(folders: &Folders, lock: Lock) -> Result<Loaded, Invalid> {
    compile_project(folders, Some(lock), Compile::All(OnMisfit::Warn), |_| Vec::new())
}

/// Loads the files for a running proxy. Settings that need a restart keep their running values,
/// and the names of those that changed in the files are returned too. An edit that would disable a
/// working tool is an error.
pub fn reload(folders: &Folders, running: &Snapshot) -> Result<(Loaded, Vec<String>), Invalid> {
    let mut needs_restart = Vec::new();
    let loaded =
        compile_project(folders, None, Compile::All(OnMisfit::Protect(running)), |main| {
            let used_after_restart = main.store_and_tls_files();
            needs_restart = main.keep_running_values(running);
            used_after_restart
        })?;
    Ok((loaded, needs_restart))
}

/// Loads the files for `discover` and `pin`, without compiling the bindings: one that does not fit
/// the old lock must not stop a new lock from being written.
pub fn load_for_pinning(folders: &Folders) -> Result<Loaded, Invalid> {
    compile_project(folders, None, Compile::Nothing, |_| Vec::new())
}

/// Reads only `store`, so that a kill works whatever else is wrong with the files.
pub fn store_location(folders: &Folders) -> Result<StoreLocation, Invalid> {
    let diagnostics = Diagnostics::default();
    let root = Sources::new(folders, &diagnostics).store_setting();
    let location = store::read(root.get("store"), folders, &diagnostics);
    finish(diagnostics).map(|_| location)
}

/// Reads only the operators. Errors elsewhere in the policies are ignored, but an unreadable file
/// is an error, since it might define the only operator.
pub fn operators(folders: &Folders) -> Result<Vec<OperatorEntry>, Invalid> {
    let diagnostics = Diagnostics::default();
    let mut principals = principals::Principals::default();
    for document in Sources::new(folders, &diagnostics).folder("policies") {
        let entries = document.get("operators").map(|node| node.entries(&diagnostics));
        principals.read_operators(entries.unwrap_or_default(), &diagnostics);
    }
    finish(diagnostics).map(|_| principals.operators)
}

/// The issuers that can be read, for an operator who signs in by token.
pub fn issuers(folders: &Folders) -> Vec<Arc<Issuer>> {
    let diagnostics = Diagnostics::default();
    let root = Sources::new(folders, &diagnostics).settings();
    root.get("issuers")
        .map(|node| issuers::read_issuers(node, folders, &diagnostics))
        .unwrap_or_default()
}

/// Which bindings are joined to their pinned definitions, which is most of the time that a load takes.
#[derive(Clone, Copy)]
enum Compile<'a> {
    All(OnMisfit<'a>),
    HostTools,
    Nothing,
}

/// `adjust` may change the settings, and gives further files that no tool may reach.
fn compile_project(
    folders: &Folders,
    lock: Option<Lock>,
    compile: Compile,
    adjust: impl FnOnce(&mut settings::MainFile) -> Vec<PathBuf>,
) -> Result<Loaded, Invalid> {
    let diagnostics = Diagnostics::default();
    let mut sources = Sources::new(folders, &diagnostics);
    let root = sources.settings();
    let mut main = settings::read(&root, folders, &diagnostics);
    let mut own_files = adjust(&mut main);
    let is_for_hook = matches!(compile, Compile::HostTools);
    let is_wanted =
        |name: &str| !is_for_hook || main.upstreams.get(name).is_some_and(|spec| spec.is_hooks());
    let lock = Arc::new(lock.unwrap_or_else(|| read_lock(&mut sources, is_wanted, &diagnostics)));
    let policy_files = sources.folder("policies");
    let mut policies = policies::read(&policy_files, &main.upstreams, &diagnostics);
    for test in &mut policies.tests {
        policy_tests::expand_workspace(&mut test.arguments, &folders.workspace);
    }
    let errors_before = diagnostics.error_count();
    let binding_files = sources.folder("bindings");
    let all_parsed = diagnostics.error_count() == errors_before;
    let entries = defaults::entries(&binding_files, &diagnostics);
    own_files.extend(sources::links(folders).into_iter().chain(main.named_files(&root, folders)));
    own_files.extend(host::own_files(&main, folders));
    let path_rules = constraints::PathRules::new(folders, &main.settings, &own_files, is_for_hook);
    let drafts = binding::read_all(&entries, folders, &main, &path_rules, &diagnostics);

    references::check(&root, &main, &policies, &drafts, &diagnostics);
    // If a file of bindings did not parse, the rules for its tools would seem to cover nothing.
    if all_parsed {
        references::check_guards(&policies, &drafts, &diagnostics);
        vouching::check_kinds(&policies, &drafts, &diagnostics);
    }
    let bound = drafts.iter().map(binding::Draft::bound).collect();
    let masks = is_for_hook.then(|| host::masks(&drafts, policies.reversible));
    let bindings = match compile {
        Compile::Nothing => Default::default(),
        _ => compile::compile_all(drafts, is_for_hook, &main, &policies, &lock, &diagnostics),
    };

    main.settings.run_memory = policies.run_memory.unwrap_or(main.settings.run_memory);
    let documents =
        bindings.values().flatten().filter(|binding| binding.definition.kind != Kind::Tool);
    let snapshot = Snapshot {
        revision: sources.revision(),
        constants: Constants::new(&policies.data, &main.settings.environment),
        settings: main.settings,
        listeners: main.listeners,
        issuers: main.issuers,
        upstreams: main.upstreams,
        lock,
        bound,
        documents: documents.cloned().collect(),
        audiences: Audiences::of(&bindings),
        masks: masks.unwrap_or_else(|| Masks::of(bindings.values().flatten())),
        vouching: Vouching::of(Globs::new(&policies.vouched), bindings.values().flatten()),
        bindings,
        caller_keys: policies.principals.caller_keys(),
        caller_matches: CallerMatches::of(&policies.principals.callers),
        operators: policies.principals.operators_with_callers(),
        callers: policies.principals.callers,
        rules: policies.rules.into_iter().map(|rule| rule.guard).collect(),
        limits: policies.limits.into_iter().map(|limit| limit.guard).collect(),
        suspensions: policies.suspensions,
        tests: policies.tests,
        guarantees: policies.guarantees.into_iter().map(Into::into).collect(),
        data: policies.data,
    };
    if let Compile::All(on_misfit) = compile {
        misfits::report(&snapshot, on_misfit, &diagnostics);
        notify::check(&snapshot, &diagnostics);
    }
    finish(diagnostics).map(|warnings| Loaded { snapshot, warnings })
}

fn read_lock(
    sources: &mut Sources,
    is_wanted: impl Fn(&str) -> bool,
    diagnostics: &Diagnostics,
) -> Lock {
    Lock::parse(&sources.lock(), is_wanted).unwrap_or_else(|(line, why)| {
        diagnostics.error(
            &Place { file: LOCK_FILE.into(), line },
            format!("the lock cannot be read: {why}"),
            "restore it from version control, or delete it and run `toolbound pin`",
        );
        Lock::default()
    })
}

fn finish(diagnostics: Diagnostics) -> Result<Vec<Diagnostic>, Invalid> {
    let failed = diagnostics.error_count() > 0;
    let all = diagnostics.into_sorted();
    if failed { Err(Invalid(all)) } else { Ok(all) }
}

impl std::fmt::Display for Invalid {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let errors = self.0.iter().filter(|found| found.severity == Severity::Error);
        formatter.write_str(&errors.map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Invalid {}
