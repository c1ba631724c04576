//! The `paths` constraint. It judges the file that a path leads to, and gives the path to send in its place, so
//! that the server cannot read the argument differently.

#[cfg(test)]
mod tests;

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use unicode_normalization::UnicodeNormalization;

/// Linux's `PATH_MAX`.
const MAX_PATH_BYTES: usize = 4096;

pub type Resolve<'a> = &'a dyn Fn(&Path) -> io::Result<PathBuf>;

#[derive(Clone, Debug)]
pub struct PathRule {
    within: Vec<PathBuf>,
    /// In lower case, and relative to a folder of `within`, like `deny_parents`.
    deny: Arc<DenyPatterns>,
    /// The folders that `deny` spells out. Moving one would take its files out of the pattern's reach.
    deny_parents: Vec<PathBuf>,
    protected: Arc<[PathBuf]>,
}

/// Patterns whose syntax is checked. They are compiled when first needed, since a hook uses few of them.
#[derive(Debug)]
struct DenyPatterns {
    parsed: GitignoreBuilder,
    compiled: OnceLock<Result<Gitignore, String>>,
}

/// A rule whose own folders are resolved, so that it can judge many paths.
pub struct ResolvedRule<'a> {
    rule: &'a PathRule,
    resolve: Resolve<'a>,
    roots: Vec<PathBuf>,
    /// In lower case, both as named and as resolved.
    protected: Vec<PathBuf>,
}

impl PathRule {
    /// `protected` are the project's own files and folders.
    pub fn new(
        within: Vec<PathBuf>,
        deny: &[String],
        protected: Arc<[PathBuf]>,
    ) -> Result<PathRule, String> {
        if within.is_empty() {
            return Err("`within` names no folder; list at least one, or `/` for anywhere".into());
        }
        if let Some(relative) = within.iter().find(|folder| !folder.is_absolute()) {
            return Err(format!(
                "`within` needs absolute paths, and `{}` is not one",
                relative.display()
            ));
        }
        let mut builder = GitignoreBuilder::new(".");
        let mut deny_parents = Vec::new();
        for written in deny {
            if written.trim().is_empty() || written.starts_with('#') {
                return Err(format!(
                    "the `deny` pattern `{written}` matches nothing; write a leading `#` as `\\#`"
                ));
            }
            for pattern in pattern_variants(&fold(written), &within) {
                builder
                    .add_line(None, &pattern)
                    .map_err(|error| format!("the `deny` pattern `{written}`: {error}"))?;
                deny_parents.extend(literal_parent(&pattern));
            }
        }
        let deny = Arc::new(DenyPatterns { parsed: builder, compiled: OnceLock::new() });
        Ok(PathRule { within, deny, deny_parents, protected })
    }

    /// Fails for `deny` patterns that are too large together. The rule then denies every path in its folders.
    pub fn compile(&self) -> Result<&Gitignore, &String> {
        let build =
            || self.deny.parsed.build().map_err(|why| format!("the `deny` patterns: {why}"));
        self.deny.compiled.get_or_init(build).as_ref()
    }

    /// Returns the path to forward, or how to repair the argument. No error names a link's target.
    pub fn check(
        &self,
        value: &str,
        relative_to: Option<&str>,
        writes: bool,
        resolve: Resolve,
    ) -> Result<String, String> {
        let given = absolute(value, relative_to)?;
        let real = self.resolved(resolve).admit(&given, writes)?;
        let real = real
            .into_os_string()
            .into_string()
            .map_err(|_| "must lead to a name that is valid UTF-8")?;
        check_spelling(&real)?;
        Ok(real)
    }

    pub fn folders_within(&self) -> &[PathBuf] {
        &self.within
    }

    pub fn resolved<'a>(&'a self, resolve: Resolve<'a>) -> ResolvedRule<'a> {
        let roots = self.within.iter().filter_map(|folder| resolve(folder).ok()).collect();
        let named = self.protected.iter().flat_map(|path| [resolve(path).ok(), Some(path.clone())]);
        let protected = named.flatten().map(|path| lower(&path)).collect();
        ResolvedRule { rule: self, resolve, roots, protected }
    }

