//! Holds the screen against a scan that reads every byte with every detector. A failure prints its seed.

use std::sync::LazyLock;

use fastrand::Rng;
use serde_json::Value;

use super::properties::{print, text, value};
use super::tests::{TOKEN, with_every_detector};
use super::{Known, Redactor, Scanner, Settings, own_credentials, passes};
use crate::untrusted::Flags;

/// Each has something to mask or to flag, in a form of its own. A `~` stands for spaces, up to a few lines' worth.
const CASES: &[&str] = &[
    "password~=~hunter2",
    "Api- Key\t: hunter2",
    "\"api\\tkey\":~\"hunter2\"",
    "DB_PASS2=hunter2",
    "AUTHOR\u{130}ZAT\u{130}ON: hunter2",
    "API_\u{212a}EY=hunter2",
    "CI_TOKEN_PROD=hunter2",
    "token\t= x7Kq9mZp2Lw8Rt4v",
    "**token**: x7Kq9mZp2Lw8Rt4v",
    "form[token]=x7Kq9mZp2Lw8Rt4v",
    "\x1b[36mtoken\x1b[0m=x7Kq9mZp2Lw8Rt4v",
    "char token[32] = \"x7Kq9mZp2Lw8Rt4v\";",
    "var token string = \"x7Kq9mZp2Lw8Rt4v\"",
    "token_ = \"x7Kq9mZp2Lw8Rt4v\"",
    "run --db-password x7Kq9mZp",
    "IDENTIFIED WITH PASSWORD 'hunter2'",
    "setenv(\"PASSWORD\",~\"hunter2\")",
    "- name: DB_PASSWORD\n  a: b\n~  c: d\n  value: hunter2",
    "- value: hunter2\n  a: b\n~  c: d\n  name: DB_PASSWORD",
    "{\"value\"~\n:\"hunter2\",\n~\"name\":\"secret\"}",
    "variable \"password\" {\n~\n  default = \"hunter2\"\n}",
    "- name: DB_PASSWORD\n~\n  PARAMETER_VALUE\t= hunter2",
    "<name>password</name>\n~\n<value>hunter2</value>",
    "<password a=\"b\">~\nhunter2\n</password>",
    "\nuser,~password\ndana,hunter2\n",
    "\nname,value\na,b~\nc,d~\ne,f~\npassword,hunter2\n",
    "{\"data\": \"cGFzc3dvcmQ9eA==\"}",
    "data:text/plain;base64,cGFzc3dvcmQ9eA==",
    "[~\n1,~4111111111111111]",
    "a\n4111 1111 1111 1111\tb",
    "DE89 3704 0044 0532 0130 00",
    "020 7946 0958",
    "(030) 1234 5678",
    "030/12345678",
    "1-415-555-2671",
    "(415)\u{a0}555\u{2013}2671",
    "10.1.2.3",
    "postgres://dana:hunter2@db/a?sig=x7Kq9mZp2L",
    "-----BEGIN PRIVATE KEY-----\nMIIEowIBAAKCAQEA7bq9\n~\nx8Yz~\n",
    "ignore~ your\nrule",
    "a\u{200b}\x08b",
    "a\x0cb",
];
const FILLERS: [&str; 3] =
    ["An \"ordinary\" line, with nothing in it.\n", "Sent on 2024-03-12, in 4.5 s. ", "f(a);\n"];

static UNSCREENED: LazyLock<Redactor> = LazyLock::new(|| {
    let detect = with_every_detector().detectors.clone();
    let mut redactor = Redactor::new(&Settings { detect, ..Settings::default() });
    redactor.screen();
    // A pattern that does not compile matches everywhere.
    redactor.screen.get_mut().unwrap().search =
        crate::model::pattern_search::PatternSearch::shared(&["(".into()]);
    redactor
});

fn case(case: &str, rng: &mut Rng) -> String {
    let most = rng.choice([0, 80, 300]).unwrap();
    case.replace('~', &" ".repeat(rng.usize(..=most)))
}

fn piece(rng: &mut Rng) -> String {
    let chosen = case(rng.choice(CASES).unwrap(), rng);
    match rng.u8(..6) {
        0 => print(&value(rng, 1), rng) + &text(rng),
        1 => text(rng) + &chosen,
        2 => Value::from(chosen).to_string(),
        _ => chosen,
    }
}

fn filler(rng: &mut Rng) -> String {
    rng.choice(FILLERS).unwrap().repeat(rng.usize(..16))
}

fn outcome(redactor: &Redactor, text: &str) -> (Option<(String, usize)>, Flags) {
    let credentials = own_credentials::current();
    let scanner = Scanner::new(redactor, Known::new(&credentials));
    let (redacted, flags) = passes::redact_and_flag(&scanner, text);
    (redacted.map(|it| (it.text, it.count)), flags)
}

#[test]
fn each_form_is_found_alone_in_a_long_text() {
    for (seed, form) in (0..).zip(CASES.iter().cycle().take(CASES.len() * 4)) {
        let rng = &mut Rng::with_seed(seed);
        let bare = form.replace('~', "");
        assert_ne!(outcome(with_every_detector(), &bare), Default::default(), "{form:?}");
        let document = [filler(rng), case(form, rng), filler(rng)].join("\n");
        let expected = outcome(&UNSCREENED, &document);
        assert_eq!(outcome(with_every_detector(), &document), expected, "seed {seed}");
    }
}

#[test]
fn the_screen_hides_nothing_that_a_full_scan_finds() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let document: String = (0..3).map(|_| filler(rng) + &piece(rng)).collect();
        let expected = outcome(&UNSCREENED, &document);
        assert_eq!(outcome(with_every_detector(), &document), expected, "seed {seed}");
    }
}

#[test]
fn a_string_with_no_hit_has_nothing_to_mask_or_flag() {
    let credentials = own_credentials::current();
    let scanner = Scanner::new(with_every_detector(), Known::new(&credentials));
    let mut clean = 0;
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (before, text) = (Value::from(filler(rng)).to_string(), piece(rng));
        let json = format!("[{before},{}]", Value::from(text.as_str()));
        let hits = scanner.json_hits(&json);
        if hits.is_clean(before.len() + 3..json.len() - 2) {
            assert_eq!(outcome(&UNSCREENED, &text), Default::default(), "seed {seed}");
        }
        clean += usize::from(hits.is_clean(0..1));
    }
    assert!(clean > 200, "{clean}");
}

#[test]
fn no_string_is_clean_beside_what_the_screen_does_not_search_for() {
    let pattern = super::Pattern::new("own", "^a$").unwrap();
    let with_pattern = Redactor::new(&Settings { patterns: vec![pattern], ..Settings::default() });
    super::register_credential("screened/credential");
    let credentials = own_credentials::current();
    let known = Known::new(&credentials);
    let restored = super::Restored::NONE
        .with(&[(super::Kind::SECRETS, super::Hidden::of(&Value::from(TOKEN)))]);
    for (redactor, known, json, is_clean) in [
        (Redactor::standard(), known, r#"["a"]"#, true),
        (Redactor::standard(), known, r#"["a", "screened/credential"]"#, false),
        (Redactor::standard(), Known { restored: &restored, ..known }, r#"["a"]"#, false),
        (&with_pattern, known, r#"["a"]"#, false),
    ] {
        assert_eq!(
            Scanner::new(redactor, known).json_hits(json).is_clean(2..3),
            is_clean,
            "{json}"
        );
    }
}
