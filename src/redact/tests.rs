use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use serde_json::json;

use super::*;

pub(super) const CARD: &str = "4111111111111111";
pub(super) const TOKEN: &str = concat!("ghp_", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");
const PEM: &str = concat!(
    "-----BEGIN RSA ",
    "PRIVATE KEY-----\nMIIEowIBAAKCAQEA7bq9\nx8Yz==\n-----END RSA PRIVATE KEY-----"
);

pub(super) fn with_every_detector() -> &'static Redactor {
    static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
        Redactor::new(&Settings {
            detect: Detector::NAMES.iter().map(|named| named.1).collect(),
            ..Settings::default()
        })
    });
    &REDACTOR
}

fn with(fields: &[&str], except: &[&str]) -> Redactor {
    let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    Redactor::new(&Settings { fields: owned(fields), except: owned(except), ..Settings::default() })
}

/// In each case, «this» must become the marker, ‹this› the marker in quotes, and the rest must stay.
#[track_caller]
pub(super) fn assert_masks(cases: &[&str]) {
    let marks = [("«[^»]*»", MARKER.to_owned()), ("‹[^›]*›", format!("\"{MARKER}\""))]
        .map(|(pattern, marker)| (regex::Regex::new(pattern).unwrap(), marker));
    let outcomes = cases.iter().map(|case| {
        let mut expected = case.to_string();
        for (pattern, marker) in &marks {
            expected = pattern.replace_all(&expected, marker).into_owned();
        }
        (with_every_detector().text(&case.replace(['«', '»', '‹', '›'], "")).into_owned(), expected)
    });
    let wrong: Vec<_> = outcomes.filter(|(found, expected)| found != expected).collect();
    assert!(wrong.is_empty(), "found, expected: {wrong:#?}");
}

fn redacted(mut result: Value) -> Value {
    with_every_detector().result(&mut result).unwrap();
    result
}

#[test]
fn a_key_matches_when_its_last_words_are_a_listed_name() {
    let masked = "password DB_PASSWORD clientSecret X-Api-Key APIKey apikey DBPassword userSSN user[password] db2password";
    for key in masked.split(' ').chain(["Private Key", "AWS_SECRET_ACCESS_KEY"]) {
        assert!(Redactor::standard().masks_key(key), "{key}");
    }
    for key in [
        "secretary",
        "password_hint",
        "classn",
        "CLASSN",
        "key",
        "next_page_token",
        "nonsecret",
        "_",
        "",
    ] {
        assert!(!Redactor::standard().masks_key(key), "{key}");
    }
}

#[test]
fn settings_add_fields_and_lift_defaults_by_name() {
    let redactor = with(&["date_of_birth", "contraseña"], &["Secret", "secrets"]);
    let text = format!("dateOfBirth=1 CONTRASEÑA=2 secret=3 password=4 t={TOKEN}");
    assert_eq!(
        redactor.text(&text),
        format!("dateOfBirth={MARKER} CONTRASEÑA={MARKER} secret=3 password={MARKER} t={TOKEN}")
    );
    assert_eq!(Redactor::standard().text(CARD), CARD);
    assert!(is_always_on("apiKey") && is_always_on("secrets") && !is_always_on("email"));
}

#[test]
fn values_on_lines_are_masked() {
    assert_masks(&[
        "A=1\nDB_PASSWORD=«correct horse&x=y»\r\nB=2",
        "export API_KEY=\"«a \\\" b»\" # note",
        "-PASSWORD=«old»\n+PASSWORD=«new»\n+export SECRET='«it''s»'",
        "PRIVATE_KEY=\"«one\ntwo»\"\nB=2",
        "secret = \"\"\"«\none \" two\n»\"\"\"\nb = 2",
        "PASSWORD=«[unclosed»\nB=2",
        "PASSWORD=\"«unclosed»\nB=2",
        "PASSWORD=«[REDACTED]tail»",
        "A=1\0PASSWORD=«x y»\0B=2",
        "  - password: «a b, c: d»\n  - user: bob",
        "     3\tpassword: «a b»",
        "conf/app.ini:12:password = «a b»",
        "**Password:** «a b»",
        "Staging API key: «a b»",
        "Authorization: «Basic dXNlcjpwYXNz=»\nHost: a",
    ]);
}

