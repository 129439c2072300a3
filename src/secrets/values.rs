//! Secrets that follow a name: `NAME=VALUE`, `"name": "value"`, `Name: value`, `--name VALUE`, `<name>value</name>` and
//! `password VALUE`.

use std::ops::Range;

use super::{BETWEEN_ARGUMENTS, identifiers, is_blank, names};

/// Clients that take a password under a letter which means something else to other programs, and whether the password
/// can be the next word.
const SHORT_OPTIONS: [(&str, &str, bool); 6] = [
    ("mysql* mariadb* 7z 7za 7zz rar unrar", "-p", false),
    ("sshpass", "-p", true),
    ("redis-*", "-a", true),
    ("zip unzip sqlcmd ipmitool", "-P", true),
    ("openssl", "-k", true),
    ("ldapsearch", "-w", true),
];

/// Their value is `user:password`, or `user%password` for Samba, or a user whose password may follow after `-p`.
const LOGIN_OPTIONS: [&str; 6] = ["-u", "-U", "--user", "--username", "--proxy-user", "--login"];

/// They are followed by a variable's name and then its value.
const VARIABLE_OPTIONS: [&str; 8] = ["-genv", "-env", "setenv", "--setenv", "-mca", "--mca", "-var", "set"];

const HTTP_SCHEMES: [&str; 4] = ["Bearer ", "Basic ", "Token ", "token "];

const QUOTES: [&str; 3] = ["\\\"", "\"", "'"];

pub fn named(text: &str) -> Vec<Range<usize>> {
    let (mut secrets, mut previous, mut short_option) = (Vec::<Range<usize>>::new(), "", None);
    let (mut is_curl, mut follows_login) = (false, false);
    for at in identifiers(text) {
        if secrets.last().is_some_and(|secret| at.start < secret.end) {
            continue;
        }
        let name = Name { text, at };
        let word = name.word();
        let is_it = |client: &str| client.strip_suffix('*').map_or(word == client, |start| word.starts_with(start));
        let client = SHORT_OPTIONS.iter().find(|(clients, ..)| clients.split(' ').any(is_it));
        short_option = client.map(|&(_, option, can_be_apart)| (option, can_be_apart)).or(short_option);
        is_curl |= word == "curl";
        let is_option = word.starts_with('-') || word == "Bearer" || VARIABLE_OPTIONS.contains(&previous);
        let start = || name.assigned().or_else(|| name.next_word().filter(|_| is_option));
        // curl takes `-su me:…` and `-ume:…` too.
        let is_letters = is_curl && word.starts_with('-') && !word.starts_with("--");
        secrets.extend(match short_option.take_if(|(option, _)| word.starts_with(*option)) {
            Some((option, true)) if word == option => name.next_word().map(|start| name.value(start)),
            Some((option, _)) => Some(name.value(name.at.start + option.len())),
            None if is_letters && word.starts_with("-u") && word.len() > 2 => name.password(name.at.start + 2),
            None if LOGIN_OPTIONS.contains(&word) || is_letters && word.ends_with('u') => {
                start().and_then(|start| name.password(start))
            }
            // The name alone is asked first, since finding a value's end takes longer.
            None => start()
                .filter(|_| names::may_be_secret(word))
                .map(|start| name.value(start))
                .filter(|value| names::is_secret(word, &text[value.clone()]))
                .or_else(|| name.element())
                .or_else(|| name.bare_password(follows_login)),
        });
        follows_login = ["login", "user", "username"].contains(&previous);
        previous = word;
    }
    secrets
}

struct Name<'a> {
    text: &'a str,
    at: Range<usize>,
}

