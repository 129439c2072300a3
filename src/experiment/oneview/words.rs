//! MAQAO's command lines, where any word may have one dash, two or none.

use anyhow::{Context, bail};

pub struct Flag<'a> {
    pub spelling: &'a str,
    /// Without its dashes, and with `_` between its words.
    pub name: String,
    pub value: Option<&'a str>,
}

impl<'a> Flag<'a> {
    pub fn of(word: &'a str) -> Self {
        let (spelling, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let name = spelling.trim_start_matches('-');
        let name = match name.strip_prefix("envv_").or(name.strip_prefix("envv-")) {
            Some(variable) => format!("envv_{variable}"),
            None => name.replace('-', "_"),
        };
        Self { spelling, name, value }
    }

    /// For those that `with_a_value` names, the value may also be the next word.
    pub fn read(word: &'a str, rest: &mut impl Iterator<Item = &'a str>, with_a_value: &str) -> Self {
        let flag = Self::of(word);
        if flag.value.is_none() && with_a_value.split_whitespace().any(|name| name == flag.name) {
            return Self { value: rest.next().filter(|next| !next.starts_with('-')), ..flag };
        }
        flag
    }

    pub fn given(&self) -> anyhow::Result<&'a str> {
        self.value.filter(|value| !value.is_empty()).context("it needs a value, after an =")
    }

    /// Its value, cut at the commas.
    pub fn items(&self) -> anyhow::Result<impl Iterator<Item = &'a str> + use<'a>> {
        Ok(self.given()?.split(',').map(str::trim).filter(|item| !item.is_empty()))
    }

    pub fn is_on(&self) -> anyhow::Result<bool> {
        match self.value {
            None | Some("on" | "true") => Ok(true),
            Some("off" | "false") => Ok(false),
            Some(other) => bail!("expected on or off, not {other:?}"),
        }
    }
}

pub fn is_a_flag(word: &str) -> bool {
    word.starts_with('-') || word.contains('=')
}

/// A shell leaves the `~` of `xp=~/runs` as it is, and so does a config file.
pub fn expand_home(path: &str) -> String {
    match (path.strip_prefix("~/"), std::env::var("HOME")) {
        (Some(rest), Ok(home)) => format!("{home}/{rest}"),
        _ => path.to_owned(),
    }
}
