//! A value of a config file, and the ways to read one. Each says what it expected, and where.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// No setting is nested deeper, and a Lua table may hold itself.
pub const MOST_DEPTH: usize = 16;

/// The line of a byte of the text.
pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

#[derive(Clone, Debug)]
pub struct Location {
    /// `None` on the command line.
    pub file: Option<Arc<str>>,
    pub line: Option<usize>,
    /// As in `variant[2].threads`, counting from 1.
    pub key: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{location}{message}")]
pub struct ConfigError {
    location: Location,
    message: String,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub location: Location,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    Flag(bool),
    /// A number too, as it would be written in a command.
    Text(String),
    List(Vec<Node>),
    /// In the file's order. Of two equal keys, the later counts.
    Table(Vec<(String, Node)>),
    /// What no setting can be, as "a function".
    Other(&'static str),
}

impl Location {
    pub fn of_file(path: &Path) -> Self {
        Self { file: Some(path.to_string_lossy().into()), line: None, key: String::new() }
    }

    pub fn of_flag(key: &str) -> Self {
        Self { file: None, line: None, key: key.to_owned() }
    }

    /// Without a line of its own, a value has that of the one around it.
    pub fn at(&self, line: Option<usize>) -> Self {
        Self { line: line.or(self.line), ..self.clone() }
    }

    pub fn field(&self, name: &str, line: Option<usize>) -> Self {
        Self {
            key: if self.key.is_empty() { name.to_owned() } else { format!("{}.{name}", self.key) },
            ..self.at(line)
        }
    }

    pub fn item(&self, index: usize, line: Option<usize>) -> Self {
        Self { key: format!("{}[{}]", self.key, index + 1), ..self.at(line) }
    }

    pub fn error(&self, message: impl Into<String>) -> ConfigError {
        ConfigError { location: self.clone(), message: message.into() }
    }
}

/// Ends in a separator, unless it is empty.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        if self.key.is_empty() { Ok(()) } else { write!(f, "{}: ", self.key) }
    }
}

impl Node {
    pub fn error(&self, message: impl Into<String>) -> ConfigError {
        self.location.error(message)
    }

    fn expected(&self, wanted: &str) -> ConfigError {
        let found = match &self.value {
            Value::Flag(flag) => flag.to_string(),
            Value::Text(text) => format!("{text:?}"),
            Value::List(_) => "a list".to_owned(),
            Value::Table(_) => "a table".to_owned(),
            Value::Other(kind) => (*kind).to_owned(),
        };
        self.error(format!("expected {wanted}, not {found}"))
    }

    pub fn text(&self) -> Result<&str, ConfigError> {
        match &self.value {
            Value::Text(text) if text.contains('\0') => Err(self.error("it holds a NUL character")),
            Value::Text(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
                Err(self.error("it holds bytes that are not UTF-8: save the file as UTF-8"))
            }
            Value::Text(text) => Ok(text),
            _ => Err(self.expected("text in quotes")),
        }
    }

    pub fn name(&self) -> Result<String, ConfigError> {
        let name = self.text()?.trim();
        if name.is_empty() { Err(self.error("the name is empty")) } else { Ok(name.to_owned()) }
    }

    /// Checks the name of the environment variable that this is the value of.
    pub fn variable_name(&self, name: &str) -> Result<String, ConfigError> {
        if name.is_empty() || name.contains(|c: char| c.is_whitespace() || "=\0\u{fffd}".contains(c)) {
            return Err(self.error(format!("{name:?} cannot be the name of an environment variable")));
        }
        Ok(name.to_owned())
    }

    pub fn count(&self, most: usize) -> Result<usize, ConfigError> {
        let count =
            self.text().ok().and_then(|text| text.trim().parse().ok()).filter(|count| (1..=most).contains(count));
        count.ok_or_else(|| self.expected(&format!("a whole number from 1 to {most}")))
    }

    pub fn flag(&self) -> Result<bool, ConfigError> {
        if let Value::Flag(flag) = self.value { Ok(flag) } else { Err(self.expected("true or false")) }
    }

    pub fn is_false(&self) -> bool {
        matches!(self.value, Value::Flag(false))
    }

    /// Empty text, or an empty list or table.
    pub fn is_blank(&self) -> bool {
        match &self.value {
            Value::Text(text) => text.trim().is_empty(),
            Value::List(items) => items.is_empty(),
            Value::Table(fields) => fields.is_empty(),
            Value::Flag(_) | Value::Other(_) => false,
        }
    }

    /// Lua's `{}` is both an empty list and an empty table.
    pub fn list(&self) -> Result<&[Node], ConfigError> {
        match &self.value {
            Value::List(items) => Ok(items),
            Value::Table(fields) if fields.is_empty() => Ok(&[]),
            _ => Err(self.expected("a list")),
        }
    }

    pub fn one_or_many(&self) -> &[Node] {
        self.list().unwrap_or(std::slice::from_ref(self))
    }

    pub fn table(&self) -> Result<&[(String, Node)], ConfigError> {
        if let Value::Table(fields) = &self.value {
            Ok(fields)
        } else {
            Err(self.expected("a table of keys and values"))
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.table().ok()?.iter().rev().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub fn need(&self, key: &str) -> Result<&Node, ConfigError> {
        self.table()?;
        self.get(key).ok_or_else(|| self.error(format!("the key `{key}` is missing")))
    }

    pub fn refuse_keys_other_than(&self, known: &[&str]) -> Result<(), ConfigError> {
        match self.table()?.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            Some((_, node)) => Err(node.error(format!("unknown key; the keys here are {}", known.join(", ")))),
            None => Ok(()),
        }
    }
}
