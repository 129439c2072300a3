//! TOML.

use toml::de::{DeTable, DeValue};

use super::node::{ConfigError, Location, Node, Value, line_at};

pub fn parse(text: &str, file: &Location) -> Result<Node, ConfigError> {
    match DeTable::parse(text) {
        Ok(table) => Ok(node(&DeValue::Table(table.into_inner()), file.clone(), text)),
        Err(error) => {
            let line = error.span().map(|span| line_at(text, span.start));
            let written = line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default();
            let key = written.split_once('=').map(|(key, _)| key.trim()).filter(|key| !key.contains(' '));
            // It looks like a space, so the parser's words alone would make no sense.
            let hint = if written.contains('\u{a0}') { " (the line has a no-break space)" } else { "" };
            Err(file.field(key.unwrap_or_default(), line).error(format!("{}{hint}", error.message())))
        }
    }
}

fn node(value: &DeValue, location: Location, text: &str) -> Node {
    let line = |span: std::ops::Range<usize>| Some(line_at(text, span.start));
    let value = match value {
        DeValue::String(string) => Value::Text(string.to_string()),
        DeValue::Integer(integer) => match i128::from_str_radix(integer.as_str(), integer.radix()) {
            Ok(number) => Value::Text(number.to_string()),
            Err(_) => Value::Other("so large a number"),
        },
        DeValue::Float(float) => Value::Text(float.as_str().to_owned()),
        DeValue::Boolean(flag) => Value::Flag(*flag),
        DeValue::Datetime(_) => Value::Other("a date"),
        DeValue::Array(items) => {
            let items = items.iter().enumerate();
            Value::List(
                items.map(|(at, item)| node(item.get_ref(), location.item(at, line(item.span())), text)).collect(),
            )
        }
        DeValue::Table(table) => {
            let mut fields = Vec::from_iter(table.iter());
            fields.sort_by_cached_key(|(key, _)| key.span().start);
            let fields = fields.into_iter().map(|(key, value)| {
                let name = key.get_ref();
                (name.to_string(), node(value.get_ref(), location.field(name, line(key.span())), text))
            });
            Value::Table(fields.collect())
        }
    };
    Node { location, value }
}
