//! The fields of a printed line, and the numbers and labels among them.

use std::sync::LazyLock;

use regex_lite::Regex;

/// A time or a rate with no more digits can be equal in several runs by chance.
const FEW_DIGITS: usize = 4;

#[expect(clippy::unwrap_used, reason = "the patterns are constants")]
fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[-+]?(\d+\.?\d*|\.\d+)([eEdD][-+]?\d+)?"));
static TIME_OF_DAY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d:\d\d\b"));
static ABOUT_TIME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)time|elapsed|took|\bwall|clock|\bseconds\b|\bsecs?\b|#[mµun]?s\b|/s\b|flops|flop/"));
static UNIT_OF_TIME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^[(\[]?([mµun]?s|secs?|seconds?|\S*/s|\w?flops)\b"));

pub fn fields(line: &str) -> Vec<&str> {
    line.split(|c: char| c.is_whitespace() || ",;|".contains(c)).filter(|field| !field.is_empty()).collect()
}

pub fn has_a_digit(field: &str) -> bool {
    field.bytes().any(|byte| byte.is_ascii_digit())
}

/// How many fields at the end of a line are numbers with no words, as in a table's row.
pub fn columns(fields: &[&str]) -> usize {
    let is_bare =
        |field: &&&str| has_a_digit(field) && !field.contains(|c: char| c.is_alphabetic() && !"eEdD".contains(c));
    fields.iter().rev().take_while(is_bare).count()
}

/// The words since the number before, with a `#` for each of the field's own numbers.
pub fn label(fields: &[&str], at: usize) -> String {
    let start = fields[..at].iter().rposition(|field| has_a_digit(field)).map_or(0, |number| number + 1);
    // The unit of the number before is no label.
    let start = start + usize::from(start > 0 && start < at && UNIT_OF_TIME.is_match(fields[start]));
    format!("{} {}", fields[start..at].join(" "), NUMBER.replace_all(fields[at], "#"))
}

pub fn is_said_to_be_a_time(fields: &[&str], at: usize) -> bool {
    let unit = fields.get(at + 1).filter(|next| !has_a_digit(next) && !next.ends_with(['=', ':']));
    ABOUT_TIME.is_match(&label(fields, at)) || unit.is_some_and(|unit| UNIT_OF_TIME.is_match(unit))
}

pub fn is_a_time_of_day(field: &str) -> bool {
    field.contains(':') && TIME_OF_DAY.is_match(field)
}

pub fn is_a_percentage(fields: &[&str], at: usize) -> bool {
    fields[at].contains('%') || fields.get(at + 1).is_some_and(|next| next.starts_with('%'))
}

pub fn has_few_digits(field: &str) -> bool {
    NUMBER.find_iter(field).all(|number| {
        let mantissa = number.as_str().split(['e', 'E', 'd', 'D']).next().unwrap_or_default();
        mantissa.chars().filter(char::is_ascii_digit).skip_while(|&digit| digit == '0').count() <= FEW_DIGITS
    })
}

/// The numbers in which two fields differ. `None` if their other text does.
pub fn differing_numbers<'a>(old: &'a str, new: &'a str) -> Option<impl Iterator<Item = [&'a str; 2]>> {
    let pairs = NUMBER.find_iter(old).zip(NUMBER.find_iter(new)).map(|(old, new)| [old.as_str(), new.as_str()]);
    (NUMBER.replace_all(old, "#") == NUMBER.replace_all(new, "#")).then(|| pairs.filter(|[old, new]| old != new))
}

/// `None` for two whole numbers: a count or a hash that differs is no matter of rounding.
pub fn relative_difference(numbers: [&str; 2]) -> Option<f64> {
    let is_whole = |number: &&str| number.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit());
    let [old, new] = numbers.map(|number| number.replace(['d', 'D'], "e").parse::<f64>().ok());
    let (old, new) = old.zip(new).filter(|_| !numbers.iter().all(is_whole))?;
    Some(if old == new { 0.0 } else { (old - new).abs() / old.abs().max(new.abs()) }).filter(|size| size.is_finite())
}
