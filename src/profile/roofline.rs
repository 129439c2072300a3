//! Where a loop stands under the machine's peaks. Without a trace, bytes are those of its instructions, whichever level
//! serves them, so each level gives a roof of its own over the same point. With one, each level has its own bytes.

use std::fmt;

use ordered_float::OrderedFloat;

use super::{Metrics, Profile};
use crate::machine::{Bandwidth, Peaks, Roofs};

/// A loop with less of the wall time is not worth measuring the peaks for.
const HOT_SHARE: f64 = 0.01;

/// Sampled times and measured peaks are both uncertain: a loop this far above a roof is still taken to be on it.
const TOLERANCE: f64 = 1.1;

/// Active time is estimated, so serial code can seem to run on a little more than one core.
const SPARE_CORES: f64 = 0.15;

#[derive(Clone, Debug)]
pub struct Standing {
    /// For the cores that it kept busy, on average.
    pub roofs: Roofs,
    /// For its mix of precisions.
    pub peak_gflops: f64,
    /// The lowest roof that it does not exceed: an index into the bandwidths, or `None` for the peak FLOP rate.
    pub level: Option<usize>,
    /// Its rate, of that roof's.
    pub pct: f64,
    /// For a traced loop, one for each of the bandwidths.
    pub traffic: Vec<Traffic>,
}

/// An estimate of what passes through one level, from there or from farther away.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    /// FLOPs for each of its bytes. `None` without any.
    pub intensity: Option<f64>,
    pub gb_s: f64,
    /// Of the level's bandwidth.
    pub pct: f64,
}

/// Shown as a clause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoVerdict {
    Unknown,
    NoFlops,
    MostlyIntegers,
    OtherPrecision,
}

impl fmt::Display for NoVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unknown => "its FLOP rate or its bytes are not known",
            Self::NoFlops => "it has no FLOPs",
            Self::MostlyIntegers => "it has more integer vector operations than FLOPs",
            Self::OtherPrecision => "the peaks are for single and double precision",
        })
    }
}

impl Metrics {
    /// Its rate in GFLOP/s, and its share of FLOPs in single precision, if the FLOP roofline applies to it.
    fn roofline_point(&self) -> Result<(f64, f64), NoVerdict> {
        let (work, gflops) = self.work.as_ref().zip(self.gflops()).ok_or(NoVerdict::Unknown)?;
        let flops = work.flops().ok_or(NoVerdict::Unknown)?;
        if work.int_ops > flops {
            Err(NoVerdict::MostlyIntegers)
        } else if flops == 0.0 {
            Err(NoVerdict::NoFlops)
        } else if work.half + work.extended > 0.1 * flops {
            Err(NoVerdict::OtherPrecision)
        } else {
            work.traffic().map(|_| (gflops, work.single / flops)).ok_or(NoVerdict::Unknown)
        }
    }

    pub fn standing(&self, peaks: &Peaks) -> Result<Standing, NoVerdict> {
        let (gflops, single) = self.roofline_point()?;
        let cores = (self.cpu_s / self.active_s - SPARE_CORES).ceil() as usize;
        let roofs = peaks.on(cores.clamp(1, self.threads.max(1)), self.nodes).ok_or(NoVerdict::Unknown)?;
        // A vector holds twice as many singles as doubles.
        let peak_gflops = roofs.double_gflops / (1.0 - single / 2.0);
        let intensity = self.work.as_ref().and_then(|work| work.intensity()).unwrap_or(f64::INFINITY);
        let traffic = roofs.bandwidths.iter().map(|roof| self.traffic_through(roof, gflops));
        let traffic: Vec<Traffic> = traffic.collect::<Option<_>>().unwrap_or_default();
        let intensity =
            |level| traffic.get(level).map_or(intensity, |own: &Traffic| own.intensity.unwrap_or(f64::INFINITY));
        let sloped =
            roofs.bandwidths.iter().enumerate().map(|(level, roof)| (Some(level), roof.gb_s * intensity(level)));
        let mut above: Vec<(Option<usize>, f64)> = sloped.filter(|(_, roof)| *roof < peak_gflops).collect();
        above.sort_by_cached_key(|entry| OrderedFloat(entry.1));
        let (level, roof) =
            above.into_iter().find(|(_, roof)| gflops <= TOLERANCE * roof).unwrap_or((None, peak_gflops));
        Ok(Standing { roofs, peak_gflops, level, pct: 100.0 * gflops / roof, traffic })
    }

