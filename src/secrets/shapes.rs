//! Secrets that show by their shape, whatever they are called.

use std::ops::Range;

use super::{BETWEEN_ARGUMENTS, identifiers, is_blank};

/// Of GitHub, GitLab, Hugging Face, model providers, Slack, AWS, Google, PyPI, npm and JSON web tokens.
const ISSUERS: &str =
    "ghp_ gho_ ghs_ ghu_ github_pat_ glpat- hf_ sk- sk_live_ xoxb- xoxp- AKIA ASIA AIza ya29. pypi- npm_ eyJ";

const SHORTEST_TOKEN: usize = 20;

/// It bounds the work on text that has many `@` and no blanks.
const LONGEST_LOGIN: usize = 4096;

pub fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    identifiers(text).filter(|word| {
        let word = &text[word.clone()];
        word.len() >= SHORTEST_TOKEN
            && ISSUERS.split(' ').filter_map(|prefix| word.strip_prefix(prefix)).any(looks_random)
    })
}

/// What stands before a secret in a web hook's URL or a private key, and what after it if that is no blank.
const FRAMES: [(&str, Option<&str>); 4] = [
    ("hooks.slack.com/services/", None),
    ("/api/webhooks/", None),
    ("api.telegram.org/bot", None),
    ("PRIVATE KEY-----", Some("-----END")),
];

pub fn framed(text: &str) -> impl Iterator<Item = Range<usize>> {
    FRAMES.into_iter().flat_map(move |(before, after)| {
        text.match_indices(before).filter_map(move |(at, _)| {
            let start = at + before.len();
            let rest = text[start..].split(BETWEEN_ARGUMENTS).next()?;
            let length = match after {
                Some(after) => rest.find(after)?,
                None => rest.find(|c| is_blank(c) || "\"'".contains(c)).unwrap_or(rest.len()),
            };
            Some(start..start + length)
        })
    })
}

/// Unlike `hf_water_cc-pvdz_input.dat`, a token has a long stretch that is no word.
fn looks_random(text: &str) -> bool {
    let is_no_word = |part: &str| part.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
    text.split(['_', '.', '-']).any(|part| part.len() >= 12 && is_no_word(part) || part.len() >= 24)
}

/// The password of `scheme://user:password@host` and of `user:password@host`, of Oracle's
/// `user/password@host`, and a token in the user's place.
pub fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices('@').filter_map(|(at, _)| {
        let earliest = text.ceil_char_boundary(at.saturating_sub(LONGEST_LOGIN));
        let word = text[earliest..at].rsplit(is_blank).next()?;
        let before = text[earliest..at - word.len()].trim_end_matches(is_blank);
        if word.contains("jdbc:oracle:") || before.ends_with("sqlplus") {
            return word.split_once('/').map(|(_, password)| at - password.len()..at);
        }
        let (login, has_scheme) = word.rsplit_once("://").map_or((word, false), |(_, login)| (login, true));
        let Some((user, password)) = login.split_once(':') else {
            let is_token = has_scheme && !login.contains('/') && looks_random(login);
            return is_token.then_some(at - login.len()..at);
        };
        // People type `/` and `@` into passwords unescaped, so only a port tells `host:80/a@b` from a login.
        let is_port = password.split_once(['/', '?', ',']).is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        let is_path = user.contains(['/', '?']) || !has_scheme && password.contains('/');
        let is_image_digest = text[at..].starts_with("@sha256:");
        let is_of_numbers = !has_scheme && user.rsplit('=').next()?.parse::<f64>().is_ok();
        (!is_port && !is_path && !is_image_digest && !is_of_numbers).then_some(at - password.len()..at)
    })
}