impl<'a> Name<'a> {
    fn word(&self) -> &'a str {
        &self.text[self.at.clone()]
    }

    fn before(&self) -> &'a str {
        &self.text[..self.at.start]
    }

    fn after(&self) -> &'a str {
        &self.text[self.at.end..]
    }

    fn quote_before(&self) -> Option<&'static str> {
        QUOTES.into_iter().find(|quote| self.before().ends_with(quote))
    }

    fn after_its_quote(&self) -> &'a str {
        self.quote_before().and_then(|quote| self.after().strip_prefix(quote)).unwrap_or(self.after())
    }

    /// Where the value after its `=`, `:` or `=>` starts.
    fn assigned(&self) -> Option<usize> {
        let after = self.after_its_quote().trim_start_matches(']');
        let value = match after.trim_start_matches(' ').split_at_checked(1)? {
            // The end of a path, or the user or host of a URL.
            _ if self.before().ends_with('/') => return None,
            ("=", value) if value.starts_with("> ") => &value[2..],
            ("=", value) if after.starts_with('=') => value,
            ("=" | ":", value) if !value.starts_with([':', '/']) => value.trim_start_matches(' '),
            _ => return None,
        };
        let value = HTTP_SCHEMES.iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value);
        Some(self.text.len() - value.len())
    }

    /// Where the word after it starts, unless that is an option.
    fn next_word(&self) -> Option<usize> {
        let after = self.after_its_quote().strip_prefix(is_blank)?;
        let next = after.trim_start_matches([' ', '\t']).trim_start_matches("\\\n").trim_start_matches([' ', '\t']);
        let is_surely_an_option = next.starts_with("--") || next.chars().nth(2).is_none_or(is_blank);
        let is_an_option = next.starts_with('-') && (is_surely_an_option || !names::is_surely_secret(self.word()));
        (!is_an_option).then_some(self.text.len() - next.len())
    }

    /// The secret in the XML element that it opens.
    fn element(&self) -> Option<Range<usize>> {
        let namespace =
            |before: &'a str| before.strip_suffix(':').map(|rest| rest.trim_end_matches(char::is_alphanumeric));
        namespace(self.before())
            .unwrap_or(self.before())
            .strip_suffix('<')
            .filter(|_| names::may_be_secret(self.word()))?;
        let end_of_tag = self.after().find(['<', '>', BETWEEN_ARGUMENTS])?;
        let content =
            self.after()[end_of_tag..].strip_prefix('>').filter(|_| !self.after()[..end_of_tag].ends_with('/'))?;
        let value = content.split(BETWEEN_ARGUMENTS).next()?.split_once("</")?.0;
        // `<key>width</key>` names a setting.
        let is_secret = names::is_secret(self.word(), value)
            && (names::is_surely_secret(self.word()) || !value.chars().all(char::is_alphabetic));
        let start = self.text.len() - content.len();
        (is_secret && (!value.contains('<') || value.starts_with("<![CDATA["))).then_some(start..start + value.len())
    }

    /// The word after a plain `password`, unless that is a file, a small number or the next word of a sentence.
    fn bare_password(&self, follows_login: bool) -> Option<Range<usize>> {
        let before = self.before().strip_suffix(|c| is_blank(c) || "\"'".contains(c))?;
        let is_command = before.is_empty() || before.trim_end().ends_with([';', '|', '&']);
        if is_command || self.word().contains('.') || !names::is_password(self.word()) {
            return None;
        }
        let start =
            self.next_word().filter(|&start| !self.text[start..].starts_with(['|', '&', ';', '<', '>', '-']))?;
        let range = self.value(start);
        let value = self.text[range.clone()].trim_end_matches(['.', ',', ':']);
        let is_extension =
            |ending: &str| (1..=4).contains(&ending.len()) && ending.bytes().all(|c| c.is_ascii_lowercase());
        let is_file =
            value.starts_with(['/', '.', '~']) || value.rsplit_once('.').is_some_and(|(_, end)| is_extension(end));
        let is_small_number = value.len() <= 5 && value.bytes().all(|byte| byte.is_ascii_digit());
        let is_prose = !self.text[..start].ends_with(BETWEEN_ARGUMENTS) && value.chars().all(char::is_alphabetic);
        let is_harmless = is_file || is_small_number || is_prose || !names::is_secret(self.word(), value);
        (follows_login || !is_harmless).then_some(range)
    }

    /// That of the login at `start`.
    fn password(&self, start: usize) -> Option<Range<usize>> {
        let is_number = |text: &str| text.parse::<f64>().is_ok();
        let login = self.value(start);
        if let Some((user, password)) = self.text[login.clone()].split_once([':', '%']) {
            // Numbers are the ids of a user and a group.
            return (!is_number(user)).then_some(login.end - password.len()..login.end);
        }
        let user = &self.text[login.clone()];
        let rest = self.text[login.end..].trim_start_matches(['"', '\'']).strip_prefix(is_blank)?;
        let at = self.text.len() - rest.len();
        let option = ["-p", "-P"].iter().any(|option| rest.starts_with(option)).then_some(at..at + 2)?;
        let option = Self { text: self.text, at: option };
        let password = option.value(option.next_word()?);
        // Python's `-u` is followed by a script, and a number after `-p` is a port.
        (!user.ends_with(".py") && !is_number(user) && !is_number(&self.text[password.clone()])).then_some(password)
    }

    /// Without its quotes.
    fn value(&self, start: usize) -> Range<usize> {
        let rest = &self.text[start..];
        let argument = || rest.split(BETWEEN_ARGUMENTS).next().unwrap_or(rest);
        if self.starts_an_argument(start) {
            // No shell splits it, so only a further option ends it early, as in `CFLAGS=-DKEY=x -O2`.
            let is_inner = self.before().ends_with('=');
            return start..start + argument().find(" -").filter(|_| is_inner).unwrap_or(argument().len());
        }
        if let Some(quote) = QUOTES.into_iter().find(|quote| rest.starts_with(quote)) {
            return start + quote.len()..start + quote.len() + quoted_length(&rest[quote.len()..], quote);
        }
        match self.quote_before().filter(|quote| !self.after().starts_with(quote)) {
            Some(quote) => start..start + quoted_length(rest, quote),
            None => start..start + unquoted_length(rest),
        }
    }

    /// Whether the value at `start` has an argument of a command to itself, or with nothing but names before it.
    fn starts_an_argument(&self, start: usize) -> bool {
        let is_of_a_name = |c: char| c.is_ascii_alphanumeric() || "_.-=+".contains(c);
        let head = self.before().trim_end_matches(is_of_a_name);
        let is_script = |earlier: &str| {
            let option = earlier.rsplit(BETWEEN_ARGUMENTS).next().unwrap_or(earlier);
            option.starts_with('-') && option.ends_with('c') && option.len() <= 5
        };
        self.text[..start].ends_with(BETWEEN_ARGUMENTS)
            || head.strip_suffix(BETWEEN_ARGUMENTS).is_some_and(|earlier| !is_script(earlier))
    }
}