    /// `None` without a trace.
    fn traffic_through(&self, roof: &Bandwidth, gflops: f64) -> Option<Traffic> {
        let work = self.work.as_ref()?;
        let (misses, flops) = (work.misses()?, work.flops()?);
        let bytes = match roof.cache {
            Some(1) => work.loaded + work.stored,
            Some(2) => misses.beyond(0, |served| served.bytes),
            Some(_) => misses.beyond(1, |served| served.bytes),
            None => misses.memory_bytes(),
        };
        let gb_s = gflops * bytes / flops;
        Some(Traffic { intensity: (bytes > 0.0).then(|| flops / bytes), gb_s, pct: 100.0 * gb_s / roof.gb_s })
    }

    pub(super) fn place_under(&mut self, peaks: &Peaks) {
        self.roof_pct = self.standing(peaks).ok().map(|standing| standing.pct);
    }
}

impl Profile<'_> {
    /// Whether some hot loop would get a verdict from peaks, which the run does not have.
    pub fn lacks_peaks(&self) -> bool {
        let loops = self.functions.iter().flat_map(|function| &function.loops).map(|found| &found.metrics);
        let mut hot = loops.filter(|metrics| metrics.exclusive_wall_s >= HOT_SHARE * self.undisturbed_s());
        let is_traced = |metrics: &Metrics| metrics.work.as_ref().is_some_and(|work| work.misses().is_some());
        self.peaks.is_none() && hot.any(|metrics| metrics.roofline_point().is_ok() || is_traced(metrics))
    }

    pub fn set_peaks(&mut self, peaks: Peaks) {
        let loops = self.functions.iter_mut().flat_map(|function| &mut function.loops);
        loops.for_each(|found| found.metrics.place_under(&peaks));
        self.peaks = Some(peaks);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Work;

    /// A loop that is active for a second, on a machine whose memory two cores fill.
    fn standing(work: Work, cpu_s: f64) -> Result<(usize, Option<usize>, f64), NoVerdict> {
        let roofs = |cores, double_gflops, speeds: [f64; 2]| {
            let levels = [Some(1), None].into_iter().zip(speeds);
            Roofs { cores, double_gflops, bandwidths: levels.map(|(cache, gb_s)| Bandwidth { cache, gb_s }).collect() }
        };
        let measured = vec![roofs(1, 40.0, [200.0, 20.0]), roofs(8, 320.0, [1600.0, 40.0])];
        let metrics =
            Metrics { active_s: 1.0, cpu_s, threads: 8, samples: 1000, work: Some(work.into()), ..Metrics::default() };
        let standing = metrics.standing(&Peaks { measured, ..Peaks::default() })?;
        Ok((standing.roofs.cores, standing.level, standing.pct.round()))
    }

    #[test]
    fn a_loop_is_held_against_the_lowest_roof_that_it_does_not_exceed() {
        let triad = |gb: f64| Work { double: gb * 1e9 / 12.0, loaded: gb * 1e9, ..Work::default() };
        assert_eq!(standing(triad(18.0), 1.05), Ok((1, Some(1), 90.0)));
        assert_eq!(standing(triad(50.0), 1.0), Ok((1, Some(0), 25.0)));
        assert_eq!(standing(triad(36.0), 3.9), Ok((4, Some(1), 90.0)));
    }

    #[test]
    fn the_peak_follows_the_precision_and_the_cores_in_use() {
        assert_eq!(standing(Work { double: 40e9, ..Work::default() }, 2.0), Ok((2, None, 50.0)));
        assert_eq!(standing(Work { single: 40e9, ..Work::default() }, 2.0), Ok((2, None, 25.0)));
    }

    #[test]
    fn quantised_kernels_get_no_verdict() {
        let work = Work { single: 1e9, int_ops: 2e9, loaded: 1e9, ..Work::default() };
        assert_eq!(standing(work, 1.0), Err(NoVerdict::MostlyIntegers));
    }
}
