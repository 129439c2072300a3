//! From the launch keys of one run to its variant.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use regex_lite::Regex;
use tempfile::TempPath;

use crate::cli::config::{Mistake, Node};
use crate::cli::output;
use crate::cli::plan::{Counts, Variant, command_of};
use crate::process::{Environment, Program};
use crate::report::command_line;

const COUNTS: [&str; 3] = ["number_processes", "number_nodes", "number_processes_per_node"];

/// A run's own keys, over the base run's.
pub struct Launch<'a> {
    pub base: &'a Node,
    pub own: &'a Node,
    /// What followed `--`.
    pub command: &'a [String],
}

/// What each `<name>` stands for, in a shell command and in a single word.
#[derive(Default)]
struct Placeholders(BTreeMap<String, (String, String)>);

impl Placeholders {
    fn add_text(&mut self, name: &str, text: &str) {
        self.0.insert(name.to_owned(), (text.to_owned(), text.to_owned()));
    }

    fn add_path(&mut self, name: &str, path: &Path) {
        let path = path.to_string_lossy().into_owned();
        self.0.insert(name.to_owned(), (command_line(std::slice::from_ref(&path)), path));
    }

    /// With the first placeholder that it does not know, which stays as it is.
    fn fill_known(&self, text: &str, for_a_shell: bool) -> anyhow::Result<(String, Option<String>)> {
        let mut unknown = None;
        let filled =
            Regex::new(r"<(\w+)>")?.replace_all(text, |found: &regex_lite::Captures| match self.0.get(&found[1]) {
                Some((quoted, plain)) => if for_a_shell { quoted } else { plain }.clone(),
                None => {
                    unknown.get_or_insert_with(|| found[0].to_owned());
                    found[0].to_owned()
                }
            });
        Ok((filled.into_owned(), unknown))
    }

    fn fill(&self, node: &Node, for_a_shell: bool) -> anyhow::Result<String> {
        match self.fill_known(node.text()?.trim(), for_a_shell)? {
            (filled, None) => Ok(filled),
            (_, Some(unknown)) => bail!(node.mistake(format!("the placeholder {unknown} has no value here"))),
        }
    }
}

