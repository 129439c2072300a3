//! Medians, and whether two of them differ by more than chance. Every margin is one of 95 % confidence.

use super::{Change, Verdict};

const NORMAL_QUANTILE: f64 = 1.96;

/// Student's t for 1 to 4 degrees of freedom, where the series in [`student`] is too small.
const STUDENT: [f64; 4] = [12.71, 4.30, 3.18, 2.78];

/// How much more a median of three or more values varies than their mean does.
const MEDIAN_PENALTY: f64 = 1.2;

/// If every repeat of one side takes this many times as long as every repeat of the other, their scatter is no excuse.
const CLEAR_RATIO: f64 = 1.25;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spread {
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

impl Spread {
    /// All 0 for no values.
    pub fn of(mut values: impl Iterator<Item = f64>) -> Self {
        let Some(first) = values.next() else { return Self::default() };
        let Some(second) = values.next() else { return Self { median: first, min: first, max: first } };
        let sorted = sorted([first, second].into_iter().chain(values));
        let last = sorted.len() - 1;
        Self { median: sorted[last / 2].midpoint(sorted[last.div_ceil(2)]), min: sorted[0], max: sorted[last] }
    }

    /// From the lowest to the highest, in per cent of the median.
    pub fn range_pct(&self) -> Option<f64> {
        (self.median > 0.0).then(|| 100.0 * (self.max - self.min) / self.median)
    }
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

/// A time, and how well it is known.
#[derive(Default)]
pub struct Measure {
    time_s: Spread,
    repeats: usize,
    /// The variance of the median that the count of samples implies.
    sampling: f64,
    /// The variance of the median that the repeats show, and its degrees of freedom.
    scatter: Option<(f64, f64)>,
}

impl Measure {
    /// From each repeat's seconds and samples. `period_s` is what a first sample would have added.
    pub fn of(repeats: impl ExactSizeIterator<Item = (f64, f64)> + Clone, period_s: f64) -> Self {
        let count = repeats.len() as f64;
        let times = || repeats.clone().map(|(time_s, _)| time_s);
        let (total_s, samples) = repeats.clone().fold((0.0, 0.0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
        let sample_s = if samples >= 1.0 { total_s / samples } else { period_s };
        Self {
            time_s: Spread::of(times()),
            repeats: repeats.len(),
            sampling: (samples + 1.0) * (sample_s / count).powi(2),
            scatter: (repeats.len() > 1).then(|| scatter(sorted(times()))),
        }
    }

    pub fn divided_by(&self, speedup: f64) -> Self {
        let Spread { median, min, max } = self.time_s;
        Self {
            time_s: Spread { median: median / speedup, min: min / speedup, max: max / speedup },
            repeats: self.repeats,
            sampling: self.sampling / speedup.powi(2),
            scatter: self.scatter.map(|(variance, freedom)| (variance / speedup.powi(2), freedom)),
        }
    }

    /// Yuen's test, with the degrees of freedom of sides that vary alike, as they do if nothing has changed. A single
    /// run is taken to vary as much as one of the other side's repeats.
    fn noise_s(&self, other: &Self) -> f64 {
        let of_repeats = match (self.scatter, other.scatter) {
            (Some((a, a_freedom)), Some((b, b_freedom))) => {
                let [x, y] = [self, other].map(|side| 1.0 / side.repeats as f64);
                student((x + y).powi(2) / (x * x / a_freedom + y * y / b_freedom)) * (a + b).sqrt()
            }
            (Some((variance, freedom)), None) | (None, Some((variance, freedom))) => {
                student(freedom) * (variance * (self.repeats + other.repeats) as f64).sqrt()
            }
            _ => 0.0,
        };
        // Repeats that agree by luck do not make a handful of samples exact.
        of_repeats.min(self.clear_change_s(other)).max(NORMAL_QUANTILE * (self.sampling + other.sampling).sqrt())
    }

    /// The change from which the two sides' ranges lie [`CLEAR_RATIO`] apart. A test on two or three repeats has so
    /// wide a margin that it would call a fivefold gain noise, where one run of each calls it faster.
    fn clear_change_s(&self, other: &Self) -> f64 {
        let (a, b) = (self.time_s, other.time_s);
        let (quick, slow) = if a.median < b.median { (a, b) } else { (b, a) };
        (slow.median - slow.min) + (CLEAR_RATIO * quick.max - quick.median)
    }
}

/// The geometric mean of the first of each pair over the second, between the bounds of its interval. The highest and
/// the lowest fifth of the pairs are left out.
pub fn paired_ratio(pairs: &[[f64; 2]]) -> [f64; 3] {
    let logarithms = sorted(pairs.iter().map(|[first, second]| (first / second).ln()));
    let kept = &logarithms[pairs.len() / 5..pairs.len() - pairs.len() / 5];
    let mean = kept.iter().sum::<f64>() / kept.len() as f64;
    let (variance, freedom) = of_trimmed_mean(logarithms);
    let margin = student(freedom) * variance.sqrt();
    [mean - margin, mean, mean + margin].map(f64::exp)
}

/// The variance of the median, and its degrees of freedom.
fn scatter(sorted: Vec<f64>) -> (f64, f64) {
    let penalty = if sorted.len() > 2 { MEDIAN_PENALTY.powi(2) } else { 1.0 };
    let (variance, freedom) = of_trimmed_mean(sorted);
    (variance * penalty, freedom)
}

/// The highest and the lowest fifth count as their neighbours, so one disturbed repeat in five hides no change.
fn of_trimmed_mean(mut sorted: Vec<f64>) -> (f64, f64) {
    let (count, trimmed) = (sorted.len(), sorted.len() / 5);
    let (low, high) = (sorted[trimmed], sorted[count - 1 - trimmed]);
    sorted.iter_mut().for_each(|value| *value = value.max(low).min(high));
    let mean = sorted.iter().sum::<f64>() / count as f64;
    let kept = (count - 2 * trimmed) as f64;
    let of_mean = sorted.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (kept * (kept - 1.0));
    (of_mean, kept - 1.0)
}

fn student(freedom: f64) -> f64 {
    let freedom = freedom.max(1.0);
    match STUDENT.get(freedom as usize - 1..=freedom as usize) {
        Some(&[below, above]) => below * (above / below).powf(freedom.fract()),
        _ => NORMAL_QUANTILE + 2.37 / freedom + 3.5 / freedom.powi(2),
    }
}

impl Verdict {
    pub(super) fn by_sign(change_s: f64) -> Self {
        if change_s < 0.0 { Self::Faster } else { Self::Slower }
    }
}

impl Change {
    pub(super) fn between(reference: &Measure, other: &Measure) -> Self {
        let (before_s, now_s) = (reference.time_s.median, other.time_s.median);
        let (seconds, noise_s) = (now_s - before_s, reference.noise_s(other));
        let both_ran = before_s > 0.0 && now_s > 0.0;
        let verdict = match seconds {
            _ if seconds.abs() <= noise_s => Verdict::Noise,
            _ if !both_ran => Verdict::Unmatched,
            _ => Verdict::by_sign(seconds),
        };
        Self { seconds, pct: both_ran.then(|| 100.0 * seconds / before_s), noise_s, verdict }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(reference: &[f64], other: &[f64], rate_hz: f64) -> Verdict {
        let measure =
            |times: &[f64]| Measure::of(times.iter().map(|&time_s| (time_s, time_s * rate_hz)), 1.0 / rate_hz);
        Change::between(&measure(reference), &measure(other)).verdict
    }

    #[test]
    fn the_median_of_an_even_count_lies_between_two_values() {
        assert_eq!(Spread::of([4.0, 1.0, 9.0, 2.0].into_iter()), Spread { median: 3.0, min: 1.0, max: 9.0 });
        assert_eq!(Spread::of([4.0, 1.0, 9.0].into_iter()).median, 4.0);
    }

    #[test]
    fn without_repeats_the_count_of_samples_decides() {
        assert_eq!(verdict(&[0.1], &[0.08], 1000.0), Verdict::Noise);
        assert_eq!(verdict(&[0.1], &[0.08], 10_000.0), Verdict::Faster);
        assert_eq!(verdict(&[10.0], &[10.4], 1000.0), Verdict::Slower);
    }

    #[test]
    fn repeats_that_scatter_hide_what_the_samples_alone_would_show() {
        assert_eq!(verdict(&[10.0, 9.0, 11.0], &[9.0, 8.2, 10.1], 1000.0), Verdict::Noise);
        assert_eq!(verdict(&[10.0, 9.0, 11.0], &[9.0], 1000.0), Verdict::Noise);
        assert_eq!(verdict(&[10.0, 9.9, 10.1], &[9.0, 8.9, 9.1], 1000.0), Verdict::Faster);
    }

    #[test]
    fn one_disturbed_repeat_in_five_hides_no_change() {
        assert_eq!(verdict(&[10.0, 9.9, 10.1, 10.0, 30.0], &[11.0, 10.9, 11.1, 11.0, 11.2], 1000.0), Verdict::Slower);
    }

    #[test]
    fn a_clear_gain_is_no_noise_for_being_repeated() {
        let (slow, quick) = ([1.07, 1.29, 4.0], [0.21, 0.31, 0.25]);
        for (slow, quick) in
            (1..=3).flat_map(|count| (1..=3).map(move |other| (count, other))).map(|(a, b)| (&slow[..a], &quick[..b]))
        {
            assert_eq!(verdict(slow, quick, 1000.0), Verdict::Faster, "{slow:?} {quick:?}");
            assert_eq!(verdict(quick, slow, 1000.0), Verdict::Slower, "{quick:?} {slow:?}");
        }
        assert_eq!(verdict(&[10.0, 10.2], &[9.0, 9.05], 1000.0), Verdict::Faster);
        assert_eq!(verdict(&[1.07, 1.29], &[0.21, 1.1], 1000.0), Verdict::Noise);
    }

    #[test]
    fn one_disturbed_pair_in_five_does_not_move_a_ratio() {
        let [low, ratio, high] = paired_ratio(&[[2.0, 1.0], [2.02, 1.0], [1.98, 1.0], [2.0, 1.0], [9.0, 1.0]]);
        assert!(1.9 < low && (ratio - 2.0).abs() < 0.01 && high < 2.1, "{low} {ratio} {high}");
    }

    #[test]
    fn time_that_vanishes_is_no_win() {
        assert_eq!(verdict(&[1.0], &[0.0], 1000.0), Verdict::Unmatched);
        assert_eq!(verdict(&[0.003], &[0.0], 1000.0), Verdict::Noise);
    }

    #[test]
    fn equal_programs_differ_in_about_one_comparison_of_twenty_at_most() {
        let mut random = fastrand::Rng::with_seed(1);
        for repeats in [2, 3, 4, 5, 7, 10, 20] {
            let mut times = || Vec::from_iter((0..repeats).map(|_| 94.0 + (0..12).map(|_| random.f64()).sum::<f64>()));
            let alarms = (0..2000).filter(|_| verdict(&times(), &times(), 1e6) != Verdict::Noise).count();
            assert!((10..=130).contains(&alarms), "{alarms} false alarms of 2000 with {repeats} repeats");
        }
    }
}