    fn denies(&self, path: &Path, root: &Path, writes: bool) -> bool {
        let Ok(relative) = path.strip_prefix(lower(root)) else { return false };
        if relative.as_os_str().is_empty() {
            return false;
        }
        let Ok(deny) = self.compile() else { return true };
        // The last name may be a file or a folder. As in git, nothing under a denied folder can be let back in.
        let mut folders = relative.ancestors().filter(|folder| !folder.as_os_str().is_empty());
        deny.matched(relative, false).is_ignore()
            || folders.any(|folder| deny.matched(folder, true).is_ignore())
            || writes && self.deny_parents.iter().any(|parent| parent.starts_with(relative))
    }

    fn folders(&self) -> String {
        self.within.iter().map(|folder| folder.to_string_lossy()).collect::<Vec<_>>().join(" or ")
    }
}

impl ResolvedRule<'_> {
    /// Gives the file that an absolute path leads to, or why it is refused.
    pub fn admit(&self, given: &Path, writes: bool) -> Result<PathBuf, String> {
        let outside = || format!("must be a path within {}", self.rule.folders());
        // The cause would tell a caller what exists outside its folders.
        let real = (self.resolve)(given)
            .map_err(|_| format!("{}, and it could not be resolved", outside()))?;
        if !self.roots.iter().any(|root| real.starts_with(root)) {
            return Err(outside());
        }

        // A link is denied by its own name as well as by its target's.
        let names = [lower(&real), lower(&without_dots(given))];
        if names.iter().any(|name| self.is_denied(name, writes)) {
            return Err("is a path that this tool may not use; choose another".into());
        }
        let is_own = |name: &PathBuf| {
            self.protected
                .iter()
                .any(|own| name.starts_with(own) || writes && own.starts_with(name))
        };
        if names.iter().any(is_own) {
            return Err(
                "is or holds one of the proxy's own files, which no tool may use; choose another"
                    .into(),
            );
        }
        Ok(real)
    }

    /// Whether `deny` matches the path as it is spelt.
    pub fn is_denied(&self, path: &Path, writes: bool) -> bool {
        let name = lower(path);
        self.roots.iter().chain(&self.rule.within).any(|root| self.rule.denies(&name, root, writes))
    }

    pub fn first_folder(&self) -> &Path {
        &self.rule.within[0]
    }
}

fn absolute(value: &str, relative_to: Option<&str>) -> Result<PathBuf, String> {
    check_spelling(value)?;
    if Path::new(value).is_absolute() {
        return Ok(value.into());
    }
    let base = relative_to
        .filter(|base| Path::new(base).is_absolute())
        .ok_or("must be an absolute path")?;
    check_spelling(base).map_err(|problem| format!("is relative to a folder that {problem}"))?;
    Ok(Path::new(base).join(value))
}

/// Refuses what servers are known to rewrite before they open a file.
fn check_spelling(path: &str) -> Result<(), String> {
    let problem = if path.is_empty() {
        "must not be empty"
    } else if path.len() > MAX_PATH_BYTES {
        return Err(format!("must be at most {MAX_PATH_BYTES} bytes long"));
    } else if path.starts_with('~') {
        "must not start with `~`; write the path in full"
    } else if path.contains(|c: char| c.is_control() || c == '\\') {
        "must not contain a backslash or a control character"
    } else if path.ends_with(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '\u{feff}')) {
        "must not end in a space or a quote"
    } else {
        return Ok(());
    };
    Err(problem.into())
}

/// The pattern, and what its author meant if it spells out a folder of `within`: read as `.gitignore` reads
/// it, `/srv/work/private` would guard `/srv/work/srv/work/private`.
fn pattern_variants(pattern: &str, within: &[PathBuf]) -> Vec<String> {
    let inside = within
        .iter()
        .filter_map(|root| pattern.strip_prefix(lower(root).to_str()?.trim_end_matches('/')));
    inside.filter(|rest| rest.starts_with('/')).chain([pattern]).map(str::to_owned).collect()
}

fn literal_parent(pattern: &str) -> Option<PathBuf> {
    let (parent, _) =
        pattern.trim_matches('/').rsplit_once('/').filter(|_| !pattern.starts_with('!'))?;
    Some(parent.split('/').take_while(|name| !name.contains(['*', '?', '[', '{', '\\'])).collect())
}

pub fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, component| {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
        plain
    })
}

fn lower(path: &Path) -> PathBuf {
    fold(&path.to_string_lossy()).into()
}

/// Some file systems ignore case and Unicode form, so whatever refuses a path does too.
fn fold(text: &str) -> String {
    text.to_lowercase().nfc().collect()
}
