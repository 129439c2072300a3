//! One way to build and run the program.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::batch_job::BatchJob;
use crate::process::{Launch, Program};

pub struct Variant {
    pub name: String,
    pub build: Option<Program>,
    pub program: Program,
    pub parallelism: Parallelism,
    /// Whether to bind its threads, if the user has not.
    pub binds: bool,
    /// The batch job that runs `program`, if that does not run here.
    pub job: Option<BatchJob>,
}

/// What a variant asks for. `None` leaves it to the program and its environment.
#[derive(Clone, Copy, Default)]
pub struct Parallelism {
    /// Of each rank.
    pub threads: Option<usize>,
    pub ranks: Option<usize>,
}

impl Parallelism {
    pub const THREADS: &str = "{threads}";
    pub const RANKS: &str = "{ranks}";
    pub const MOST: usize = 1 << 20;

    /// Every combination. An empty list is one choice: none.
    pub fn grid(ranks: &[usize], threads: &[usize]) -> Vec<Self> {
        let choices =
            |list: &[usize]| Vec::from_iter(list.iter().copied().map(Some).chain(list.is_empty().then_some(None)));
        let of_ranks = |ranks| choices(threads).into_iter().map(move |threads| Self { threads, ranks });
        choices(ranks).into_iter().flat_map(of_ranks).collect()
    }

    /// "2 ranks x 4 threads".
    pub fn label(&self) -> String {
        let parts = [(self.ranks, "rank"), (self.threads, "thread")];
        let parts = parts.into_iter().filter_map(|(count, noun)| Some(crate::report::counted(count?, noun)));
        parts.collect::<Vec<_>>().join(" x ")
    }

    /// Fills `{threads}` and `{ranks}`, and leaves any other byte as it is.
    pub fn fill(&self, word: impl AsRef<OsStr>) -> OsString {
        let (mut rest, mut filled) = (word.as_ref().as_bytes(), Vec::new());
        let known = [(Self::THREADS, self.threads), (Self::RANKS, self.ranks)];
        while let Some((&byte, after_byte)) = rest.split_first() {
            match known.iter().find_map(|(tag, count)| rest.strip_prefix(tag.as_bytes()).zip(*count)) {
                Some((after_tag, count)) => {
                    filled.extend(count.to_string().bytes());
                    rest = after_tag;
                }
                None => {
                    filled.push(byte);
                    rest = after_byte;
                }
            }
        }
        OsString::from_vec(filled)
    }
}

impl Variant {
    /// Sets `OMP_NUM_THREADS`. Ranks alone get one thread each: a hybrid program would take every core in each rank.
    pub fn scaled(name: String, mut program: Program, mut parallelism: Parallelism) -> Self {
        if parallelism.ranks.is_some() && parallelism.threads.is_none() {
            parallelism.threads = Self::threads_of(&program).or(Some(1));
        }
        if let Some(threads) = parallelism.threads {
            program.environment.insert("OMP_NUM_THREADS".to_owned(), Some(threads.to_string()));
        }
        Self { name, build: None, program, parallelism, binds: parallelism.threads.is_some(), job: None }
    }

    pub fn threads_of(program: &Program) -> Option<usize> {
        program.variable("OMP_NUM_THREADS")?.to_str()?.trim().parse().ok().filter(|&threads| threads > 0)
    }

    /// The words of its command, with those inside a shell's `-c`.
    pub fn words(&self) -> Vec<String> {
        let words = self.program.words();
        match &words[..] {
            [_, flag, script, ..] if flag == "-c" && self.program.name().ends_with("sh") => {
                shlex::split(script).unwrap_or_default()
            }
            _ => words,
        }
    }

    /// The variables that it inherits, then those that its command sets, as by `env A=1` or `mpirun -x A=1`.
    pub fn settings(&self) -> Vec<(String, String)> {
        let text = |word: OsString| word.to_string_lossy().into_owned();
        let mut all = Vec::from_iter(self.program.variables().map(|(name, value)| (text(name), text(value))));
        let (words, launcher) = (self.words(), self.launcher());
        let typed = words.iter().filter_map(|word| word.split_once('='));
        let typed = typed.chain(launcher.iter().flat_map(Launch::settings));
        all.extend(typed.map(|(name, value)| (name.to_owned(), value.to_owned())));
        all
    }

    pub fn launcher(&self) -> Option<Launch<'_>> {
        Launch::among(&self.program, self.words())
    }

    /// `None` without a launcher, or if it chooses the number.
    pub fn ranks(&self) -> Option<usize> {
        self.parallelism.ranks.or_else(|| self.launcher()?.ranks())
    }

    pub fn asked_workers(&self) -> Option<usize> {
        let ranks = self.ranks().or(self.launcher().is_none().then_some(1))?;
        Some(self.parallelism.threads?.saturating_mul(ranks))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::command::command_of;

    #[test]
    fn counts_are_filled_in_and_other_bytes_stay() {
        let filled =
            Parallelism { threads: Some(12), ranks: None }.fill(OsStr::from_bytes(b"\xff{{threads}}{ranks}{threads}"));
        assert_eq!(filled.as_bytes(), b"\xff{12}{ranks}12");
    }

    #[test]
    fn the_workers_are_the_threads_of_every_rank() {
        let asked =
            |line| Variant::scaled(String::new(), command_of(line), Parallelism::grid(&[], &[3])[0]).asked_workers();
        assert_eq!(asked("./app -n 5"), Some(3));
        assert_eq!(asked("/usr/bin/mpirun --bind-to none -np 2 ./app -n 5 >log"), Some(6));
        assert_eq!(asked("mpirun ./app -n 5"), None);
        assert_eq!(asked("mpirun -n 1 ./a : -n 2 ./b"), Some(9));
        assert_eq!(asked("cd run && srun -c 8 -n 2 ./app"), Some(6));
    }
}
