//! JSON, with the comments and trailing commas of JSON5. A key whose value is `null` is not set.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::{MOST_DEPTH, Mistake, Node, Place, Value, line_at};

const NULL: &str = "null";

pub fn parse(text: &str, file: &Place) -> Result<Node, Mistake> {
    let reader = Reader { text, place: file.clone(), depth: 0 };
    let node = reader.deserialize(&mut json5::Deserializer::from_str(text));
    // Only this looks at what follows the value.
    node.and_then(|node| json5::from_str::<IgnoredAny>(text).map(|_| node)).map_err(|error| {
        let line = error.position().map_or_else(|| text.lines().count().max(1), |position| position.line + 1);
        file.at(Some(line)).mistake(error.code().map_or_else(|| error.to_string(), |code| code.to_string()))
    })
}

/// The parser gives no positions, but a key without escapes is a slice of the text.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct Reader<'a> {
    text: &'a str,
    place: Place,
    depth: usize,
}

impl Reader<'_> {
    fn inner(&self, place: Place) -> Self {
        Self { text: self.text, place, depth: self.depth + 1 }
    }

    fn line_of(&self, slice: &str) -> Option<usize> {
        let offset = slice.as_ptr().addr().checked_sub(self.text.as_ptr().addr())?;
        (offset < self.text.len()).then(|| line_at(self.text, offset))
    }

    fn node<E>(self, value: Value) -> Result<Node, E> {
        Ok(Node { place: self.place, value })
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        if self.depth > MOST_DEPTH {
            return Err(D::Error::custom("values are nested too deeply"));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        self.node(Value::Other(NULL))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Node, E> {
        self.node(Value::Flag(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Node, E> {
        self.node(Value::Text(number.to_string()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Node, E> {
        self.node(Value::Text(number.to_string()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Node, E> {
        self.node(Value::Text(number.to_string()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node { place: self.place.at(self.line_of(text)), value: Value::Text(text.to_owned()) })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        while let Some(mut item) = list.next_element_seed(self.inner(self.place.item(items.len(), None)))? {
            item.place = item.place.at(item.table().ok().and_then(|fields| fields.first()?.1.place.line));
            items.push(item);
        }
        self.node(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Node, A::Error> {
        let mut fields = Vec::new();
        while let Some(Key(key)) = table.next_key()? {
            let node = table.next_value_seed(self.inner(self.place.field(&key, self.line_of(&key))))?;
            if !key.starts_with('#') && !matches!(node.value, Value::Other(NULL)) {
                fields.push((key.into_owned(), node));
            }
        }
        self.node(Value::Table(fields))
    }
}
