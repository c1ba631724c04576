//! JSON as a tree: the memory that one takes, and a parser that stops at a limit on it.
//!
//! Four bytes of text, `[0],`, take 360 as a tree, so a limit on bytes alone would bound little.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::Object;

/// The most memory for a result, together with the JSON that is parsed out of its text.
pub const MAX_RESULT_MEMORY: usize = 256 << 20;

/// The most arrays and objects, one within another, that the library's parser takes.
pub(super) const MAX_LEVELS: usize = 127;

/// The limits of one parse, besides that on nesting.
#[derive(Clone, Copy)]
pub struct Limits {
    pub values: usize,
    /// The most bytes, as [`weight`] counts them.
    pub memory: usize,
    /// Whether a key given twice is refused. Otherwise the last counts.
    pub unique_keys: bool,
}

impl Limits {
    pub fn memory(memory: usize) -> Self {
        Self { values: usize::MAX, memory, unique_keys: false }
    }
}

/// Parses JSON. If the error's `is_data` is true, a limit was passed.
pub fn parse(bytes: &[u8], limits: Limits) -> serde_json::Result<Value> {
    let mut text = serde_json::Deserializer::from_slice(bytes);
    let value = (&Reader::new(limits)).deserialize(&mut text)?;
    text.end().map(|()| value)
}

/// The value of each name that was asked for, in that order. If the JSON is not an object, `Err` holds it.
pub type Members<const N: usize> = Result<[Option<Value>; N], Value>;

/// As [`parse`], but it builds no map for the outermost object.
pub fn parse_members<const N: usize>(
    bytes: &[u8],
    limits: Limits,
    names: &[&str; N],
) -> serde_json::Result<Members<N>> {
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return parse(bytes, limits).map(Err);
    }
    let (mut text, reader) = (serde_json::Deserializer::from_slice(bytes), Reader::new(limits));
    reader.count_value::<serde_json::Error>()?;
    let members = text.deserialize_any(MembersReader { reader: &reader, names })?;
    text.end().map(|()| Ok(members))
}

/// The memory that a value takes, with the spare room in its arrays and objects.
pub fn weight(value: &Value) -> usize {
    size_of::<Value>() + allocated(value)
}

pub fn weight_of(members: &Object) -> usize {
    let member = |(key, value): (&String, &Value)| text_bytes(key.len()) + allocated(value);
    object_bytes(members.len()) + members.iter().map(member).sum::<usize>()
}

fn allocated(value: &Value) -> usize {
    match value {
        Value::String(text) => text_bytes(text.len()),
        Value::Array(items) => {
            array_bytes(items.len()) + items.iter().map(allocated).sum::<usize>()
        }
        Value::Object(members) => weight_of(members),
        _ => 0,
    }
}

pub(super) fn text_bytes(length: usize) -> usize {
    length.next_multiple_of(16)
}

/// A vector starts with four places, and doubles.
pub(super) fn array_bytes(items: usize) -> usize {
    if items == 0 { 0 } else { items.next_power_of_two().max(4) * size_of::<Value>() }
}

/// An object is a hash table of indexes, and a vector with as many places as the table may fill.
pub(super) fn object_bytes(members: usize) -> usize {
    let (buckets, places) = match members {
        0 => return 0,
        1..=3 => (4, 3),
        _ => {
            let buckets = (members * 8).div_ceil(7).next_power_of_two();
            (buckets, buckets / 8 * 7)
        }
    };
    32 + buckets * (size_of::<usize>() + 1) + places * size_of::<(usize, String, Value)>()
}

struct Reader {
    limits: Limits,
    values: Cell<usize>,
    memory: Cell<usize>,
}

impl Reader {
    fn new(limits: Limits) -> Self {
        Self { limits, values: Cell::new(0), memory: Cell::new(size_of::<Value>()) }
    }

    fn count_value<E: Error>(&self) -> Result<(), E> {
        let most = self.limits.values;
        if self.values.replace(self.values.get() + 1) == most {
            return Err(E::custom(format_args!("it has more than {most} values")));
        }
        Ok(())
    }

    /// Charges for one more member of an object that already has `count` members.
    fn charge_member<E: Error>(&self, count: usize, key: &str) -> Result<(), E> {
        self.charge(text_bytes(key.len()) + object_bytes(count + 1) - object_bytes(count))
    }

