//! JSON to a tree of bounded size. Nesting stops at 128 levels.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::model::Object;

/// A value of two bytes takes 72 in memory, so a limit on bytes alone would bound little.
pub const MAX_REQUEST_VALUES: usize = 250_000;
pub const MAX_RESULT_VALUES: usize = 4_000_000;

/// For what a client sends. A key given twice is refused, since readers differ on which wins.
pub fn parse_json(bytes: &[u8]) -> serde_json::Result<Value> {
    parse(bytes, MAX_REQUEST_VALUES, true)
}

/// For what a server sends. Of a key given twice, the last counts and alone goes on.
pub(super) fn parse_result(bytes: &[u8]) -> serde_json::Result<Value> {
    parse(bytes, MAX_RESULT_VALUES, false)
}

fn parse(bytes: &[u8], most: usize, unique_keys: bool) -> serde_json::Result<Value> {
    let mut text = serde_json::Deserializer::from_slice(bytes);
    let value = (&Reader { seen: Cell::new(0), most, unique_keys }).deserialize(&mut text)?;
    text.end().map(|()| value)
}

struct Reader {
    seen: Cell<usize>,
    most: usize,
    unique_keys: bool,
}

impl<'de> DeserializeSeed<'de> for &Reader {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.seen.replace(self.seen.get() + 1) == self.most {
            return Err(D::Error::custom(format_args!("it has more than {} values", self.most)));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &Reader {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut object = Object::new();
        while let Some(key) = access.next_key()? {
            if object.insert(key, access.next_value_seed(self)?).is_some() && self.unique_keys {
                return Err(A::Error::custom("a key is given twice"));
            }
        }
        Ok(Value::Object(object))
    }
}
