//! The flags of `oneview`, and those that `lprof` shares with it.

use std::path::PathBuf;

use anyhow::{Context, bail};

use super::words::{Flag, expand_home, is_a_flag};
use crate::experiment::config::{self, Location, Node, Value};
use crate::session::{Destination, Progress};

/// Flags whose value may also be the next word.
const WITH_A_VALUE: &str = "c config xp experiment_path of output_format inputs repetitions create_report mode";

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
    /// A config file to write, and the kind of experiment that it is for.
    pub template: Option<(PathBuf, String)>,
    /// Keys of a config file, which count over the file's.
    pub keys: Vec<(String, Node)>,
    pub command: Vec<String>,
}

impl Flags {
    /// `take_first` sees each flag first, and says whether it took it.
    pub fn parse(
        words: &[&str],
        progress: Progress,
        mut take_first: impl FnMut(&Flag) -> anyhow::Result<bool>,
    ) -> anyhow::Result<Self> {
        let has_separator = words.contains(&"--");
        let (mut flags, mut words) = (Self::default(), words.iter().copied());
        while let Some(word) = words.next() {
            let is_the_program = !is_a_flag(word) && word != "replace" && (!has_separator || word.contains('/'));
            if word == "--" || is_the_program {
                flags.command = is_the_program.then_some(word).into_iter().chain(words).map(str::to_owned).collect();
                break;
            }
            let flag = Flag::read(word, &mut words, WITH_A_VALUE);
            let taken =
                take_first(&flag).and_then(|is_taken| if is_taken { Ok(()) } else { flags.take(&flag, progress) });
            taken.with_context(|| flag.spelling.to_owned())?;
        }
        Ok(flags)
    }

    /// Scripts often make the folder first.
    pub fn destination(&self) -> Destination {
        let is_empty = |path: &PathBuf| path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        Destination { output: self.folder.clone(), replace: self.replace || self.folder.as_ref().is_some_and(is_empty) }
    }

    fn take(&mut self, flag: &Flag, progress: Progress) -> anyhow::Result<()> {
        let (name, value) = (flag.name.as_str(), flag.value);
        match name {
            "R1" => {}
            "create_report" if ["one", "1"].contains(&&*flag.given()?.to_lowercase()) => {}
            "R2" | "R3" | "create_report" => {
                progress.warn(&format!("{}: only ONE View's report one exists here, and that is made.", flag.spelling))
            }
            "c" | "config" => self.config = Some(expand_home(flag.given()?).into()),
            "xp" | "experiment_path" => self.folder = Some(expand_home(flag.given()?).into()),
            "replace" => self.replace = flag.is_on()?,
            "WS" | "with_scalability" if matches!(value, Some("weak" | "strong")) => {
                (self.multiruns, self.weak) = (true, value == Some("weak"));
            }
            "WS" | "with_scalability" | "WC" | "with_compare" => self.multiruns |= flag.is_on()?,
            "S1" => self.stability = true,
            "mode" => match flag.given()? {
                "stability" => self.stability = true,
                "compare" | "scalability" => self.multiruns = true,
                other => bail!("expected stability, scalability or compare, not {other:?}"),
            },
            "compare_reports" | "CR" => self.compare_reports = true,
            "inputs" => self.inputs = flag.items()?.map(|path| expand_home(path).into()).collect(),
            "with_FLOPS" | "WF" => self.flops = flag.is_on()?,
            "of" | "output_format" => {
                for format in flag.items()?.map(str::to_lowercase) {
                    match format.as_str() {
                        "html" | "csv" => {}
                        "text" | "txt" => self.text = true,
                        "xlsx" => self.xlsx = true,
                        "all" => (self.text, self.xlsx) = (true, true),
                        _ => bail!("expected html, text, csv, xlsx or all"),
                    }
                }
            }
            "create_config" => self.template = Some((value.unwrap_or("config.json").into(), String::new())),
            "create_config_template" => {
                let kind = value.unwrap_or("seq");
                let name = crate::store::folder_name(&format!("template_{kind}"));
                self.template = Some((format!("{name}.json").into(), kind.to_lowercase()));
            }
            "dry_run" => self.dry_run = true,
            "h" | "help" => self.help = true,
            _ => self.keys.push((name.to_owned(), node_of(flag, Location::of_flag(name))?)),
        }
        Ok(())
    }
}

/// A flag's value, as that of a config key.
pub fn node_of(flag: &Flag, location: Location) -> Result<Node, config::ConfigError> {
    Ok(match flag.value {
        Some(table) if table.starts_with('{') && !flag.name.starts_with("envv_") => {
            config::lua_value(table, &location)?
        }
        Some(text) => Node { location, value: Value::Text(text.to_owned()) },
        None => Node { location, value: Value::Flag(true) },
    })
}
