//! Whether a run's results are those of the baseline, but for what differs among the baseline's own runs.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::Regex;

/// A time or a rate with no more digits can be equal in several runs by chance.
const FEW_DIGITS: usize = 4;

/// A number, words about time, and a time of day.
#[expect(clippy::unwrap_used, reason = "the patterns are constants")]
static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let time = r"(?i)time|elapsed|took|wall|clock|second|\bsecs?\b|\d ?[mµun]?s\b|/s\b|flop";
    [r"[-+]?(\d+\.?\d*|\.\d+)([eEdD][-+]?\d+)?", time, r"\d:\d\d:\d\d"].map(|pattern| Regex::new(pattern).unwrap())
});

/// By what the user knows it as: "the output", or a file's path.
pub type Results = BTreeMap<String, Content>;

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Text(String),
    /// Of a file that is no text, or too large to keep.
    Digest(Vec<u8>),
}

pub struct Baseline(BTreeMap<String, Expected>);

enum Expected {
    Lines(Vec<Line>),
    Digest(Vec<u8>),
    /// It must be there.
    Varies,
}

/// `None` for a line whose number of fields varies, and for a field that does.
struct Line {
    fields: Option<Vec<Option<String>>>,
    is_about_time: bool,
}

#[derive(Debug, PartialEq)]
pub struct Difference {
    /// A clause. It quotes only numbers, since other text may be secret.
    pub description: String,
    /// `None` if no tolerance would admit it.
    pub needed_tolerance: Option<f64>,
}

fn fields(line: &str) -> Vec<&str> {
    line.split(|c: char| c.is_whitespace() || ",;|".contains(c)).filter(|field| !field.is_empty()).collect()
}

impl Baseline {
    /// What only some of the runs have is left out.
    pub fn of(runs: &[Results]) -> Self {
        let names = runs.first().into_iter().flat_map(BTreeMap::keys);
        let expected = |name: &String| {
            let all: Vec<&Content> = runs.iter().map(|run| run.get(name)).collect::<Option<_>>()?;
            Some((name.clone(), Expected::of(&all)))
        };
        Self(names.filter_map(expected).collect())
    }

    /// Whether any number or file of it could show that arithmetic has changed.
    pub fn has_anything_to_compare(&self) -> bool {
        self.0.values().any(|expected| match expected {
            Expected::Lines(lines) => lines.iter().any(|line| {
                let mut stable = line.fields.iter().flatten().flatten();
                stable.any(|field| PATTERNS[0].is_match(field) && !line.excuses(field))
            }),
            Expected::Digest(_) => true,
            Expected::Varies => false,
        })
    }

    /// The largest, if it is beyond the tolerance.
    pub fn difference(&self, results: &Results, tolerance: f64) -> Option<Difference> {
        let all = self.0.iter().filter_map(|(name, expected)| expected.difference(name, results.get(name)));
        largest(all).filter(|found| found.needed_tolerance.is_none_or(|needed| needed > tolerance))
    }
}

fn largest(all: impl Iterator<Item = Difference>) -> Option<Difference> {
    let size = |found: &Difference| found.needed_tolerance.unwrap_or(f64::INFINITY);
    all.reduce(|kept, next| if size(&next) > size(&kept) { next } else { kept })
}

impl Expected {
    fn of(runs: &[&Content]) -> Self {
        let lines = |content: &&Content| match content {
            Content::Text(text) => Some(Vec::from_iter(text.lines().map(str::to_owned))),
            Content::Digest(_) => None,
        };
        match (runs.iter().map(lines).collect::<Option<Vec<_>>>(), runs.first()) {
            (Some(texts), _) if texts.iter().all(|text| text.len() == texts[0].len()) => {
                let line = |number: usize| Line::of(&Vec::from_iter(texts.iter().map(|text| text[number].as_str())));
                Self::Lines((0..texts[0].len()).map(line).collect())
            }
            (None, Some(Content::Digest(digest))) if runs.iter().all(|other| *other == runs[0]) => {
                Self::Digest(digest.clone())
            }
            _ => Self::Varies,
        }
    }

    fn difference(&self, name: &str, found: Option<&Content>) -> Option<Difference> {
        let whole = |what: &str| Some(Difference { description: format!("{name} {what}"), needed_tolerance: None });
        match (self, found) {
            (_, None) => whole("is missing"),
            (Self::Varies, _) => None,
            (Self::Digest(expected), Some(Content::Digest(digest))) if expected == digest => None,
            (Self::Lines(lines), Some(Content::Text(text))) if lines.len() == text.lines().count() => {
                let of_line = |(number, (line, text)): (usize, (&Line, &str))| {
                    let Difference { description, needed_tolerance } = line.difference(text)?;
                    Some(Difference { description: format!("line {number} of {name} {description}"), needed_tolerance })
                };
                largest((1..).zip(lines.iter().zip(text.lines())).filter_map(of_line))
            }
            (Self::Lines(_), Some(Content::Text(_))) => whole("has another number of lines"),
            _ => whole("has other bytes"),
        }
    }
}

