//! Reading the options before one program, by one launcher's row of the table.

use super::table::{Launcher, lists};

/// No launcher's option has more.
const MOST_VALUES: usize = 2;

#[derive(Clone)]
pub struct Given<'a> {
    /// As it was typed.
    pub word: &'a str,
    pub name: &'a str,
    pub values: Vec<&'a str>,
}

/// One way to read the words.
#[derive(Clone)]
pub struct Reading<'a> {
    pub launcher: &'static Launcher,
    pub options: Vec<Given<'a>>,
    /// The first option whose number of values had to be guessed.
    pub unknown: Option<&'a str>,
    /// The program's place, if the words do not end before it.
    pub program: Option<usize>,
}

impl<'a> Reading<'a> {
    /// One if the launcher knows every option, and else one for each number of values that an unknown one may have.
    pub fn all(launcher: &'static Launcher, words: &'a [String]) -> Vec<Self> {
        let (mut reading, mut all) = (Self { launcher, options: Vec::new(), unknown: None, program: None }, Vec::new());
        let mut at = 0;
        while let Some(word) = words.get(at).filter(|word| word.starts_with('-')) {
            at += 1;
            if word == "--" {
                break;
            }
            let (name, attached) = split(launcher, word);
            let following = words[at..].iter().map(String::as_str);
            let count = match (attached, launcher.values_of(name)) {
                (Some(_), _) => 0,
                // `-genv NAME=VALUE` for `-genv NAME VALUE`.
                (_, Some(2)) if following.clone().next().is_some_and(|value| value.contains('=')) => 1,
                (_, Some(count)) => count.min(following.len()),
                (_, None) => {
                    let most = following.clone().take(MOST_VALUES).take_while(|word| !word.starts_with('-')).count();
                    reading.unknown = reading.unknown.or((most > 0).then_some(word));
                    all.extend((at..at + most).map(|at| Self { program: Some(at), ..reading.clone() }));
                    most
                }
            };
            let values = attached.into_iter().chain(following.take(count)).collect();
            reading.options.push(Given { word, name, values });
            at += count;
        }
        all.push(Self { program: (at < words.len()).then_some(at), ..reading });
        all
    }

    /// The last of these options: it overrides earlier ones.
    pub fn last_of(&self, list: &str) -> Option<&Given<'a>> {
        self.options.iter().rfind(|option| lists(list, option.name))
    }

    pub fn ranks(&self) -> Option<usize> {
        self.last_of(self.launcher.ranks)?.values.first()?.parse().ok()
    }
}

/// An option's name, and its value if that is in the same word, as in `--ntasks=4`, `-n4` and `-ln4`.
fn split<'a>(launcher: &Launcher, word: &'a str) -> (&'a str, Option<&'a str>) {
    let mut name = word.trim_start_matches('-');
    if !word.starts_with("--") {
        while let Some((letter, rest)) = name.split_at_checked(1).filter(|(_, rest)| !rest.is_empty()) {
            let is_a_number = rest.starts_with(|first: char| first.is_ascii_digit());
            match launcher.values_of(letter) {
                Some(_) if is_a_number => return (letter, Some(rest)),
                Some(0) if launcher.groups_letters => name = rest,
                Some(_) if launcher.groups_letters => return (letter, Some(rest)),
                None if launcher.groups_letters => return (letter, None),
                _ => break,
            }
        }
    }
    name.split_once('=').map_or((name, None), |(name, value)| (name, Some(value)))
}
