//! From the launch keys of one run to its variant.

use std::path::{Path, PathBuf};

use anyhow::bail;

use super::batch::Batch;
use super::keys;
use super::placeholders::Placeholders;
use super::words::expand_home;
use crate::experiment::command::command_of;
use crate::experiment::config::{ConfigError, Node};
use crate::experiment::variant::{Parallelism, Variant};
use crate::process::{Environment, Program};
use crate::report::command_line;
use crate::session::Progress;

const COUNTS: [&str; 3] = ["number_processes", "number_nodes", "number_processes_per_node"];

/// A run's own keys, over the base run's.
#[derive(Clone, Copy)]
pub struct RunKeys<'a> {
    pub base: &'a Node,
    pub overrides: &'a Node,
    /// Its overrides are the base's own keys, which a command after `--` replaces.
    pub is_base: bool,
    /// What followed `--`.
    pub command: &'a [String],
}

impl RunKeys<'_> {
    /// `None` for `""` too, with which a run takes back a key of the base run.
    fn get(&self, key: &str) -> Option<&Node> {
        self.overrides.get(key).or(self.base.get(key)).filter(|node| !node.is_blank())
    }

    fn executable(&self) -> Option<&Node> {
        self.get("executable").or(self.get("binary"))
    }

    pub fn program_name(&self) -> String {
        let of_the_line = || self.get("run_command")?.text().ok()?.split_whitespace().next();
        let path = self.command.first().map(String::as_str).or_else(|| self.executable()?.text().ok());
        Program::of(&[path.or_else(of_the_line).unwrap_or_default().trim()]).name()
    }

    pub fn has_a_program(&self) -> bool {
        !self.command.is_empty() || self.executable().is_some() || self.get("run_command").is_some_and(is_literal)
    }

    /// The releases that said `binary` ran the program in a copy of its dataset, unless they were told otherwise.
    fn runs_in_dataset(&self) -> bool {
        let Some(dataset) = self.get("binary").and(self.get("dataset")).and_then(|node| dataset_path(node).ok()) else {
            return false;
        };
        let line = self.get("run_command").and_then(|node| node.text().ok()).unwrap_or_default();
        let mut arguments = line.split_whitespace().skip(1).chain(self.command.iter().skip(1).map(String::as_str));
        let starts_here =
            |word: &str| word.contains("<dataset>") || Path::new(word).exists() && !dataset.join(word).exists();
        ["run_directory", "batch_script"].iter().all(|key| self.get(key).is_none())
            && Path::new(".").canonicalize().is_ok_and(|here| !here.starts_with(&dataset))
            && !arguments.any(starts_here)
    }

    pub fn copies_dataset(&self) -> Result<bool, ConfigError> {
        let Some(handler) = self.get("dataset_handler") else { return Ok(self.runs_in_dataset()) };
        match handler.text()?.trim() {
            "link" => Ok(false),
            "copy" => Ok(self.get("dataset").is_some()),
            _ => Err(handler.error("expected link or copy")),
        }
    }

    /// `copy` is the place for a copy of its dataset, and `lprof_flags` are for the recorder in a batch job.
    pub fn variant(
        &self,
        name: String,
        copy: &Path,
        lprof_flags: &[String],
        progress: Progress,
    ) -> anyhow::Result<Variant> {
        let environment = self.environment()?;
        let mut values = self.placeholders(&environment)?;
        // The copy does not exist yet, so a folder in it is looked for in the original.
        if let Some((node, path)) = self.get("run_directory").zip(self.directory(&values)?) {
            path.is_dir().then_some(()).ok_or_else(|| node.error(format!("there is no folder {}", path.display())))?;
        }
        let copied = self.copies_dataset()?.then(|| self.get("dataset")).flatten();
        let build = copied.map(|dataset| copy_command(dataset, copy)).transpose()?;
        if build.is_some() {
            values.add_path("dataset", copy);
        }

        let prefixes = ["pinning_command", "mpi_command"].into_iter().filter_map(|key| self.get(key));
        let prefix = prefixes.map(|node| values.fill(node, true)).collect::<Result<Vec<_>, _>>()?.join(" ");
        let line = self.run_command(&values)?;
        let directory = self.directory(&values)?;
        let batch = Batch { values: &values, environment: &environment, prefix: &prefix, line: &line };
        let flags = [&[format!("--experiment-name={name}")], lprof_flags].concat();
        let job = self
            .get("batch_script")
            .map(|script| batch.job(script, self.get("batch_command"), flags, progress))
            .transpose()?;
        if let Some(node) = self.get("batch_command").filter(|_| job.is_none()) {
            progress.warn(&format!("{}is ignored without a batch_script: the program runs here.", node.location));
        }

        let program = Program { environment, directory, ..command_of(format!("{prefix} {line}").trim_start()) };
        let ranks = Variant::scaled(String::new(), program.clone(), Parallelism::default()).ranks();
        if ranks.is_none() && self.ignores_process_count()? {
            progress.warn(&format!(
                "{name} runs as one process: number_processes needs an mpi_command that has <number_processes>."
            ));
        }
        // ONE View binds nothing, and leaves a count to whatever the commands make of it.
        let parallelism = Parallelism { threads: Variant::threads_of(&program), ranks };
        Ok(Variant { name, build, program, parallelism, binds: false, job })
    }

    fn directory(&self, values: &Placeholders) -> anyhow::Result<Option<PathBuf>> {
        let path = match self.get("run_directory") {
            Some(node) => expand_home(&values.fill(node, false)?),
            None if self.runs_in_dataset() => values.fill_known("<dataset>", false)?.0,
            None => return Ok(None),
        };
        Ok(Some(path.into()))
    }

    /// Whether several processes are asked for, and no command could start them.
    fn ignores_process_count(&self) -> anyhow::Result<bool> {
        let count = self.get("number_processes").map(|node| node.count(Parallelism::MOST)).transpose()?.unwrap_or(1);
        let texts = ["run_command", "pinning_command"].into_iter().filter_map(|key| self.get(key)?.text().ok());
        let is_used =
            texts.chain(self.command.iter().map(String::as_str)).any(|text| text.contains("<number_processes>"));
        Ok(count > 1 && !is_used && self.get("mpi_command").or(self.get("batch_script")).is_none())
    }

    fn environment(&self) -> Result<Environment, ConfigError> {
        let mut environment = Environment::new();
        let is_threads = |field: &&(String, Node)| field.0 == "omp_num_threads";
        let tables = [self.base.table()?, self.overrides.table()?];
        // Where a table has both, `OMP_NUM_THREADS` itself counts.
        let fields =
            tables.iter().flat_map(|all| all.iter().filter(is_threads).chain(all.iter().filter(|f| !is_threads(f))));
        for (key, node) in fields.filter(|(key, node)| key.starts_with("envv_") || !node.is_blank()) {
            let mut set = |name: &str, value: Option<&Node>| {
                let text = value.map(|value| value.text().map(str::to_owned)).transpose()?;
                environment.insert(node.variable_name(name)?, text);
                Ok::<(), ConfigError>(())
            };
            match (key.as_str(), node.list()) {
                ("environment_variables", Ok(list)) => {
                    list.iter().filter(|variable| !variable.is_blank()).try_for_each(|variable| {
                        variable.refuse_keys_other_than(&["name", "value"])?;
                        set(variable.need("name")?.text()?, variable.get("value"))
                    })?
                }
                ("environment_variables", _) => {
                    node.table()?.iter().try_for_each(|(name, value)| set(name, Some(value)))?
                }
                ("omp_num_threads", _) => set("OMP_NUM_THREADS", Some(node))?,
                ("unset_envv", _) => node.one_or_many().iter().try_for_each(|name| set(name.text()?, None))?,
                _ => key.strip_prefix("envv_").map_or(Ok(()), |name| set(name, Some(node)))?,
            }
        }
        Ok(environment)
    }

    fn placeholders(&self, environment: &Environment) -> anyhow::Result<Placeholders> {
        let mut values = Placeholders::default();
        values
            .add_text("omp_num_threads", environment.get("OMP_NUM_THREADS").and_then(Option::as_deref).unwrap_or("1"));
        for (name, value) in environment {
            value.iter().for_each(|value| values.add_text(name, value));
        }
        for table in [self.base, self.overrides].into_iter().filter_map(|table| keys::get(table, "script_variables")) {
            for (name, value) in table.table()? {
                values.add_text(name, value.text()?);
            }
        }
        for key in COUNTS {
            let count = self.get(key).map(|node| node.count(Parallelism::MOST)).transpose()?.unwrap_or(1);
            values.add_text(key, &count.to_string());
        }
        // Older templates have `run_directory = "<dataset>"` beside an empty dataset.
        let dataset = self.get("dataset").map(dataset_path).transpose()?;
        values.add_path("dataset", &dataset.map_or_else(std::env::current_dir, Ok)?);

        let overrides = keys::get(self.overrides, "executable").or(keys::get(self.overrides, "binary"));
        let (node, typed) = match (overrides.filter(|_| !self.is_base), self.command.first()) {
            (None, Some(typed)) => (None, typed.clone()),
            (overrides, _) => match overrides.or(self.executable()) {
                Some(node) => (Some(node), expand_home(node.text()?.trim())),
                None if self.has_a_program() => return Ok(values),
                None => bail!(self.overrides.error("no program to run: set `executable`, or give one after --")),
            },
        };
        // A path from here, wherever the program then runs, and else a name for the PATH.
        let executable = if Path::new(&typed).is_file() { std::path::absolute(&typed)? } else { typed.into() };
        // A batch script may build the program, or load the module that has it.
        if let Some(node) = node.filter(|_| self.get("batch_script").is_none()) {
            Program::of(&[&executable]).check().map_err(|cause| node.error(cause.to_string()))?;
        }
        values.add_path("executable", &executable);
        values.add_path("binary", &executable);
        Ok(values)
    }

    fn run_command(&self, values: &Placeholders) -> anyhow::Result<String> {
        let is_overridden = !self.is_base && self.overrides.get("run_command").is_some();
        let applies = |node: &&Node| is_overridden || self.command.len() < 2 - usize::from(is_literal(node));
        let Some(node) = self.get("run_command").filter(applies) else {
            let words = ["<executable>"].into_iter().chain(self.command.iter().skip(1).map(String::as_str));
            let words = words.map(|word| Ok(values.fill_known(word, false)?.0));
            return Ok(command_line(&words.collect::<anyhow::Result<Vec<_>>>()?));
        };
        let line = values.fill(node, true)?;
        // The executable's own name stands for it, also in another folder and outside the PATH.
        let rest = self.executable().and_then(|name| line.strip_prefix(name.text().ok()?.trim()));
        match rest.filter(|rest| is_literal(node) && (rest.is_empty() || rest.starts_with(' '))) {
            Some(rest) => Ok(values.fill_known("<executable>", true)?.0 + rest),
            None => Ok(line),
        }
    }
}

/// Whether a `run_command` names its program itself.
fn is_literal(run_command: &Node) -> bool {
    run_command.text().is_ok_and(|text| !text.contains("<executable>") && !text.contains("<binary>"))
}

fn dataset_path(node: &Node) -> Result<PathBuf, ConfigError> {
    let path = expand_home(node.text()?.trim());
    Path::new(&path).canonicalize().map_err(|_| node.error(format!("there is no folder {path}")))
}

/// Links are followed, so that nothing in the copy leads back to the user's files.
fn copy_command(dataset: &Node, copy: &Path) -> Result<Program, ConfigError> {
    let source = dataset_path(dataset)?;
    let resolved =
        copy.ancestors().find_map(|part| Some(part.canonicalize().ok()?.join(copy.strip_prefix(part).ok()?)));
    if !source.is_dir() {
        return Err(dataset.error(format!("{} is not a folder", source.display())));
    } else if resolved.is_some_and(|copy| copy.starts_with(&source) || source.starts_with(&copy)) {
        return Err(dataset.error("it cannot be copied into itself: give -xp a folder outside it"));
    }
    Ok(Program::of(&[Path::new("cp"), Path::new("-RLpf"), &source.join("."), copy]))
}
