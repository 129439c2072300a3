//! The `<name>` placeholders of commands and batch scripts.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::bail;
use regex_lite::Regex;

use super::keys::usual_name;
use crate::experiment::config::Node;
use crate::report::command_line;

/// What each stands for, in a shell command and in a single word.
#[derive(Clone, Default)]
pub struct Placeholders(BTreeMap<String, (String, String)>);

impl Placeholders {
    pub fn add_text(&mut self, name: &str, text: &str) {
        self.0.insert(name.to_owned(), (text.to_owned(), text.to_owned()));
    }

    pub fn add_path(&mut self, name: &str, path: &Path) {
        let path = path.to_string_lossy().into_owned();
        self.0.insert(name.to_owned(), (command_line(std::slice::from_ref(&path)), path));
    }

    /// With the first placeholder that it does not know, which stays as it is.
    pub fn fill_known(&self, text: &str, for_a_shell: bool) -> anyhow::Result<(String, Option<String>)> {
        let mut unknown = None;
        let filled = Regex::new(r"<(\w+)>")?.replace_all(text, |found: &regex_lite::Captures| {
            match self.0.get(&found[1]).or_else(|| self.0.get(usual_name(&found[1]))) {
                Some((quoted, plain)) => if for_a_shell { quoted } else { plain }.clone(),
                None => {
                    unknown.get_or_insert_with(|| found[0].to_owned());
                    found[0].to_owned()
                }
            }
        });
        Ok((filled.into_owned(), unknown))
    }

    pub fn fill(&self, node: &Node, for_a_shell: bool) -> anyhow::Result<String> {
        match self.fill_known(node.text()?.trim(), for_a_shell)? {
            (filled, None) => Ok(filled),
            (_, Some(unknown)) => bail!(node.error(format!("the placeholder {unknown} has no value here"))),
        }
    }
}