impl Line {
    fn of(runs: &[&str]) -> Self {
        let all = Vec::from_iter(runs.iter().map(|line| fields(line)));
        let stable = |(at, field): (usize, &&str)| {
            (all.iter().all(|other| other[at] == *field) && !PATTERNS[2].is_match(field)).then(|| (*field).to_owned())
        };
        let is_aligned = all.iter().all(|other| other.len() == all[0].len());
        Self {
            fields: is_aligned.then(|| all[0].iter().enumerate().map(stable).collect()),
            is_about_time: PATTERNS[1].is_match(runs[0]),
        }
    }

    /// Whether a field that did not vary may all the same be a time, which a faster run changes.
    fn excuses(&self, field: &str) -> bool {
        let digits = |number: &str| {
            let mantissa = number.split(['e', 'E', 'd', 'D']).next().unwrap_or(number);
            mantissa.chars().filter(char::is_ascii_digit).skip_while(|&digit| digit == '0').count()
        };
        let is_short = PATTERNS[0].find_iter(field).all(|number| digits(number.as_str()) <= FEW_DIGITS);
        let is_beside_a_varying_one = field.contains('.') && self.fields.iter().flatten().any(Option::is_none);
        is_short && PATTERNS[0].is_match(field) && (self.is_about_time || is_beside_a_varying_one)
    }

    fn difference(&self, text: &str) -> Option<Difference> {
        let (expected, found) = (self.fields.as_ref()?, fields(text));
        let other_text = || Difference { description: "has other text".to_owned(), needed_tolerance: None };
        if expected.len() != found.len() {
            return Some(other_text());
        }
        let of_field = |(old, new): (&Option<String>, &str)| {
            let old = old.as_deref().filter(|&old| old != new)?;
            if PATTERNS[0].replace_all(old, "#") != PATTERNS[0].replace_all(new, "#") {
                return Some(other_text());
            }
            let pairs = PATTERNS[0].find_iter(old).zip(PATTERNS[0].find_iter(new));
            largest(pairs.filter_map(|(old, new)| of_numbers(old.as_str(), new.as_str())))
                .filter(|_| !self.excuses(old))
        };
        largest(expected.iter().zip(found).filter_map(of_field))
    }
}

fn of_numbers(old: &str, new: &str) -> Option<Difference> {
    let value = |number: &str| number.replace(['d', 'D'], "e").parse::<f64>().ok();
    let relative = |(old, new): (f64, f64)| if old == new { 0.0 } else { (old - new).abs() / old.abs().max(new.abs()) };
    // A count or a hash that differs is no matter of rounding.
    let is_whole =
        [old, new].iter().all(|number| number.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit()));
    let needed_tolerance = value(old).zip(value(new)).map(relative).filter(|needed| needed.is_finite() && !is_whole);
    (old != new).then(|| Difference { description: format!("has {new} for {old}"), needed_tolerance })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(text: &str) -> Results {
        [("the output".to_owned(), Content::Text(text.to_owned()))].into()
    }

    fn needed(baseline: &[&str], candidate: &str) -> Option<Option<f64>> {
        let baseline = Baseline::of(&Vec::from_iter(baseline.iter().map(|text| printed(text))));
        baseline.difference(&printed(candidate), 1e-9).map(|found| found.needed_tolerance)
    }

    #[test]
    fn numbers_must_agree_within_the_tolerance_and_all_else_exactly() {
        let baseline = ["energy=1.0000000000D+00, steps 12"; 2];
        assert_eq!(needed(&baseline, "energy=1.0000000001D+00,   steps 12"), None);
        assert!(
            needed(&baseline, "energy=1.001D+00, steps 12")
                .flatten()
                .is_some_and(|needed| (needed - 1e-3).abs() < 1e-5)
        );
        for wrong in
            ["energy=nan, steps 12", "energy=1.0D+00, steps 13", "energy=1.0D+00", "energy=1.0D+00, steps 12\nmore"]
        {
            assert_eq!(needed(&baseline, wrong), Some(None), "{wrong}");
        }
        assert_eq!(needed(&["18446744073709551614"; 2], "18446744073709551615"), Some(None));
    }

    #[test]
    fn a_faster_run_may_print_other_times_even_where_the_baselines_agreed_by_chance() {
        let baseline =
            ["12:00:01 sum 0.123456789 5.31 2.0\ntook 1.2 s", "12:00:03 sum 0.123456789 5.47 2.0\ntook 1.2 s"];
        assert_eq!(needed(&baseline, "12:01:09 sum 0.123456789 1.02 0.4\ntook 0.3 s"), None);
        assert!(needed(&baseline, "12:01:09 sum 0.123457 1.02 0.4\ntook 0.3 s").is_some());
        assert_eq!(needed(&["Thu 02:07:41 sum 3"; 2], "Thu 02:08:05 sum 3"), None);
        assert!(needed(&["time 0.123456789"; 2], "time 0.123457").is_some());
    }

    #[test]
    fn times_alone_are_nothing_to_compare() {
        let has = |runs: [&str; 2]| Baseline::of(&runs.map(printed)).has_anything_to_compare();
        assert_eq!(
            [has(["", ""]), has(["done in 1.2 s"; 2]), has(["0.51", "0.53"]), has(["sum 3.5"; 2])],
            [false, false, false, true]
        );
    }
}
