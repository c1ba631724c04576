//! Canonical JSON text, and searches in a JSON value.

use serde::ser::{Serialize, Serializer};
use serde_json::{Number, Value};

use super::Object;

/// JSON text with sorted keys and exact integers: equal values give equal text.
pub fn canonical(value: &Value) -> String {
    json_text(&Sorted(value, Numbers::AsSpelled))
}

pub fn canonical_members(object: &Object) -> String {
    json_text(&Sorted(object, Numbers::AsSpelled))
}

/// As [`canonical`], with one spelling for each number: `100`, `100.0` and `1e2` give equal text.
pub fn meaning(value: &Value) -> String {
    json_text(&Sorted(value, Numbers::ByValue))
}

pub fn meaning_of_members(object: &Object) -> String {
    json_text(&Sorted(object, Numbers::ByValue))
}

/// Serializes text, numbers and JSON values, for which serializing cannot fail.
pub fn json_text(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// As `object.get(name)`. Comparing a few keys is quicker than hashing one.
#[inline]
pub fn member<'a>(object: &'a Object, name: &str) -> Option<&'a Value> {
    match object.len() {
        ..=8 => object.iter().find(|(key, _)| *key == name).map(|(_, value)| value),
        _ => object.get(name),
    }
}

/// Whether `check` is true of any string or key in the value.
pub fn any_text(value: &Value, check: fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => check(text),
        Value::Array(items) => items.iter().any(|item| any_text(item, check)),
        Value::Object(members) => {
            members.iter().any(|(key, member)| check(key) || any_text(member, check))
        }
        _ => false,
    }
}

#[derive(Clone, Copy)]
enum Numbers {
    AsSpelled,
    ByValue,
}

struct Sorted<'a, T>(&'a T, Numbers);

impl Serialize for Sorted<'_, Value> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self(Value::Object(object), numbers) => Sorted(object, numbers).serialize(serializer),
            Self(Value::Array(items), numbers) => {
                serializer.collect_seq(items.iter().map(|item| Sorted(item, numbers)))
            }
            Self(Value::Number(number), Numbers::ByValue) => {
                as_integer(number).as_ref().unwrap_or(number).serialize(serializer)
            }
            Self(other, _) => other.serialize(serializer),
        }
    }
}

impl Serialize for Sorted<'_, Object> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut entries: Vec<_> = self.0.iter().collect();
        entries.sort_unstable_by_key(|(key, _)| *key);
        serializer.collect_map(entries.into_iter().map(|(key, value)| (key, Sorted(value, self.1))))
    }
}

/// The integer that a float is to every reader. Above 2^53 a float's digits may name one integer
/// and its bits another, and then it equals neither.
fn as_integer(number: &Number) -> Option<Number> {
    let float = number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0)?;
    let integer = float as i128;
    let is_exact = integer.unsigned_abs() < 1 << 53 || float.to_string() == integer.to_string();
    Number::from_i128(integer).filter(|_| is_exact)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{canonical, meaning};

    #[test]
    fn numbers_mean_the_same_exactly_when_every_reader_finds_them_equal() {
        let of =
            |text: &str| meaning(&serde_json::from_str(&format!(r#"{{"a":[{text}]}}"#)).unwrap());
        for (one, other, same) in [
            ("100", "100.0", true),
            ("100", "1e2", true),
            ("-3", "-3.00", true),
            ("0", "-0.0", true),
            ("0.10", "1e-1", true),
            ("1000000000000000000", "1e18", true),
            ("100", "100.5", false),
            ("100", r#""100""#, false),
            ("9007199254740993", "9007199254740992", false),
            ("9007199254740993", "9007199254740992.0", false),
            ("1234567890123456800", "1234567890123456800.0", false),
            ("1234567890123456768", "1234567890123456800.0", false),
            ("18446744073709551615", "18446744073709551616.0", false),
            ("1e300", "1e301", false),
        ] {
            assert_eq!(of(one) == of(other), same, "{one} and {other}");
        }
    }

    #[test]
    fn key_order_is_ignored_and_large_integers_stay_apart() {
        assert_eq!(
            canonical(&json!({"b": [{"d": 1, "c": 2}], "a": 0})),
            r#"{"a":0,"b":[{"c":2,"d":1}]}"#
        );
        assert_ne!(
            canonical(&json!(9007199254740993_u64)),
            canonical(&json!(9007199254740992_u64))
        );
    }
}
