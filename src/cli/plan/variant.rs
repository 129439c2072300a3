//! One way to build and run the program.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::Launcher;
use crate::process::Program;

pub struct Variant {
    pub name: String,
    pub build: Option<Program>,
    pub program: Program,
    pub counts: Counts,
    /// Whether to bind its threads, if the user has not.
    pub binds: bool,
}

/// What a variant asks for. `None` leaves it to the program and its environment.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// Of each rank.
    pub threads: Option<usize>,
    pub ranks: Option<usize>,
}

impl Counts {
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
    pub fn scaled(name: String, mut program: Program, mut counts: Counts) -> Self {
        if counts.ranks.is_some() && counts.threads.is_none() {
            counts.threads = Self::threads_of(&program).or(Some(1));
        }
        if let Some(threads) = counts.threads {
            program.environment.insert("OMP_NUM_THREADS".to_owned(), Some(threads.to_string()));
        }
        Self { name, build: None, program, counts, binds: counts.threads.is_some() }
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

    pub fn launcher(&self) -> Option<Launcher> {
        Launcher::find(&self.words())
    }

    /// `None` without a launcher, or if it chooses the number.
    pub fn ranks(&self) -> Option<usize> {
        self.counts.ranks.or_else(|| self.launcher()?.ranks())
    }

    pub fn asked_workers(&self) -> Option<usize> {
        let ranks = self.ranks().or(self.launcher().is_none().then_some(1))?;
        Some(self.counts.threads?.saturating_mul(ranks))
    }
}

/// A command line from a file. It gets a shell only if it needs one, so that signals reach the program itself and
/// reports show its own name.
pub fn command_of(line: &str) -> Program {
    let is_for_a_shell = |word: &str| word.contains('=') || ["exec", "exit", "time", "cd", ".", "!"].contains(&word);
    match shlex::split(line).filter(|_| !line.trim().contains(|c| "|&;<>()$`*?[]{}~#\n".contains(c))) {
        Some(words) if words.first().is_some_and(|first| !is_for_a_shell(first)) => Program::of(&words),
        _ => Program::of(&["sh", "-c", line]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_filled_in_and_other_bytes_stay() {
        let filled =
            Counts { threads: Some(12), ranks: None }.fill(OsStr::from_bytes(b"\xff{{threads}}{ranks}{threads}"));
        assert_eq!(filled.as_bytes(), b"\xff{12}{ranks}12");
    }

    #[test]
    fn a_command_gets_a_shell_only_if_it_needs_one() {
        assert_eq!(command_of("./app --n=3 'two words'").words(), ["./app", "--n=3", "two words"]);
        for line in ["./app <input", "N=3 ./app", "./app $N", "exit 3", "a\nb"] {
            assert_eq!(command_of(line).words(), ["sh", "-c", line]);
        }
    }

    #[test]
    fn the_workers_are_the_threads_of_every_rank() {
        let asked = |line| Variant::scaled(String::new(), command_of(line), Counts::grid(&[], &[3])[0]).asked_workers();
        assert_eq!(asked("./app -n 5"), Some(3));
        assert_eq!(asked("/usr/bin/mpirun --bind-to none -np 2 ./app -n 5 >log"), Some(6));
        assert_eq!(asked("mpirun ./app -n 5"), None);
        assert_eq!(asked("mpirun -n 1 ./a : -n 2 ./b"), None);
    }
}
