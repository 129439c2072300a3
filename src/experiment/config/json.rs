//! JSON, with the comments and trailing commas of JSON5. A key whose value is `null` is not set.

use std::borrow::Cow;
use std::fmt;

use regex_lite::Regex;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::node::{ConfigError, Location, MOST_DEPTH, Node, Value, line_at};

const NULL: &str = "null";

pub fn parse(text: &str, file: &Location) -> Result<Node, ConfigError> {
    let text = &*mended(text);
    let reader = Reader { text, location: file.clone(), depth: 0 };
    let node = reader.deserialize(&mut json5::Deserializer::from_str(text));
    // Only this looks at what follows the value.
    node.and_then(|node| json5::from_str::<IgnoredAny>(text).map(|_| node)).map_err(|error| {
        let line = error.position().map_or_else(|| text.lines().count().max(1), |position| position.line + 1);
        file.at(Some(line)).error(error.code().map_or_else(|| error.to_string(), |code| code.to_string()))
    })
}

/// ONE View saves a config by cutting off its end and adding a `"#"` key and the command line's fields. That leaves out
/// the comma before the key, and can leave the braces that it meant to cut. Every line keeps its number.
fn mended(text: &str) -> String {
    let token = r#"(?s)//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\s])"#;
    let Ok(token) = Regex::new(token) else { return text.to_owned() };
    let tokens = Vec::from_iter(token.captures_iter(text).filter_map(|found| found.get(1)));
    let is_comment_key = |at: &usize| tokens[*at].as_str().starts_with("\"#") && tokens[at + 1].as_str() == ":";
    let count = |brace: &str| tokens.iter().filter(|token| token.as_str() == brace).count();
    let mut surplus = count("}").saturating_sub(count("{"));
    let (mut mended, mut commas) = (text.to_owned(), Vec::new());
    for at in (1..tokens.len().saturating_sub(1)).rev().filter(is_comment_key) {
        let mut before = tokens[..at].iter().rev().peekable();
        while let Some(cut) = before.next_if(|token| surplus > 0 && ["}", ","].contains(&token.as_str())) {
            surplus -= usize::from(cut.as_str() == "}");
            mended.replace_range(cut.range(), " ");
        }
        commas.extend(before.next().filter(|token| !["{", ","].contains(&token.as_str())).map(|_| tokens[at].start()));
    }
    commas.into_iter().for_each(|at| mended.insert(at, ','));
    mended
}

/// The parser gives no positions, but a key without escapes is a slice of the text.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct Reader<'a> {
    text: &'a str,
    location: Location,
    depth: usize,
}

impl Reader<'_> {
    fn inner(&self, location: Location) -> Self {
        Self { text: self.text, location, depth: self.depth + 1 }
    }

    fn line_of(&self, slice: &str) -> Option<usize> {
        let offset = slice.as_ptr().addr().checked_sub(self.text.as_ptr().addr())?;
        (offset < self.text.len()).then(|| line_at(self.text, offset))
    }

    fn node<E>(self, value: Value) -> Result<Node, E> {
        Ok(Node { location: self.location, value })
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
        Ok(Node { location: self.location.at(self.line_of(text)), value: Value::Text(text.to_owned()) })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        while let Some(mut item) = list.next_element_seed(self.inner(self.location.item(items.len(), None)))? {
            item.location = item.location.at(item.table().ok().and_then(|fields| fields.first()?.1.location.line));
            items.push(item);
        }
        self.node(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Node, A::Error> {
        let mut fields = Vec::new();
        while let Some(Key(key)) = table.next_key()? {
            let node = table.next_value_seed(self.inner(self.location.field(&key, self.line_of(&key))))?;
            if !key.starts_with('#') && !matches!(node.value, Value::Other(NULL)) {
                fields.push((key.into_owned(), node));
            }
        }
        self.node(Value::Table(fields))
    }
}
