//! The fields of a printed line, and the numbers and labels among them.

use std::sync::LazyLock;

use regex_lite::Regex;

#[expect(clippy::unwrap_used, reason = "the patterns are constants")]
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[-+]?(\d+\.?\d*|\.\d+)([eEdD][-+]?\d+)?"));
static APART: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|[=:(\[])[-+]?\.?\d"));
static IN_THOUSANDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"));
static NOT_FINITE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(nan|inf|infinity)\b"));
static UNIT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^[(\[]?([mµun]?s|secs?|seconds?|\S*/[mµun]?s|\w?flops)\b"));

/// Among other words, `1,187,034` is one number. As a line of its own it is a row of a CSV file.
pub fn fields(line: &str) -> Vec<&str> {
    let words = Vec::from_iter(line.split(|c: char| c.is_whitespace() || ";|".contains(c)).filter(|w| !w.is_empty()));
    let is_one_number = |word: &str| words.len() > 1 && word.contains(',') && IN_THOUSANDS.is_match(word);
    let parts = words.iter().flat_map(|word| word.splitn(if is_one_number(word) { 1 } else { usize::MAX }, ','));
    parts.filter(|field| !field.is_empty()).collect()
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
    let start = start + usize::from(start > 0 && start < at && UNIT.is_match(fields[start]));
    format!("{} {}", fields[start..at].join(" "), NUMBER.replace_all(fields[at], "#"))
}

/// With a space before it. Empty if the next field is none.
pub fn unit(fields: &[&str], at: usize) -> String {
    let next =
        fields.get(at + 1).filter(|next| UNIT.is_match(next) && !has_a_digit(next) && !next.ends_with(['=', ':']));
    next.map_or(String::new(), |unit| format!(" {unit}"))
}

/// Unlike a name with a digit in it.
pub fn is_a_number(field: &str) -> bool {
    APART.is_match(field)
}

pub fn is_not_finite(field: &str) -> bool {
    NOT_FINITE.is_match(field)
}

pub fn is_whole(number: &str) -> bool {
    number.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit())
}

pub fn value(number: &str) -> Option<f64> {
    number.replace(['d', 'D'], "e").parse().ok()
}

pub fn is_a_percentage(fields: &[&str], at: usize) -> bool {
    fields[at].contains('%') || fields.get(at + 1).is_some_and(|next| next.starts_with('%'))
}

/// The most significant digits that a number in it has.
pub fn digits(field: &str) -> usize {
    let of_number = |number: regex_lite::Match| {
        let mantissa = number.as_str().split(['e', 'E', 'd', 'D']).next().unwrap_or_default();
        mantissa.chars().filter(char::is_ascii_digit).skip_while(|&digit| digit == '0').count()
    };
    NUMBER.find_iter(field).map(of_number).max().unwrap_or(0)
}

pub fn numbers(field: &str) -> impl Iterator<Item = &str> {
    NUMBER.find_iter(field).map(|number| number.as_str())
}

/// The numbers of two fields, side by side. `None` if their other text differs.
pub fn paired_numbers<'a>(old: &'a str, new: &'a str) -> Option<impl Iterator<Item = [&'a str; 2]>> {
    let pairs = numbers(old).zip(numbers(new)).map(Into::into);
    (NUMBER.replace_all(old, "#") == NUMBER.replace_all(new, "#")).then_some(pairs)
}

/// `None` for two whole numbers: a count or a hash that differs is no matter of rounding.
pub fn relative_difference(numbers: [&str; 2]) -> Option<f64> {
    let [old, new] = numbers.map(value);
    let (old, new) = old.zip(new).filter(|_| !numbers.into_iter().all(is_whole))?;
    Some(if old == new { 0.0 } else { (old - new).abs() / old.abs().max(new.abs()) }).filter(|size| size.is_finite())
}
