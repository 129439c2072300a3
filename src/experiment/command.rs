//! A command line from a config file, as a program to run.

use crate::process::Program;

/// It gets a shell only if it needs one, so that signals reach the program itself and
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
    fn a_command_gets_a_shell_only_if_it_needs_one() {
        assert_eq!(command_of("./app --n=3 'two words'").words(), ["./app", "--n=3", "two words"]);
        for line in ["./app <input", "N=3 ./app", "./app $N", "exit 3", "a\nb"] {
            assert_eq!(command_of(line).words(), ["sh", "-c", line]);
        }
    }
}
