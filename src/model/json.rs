use serde::ser::{Serialize, Serializer};
use serde_json::Value;

/// JSON text with sorted keys and exact integers: equal values give equal text.
pub fn canonical(value: &Value) -> String {
    json_text(&Sorted(value))
}

/// For text, numbers and JSON values, which have no way to fail.
pub fn json_text(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

struct Sorted<'a>(&'a Value);

impl Serialize for Sorted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Object(object) => {
                let mut entries: Vec<_> = object.iter().collect();
                entries.sort_unstable_by_key(|(key, _)| *key);
                serializer.collect_map(entries.into_iter().map(|(key, value)| (key, Sorted(value))))
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Sorted)),
            other => other.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::canonical;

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