impl Launch<'_> {
    /// `None` for `""` too, with which a run takes back a key of the base run.
    fn get(&self, key: &str) -> Option<&Node> {
        self.own.get(key).or(self.base.get(key)).filter(|node| !node.text().is_ok_and(|text| text.trim().is_empty()))
    }

    fn executable(&self) -> Option<&Node> {
        self.get("executable").or(self.get("binary"))
    }

    pub fn program_name(&self) -> String {
        let path = self.command.first().map(String::as_str).or_else(|| self.executable()?.text().ok());
        Program::of(&[path.unwrap_or_default().trim()]).name()
    }

    pub fn has_a_program(&self) -> bool {
        !self.command.is_empty() || self.executable().is_some()
    }

    /// A batch script that it fills in is added to `scripts`, and lasts as long as it is there.
    pub fn variant(&self, name: String, scripts: &mut Vec<TempPath>) -> anyhow::Result<Variant> {
        let environment = self.environment()?;
        let mut values = self.placeholders(&environment)?;
        let directory = self.get("run_directory").map(|node| folder(node, &values.fill(node, false)?)).transpose()?;

        let prefixes = ["pinning_command", "mpi_command"].into_iter().filter_map(|key| self.get(key));
        let mut parts: Vec<String> = prefixes.map(|node| values.fill(node, true)).collect::<Result<_, _>>()?;
        parts.push(self.run_command(&values)?);
        let mut line = parts.join(" ");
        let mut program = command_of(&line);
        let launcher = Variant::scaled(String::new(), program.clone(), Counts::default());
        if let Some(script) = self.get("batch_script") {
            values.add_text("run_command", &line);
            let path = fill_script(script, &values)?;
            values.add_path("batch_script", &path);
            scripts.push(path);
            line = self.batch_command(script, &values)?;
            program = command_of(&line);
        }

        if launcher.ranks().is_none() && self.ignores_process_count()? {
            output::warn(&format!(
                "{name} runs as one process: number_processes needs an mpi_command that has <number_processes>."
            ));
        }

        let program = Program { environment, directory, ..program };
        // ONE View binds nothing, and leaves a count to whatever the commands make of it.
        let counts = Counts { threads: Variant::threads_of(&program), ranks: launcher.ranks() };
        Ok(Variant { name, build: None, program, counts, binds: false })
    }

    /// Whether several processes are asked for, and no command could start them.
    fn ignores_process_count(&self) -> anyhow::Result<bool> {
        let count = self.get("number_processes").map(|node| node.count(Counts::MOST)).transpose()?.unwrap_or(1);
        let texts = ["run_command", "pinning_command"].into_iter().filter_map(|key| self.get(key)?.text().ok());
        let is_used =
            texts.chain(self.command.iter().map(String::as_str)).any(|text| text.contains("<number_processes>"));
        Ok(count > 1 && !is_used && self.get("mpi_command").or(self.get("batch_script")).is_none())
    }

    fn environment(&self) -> Result<Environment, Mistake> {
        let mut environment = Environment::new();
        for (key, node) in self.base.table()?.iter().chain(self.own.table()?) {
            let mut set = |name: &str, value: Option<&Node>| {
                let text = value.map(|value| value.text().map(str::to_owned)).transpose()?;
                environment.insert(node.variable_name(name)?, text);
                Ok::<(), Mistake>(())
            };
            match (key.as_str(), node.list()) {
                ("environment_variables", Ok(list)) => list.iter().try_for_each(|variable| {
                    variable.refuse_keys_other_than(&["name", "value"])?;
                    set(variable.need("name")?.text()?, variable.get("value"))
                })?,
                ("environment_variables", _) => {
                    node.table()?.iter().try_for_each(|(name, value)| set(name, Some(value)))?
                }
                ("unset_envv", _) => node.one_or_many().iter().try_for_each(|name| set(name.text()?, None))?,
                _ => key.strip_prefix("envv_").map_or(Ok(()), |name| set(name, Some(node)))?,
            }
        }
        Ok(environment)
    }

    fn placeholders(&self, environment: &Environment) -> anyhow::Result<Placeholders> {
        let mut values = Placeholders::default();
        for (name, value) in environment {
            value.iter().for_each(|value| values.add_text(name, value));
        }
        for table in [self.base, self.own].into_iter().filter_map(|keys| keys.get("script_variables")) {
            for (name, value) in table.table()? {
                values.add_text(name, value.text()?);
            }
        }
        for key in COUNTS {
            let count = self.get(key).map(|node| node.count(Counts::MOST)).transpose()?.unwrap_or(1);
            values.add_text(key, &count.to_string());
        }
        if let Some(node) = self.get("dataset") {
            let missing = |_| node.mistake("there is no such folder");
            values.add_path("dataset", &Path::new(node.text()?).canonicalize().map_err(missing)?);
        }

        let own = self.own.get("executable").or(self.own.get("binary"));
        let (node, typed) = match (own.filter(|_| !std::ptr::eq(self.own, self.base)), self.command.first()) {
            (None, Some(typed)) => (None, typed.as_str()),
            (own, _) => {
                let missing = || self.own.mistake("no program to run: set `executable`, or give one after --");
                let node = own.or(self.executable()).ok_or_else(missing)?;
                (Some(node), node.text()?.trim())
            }
        };
        // A path from here, wherever the program then runs, and else a name for the PATH.
        let executable = if Path::new(typed).is_file() { std::path::absolute(typed)? } else { typed.into() };
        if let Some(node) = node {
            Program::of(&[&executable]).check().map_err(|cause| node.mistake(cause.to_string()))?;
        }
        values.add_path("executable", &executable);
        values.add_path("binary", &executable);
        Ok(values)
    }

    fn run_command(&self, values: &Placeholders) -> anyhow::Result<String> {
        let is_overridden = !std::ptr::eq(self.own, self.base) && self.own.get("run_command").is_some();
        match self.get("run_command").filter(|_| is_overridden || self.command.len() < 2) {
            Some(node) if !["<executable>", "<binary>"].iter().any(|tag| node.text().unwrap_or(tag).contains(tag)) => {
                bail!(node.mistake("it must have <executable> where the program goes"))
            }
            Some(node) => values.fill(node, true),
            None => {
                let words = ["<executable>"].into_iter().chain(self.command.iter().skip(1).map(String::as_str));
                let words = words.map(|word| Ok(values.fill_known(word, false)?.0));
                Ok(command_line(&words.collect::<anyhow::Result<Vec<_>>>()?))
            }
        }
    }

    fn batch_command(&self, script: &Node, values: &Placeholders) -> anyhow::Result<String> {
        let node = self.get("batch_command").ok_or_else(|| script.mistake("it needs a `batch_command` to run it"))?;
        let line = values.fill(node, true)?;
        let line = match node.text()?.contains("<batch_script>") {
            true => line,
            false => format!("{line} {}", values.fill_known("<batch_script>", true)?.0),
        };
        if let Some(launcher) = Variant::scaled(String::new(), command_of(&line), Counts::default()).launcher() {
            launcher.check().map_err(|cause| node.mistake(cause.to_string()))?;
        }
        Ok(line)
    }
}

fn folder(node: &Node, path: &str) -> anyhow::Result<PathBuf> {
    let found = Some(PathBuf::from(path)).filter(|path| path.is_dir());
    Ok(found.ok_or_else(|| node.mistake(format!("there is no folder {path}")))?)
}

fn fill_script(node: &Node, values: &Placeholders) -> anyhow::Result<TempPath> {
    let path = node.text()?;
    let text = std::fs::read_to_string(path).map_err(|cause| node.mistake(format!("cannot read {path}: {cause}")))?;
    if !text.contains("<run_command>") {
        bail!(node.mistake(format!("{path} must have <run_command> where the program goes")));
    }
    let cannot_write = "cannot write the batch script to a temporary file";
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempfile().context(cannot_write)?;
    file.write_all(values.fill_known(&text, true)?.0.as_bytes()).context(cannot_write)?;
    Ok(file.into_temp_path())
}