#[test]
fn values_inside_a_line_are_masked_and_their_neighbours_kept() {
    assert_masks(&[
        "level=info password=«abc» user=bob",
        "Server=db;Password=«abc»;Database=x",
        "access_token=«abc»&token_type=bearer",
        "the login has failed with password: «abc», so try again",
        "{user: bob, password: «a b», role: x}",
        "{user: bob, secret: «{a: 1, b: 2}»}",
        "{'password': '«abc»', 'user': 'bob'}",
        "connect(host, password=«abc»)",
        "curl -H 'Authorization: «Bearer a b»' https://example.com",
        "run --api-key=«abc» --verbose",
        ":password => \"«abc»\"",
        "<db><password>«abc»</password></db>",
        r"'A=1\npassword=«abc»'",
    ]);
}

#[test]
fn yaml_blocks_are_masked_whole() {
    assert_masks(&[
        "a:\n  private_key: «|-\n    one\n\n    two»\n  b: 1",
        "+  password: «>\n+    one»\n+  b: 1",
        "secret:\n  «a: 1\n  b: 2»\nc: 3",
        "a:\n  secret:\n  «- one\n  - two»\n  b: 1",
        "\"secret\":\n  ‹a: 1›\nc: 3",
    ]);
}

#[test]
fn urls_lose_their_credentials_only() {
    assert_masks(&[
        "postgres://bob:«p@ss#word»@db/app",
        "redis://:«abc»@cache:6379",
        "https://x-access-token:«abc»@localhost/a/b.git",
        "https://«0123456789abcdef0123»@localhost/a",
        "see (https://example.com/?a=1&api_key=«abc»&b#top)",
        "https://example.com/f?X-Amz-Signature=«0123456789abcdef»&b=2",
        "https://example.com/?next=%2Fa%3Faccess_token%3D«abc»%26b%3D2",
    ]);
}

