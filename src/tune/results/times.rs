//! Whether a number that was the same in all the baseline's runs is a time all the same, and was so by chance.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::fields::{digits, is_whole, label, pattern, unit, value};

/// A time or a rate with more digits is hardly ever equal in several runs.
const FEW_DIGITS: usize = 3;

/// So many times a part of a run can be faster or slower by noise alone.
const NOISE: f64 = 1.25;

static TIME_OF_DAY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|[^\d:])\d\d?:\d\d:\d\d($|[^\d:])|^\d\d?:\d\d$"));
static DURATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)time|elapsed|took|\bwall|clock|\bsec(ond)?s?\b"));
static WITH_A_UNIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(# ?|[(\[])([mµun]?s|sec(ond)?s?)\b"));
static IN_A_SMALLER_UNIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)[#(\[ ][mµun]s\b"));
static RATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(b|\w{3})/[mµun]?s(ec)?\b|flops"));

/// How long the baseline and a candidate ran.
#[derive(Clone, Copy)]
pub struct Pace {
    pub wall_s: [f64; 2],
    /// The baseline's, over all threads.
    pub cpu_s: f64,
}

pub fn is_a_time_of_day(field: &str) -> bool {
    field.contains(':') && TIME_OF_DAY.is_match(field)
}

fn words(fields: &[&str], at: usize) -> String {
    label(fields, at) + &unit(fields, at)
}

pub fn is_said_to_be_a_time(fields: &[&str], at: usize) -> bool {
    let words = words(fields, at);
    [&DURATION, &WITH_A_UNIT, &RATE].iter().any(|pattern| pattern.is_match(&words))
}

impl Pace {
    /// Whether the other speed explains why the field has the second number for the first.
    pub fn explains(self, fields: &[&str], at: usize, numbers: [&str; 2]) -> bool {
        // As `%g` prints it, a time under one tick of the clock looks like a count.
        let numbers = if numbers[0] == "0" && !is_whole(numbers[1]) { ["0.00", numbers[1]] } else { numbers };
        let [Some(old), Some(new)] = numbers.map(before_rounding) else { return false };
        let words = words(fields, at);
        let is_a_count = is_whole(numbers[0]) && !WITH_A_UNIT.is_match(&words) && !RATE.is_match(&words);
        if is_a_count || digits(numbers[0]) > FEW_DIGITS {
            return false;
        }
        // A part of a run can gain more than the whole does.
        let part = (self.wall_s[1] / self.wall_s[0]).powi(3);
        let follows = |[before, after]: [[f64; 2]; 2]| {
            after[1] * NOISE >= before[0] * part.min(1.0) && after[0] <= before[1] * part.max(1.0) * NOISE
        };
        let is_near = |[low, high]: [f64; 2], wall_s: f64| low <= wall_s && wall_s <= NOISE * high;
        if RATE.is_match(&words) {
            follows([new, old])
        } else if is_said_to_be_a_time(fields, at) {
            follows([old, new]) && (old[0] <= self.cpu_s.max(self.wall_s[0]) || IN_A_SMALLER_UNIT.is_match(&words))
        } else {
            let has_changed = !(1.0 / NOISE..NOISE).contains(&(self.wall_s[1] / self.wall_s[0]));
            has_changed && is_near(old, self.wall_s[0]) && is_near(new, self.wall_s[1])
        }
    }
}

/// The least and the most that a printed number may have been. `None` for a negative one.
fn before_rounding(number: &str) -> Option<[f64; 2]> {
    let (mantissa, exponent) = number.split_once(['e', 'E', 'd', 'D']).unwrap_or((number, "0"));
    let decimals = mantissa.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let half = 0.5 * 10_f64.powf(value(exponent)? - decimals as f64);
    value(number).filter(|&value| value >= 0.0).map(|value| [value - half, value + half])
}
