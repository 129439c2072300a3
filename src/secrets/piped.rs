//! Secrets that a script gives to a command's standard input: `echo VALUE | tool --password-stdin`, or `<<< VALUE`.

use std::ops::Range;

use super::values::shell_word;
use super::{BETWEEN_ARGUMENTS, identifiers, names};

/// Commands that read a password there, and the option that makes them do so, if they need one.
const READERS: [(&str, Option<&str>); 6] = [
    ("sudo", Some("-S")),
    ("passwd", None),
    ("chpasswd", None),
    ("kinit", None),
    ("gh", Some("--with-token")),
    ("htpasswd", Some("-i")),
];

pub fn secrets(text: &str) -> Vec<Range<usize>> {
    let (mut secrets, commands) = (Vec::new(), commands(text));
    for (index, command) in commands.iter().enumerate().filter(|(_, at)| reads_a_secret(&text[(*at).clone()])) {
        if let Some((_, given)) = text[command.clone()].split_once("<<<") {
            let start = command.end - given.trim_start().len();
            let word = shell_word(&text[start..command.end]);
            secrets.push(start + word.start..start + word.end);
        }
        let source = commands[..index].last().filter(|source| &text[source.end..command.start] == "|");
        secrets.extend(source.and_then(|source| echoed(text, source.clone())));
    }
    secrets
}

/// The text between a script's operators. Those within the quotes of an `echo` are none.
fn commands(text: &str) -> Vec<Range<usize>> {
    let (mut commands, mut start, mut quote) = (Vec::new(), 0, None);
    for (at, c) in text.char_indices() {
        let is_echoed = || text[start..at].split_whitespace().next().is_some_and(is_echo);
        match c {
            '"' | '\'' if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() && is_echoed() => quote = Some(c),
            '|' | ';' | '&' | '\n' if quote.is_some() => {}
            '|' | ';' | '&' | '\n' | BETWEEN_ARGUMENTS => {
                commands.push(start..at);
                (start, quote) = (at + 1, None);
            }
            _ => {}
        }
    }
    commands.push(start..text.len());
    commands
}

fn is_echo(word: &str) -> bool {
    matches!(word.rsplit(['/', '(', '"', '\'']).next(), Some("echo" | "printf"))
}

fn reads_a_secret(command: &str) -> bool {
    let words = Vec::from_iter(identifiers(command).map(|word| &command[word]));
    let is_reader = |&(name, option): &(&str, Option<&str>)| {
        let program = command.split_whitespace().find(|word| *word != "sudo" || name == "sudo");
        program.and_then(|path| path.rsplit('/').next()) == Some(name) && option.is_none_or(|it| words.contains(&it))
    };
    // `--password-stdin`, `--passphrase-fd 0`, `--token-file /dev/stdin`, `-pass stdin`.
    let names_input = |(at, word): (usize, &&str)| {
        let is_input = word.ends_with("stdin")
            || matches!(words[at + 1..], ["stdin", ..] | ["dev", "stdin", ..])
            || matches!(words[at + 1..], ["0", ..] if word.ends_with("-fd"))
            || matches!(words[at + 1..], ["-", ..]);
        word.starts_with('-') && is_input && names::may_be_secret(word)
    };
    READERS.iter().any(is_reader) || words.iter().enumerate().any(names_input)
}

/// All that an `echo` or a `printf` is given, but for its options and a plain format.
fn echoed(text: &str, command: Range<usize>) -> Option<Range<usize>> {
    let whole = text[command.clone()].trim_end();
    let mut rest = whole;
    loop {
        let (word, after) = rest.trim_start().split_once(' ')?;
        rest = after.trim_start();
        if is_echo(word) {
            break;
        }
    }
    let is_setting = |word: &str| ["-n", "-e", "-ne", "%s", "%s\\n"].contains(&word.trim_matches(['"', '\'']));
    while let Some((_, after)) = rest.split_once(' ').filter(|(word, _)| is_setting(word)) {
        rest = after.trim_start();
    }
    let end = command.start + whole.len();
    let quote = usize::from(rest.len() > 1 && ['"', '\''].iter().any(|&c| rest.starts_with(c) && rest.ends_with(c)));
    Some(end - rest.len() + quote..end - quote)
}
