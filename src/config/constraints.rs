//! A binding's `constraints`. `read` chooses the reader for each keyword.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use super::diagnostics::Diagnostics;
use super::expressions::{self, IN_GUARDS};
use super::folders::Folders;
use super::yaml::Node;
use crate::constraint::paths::PathRule;
use crate::constraint::sql::{Dialect, SqlRule, StatementKind};
use crate::constraint::urls::UrlRule;
use crate::model::Object;
use crate::snapshot::{Constraint, Settings};

#[derive(Default)]
pub struct Constraints {
    /// The JSON Schema keywords of every constrained argument, even where there are none.
    pub keywords: BTreeMap<String, Object>,
    pub rules: Vec<(String, Constraint)>,
}

pub fn read(
    entries: &[(String, Node)],
    folders: &Folders,
    path_rules: &PathRules,
    diagnostics: &Diagnostics,
) -> Constraints {
    let mut constraints = Constraints::default();
    for (argument, node) in entries {
        let keywords = constraints.keywords.entry(argument.clone()).or_default();
        if node.entries(diagnostics).is_empty() {
            diagnostics.error(
                &node.place,
                "this constraint is empty",
                "add a keyword such as `maximum: 50`",
            );
        }
        for (keyword, node) in node.entries(diagnostics) {
            let rule = match keyword.as_str() {
                "paths" => read_paths(node, folders, path_rules, diagnostics),
                "command" => {
                    let paths = |node: &Node| read_paths(node, folders, path_rules, diagnostics);
                    super::command::read(node, paths, diagnostics)
                }
                "sql" => read_sql(node, diagnostics),
                "urls" => read_urls(node, diagnostics),
                _ => {
                    keywords.insert(keyword.clone(), node.to_json());
                    None
                }
            };
            constraints.rules.extend(rule.map(|rule| (argument.clone(), rule)));
        }
    }
    // A folder that another path is relative to is resolved before it is used.
    constraints.rules.sort_by_key(|(_, rule)| rule.relative_to().is_some());
    constraints
}

/// Compiles each distinct `paths` rule once, since the tools of a server mostly share one.
pub struct PathRules {
    /// The paths that no argument may name, since a model could rewrite its own policy through them.
    protected: Arc<[PathBuf]>,
    compiled: RefCell<HashMap<WithinAndDeny, Result<PathRule, String>>>,
    /// Leaves each rule's patterns to be compiled when they are used, as a hook does.
    is_lazy: bool,
}

type WithinAndDeny = (Vec<PathBuf>, Vec<String>);

impl PathRules {
    pub fn new(
        folders: &Folders,
        settings: &Settings,
        own_files: &[PathBuf],
        is_lazy: bool,
    ) -> Self {
        let mut paths = vec![folders.config_file.clone(), folders.lock_file()];
        paths.extend(["bindings", "policies", ".toolbound"].map(|name| folders.project.join(name)));
        paths.extend(settings.audit.retention.iter().map(|retention| retention.archive.clone()));
        paths.extend(settings.audit.checkpoints.iter().map(|checkpoints| checkpoints.file.clone()));
        paths.extend_from_slice(own_files);
        Self { protected: paths.into(), compiled: RefCell::default(), is_lazy }
    }

    fn compile(&self, within: Vec<PathBuf>, deny: Vec<String>) -> Result<PathRule, String> {
        let new = |(within, deny): &WithinAndDeny| {
            let rule = PathRule::new(within.clone(), deny, self.protected.clone())?;
            if !self.is_lazy {
                rule.compile().map_err(String::clone)?;
            }
            Ok(rule)
        };
        self.compiled.borrow_mut().entry((within, deny)).or_insert_with_key(new).clone()
    }
}

fn read_paths(
    node: &Node,
    folders: &Folders,
    path_rules: &PathRules,
    diagnostics: &Diagnostics,
) -> Option<Constraint> {
    let mut fields = node.fields(diagnostics);
    let within =
        fields.require("within", "[\"{{workspace}}\"]").map(|node| node.texts(diagnostics));
    let deny = fields.texts("deny");
    let relative_to =
        fields.get("relative_to").and_then(|node| expressions::read(node, IN_GUARDS, diagnostics));
    let folder = |text: &String| {
        let expanded = text.replace("{{workspace}}", &folders.workspace.to_string_lossy());
        if text.replace("{{workspace}}", "").contains('{') || text.starts_with('~') {
            let help = "write the path whole, or from `{{workspace}}`";
            diagnostics.error(&node.place, format!("`{text}` would not be expanded"), help);
        }
        folders.project.join(expanded)
    };
    let rule = path_rules.compile(within?.iter().map(folder).collect(), deny);
    let help = "`within` lists folders, and `deny` reads like .gitignore";
    let rule = rule.inspect_err(|why| diagnostics.error(&node.place, why, help)).ok()?;
    Some(Constraint::Paths { rule, relative_to: relative_to.map(Box::new) })
}

fn read_urls(node: &Node, diagnostics: &Diagnostics) -> Option<Constraint> {
    let hosts = node.fields(diagnostics).require("hosts", "[example.com]")?.texts(diagnostics);
    let help = "write hosts like `example.com`, `*.example.com`, `localhost:3000`, `github.com/django/*` or `*`";
    UrlRule::new(&hosts)
        .inspect_err(|why| diagnostics.error(&node.place, why, help))
        .ok()
        .map(Constraint::Urls)
}

fn read_sql(node: &Node, diagnostics: &Diagnostics) -> Option<Constraint> {
    let mut fields = node.fields(diagnostics);
    let dialect = fields.require("dialect", "postgres");
    let (tables, functions) = (fields.texts("tables"), fields.texts("functions"));
    // Commenting out the last table must not open every table.
    if let Some(place) = fields.place_of("tables").filter(|_| tables.is_empty()) {
        let help = "list the tables, or remove the key to allow any";
        diagnostics.error(place, "`tables` names no table", help);
    }
    let statements = fields.get("statements").map_or(Some(vec![StatementKind::Select]), |node| {
        node.items().iter().map(|kind| kind.choice(StatementKind::NAMES, diagnostics)).collect()
    });
    let dialect = dialect?.choice(Dialect::NAMES, diagnostics)?;
    let help = "write names as in SQL, like `orders` or `reporting.*`, and kinds like `select`";
    SqlRule::new(dialect, statements?, &tables, &functions)
        .inspect_err(|why| diagnostics.error(&node.place, why, help))
        .ok()
        .map(Constraint::Sql)
}
