//! From an experiment's TOML file to its plan.

use std::path::Path;

use super::command::command_of;
use super::config::{self, ConfigError, Node};
use super::plan::Plan;
use super::variant::{Parallelism, Variant};
use crate::process::{Environment, Program};
use crate::session::{Destination, Sampling};
use crate::store::MOST_REPEATS;

const VARIANT_KEYS: [&str; 8] = ["name", "build", "run", "directory", "environment", "threads", "ranks", "bind"];
const FILE_KEYS: [&str; 3] = ["repeat", "weak", "variant"];

/// `repeats` counts over the file's `repeat`.
pub fn plan(path: &Path, repeats: Option<usize>, destination: Destination, sampling: Sampling) -> anyhow::Result<Plan> {
    let file = config::toml(path)?;
    file.refuse_keys_other_than(&[&VARIANT_KEYS[..], &FILE_KEYS].concat())?;
    let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into();
    let name = file.get("name").map(Node::name).transpose()?.unwrap_or_else(stem);
    let repeats_in_file = file.get("repeat").map(|node| node.count(MOST_REPEATS)).transpose()?;
    Ok(Plan {
        variants: variants(&file, &name, path.parent().unwrap_or(path))?,
        name,
        repeats: repeats.or(repeats_in_file).unwrap_or(1),
        weak: file.get("weak").map(Node::flag).transpose()?.unwrap_or(false),
        resumes: true,
        destination,
        sampling,
    })
}

fn variants(file: &Node, name: &str, folder: &Path) -> Result<Vec<Variant>, ConfigError> {
    let listed = file.get("variant").map(Node::list).transpose()?.unwrap_or_default();
    if listed.is_empty() {
        return Definition { file, variant_keys: file }.variants(None, name, folder);
    }
    let mut variants: Vec<Variant> = Vec::new();
    for variant_keys in listed {
        variant_keys.refuse_keys_other_than(&VARIANT_KEYS)?;
        let name = variant_keys.need("name")?;
        for variant in (Definition { file, variant_keys }).variants(Some(&name.name()?), "", folder)? {
            if variants.iter().any(|earlier| earlier.name == variant.name) {
                return Err(name.error(format!("another variant is named {:?} too", variant.name)));
            }
            variants.push(variant);
        }
    }
    Ok(variants)
}

/// A variant's own keys, over those at the top of the file.
struct Definition<'a> {
    file: &'a Node,
    variant_keys: &'a Node,
}

impl Definition<'_> {
    fn get(&self, key: &str) -> Option<&Node> {
        self.variant_keys.get(key).or(self.file.get(key))
    }

    /// One for each count of ranks and threads. `fallback` names the one that has neither a name nor a count.
    fn variants(&self, name: Option<&str>, fallback: &str, folder: &Path) -> Result<Vec<Variant>, ConfigError> {
        let grid = Parallelism::grid(&self.counts("ranks")?, &self.counts("threads")?);
        let named = |parallelism: Parallelism| match (name, parallelism.label()) {
            (Some(name), label) if grid.len() > 1 => format!("{name}, {label}"),
            (Some(name), _) => name.to_owned(),
            (None, label) if label.is_empty() => fallback.to_owned(),
            (None, label) => label,
        };
        grid.iter().map(|&parallelism| self.variant(named(parallelism), parallelism, folder)).collect()
    }

    fn counts(&self, key: &str) -> Result<Vec<usize>, ConfigError> {
        let mut counts = Vec::new();
        for node in self.get(key).map(Node::one_or_many).unwrap_or_default() {
            let count = node.count(Parallelism::MOST)?;
            if counts.contains(&count) {
                return Err(node.error(format!("{count} is listed twice; to run it several times, set `repeat`")));
            }
            counts.push(count);
        }
        Ok(counts)
    }

    fn variant(&self, name: String, parallelism: Parallelism, folder: &Path) -> Result<Variant, ConfigError> {
        let mut environment = Environment::new();
        for table in [self.file, self.variant_keys].into_iter().filter_map(|node| node.get("environment")) {
            for (variable, value) in table.table()? {
                if variable == "OMP_NUM_THREADS" && parallelism.threads.is_some() {
                    return Err(value.error("`threads` sets this variable: give only one of the two"));
                }
                let text = if value.is_false() { None } else { Some(filled(value, parallelism)?) };
                environment.insert(value.variable_name(variable)?, text);
            }
        }
        let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        let inner = self.get("directory").map(|node| filled(node, parallelism)).transpose()?;
        let directory = inner.map_or(folder.to_owned(), |inner| folder.join(inner));
        let build = self.get("build").map(|node| filled(node, parallelism)).transpose()?;
        let build = build.filter(|line| !line.trim().is_empty()).map(|line| Program {
            environment: environment.clone(),
            directory: Some(folder.to_owned()),
            // With -e, a build of several lines fails at its first failure, and does not leave an old binary to run.
            ..Program::of(&["sh", "-ec", &line])
        });
        if let Some(node) = self.get("directory").filter(|_| build.is_none() && !directory.is_dir()) {
            return Err(node.error(format!("there is no folder {}", directory.display())));
        }

        let run = self.get("run").map_or_else(|| self.variant_keys.need("run"), Ok)?;
        if run.text()?.trim().is_empty() {
            return Err(run.error("the command is empty"));
        }
        if parallelism.ranks.is_some() && !run.text()?.contains(Parallelism::RANKS) {
            return Err(run.error("`ranks` is set, but the command has no {ranks}, as in \"mpirun -n {ranks} ./app\""));
        }
        let program = Program { environment, directory: Some(directory), ..command_of(&filled(run, parallelism)?) };
        let binds = self.get("bind").map(Node::flag).transpose()?.unwrap_or(true);
        Ok(Variant { build, binds, ..Variant::scaled(name, program, parallelism) })
    }
}

fn filled(node: &Node, parallelism: Parallelism) -> Result<String, ConfigError> {
    let text = parallelism.fill(node.text()?).to_string_lossy().into_owned();
    match [Parallelism::THREADS, Parallelism::RANKS].into_iter().find(|tag| text.contains(tag)) {
        Some(tag) => Err(node.error(format!("it has {tag}, but `{}` is not set", tag.trim_matches(['{', '}'])))),
        None => Ok(text),
    }
}
