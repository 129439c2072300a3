//! What a command line says of its MPI launcher: where the programs stand, how many ranks there are, and whether the
//! user places them.

mod reading;
mod table;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::Path;

use super::Program;
use crate::binary::is_listed;
use reading::Reading;
use table::{LAUNCHERS, Launcher, Start, lists};

/// Commands that run the rest of their words, and so may stand before a launcher.
const PREFIXES: &str = "env time timeout nice nohup stdbuf taskset numactl setarch setpriv chrt ionice";

/// A script such as `mpirun.sh` has options of its own.
const SCRIPTS: &str = "sh bash py pl";

/// A command that starts ranks.
pub struct Launch<'a> {
    program: &'a Program,
    words: Vec<String>,
    /// The launcher's place in `words`.
    at: usize,
    /// Those that go by its name. Only the options tell one `mpiexec` from another.
    launchers: Vec<&'static Launcher>,
}

/// One of the programs of a launch.
pub struct LaunchedProgram {
    /// Its place among the words of the command.
    at: usize,
    /// Whether it starts in the launcher's folder.
    stays: bool,
}

impl<'a> Launch<'a> {
    /// If the command itself is a launcher, perhaps after `env`, `timeout` or the like.
    pub fn of(program: &'a Program) -> Option<Self> {
        let launch = Self::among(program, program.words())?;
        let is_a_prefix = |word: &String| lists(PREFIXES, base_name(word));
        // In `timeout 9 grep mpirun file`, the prefix runs another program.
        let is_run = launch.words[..launch.at].split_first().is_none_or(|(first, others)| {
            is_a_prefix(first) && others.iter().all(|word| is_a_prefix(word) || !launch.is_executable(word))
        });
        let is_a_script = launch.launcher().rsplit_once('.').is_some_and(|(_, ending)| lists(SCRIPTS, ending));
        (is_run && !is_a_script && launch.launchers[0].start != Start::Queue).then_some(launch)
    }

    /// The first launcher that `words` name anywhere, as those of a shell's `-c` may. It cannot be wrapped.
    pub fn among(program: &'a Program, words: Vec<String>) -> Option<Self> {
        let (at, launchers) = words.iter().enumerate().find_map(|(at, word)| {
            let name = base_name(word);
            let pattern = name.split_once('.').map_or(name.to_owned(), |(stem, _)| format!("{stem}.*"));
            let next = words.get(at + 1).map(String::as_str);
            let named = LAUNCHERS.iter().filter(|launcher| lists(launcher.names, &pattern));
            let named = Vec::from_iter(
                named.filter(|launcher| launcher.subcommand.is_none_or(|subcommand| next == Some(subcommand))),
            );
            (!named.is_empty()).then_some((at, named))
        })?;
        Some(Self { program, words, at, launchers })
    }

    pub fn launcher(&self) -> &str {
        &self.words[self.at]
    }

    /// Whether even the ranks on this node are a daemon's children, not the launcher's.
    pub fn is_detached(&self) -> bool {
        self.launchers.iter().all(|launcher| launcher.start != Start::Children)
    }

