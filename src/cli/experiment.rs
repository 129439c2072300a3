//! `loopscope experiment`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::arguments::{Destination, Sampling, repeats};
use super::config::{self, Mistake, Node};
use super::plan::{Counts, Plan, Variant, command_of};
use crate::process::{Environment, Program};
use crate::store::MOST_REPEATS;

const VARIANT_KEYS: [&str; 8] = ["name", "build", "run", "directory", "environment", "threads", "ranks", "bind"];
const FILE_KEYS: [&str; 3] = ["repeat", "weak", "variant"];

#[derive(Args)]
pub struct ExperimentArguments {
    /// A TOML file that lists the variants
    file: PathBuf,
    /// The folder for the runs. If it holds a start of this experiment, that is carried on [default: loopscope-NAME]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Start again, removing the runs that the folder holds. Other files in it are left alone
    #[arg(long)]
    replace: bool,
    /// Runs of each variant, taken in turns [default: the file's `repeat`, else 1]
    #[arg(long, value_name = "N", value_parser = repeats)]
    repeat: Option<usize>,
    /// Print what would run, and run nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    sampling: Sampling,
}

pub fn experiment(arguments: &ExperimentArguments) -> anyhow::Result<u8> {
    let path = arguments.file.as_path();
    let file = config::toml(path)?;
    file.refuse_keys_other_than(&[&VARIANT_KEYS[..], &FILE_KEYS].concat())?;
    let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into();
    let name = file.get("name").map(Node::name).transpose()?.unwrap_or_else(stem);
    let repeats = file.get("repeat").map(|node| node.count(MOST_REPEATS)).transpose()?;
    let plan = Plan {
        variants: variants(&file, &name, path.parent().unwrap_or(path))?,
        name,
        repeats: arguments.repeat.or(repeats).unwrap_or(1),
        weak: file.get("weak").map(Node::flag).transpose()?.unwrap_or(false),
        resumes: true,
        destination: &Destination { output: arguments.output.clone(), replace: arguments.replace },
        sampling: &arguments.sampling,
    };
    plan.carry_out(arguments.dry_run)
}

fn variants(file: &Node, name: &str, folder: &Path) -> Result<Vec<Variant>, Mistake> {
    let listed = file.get("variant").map(Node::list).transpose()?.unwrap_or_default();
    if listed.is_empty() {
        return Definition { file, own: file }.variants(None, name, folder);
    }
    let mut variants: Vec<Variant> = Vec::new();
    for own in listed {
        own.refuse_keys_other_than(&VARIANT_KEYS)?;
        let name = own.need("name")?;
        for variant in (Definition { file, own }).variants(Some(&name.name()?), "", folder)? {
            if variants.iter().any(|earlier| earlier.name == variant.name) {
                return Err(name.mistake(format!("another variant is named {:?} too", variant.name)));
            }
            variants.push(variant);
        }
    }
    Ok(variants)
}

/// A variant's own keys, over those at the top of the file.
struct Definition<'a> {
    file: &'a Node,
    own: &'a Node,
}

impl Definition<'_> {
    fn get(&self, key: &str) -> Option<&Node> {
        self.own.get(key).or(self.file.get(key))
    }

    /// One for each count of ranks and threads. `fallback` names the one that has neither a name nor a count.
    fn variants(&self, name: Option<&str>, fallback: &str, folder: &Path) -> Result<Vec<Variant>, Mistake> {
        let grid = Counts::grid(&self.counts("ranks")?, &self.counts("threads")?);
        let named = |counts: Counts| match (name, counts.label()) {
            (Some(name), label) if grid.len() > 1 => format!("{name}, {label}"),
            (Some(name), _) => name.to_owned(),
            (None, label) if label.is_empty() => fallback.to_owned(),
            (None, label) => label,
        };
        grid.iter().map(|&counts| self.variant(named(counts), counts, folder)).collect()
    }

    fn counts(&self, key: &str) -> Result<Vec<usize>, Mistake> {
        let mut counts = Vec::new();
        for node in self.get(key).map(Node::one_or_many).unwrap_or_default() {
            let count = node.count(Counts::MOST)?;
            if counts.contains(&count) {
                return Err(node.mistake(format!("{count} is listed twice; to run it several times, set `repeat`")));
            }
            counts.push(count);
        }
        Ok(counts)
    }

    fn variant(&self, name: String, counts: Counts, folder: &Path) -> Result<Variant, Mistake> {
        let mut environment = Environment::new();
        for table in [self.file, self.own].into_iter().filter_map(|node| node.get("environment")) {
            for (variable, value) in table.table()? {
                if variable == "OMP_NUM_THREADS" && counts.threads.is_some() {
                    return Err(value.mistake("`threads` sets this variable: give only one of the two"));
                }
                let text = if value.is_false() { None } else { Some(filled(value, counts)?) };
                environment.insert(value.variable_name(variable)?, text);
            }
        }
        let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        let inner = self.get("directory").map(|node| filled(node, counts)).transpose()?;
        let directory = inner.map_or(folder.to_owned(), |inner| folder.join(inner));
        let build = self.get("build").map(|node| filled(node, counts)).transpose()?;
        let build = build.filter(|line| !line.trim().is_empty()).map(|line| Program {
            environment: environment.clone(),
            directory: Some(folder.to_owned()),
            // With -e, a build of several lines fails at its first failure, and does not leave an old binary to run.
            ..Program::of(&["sh", "-ec", &line])
        });
        if let Some(node) = self.get("directory").filter(|_| build.is_none() && !directory.is_dir()) {
            return Err(node.mistake(format!("there is no folder {}", directory.display())));
        }

        let run = self.get("run").map_or_else(|| self.own.need("run"), Ok)?;
        if run.text()?.trim().is_empty() {
            return Err(run.mistake("the command is empty"));
        }
        if counts.ranks.is_some() && !run.text()?.contains(Counts::RANKS) {
            return Err(
                run.mistake("`ranks` is set, but the command has no {ranks}, as in \"mpirun -n {ranks} ./app\"")
            );
        }
        let program = Program { environment, directory: Some(directory), ..command_of(&filled(run, counts)?) };
        let binds = self.get("bind").map(Node::flag).transpose()?.unwrap_or(true);
        Ok(Variant { build, binds, ..Variant::scaled(name, program, counts) })
    }
}

fn filled(node: &Node, counts: Counts) -> Result<String, Mistake> {
    let text = counts.fill(node.text()?).to_string_lossy().into_owned();
    match [Counts::THREADS, Counts::RANKS].into_iter().find(|tag| text.contains(tag)) {
        Some(tag) => Err(node.mistake(format!("it has {tag}, but `{}` is not set", tag.trim_matches(['{', '}'])))),
        None => Ok(text),
    }
}