/// The one that `rest` begins with, without its quotes.
pub fn shell_word(rest: &str) -> Range<usize> {
    match QUOTES.into_iter().find(|quote| rest.starts_with(quote)) {
        Some(quote) => quote.len()..quote.len() + quoted_length(&rest[quote.len()..], quote),
        None => 0..unquoted_length(rest),
    }
}

/// Up to the quote that ends the word, which in `'it'\''s'` is the last.
fn quoted_length(rest: &str, quote: &str) -> usize {
    let closes = |at: usize| {
        let after = rest[at..].strip_prefix(quote).filter(|_| !rest[..at].ends_with('\\'));
        after.is_some_and(|after| ends_a_word(after.trim_start_matches(['"', '\''])))
    };
    rest.char_indices().find(|&(at, c)| c == BETWEEN_ARGUMENTS || closes(at)).map_or(rest.len(), |(at, _)| at)
}

/// Up to a blank, or the next field of a query or of a connection string.
fn unquoted_length(rest: &str) -> usize {
    let ends = |&(at, c): &(usize, char)| {
        let after = &rest[at + c.len_utf8()..];
        let is_field =
            || after.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c)).starts_with('=');
        c == BETWEEN_ARGUMENTS
            || is_blank(c) && !rest[..at].ends_with('\\')
            || "\"';&,)}".contains(c) && (ends_a_word(after) || is_field())
    };
    rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at)
}

fn ends_a_word(after: &str) -> bool {
    after.chars().next().is_none_or(|c| is_blank(c) || ";&|,)}]".contains(c))
}
