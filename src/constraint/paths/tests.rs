use std::fs;
use std::os::unix::fs::symlink;

use super::*;
use crate::config::real_path;

/// `work` is the allowed folder, and `work/team/project` holds the proxy's files.
struct Disk {
    root: String,
    _folder: tempfile::TempDir,
}

impl Disk {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["work/a/b", "work/team/project/policies", "work-other", "outside/deep"] {
            fs::create_dir_all(root.join(name)).unwrap();
        }
        fs::write(root.join("work/.env"), "").unwrap();
        for (link, target) in [
            ("work/out", "../outside/deep"),
            ("work/dangling", "../outside/new"),
            ("work/inner", "a/b"),
            ("work/innocent", ".env"),
            ("work/id.pem", "a/plain"),
            ("work/rules", "team/project/policies"),
            ("work/loop", "loop"),
            ("alias", "work"),
        ] {
            symlink(target, root.join(link)).unwrap();
        }
        Self { root: root.to_str().unwrap().to_owned(), _folder: folder }
    }

    fn at(&self, path: &str) -> String {
        format!("{}/{path}", self.root)
    }

    fn rule(&self, within: &str) -> PathRule {
        let deny = [
            ".env",
            "*.PEM",
            "!public.pem",
            "secrets/",
            "/conf/prod.yaml",
            &self.at("work/private"),
        ];
        let protected = [PathBuf::from(self.at("alias/team/project/policies"))];
        PathRule::new(vec![self.at(within).into()], &deny.map(str::to_owned), protected.into())
            .unwrap()
    }

    fn check(&self, path: &str, writes: bool) -> Result<String, String> {
        self.rule("work").check(&self.at(path), None, writes, &real_path)
    }

    #[track_caller]
    fn assert_refused(&self, paths: &[&str], writes: bool, reason: &str) {
        for path in paths {
            let outcome = self.check(path, writes);
            assert!(
                outcome.as_ref().is_err_and(|message| message.contains(reason)),
                "{path}: {outcome:?}"
            );
        }
    }
}

#[test]
fn an_allowed_path_is_forwarded_in_its_resolved_form() {
    let disk = Disk::new();
    for (given, forwarded) in [
        ("work/", "work"),
        ("work/a/../b", "work/b"),
        ("work//./new/folder/file", "work/new/folder/file"),
        ("work/inner/../z", "work/a/z"),
        ("alias/public.pem", "work/public.pem"),
        ("work/a/conf/prod.yaml", "work/a/conf/prod.yaml"),
    ] {
        assert_eq!(disk.check(given, false), Ok(disk.at(forwarded)));
    }
}

#[test]
fn no_spelling_leads_out_of_the_folder() {
    let dots = ["work/a/../../outside", "work/..", "work-other/file", "WORK/file"];
    let links = [
        "work/out/file",
        "work/out/../z",
        "work/dangling",
        "work/missing/../out/file",
        "work/loop",
    ];
    let disk = Disk::new();
    disk.assert_refused(&[&dots[..], &links].concat(), false, "must be a path within");
    assert!(!disk.check("work/out", false).unwrap_err().contains("outside"));
}

#[test]
fn deny_reads_like_gitignore_in_any_case() {
    let names = [
        "work/.env",
        "work/.env/",
        "work/.env/.",
        "work/a/.ENV",
        "work/a/key.pem",
        "work/conf/prod.yaml",
    ];
    let folders = ["work/secrets", "work/a/Secrets/x", "work/secrets/public.pem", "work/private/x"];
    let links = ["work/innocent", "work/id.pem"];
    Disk::new().assert_refused(
        &[&names[..], &folders, &links].concat(),
        false,
        "this tool may not use",
    );
}

#[test]
fn the_proxys_own_files_are_always_denied() {
    let paths =
        ["work/team/project/policies/new.yaml", "work/team/project/POLICIES", "work/rules/a.yaml"];
    Disk::new().assert_refused(&paths, false, "proxy's own files");
}