    fn check_repeats_are_allowed<E: Error>(&self) -> Result<(), E> {
        if self.limits.unique_keys { Err(E::custom("a key is given twice")) } else { Ok(()) }
    }

    /// Counts memory before it is allocated, and fails past the limit.
    fn charge<E: Error>(&self, bytes: usize) -> Result<(), E> {
        self.memory.set(self.memory.get() + bytes);
        if self.memory.get() <= self.limits.memory {
            return Ok(());
        }
        let most = self.limits.memory >> 20;
        Err(E::custom(format_args!("it would take more than {most} MiB of memory once parsed")))
    }
}

impl<'de> DeserializeSeed<'de> for &Reader {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.count_value()?;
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

    fn visit_str<E: Error>(self, value: &str) -> Result<Value, E> {
        self.charge(text_bytes(value.len()))?;
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            self.charge(array_bytes(items.len() + 1) - array_bytes(items.len()))?;
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut object = Object::new();
        while let Some(key) = access.next_key::<String>()? {
            self.charge_member(object.len(), &key)?;
            if object.insert(key, access.next_value_seed(self)?).is_some() {
                self.check_repeats_are_allowed()?;
            }
        }
        Ok(Value::Object(object))
    }
}

struct MembersReader<'a, const N: usize> {
    reader: &'a Reader,
    names: &'a [&'a str; N],
}

/// serde borrows a `Cow` only if that is a field's whole type.
#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'de, const N: usize> Visitor<'de> for MembersReader<'_, N> {
    type Value = [Option<Value>; N];

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Self::Value, A::Error> {
        let (mut members, mut others, mut count) = ([const { None }; N], BTreeSet::new(), 0);
        while let Some(Text(key)) = access.next_key()? {
            self.reader.charge_member(count, &key)?;
            let value = access.next_value_seed(self.reader)?;
            let is_new = match self.names.iter().position(|name| *name == key) {
                Some(place) => members[place].replace(value).is_none(),
                None => others.insert(key),
            };
            if is_new { count += 1 } else { self.reader.check_repeats_are_allowed()? }
        }
        Ok(members)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parser_takes_a_text_exactly_when_its_weight_is_within_the_limit() {
        let wide: Object = (0..100).map(|n| (format!("key {n}"), vec![n; n].into())).collect();
        let wide = Value::Object(wide).to_string();
        for text in [r#""text""#, "[[0],[]]", r#"[{"a":0},{"a":{"b":"c"}}]"#, &wide] {
            let plain: Value = text.parse().unwrap();
            let within = |memory| parse(text.as_bytes(), Limits::memory(memory));
            assert_eq!(within(weight(&plain)).unwrap(), plain);
            assert!(within(weight(&plain) - 1).unwrap_err().is_data(), "{text}");
        }
    }

    #[test]
    fn members_are_read_as_the_tree_is_with_the_same_errors() {
        let keys = [r#""a""#, r#""\u0061""#, r#""b""#, r#""c""#, r#""d""#, "1"];
        let values = ["0", r#""text""#, r#"{"a":[1,2]}"#, r#"{"b":0,"b":1}"#, "null", "x"];
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..5000 {
            let mut member = || [keys, values].map(|all| random.choice(all).unwrap()).join(":");
            let text = [member(), member(), member()][..random.usize(..4)].join(",");
            let text =
                random.choice([" {@}", "{@}", "{@} 0", "[{@}]"]).unwrap().replace('@', &text);
            let (values, memory) = (random.usize(..12), random.usize(..3000));
            let limits = Limits { values, memory, unique_keys: random.bool() };
            let plain = parse(text.as_bytes(), limits).map(|value| match value {
                Value::Object(mut object) => Ok(["a", "b"].map(|name| object.remove(name))),
                other => Err(other),
            });
            let short = parse_members(text.as_bytes(), limits, &["a", "b"]);
            read += usize::from(matches!(short, Ok(Ok([Some(_), _]))));
            assert_eq!(format!("{short:?}"), format!("{plain:?}"), "{text}");
        }
        assert!(read > 100, "{read}");
    }

    #[test]
    fn the_weight_of_an_array_is_what_it_has_allocated() {
        for length in 0..70 {
            let text = Value::from(vec![0; length]).to_string();
            let value = parse(text.as_bytes(), Limits::memory(usize::MAX)).unwrap();
            let places = value.as_array().unwrap().capacity();
            assert_eq!(weight(&value), (1 + places) * size_of::<Value>());
        }
    }
}
