//! Config files of any syntax, as one tree whose nodes know their file, line and key.

mod json;
mod lua;
mod node;
mod toml;

pub use node::{ConfigError, Location, Node, Value};

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};

/// No config file is larger, and an endless one such as `/dev/zero` must not fill the memory.
const MOST_BYTES: u64 = 1 << 20;

pub fn toml(path: &Path) -> anyhow::Result<Node> {
    Ok(toml::parse(&read(path)?, &Location::of_file(path))?)
}

pub fn json(path: &Path) -> anyhow::Result<Node> {
    Ok(json::parse(&read(path)?, &Location::of_file(path))?)
}

/// The globals that the script sets. `is_known` tells a setting from the script's own variable of any other name.
pub fn lua(path: &Path, is_known: fn(&str) -> bool) -> anyhow::Result<Node> {
    Ok(lua::evaluate(read(path)?, Location::of_file(path), is_known)?)
}

/// The value of a flag that is written as a Lua table.
pub fn lua_value(text: &str, location: &Location) -> Result<Node, ConfigError> {
    let globals = lua::evaluate(
        format!("{} = {text}", location.key),
        Location { key: String::new(), ..location.clone() },
        |_| true,
    )?;
    globals.need(&location.key).cloned()
}

pub fn read(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, "{} is too large for a config file (over 1 MiB)", path.display());
    // A carriage return that stayed in a command of several lines would become a part of its words.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"))
}