#[test]
fn a_folder_that_holds_guarded_files_can_be_read_but_not_moved() {
    let disk = Disk::new();
    assert!(disk.check("work/team", false).is_ok() && disk.check("work/conf", false).is_ok());
    disk.assert_refused(&["work/team"], true, "proxy's own files");
    disk.assert_refused(&["work/conf"], true, "this tool may not use");
}

#[test]
fn what_a_server_would_rewrite_is_refused() {
    let disk = Disk::new();
    disk.assert_refused(
        &["work/a\0.txt", "work/a\nb", "work/..\\outside"],
        false,
        "control character",
    );
    disk.assert_refused(&["work/.env ", "work/.env\"", "work/.env /."], false, "must not end in");
    disk.assert_refused(&[&"a/".repeat(MAX_PATH_BYTES)], false, "at most");
    for path in ["~", "~/..", "~root/x", ""] {
        assert!(
            disk.rule("work").check(path, Some(&disk.at("work")), false, &real_path).is_err(),
            "{path}"
        );
    }
}

#[test]
fn a_relative_path_needs_an_absolute_base() {
    let disk = Disk::new();
    let check = |path, base| disk.rule("work").check(path, base, false, &real_path);
    let base = disk.at("work/a");
    assert_eq!(check("b/c", Some(&base)), Ok(disk.at("work/a/b/c")));
    assert!(check("../../outside", Some(&base)).is_err());
    for base in [None, Some("work")] {
        assert_eq!(check("b/c", base), Err("must be an absolute path".into()));
    }
}

#[test]
fn within_is_resolved_at_each_check() {
    let disk = Disk::new();
    let rule = disk.rule("alias");
    assert!(rule.check(&disk.at("work/a"), None, false, &real_path).is_ok());
    fs::remove_file(disk.at("alias")).unwrap();
    symlink("outside", disk.at("alias")).unwrap();
    assert!(rule.check(&disk.at("work/a"), None, false, &real_path).is_err());
}

#[test]
fn a_rule_that_guards_nothing_does_not_load() {
    for (within, deny) in
        [(vec![], ".env"), (vec!["work"], ".env"), (vec!["/w"], "#a"), (vec!["/w"], "[z-a]")]
    {
        let within = within.into_iter().map(PathBuf::from).collect();
        assert!(PathRule::new(within, &[deny.to_owned()], Arc::new([])).is_err(), "{deny}");
    }
}

#[test]
fn whatever_is_forwarded_is_inside_and_is_the_file_that_the_system_would_open() {
    let disk = Disk::new();
    let rule = disk.rule("work");
    let names = [
        "..", "..", ".", "", "a", "b", "work", "out", "inner", "dangling", "innocent", "alias",
        "new",
    ];
    let mut allowed = 0;
    for seed in 0..1000 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let given = (0..rng.usize(1..6))
            .fold(disk.at("work"), |path, _| path + "/" + rng.choice(names).unwrap());
        let Ok(forwarded) = rule.check(&given, None, false, &real_path) else { continue };
        allowed += 1;
        assert!(Path::new(&forwarded).starts_with(disk.at("work")), "{given}");
        assert!(
            fs::canonicalize(&given).ok().is_none_or(|opened| opened == Path::new(&forwarded)),
            "{given}"
        );
        assert_eq!(rule.check(&forwarded, None, false, &real_path), Ok(forwarded), "{given}");
    }
    assert!(allowed > 100);
}

#[test]
fn patterns_that_are_too_large_to_compile_deny_every_path() {
    let allows = |deny: String| {
        let rule = PathRule::new(vec!["/w".into()], &[deny], Arc::default()).unwrap();
        (rule.compile().is_ok(), rule.check("/w/a", None, false, &|it| Ok(it.into())).is_ok())
    };
    assert_eq!(allows("b?".repeat(10)), (true, true));
    assert_eq!(allows("b?".repeat(200_000)), (false, false));
}
