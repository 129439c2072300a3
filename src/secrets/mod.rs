//! Masks passwords and tokens in commands, variables and compiler flags, because people mail runs and their pages.
//!
//! A secret is known by the name that it is given under, by its place in a URL or a pipeline, or by its issuer's prefix. Masking
//! what is masked changes nothing, so text is masked both before it is stored and when it is read back.

mod names;
mod piped;
mod shapes;
pub mod stored;
#[cfg(test)]
mod tests;
mod values;

use std::ops::Range;

const MASK: &str = "***";

/// Stands between the arguments of a command, none of which can hold it.
const BETWEEN_ARGUMENTS: char = '\0';

/// A shell script, a compiler's flags or a comment.
pub fn mask_text(text: &str) -> String {
    let mut secrets: Vec<Range<usize>> = values::named(text);
    secrets.extend(shapes::url_passwords(text).chain(shapes::tokens(text)).chain(shapes::framed(text)));
    secrets.extend(piped::secrets(text));
    secrets.sort_by_cached_key(|secret| secret.start);
    let (mut masked, mut done) = (String::new(), 0);
    for secret in secrets.into_iter().filter(|secret| !secret.is_empty()) {
        if secret.start >= done {
            masked.extend([&text[done..secret.start], MASK]);
        }
        done = done.max(secret.end);
    }
    masked + &text[done..]
}

pub fn mask_command(words: &[String]) -> Vec<String> {
    let joined: String = words.iter().map(|word| format!("{BETWEEN_ARGUMENTS}{word}")).collect();
    mask_text(&joined).split(BETWEEN_ARGUMENTS).skip(1).map(str::to_owned).collect()
}

/// The value of an environment variable, as it may be shown.
pub fn mask_variable(name: &str, value: &str) -> String {
    if names::is_secret(name, value) { MASK.to_owned() } else { mask_text(value) }
}

/// The runs of characters that names and tokens are made of.
fn identifiers(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text.as_bytes()[end..].iter().position(is_part)?;
        end = start + text.as_bytes()[start..].iter().take_while(|byte| is_part(byte)).count();
        Some(start..end)
    })
}

fn is_blank(c: char) -> bool {
    c.is_ascii_whitespace() || c == BETWEEN_ARGUMENTS
}
