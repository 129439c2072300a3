//! How names, places and numbers are written for people.

use std::borrow::Cow;

use super::columns::Unit;
use crate::profile::LoopShape;

/// Text from a user's files, with the characters that would act on a terminal spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `stream.c:346-348`, or without lines the address.
pub fn place(shape: &LoopShape) -> String {
    let Some(source) = &shape.source else { return shape.header.to_string() };
    let last = if source.last_line > source.first_line { format!("-{}", source.last_line) } else { String::new() };
    format!("{}:{}{last}{}", base_name(&source.file), source.first_line, if source.scattered { " [...]" } else { "" })
}

/// `Loop 7 - stream.c:346-348`, and what is odd about it.
pub fn loop_title(id: usize, shape: &LoopShape) -> String {
    let irreducible = if shape.irreducible { " (irreducible)" } else { "" };
    format!("Loop {id} - {}{irreducible}{}", place(shape), if shape.spins { " (spin-wait)" } else { "" })
}

/// As it could be typed into a shell.
pub fn command_line(words: &[String]) -> String {
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./=:,+@%".contains(c));
    let quote = |word: &String| match shlex::try_quote(word) {
        Ok(quoted) if !is_plain(word) => quoted.into_owned(),
        _ => word.clone(),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

pub fn figure(value: Option<f64>, unit: Unit) -> String {
    let Some(value) = value else { return "-".to_owned() };
    match unit {
        Unit::Seconds => format!("{value:.*} s", if value < 10.0 { 3 } else { 1 }),
        Unit::Percent => format!("{value:.1} %"),
        Unit::Count => format!("{value:.0}"),
        Unit::Ratio => format!("{value:.2}x"),
        Unit::Number => format!("{value:.2}"),
        Unit::Amount if value < 1e4 => format!("{value:.0}"),
        Unit::Amount => scaled(value * 1e-3, &["k", "M", "G", "T", "P"]),
        Unit::Instant => scaled(value * 1e9, &["ns", "µs", "ms", "s"]),
        Unit::Flag => (if value > 0.0 { "yes" } else { "no" }).to_owned(),
    }
}

/// `value` is in the first of the units, each of which is a thousand of the one before.
fn scaled(value: f64, units: &[&str]) -> String {
    match units {
        [_, larger @ ..] if value >= 999.995 && !larger.is_empty() => scaled(value / 1000.0, larger),
        _ => format!("{value:.2} {}", units.first().unwrap_or(&"")),
    }
}

/// To three digits, as "8.39 MB".
pub fn bytes(value: f64) -> String {
    const UNITS: [&str; 5] = ["B", "kB", "MB", "GB", "TB"];
    let power = (0..UNITS.len() - 1).take_while(|&power| value >= 999.5 * 1e3_f64.powi(power as i32)).count();
    let value = value / 1e3_f64.powi(power as i32);
    let decimals = if power == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$} {}", UNITS[power])
}

/// "1 thread", "2 threads".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_and_direction_marks_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\n\u{9b}\u{202e}é");
    }

    #[test]
    fn amounts_and_instants_take_the_unit_that_fits() {
        let amounts = [0.0, 9999.0, 999_999.0, 1.234e10].map(|value| figure(Some(value), Unit::Amount));
        assert_eq!(amounts, ["0", "9999", "1.00 M", "12.34 G"]);
        assert_eq!(
            [4e-10, 2e-5, 3.0].map(|value| figure(Some(value), Unit::Instant)),
            ["0.40 ns", "20.00 µs", "3.00 s"]
        );
    }

    #[test]
    fn bytes_have_three_digits() {
        let sizes = [0.0, 64.0, 8192.0, 999_600.0, 5.472e7, 536_870_912.0].map(bytes);
        assert_eq!(sizes, ["0 B", "64 B", "8.19 kB", "1.00 MB", "54.7 MB", "537 MB"]);
    }

    #[test]
    fn a_command_line_can_be_pasted_into_a_shell() {
        let words = ["./app", "--n=3", "two words", "$(date)", ""].map(str::to_owned);
        assert_eq!(command_line(&words), "./app --n=3 'two words' '$(date)' ''");
    }
}