    /// Whether its ranks can be sampled without a wrapper.
    pub fn check(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            !self.is_detached(),
            "{} starts its job outside loopscope, where it cannot be sampled. Run loopscope inside the job, with \
             mpirun or srun as the first word of the command",
            base_name(self.launcher())
        );
        Ok(())
    }

    /// Of all its programs together. `None` if the launcher chooses the number.
    pub fn ranks(&self) -> Option<usize> {
        self.sections().try_fold(0, |sum: usize, (_, words)| {
            let readings = self.readings(words, true);
            let ranks = readings.first()?.ranks()?;
            readings.iter().all(|other| other.ranks() == Some(ranks)).then_some(sum.saturating_add(ranks))
        })
    }

    /// The values of each option with which the user places ranks.
    pub fn placing_options(&self) -> Vec<Vec<&str>> {
        self.values_where(|launcher, option| lists(launcher.placing, option))
    }

    /// Whether an option says how ranks are spread over the nodes.
    pub fn spreads_ranks(&self) -> bool {
        !self.values_where(|launcher, option| lists(launcher.spreading, option)).is_empty()
    }

    /// The names and values that options such as `--mca` and `-genv` set.
    pub fn settings(&self) -> Vec<(&str, &str)> {
        let pairs = self.values_where(|launcher, option| lists(launcher.two_values, option));
        pairs.into_iter().filter_map(|values| Some((*values.first()?, *values.get(1)?))).collect()
    }

    /// The programs, or why a wrapper cannot go before them.
    pub fn parts(&self) -> Result<Vec<LaunchedProgram>, String> {
        let (mut stays, mut parts) = (true, Vec::new());
        for (start, words) in self.sections() {
            let readings = self.readings(words, stays);
            if let Some(option) = readings.iter().find_map(|reading| reading.last_of(reading.launcher.hiding)) {
                return Err(format!("with {}, a wrapper cannot stand before its program", option.word));
            }
            stays &= !readings.iter().any(moves);
            let agreed = readings[0].program.filter(|&at| readings.iter().all(|other| other.program == Some(at)));
            let at = match (agreed, readings.iter().find_map(|reading| reading.unknown)) {
                (Some(at), unknown) if unknown.is_none() || self.is_executable(&words[at]) => at,
                _ if readings.iter().all(|reading| reading.program.is_none()) => {
                    return Err("its command line names no program".to_owned());
                }
                (_, Some(option)) => {
                    return Err(format!(
                        "its option {option} is not known, so it is not clear which word is the program"
                    ));
                }
                (_, None) => return Err("it is not clear which word is the program".to_owned()),
            };
            parts.push(LaunchedProgram { at: start + at, stays });
        }
        Ok(parts)
    }

    pub fn program_of(&self, part: &LaunchedProgram) -> Program {
        self.beside(&self.words[part.at])
    }

    /// The programs that must be files here, if they are to run at all.
    pub fn local_programs(&self, parts: &[LaunchedProgram]) -> Vec<Program> {
        let words = parts.iter().filter(|part| part.stays).map(|part| &self.words[part.at]);
        words.filter(|word| word.contains('/') && !word.starts_with('/')).map(|word| self.beside(word)).collect()
    }

    pub fn with_wrapper(&self, parts: &[LaunchedProgram], wrapper: &[OsString]) -> Program {
        let mut program = self.program.clone();
        for part in parts.iter().rev() {
            program.arguments.splice(part.at - 1..part.at - 1, wrapper.iter().cloned());
        }
        program
    }

    /// The command without the options that send the ranks' output to files.
    pub fn without_output_files(&self) -> Program {
        let mut dropped = std::collections::BTreeSet::new();
        for Reading { launcher, options, .. } in self.sections().flat_map(|(_, words)| self.readings(words, true)) {
            let writing = options.into_iter().filter(|option| lists(launcher.writing, option.name));
            dropped.extend(writing.flat_map(|option| option.values.into_iter().chain([option.word])).map(str::as_ptr));
        }
        let arguments = self.program.arguments.iter().zip(&self.words[1..]);
        let kept = arguments.filter(|(_, word)| !dropped.contains(&word.as_ptr()));
        Program { arguments: kept.map(|(argument, _)| argument.clone()).collect(), ..self.program.clone() }
    }

    /// The words of each program with the options before it, and where they start.
    fn sections(&self) -> impl Iterator<Item = (usize, &[String])> {
        let launcher = self.launchers[0];
        let mut next = self.at + 1 + usize::from(launcher.subcommand.is_some());
        self.words[next..].split(|word| launcher.has_colons && word == ":").map(move |words| {
            let start = next;
            next += words.len() + 1;
            (start, words)
        })
    }

    /// The ways to read a section that cannot be ruled out; at least one. `stays` is as the sections before leave it.
    fn readings<'words>(&self, words: &'words [String], stays: bool) -> Vec<Reading<'words>> {
        let mut all = Vec::from_iter(self.launchers.iter().flat_map(|launcher| Reading::all(launcher, words)));
        let program = |reading: &Reading| reading.program.map(|at| words[at].as_str());
        let mut prefer = |is_better: &dyn Fn(&Reading) -> bool| {
            if all.iter().any(is_better) {
                all.retain(is_better);
            }
        };
        // `mpiexec -d 16` is PALS's depth, not Open MPI's debugging of a program `16`.
        prefer(&|reading| match program(reading) {
            Some(word) => word.parse::<u64>().is_err(),
            None => reading.last_of(reading.launcher.hiding).is_some() && reading.unknown.is_none(),
        });
        prefer(&|reading| reading.unknown.is_none());
        // A path that leads nowhere from here may still be a program where the ranks run.
        let is_elsewhere = |word: &str| word.contains('/') && !self.program.working_directory().join(word).exists();
        prefer(&|reading| {
            program(reading)
                .is_some_and(|word| !stays || moves(reading) || self.is_executable(word) || is_elsewhere(word))
        });
        all
    }

    fn values_where(&self, is_wanted: impl Fn(&Launcher, &str) -> bool) -> Vec<Vec<&str>> {
        let mut found = Vec::new();
        for Reading { launcher, options, .. } in self.sections().flat_map(|(_, words)| self.readings(words, true)) {
            found.extend(
                options.into_iter().filter(|option| is_wanted(launcher, option.name)).map(|option| option.values),
            );
        }
        found
    }

    fn is_executable(&self, word: &str) -> bool {
        [word.to_owned(), format!("./{word}")].iter().any(|path| self.beside(path).check().is_ok())
    }

    /// A program with the launcher's folder and environment.
    fn beside(&self, path: &str) -> Program {
        Program { path: path.into(), arguments: Vec::new(), ..self.program.clone() }
    }
}

/// By a process's name. A name that needs a subcommand, as `flux` does, may as well be a user's program.
pub fn is_launch_command(process: &str) -> bool {
    let starts_ranks = |launcher: &&Launcher| launcher.start != Start::Queue && launcher.subcommand.is_none();
    LAUNCHERS.iter().filter(starts_ranks).any(|launcher| is_listed(launcher.names, process))
}

/// Whether a process of this name is a launcher or one of its helpers.
pub fn is_launcher(process: &str) -> bool {
    is_launch_command(process) || LAUNCHERS.iter().any(|launcher| is_listed(launcher.helpers, process))
}

fn moves(reading: &Reading) -> bool {
    reading.last_of(reading.launcher.moving).is_some()
}

fn base_name(word: &str) -> &str {
    Path::new(word).file_name().and_then(|name| name.to_str()).unwrap_or(word)
}