#[test]
fn json_in_text_keeps_its_formatting_and_stays_valid() {
    assert_masks(&[
        "{\n  \"a\" : 1.50,\n  \"password\"\n :\n \"«a\\\"b»\",\n  \"b\": \"\\u00e9\"\n}",
        r#"{"ssn":‹123456789›,"secret":‹{"a":["}"]}›,"api_key":‹true›,"password":null,"db_password":""}"#,
        r#"Result: {"pass\u0077ord": "«abc»"} (5" wide) and {"ssn": ‹1›}"#,
        r#"{"file":"A=\ud83d\ude00\nPASSWORD=«a\tb»\nB=2"}"#,
        r#"{"body":"{\"inner\":\"{\\\"password\\\":\\\"«abc»\\\"}\"}"}"#,
        r#"{"url":"postgres:\/\/bob:«abc»@db\/app","note":"password=«abc»","n":1}"#,
        r#"{"cut":"{\"password\":\"«abc»\",\"secret\":\"«de»"#,
        r#"sent {\"password\":\"«abc»\",\"a\":1}"#,
        r#"{"cards":[‹4111111111111111›, "«4111111111111111»"]}"#,
    ]);
    let nested = json!({ "body": r#"{"ssn": 1}"# }).to_string();
    assert_eq!(
        Redactor::standard().text(&nested),
        json!({ "body": r#"{"ssn": "[REDACTED]"}"# }).to_string()
    );
}

#[test]
fn detectors_mask_what_they_know_by_shape() {
    assert_masks(&[
        &format!("use «{TOKEN}»."),
        &format!("a\n«{PEM}»\nb"),
        &format!("private_key: «{PEM}»\nb"),
        &format!("a\n«{}»", PEM.split("\n-----END").next().unwrap()),
        concat!(r#"["a\n«AKIA"#, r#"IOSFODNN7EXAMPLE»"]"#),
        "jwt «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln».",
        "sent Bearer «0123456789abcdefghij» to it",
        "«4111 1111 1111 1111» 123, 2024 «5500-0000-0000-0004», «378282246310005».",
        "a,«123-45-6789»,b",
        "pay «DE89 3704 0044 0532 0130 00» NOW or «GB82WEST12345698765432»",
        "<«josé.b+x@mail.example.com»>",
    ]);
}

#[test]
fn personal_data_is_masked_however_it_is_written() {
    assert_masks(&[
        "?to=«jo%40example.com»&cc=«jo%40m%C3%BCller.example» «jö@müller.example», «иван@пример.рф»",
        "请联系«jo@example.com»谢谢 «用户@例子.广告» “«jo@example.com»” icon@2x.png",
        "«4111.1111.1111.1111» or «4111\u{a0}1111\u{a0}1111\u{a0}1111» or «3782\u{202f}822463\u{202f}10005»",
        "«de89370400440532013000», «gb82 west 1234 5698 7654 32» or «DE89\u{a0}3704\u{a0}0044\u{a0}0532\u{a0}0130\u{a0}00»",
        "«+14155552671», «+1 (415) 555-2671» 24 hours, «+44 20 7946 0958» or «+49 (0)30 123456».",
        "«(415) 555-2671», «415-555-2671», «1-800-555-0199», «020 7946 0958» or «06.12.34.56.78».",
        "2024-01-15 10:30:00 +0100, 01-02-2024 10:30, 1700000000, +12.3456789, 1e+10000000, 02134-1234",
        "+2024-01-15 and ORD-415-555-2671 and 978-0-306-40615-7",
        "from «192.0.2.17»:443 to «10.0.0.1»/8, [«2001:db8::1»]:80, «fe80::1»%eth0 and «::ffff:192.0.2.1».",
        "peer «2001:0db8:85a3:0000:0000:8a2e:0370:7334»: reset, ip:«2001:db8::2»",
        "version 1.2.3.4, 1.3.6.1.4.1, 999.1.1.1, face::add, a[100::200], 12:30:45, 00:1a:2b:3c:4d:5e",
    ]);
    let off_by_default = "+14155552671 192.0.2.17";
    assert_eq!(Redactor::standard().text(off_by_default), off_by_default);
}

fn with_pattern(source: &str) -> Redactor {
    let patterns = vec![Pattern::new("own", source).unwrap()];
    Redactor::new(&Settings { patterns, ..Settings::default() })
}

#[test]
fn a_pattern_masks_in_text_in_quoted_strings_and_in_numbers() {
    for (source, text, expected) in [
        ("E-[0-9]{6}", "E-123456, E-12", "[REDACTED], E-12"),
        ("^E[0-9]$", r#"{"a":"E1","b":"E12"}"#, r#"{"a":"[REDACTED]","b":"E12"}"#),
        (r"a\sb", r#"["a\tb"]"#, r#"["[REDACTED]"]"#),
        ("[A-Z]{3,}", "secret=a ABC", "secret=[REDACTED]"),
        ("[A-Z]{3,}", "a ABC b", "a [REDACTED] b"),
    ] {
        assert_eq!(with_pattern(source).text(text), expected);
    }
    let mut value = json!([123456, 12]);
    with_pattern("[0-9]{6}").value(&mut value).unwrap();
    assert_eq!(value, json!([MARKER, 12]));
    assert!(!with_pattern("E-[0-9]{6}").patterns[0].may_match_number);
}

#[test]
fn a_pattern_that_cannot_work_is_refused_with_the_reason() {
    for (name, source, reason) in [
        ("a", "E-[0-9", "unclosed character class at column 3"),
        ("a", "[0-9]*", "empty"),
        ("a", r"\w{900}", "compiles to more"),
        ("a:b", "x", "its name"),
        ("Email", "x", "built-in"),
    ] {
        let error = Pattern::new(name, source).unwrap_err();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn pairs_and_flags_are_judged_in_structured_data_too() {
    let data = |secret: &str| {
        let env =
            json!([{ "value": secret, "name": "DB_PASSWORD" }, { "name": "A", "value": "b" }]);
        json!({ "structuredContent": { "env": env, "has_password": false } })
    };
    assert_eq!(redacted(data("abc")), data(MARKER));
}

#[test]
fn ordinary_text_is_not_even_copied() {
    let row = r#"{"title": "A class name, a secretary and a keyword on 2024-03-12 at 09:05"}"#;
    assert_eq!(with_every_detector().screen().reader().hits(row).anywhere(), 0);
    for text in [
        "da39a3ee5e6b4b0d3255bfef95601890afd80709 550e8400-e29b-41d4-a716-446655440000",
        "41111111-1111-1111-1111-111111111111 4111111111111112 0.4111111111111111 1700000000004",
        "000-12-3456 1-123-45-6789 2024-01-15 DE89370400440532013001",
        "The secretary: Bob. Keep your password safe; it is a secret.",
        "password_hint=pet\npassword=\npassword: null\nsecret:\nnext: 1",
        "if password == other { secret::load() }\ninput(\"Password: \")\nread -p 'Password: ' x",
        "https://example.com:8080/a?page=2 http://host:80?to=a@b git@github.com:a/b.git pkg@1.2.3",
        "task-management-for-large-organisations, Bearer authentication-scheme",
        concat!("A key starts with -----BEGIN ", "PRIVATE KEY----- and goes on."),
        "{ \"a\" : [1.0, 1e3, \"\\u00e9\\/\"], \"password\": \"[REDACTED]\" }",
    ] {
        let redacted = with_every_detector().text(text);
        assert!(matches!(redacted, Cow::Borrowed(_)), "{redacted}");
    }
}

#[test]
fn a_listed_key_loses_its_value_whatever_the_type() {
    let mut value = json!({ "a": [{ "ssn": 1, "secret": { "b": 2 }, "password": null, "n": 4111111111111111_u64 }], "m": 7 });
    assert_eq!(with_every_detector().value(&mut value), Ok(3));
    assert_eq!(
        value,
        json!({ "a": [{ "ssn": MARKER, "secret": MARKER, "password": null, "n": MARKER }], "m": 7 })
    );
    assert!(with_every_detector().may_mask_numbers());
}

#[test]
fn keys_that_hold_a_secret_are_masked_without_losing_a_member() {
    let result = redacted(json!({ "structuredContent": { "a@example.com": 1, "b": 2, TOKEN: 3 } }));
    assert_eq!(
        result["structuredContent"].to_string(),
        r#"{"[REDACTED]":1,"b":2,"[REDACTED:2]":3}"#
    );
}

#[test]
fn every_place_in_a_result_is_covered() {
    let result = |secret: &str| {
        let line = format!("password={secret}");
        let blob = STANDARD.encode(&line);
        let media = json!({ "type": "image", "mimeType": "image/png", "data": blob });
        json!({
            "content": [
                { "type": "text", "text": line, "_meta": { "secret": secret } },
                { "type": "text", "text": media.to_string() },
                { "type": "resource_link", "name": line, "uri": format!("https://a/?api_key={secret}") },
                { "type": "resource", "resource": { "uri": format!("data:text/plain;base64,{blob}"), "blob": blob } },
                { "type": "future", "payload": [line], "password": secret },
                media,
            ],
            "contents": [{ "text": line }, { "blob": line }],
            "messages": [{ "role": "user", "content": { "type": "text", "text": line } }],
            "structuredContent": { "content": [media], "file": { "encoding": "base64", "content": blob } },
            "_meta": { "trace": line },
        })
    };
    assert_eq!(redacted(result("hunter2")), result(MARKER));
}

#[test]
fn listing_a_protocol_name_masks_data_and_spares_the_protocol() {
    let block = json!({ "type": "resource_link", "name": "a", "mimeType": "text/plain" });
    let mut result =
        json!({ "content": [block], "structuredContent": { "name": "Bob", "type": "x" } });
    with(&["name", "type", "content"], &[]).result(&mut result).unwrap();
    assert_eq!(
        result,
        json!({ "content": [block], "structuredContent": { "name": MARKER, "type": MARKER } })
    );
}

#[test]
fn blobs_keep_their_encoding_and_binary_data_is_untouched() {
    let blob = |encoded: String| json!({ "contents": [{ "blob": encoded }] });
    let latin1 = |text: String| text.chars().map(|c| c as u8).collect();
    let utf16 = |text: String| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    for encode in [latin1 as fn(String) -> Vec<u8>, utf16] {
        let file =
            |secret: &str| blob(STANDARD.encode(encode(format!("NAME=José\nPASSWORD={secret}"))));
        assert_eq!(redacted(file("mañana")), file(MARKER));
    }
    let wrapped = format!("{}\n{}", URL_SAFE.encode("password="), URL_SAFE.encode("???>>>"));
    assert_eq!(redacted(blob(wrapped)), blob(STANDARD.encode("password=[REDACTED]")));
    for binary in [STANDARD.encode(b"\x89PNG\0\x01 password=abc"), format!("AAD/{CARD}/wAA")] {
        assert_eq!(redacted(blob(binary.clone())), blob(binary));
    }
}

#[test]
fn a_held_credential_is_masked_in_every_form_and_cannot_be_lifted() {
    let credential = "h3ld/\"cr3d\" \\v4lue?>";
    register_credential(&format!("Bearer {credential}"));
    let redactor = with(&[], &["secrets"]);
    for form in [
        credential,
        r#"h3ld\/\"cr3d\" \\v4lue?>"#,
        "h3ld%2F%22cr3d%22+%5Cv4lue%3F%3E",
        &STANDARD.encode(credential),
    ] {
        assert_eq!(redactor.text(&format!("a {form} b")), "a [REDACTED] b");
        assert_eq!(mask_own_credentials(&format!("password=a {form}")), "password=a [REDACTED]");
    }
    for user in ["a:", "ab:", "abc:"] {
        assert!(
            mask_own_credentials(&STANDARD.encode(format!("{user}{credential}!"))).contains(MARKER)
        );
    }
    let twice_escaped = |text: &str| json!([json!([text]).to_string()]).to_string();
    assert_eq!(redactor.text(&twice_escaped(credential)), twice_escaped(MARKER));
    let core_dump = STANDARD.encode([b"\xff\0", credential.as_bytes()].concat());
    assert_eq!(redacted(json!({ "blob": core_dump })), json!({ "blob": STANDARD.encode(MARKER) }));
}

#[test]
fn what_is_nested_too_deep_is_refused_or_masked() {
    let mut value = (0..=walk::MAX_DEPTH).fold(json!(1), |inner, _| json!([inner]));
    assert_eq!(Redactor::standard().value(&mut value), Err(RedactError::TooDeep));
    let quote = |inner: String, _| {
        format!("\"{}\"", inner.replace('\\', "\\u005c").replace('"', "\\u0022"))
    };
    let redacted =
        Redactor::standard().text(&(0..30).fold("hunter2".to_owned(), quote)).into_owned();
    assert!(redacted.contains(MARKER) && !redacted.contains("hunter2"));
}

#[test]
fn the_marker_is_found_in_strings_and_keys() {
    assert!(contains_marker(&json!({ "a": [1, "x=[REDACTED]"] })));
    assert!(contains_marker(&json!({ "[REDACTED:2]": 1 })));
    assert!(!contains_marker(&json!({ "a": "REDACTED" })));
}

#[test]
fn colours_namespaces_and_cdata_do_not_hide_a_key() {
    assert_masks(&[
        "\x1b[36mpassword\x1b[0m=«hunter2»",
        "\x1b[1;32mpassword=«hunter2»",
        "<ns:password>«hunter2»</ns:password>",
        "<password><![CDATA[«hunter<2»]]></password>",
        "\x1b[36muser\x1b[0m=dana",
    ]);
}

#[test]
fn layers_of_quoting_are_opened_only_while_their_copies_fit() {
    let quoted = |layers: usize| {
        (0..layers).fold("password=a\n".to_owned(), |text, _| Value::from(text).to_string())
    };
    let own = super::own_credentials::current();
    for (layers, fits) in [(1, true), (3, false)] {
        let scanner = super::Scanner::new(Redactor::standard(), super::Known::new(&own));
        scanner.unquoted.set(super::scan::MAX_UNQUOTED_BYTES - 20);
        let walked = super::Walk::new(&scanner).value(&mut quoted(layers).into());
        assert_eq!(walked, if fits { Ok(1) } else { Err(super::RedactError::TooLarge) });
    }
}

#[test]
fn a_text_with_too_much_to_mask_is_withheld() {
    let mut text = Value::from("x".repeat(super::scan::MAX_EDITS + 1));
    assert_eq!(with_pattern("x").value(&mut text), Err(RedactError::TooLarge));
    assert!(text == MARKER);
}
