//! For `#[serde(deserialize_with)]`: a run may have been stored with its secrets, and is never shown with them.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use super::{mask_command, mask_text, mask_variable};

pub fn command<'de, D: Deserializer<'de>>(stored: D) -> Result<Vec<String>, D::Error> {
    Ok(mask_command(&Vec::deserialize(stored)?))
}

pub fn variables<'de, D: Deserializer<'de>>(stored: D) -> Result<BTreeMap<String, String>, D::Error> {
    let mut variables = BTreeMap::<String, String>::deserialize(stored)?;
    variables.iter_mut().for_each(|(name, value)| *value = mask_variable(name, value));
    Ok(variables)
}

pub fn text<'de, D: Deserializer<'de>>(stored: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(stored)?.as_deref().map(mask_text))
}
