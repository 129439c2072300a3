//! ONE View's command line, where any word may have one dash, two or none.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};

use crate::cli::config::{self, Node, Place, Value};
use crate::cli::output;

/// Flags whose value may also be the next word.
const WITH_A_VALUE: [&str; 9] =
    ["c", "config", "xp", "experiment_path", "of", "output_format", "inputs", "repetitions", "create_report"];

#[derive(Default)]
pub struct Flags {
    pub config: Option<PathBuf>,
    pub folder: Option<PathBuf>,
    pub replace: bool,
    /// Whether the runs of `multiruns_params` are wanted.
    pub multiruns: bool,
    pub weak: bool,
    pub stability: bool,
    pub compare_reports: bool,
    pub inputs: Vec<PathBuf>,
    pub text: bool,
    pub xlsx: bool,
    pub flops: bool,
    pub dry_run: bool,
    pub help: bool,
    /// Keys of a config file, which count over the file's.
    pub keys: Vec<(String, Node)>,
    pub command: Vec<String>,
}

impl Flags {
    pub fn parse(words: &[OsString]) -> anyhow::Result<Self> {
        let words = words.iter().map(|word| word.to_str().with_context(|| format!("{word:?} is not UTF-8 text")));
        let words: Vec<&str> = words.collect::<Result<_, _>>()?;
        let has_separator = words.contains(&"--");
        let (mut flags, mut words) = (Self::default(), words.into_iter());
        while let Some(word) = words.next() {
            // A `--` that comes first never reaches us.
            let is_the_program = !has_separator && !word.starts_with('-') && !word.contains('=') && word != "replace";
            if word == "--" || is_the_program {
                flags.command = is_the_program.then_some(word).into_iter().chain(words).map(str::to_owned).collect();
                break;
            }
            let (spelling, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            let name = spelling.trim_start_matches('-');
            let name = match name.strip_prefix("envv_").or(name.strip_prefix("envv-")) {
                Some(variable) => format!("envv_{variable}"),
                None => name.replace('-', "_"),
            };
            let takes_next = value.is_none() && WITH_A_VALUE.contains(&&*name);
            let value = if takes_next { words.next().filter(|next| !next.starts_with('-')) } else { value };
            flags.take(&name, value).with_context(|| spelling.to_owned())?;
        }
        Ok(flags)
    }

    fn take(&mut self, name: &str, value: Option<&str>) -> anyhow::Result<()> {
        let given = || value.filter(|value| !value.is_empty()).context("it needs a value, after an =");
        let is_on = || match value {
            None | Some("on" | "true") => Ok(true),
            Some("off" | "false") => Ok(false),
            Some(other) => bail!("expected on or off, not {other:?}"),
        };
        match name {
            "R1" => {}
            "create_report" if ["one", "1"].contains(&&*given()?.to_lowercase()) => {}
            "R2" | "R3" | "create_report" => output::warn("Only ONE View's report one exists here, and that is made."),
            "c" | "config" => self.config = Some(given()?.into()),
            "xp" | "experiment_path" => self.folder = Some(given()?.into()),
            "replace" => self.replace = is_on()?,
            "WS" | "with_scalability" if matches!(value, Some("weak" | "strong")) => {
                (self.multiruns, self.weak) = (true, value == Some("weak"));
            }
            "WS" | "with_scalability" | "WC" | "with_compare" => self.multiruns |= is_on()?,
            "S1" => self.stability = true,
            "compare_reports" => self.compare_reports = true,
            "inputs" => self.inputs = given()?.split(',').filter(|path| !path.is_empty()).map(Into::into).collect(),
            "with_FLOPS" => self.flops = is_on()?,
            "of" | "output_format" => {
                for format in given()?.split(',') {
                    ensure!(["html", "text", "xlsx", "all"].contains(&format), "expected html, text, xlsx or all");
                    self.text |= matches!(format, "text" | "all");
                    self.xlsx |= matches!(format, "xlsx" | "all");
                }
            }
            "dry_run" => self.dry_run = true,
            "h" | "help" => self.help = true,
            _ => {
                let place = Place::of_flag(name);
                let node = match value {
                    Some(table) if table.starts_with('{') && !name.starts_with("envv_") => {
                        config::lua_value(table, &place)?
                    }
                    Some(text) => Node { place, value: Value::Text(text.to_owned()) },
                    None => Node { place, value: Value::Flag(true) },
                };
                self.keys.push((name.to_owned(), node));
            }
        }
        Ok(())
    }
}
