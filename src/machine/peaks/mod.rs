//! The machine's peak FLOP rate and bandwidths, by measurement.

mod cache;
mod kernels;
mod plan;
mod trials;

use serde::{Deserialize, Serialize};

use super::Machine;

/// Stored with a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Peaks {
    /// What the kernels were written in, as "AVX2".
    pub instructions: String,
    /// Other work took CPUs from the kernels, so the peaks are less certain.
    pub disturbed: bool,
    /// The clock of one busy core.
    pub ghz: Option<f64>,
    /// By rising number of cores, from one to all that were allowed.
    pub measured: Vec<Roofs>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Roofs {
    pub cores: usize,
    pub double_gflops: f64,
    /// From the nearest cache to memory.
    pub bandwidths: Vec<Bandwidth>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bandwidth {
    /// The cache's level, or `None` for memory.
    pub cache: Option<u32>,
    /// Bytes that instructions load and store.
    pub gb_s: f64,
}

impl Peaks {
    /// From this user's cache, or else measured now, which takes about 2 s and every allowed core.
    pub fn of_this(machine: &Machine) -> std::io::Result<Self> {
        if let Some(peaks) = cache::read(machine) {
            return Ok(peaks);
        }
        let peaks = trials::measure(&plan::teams(machine))?;
        if !peaks.disturbed {
            // Without a home to write in, the next run merely measures again.
            let _ = cache::write(machine, &peaks);
        }
        Ok(peaks)
    }

    /// For so many cores, spread evenly over so many nodes like the measured one.
    pub fn on(&self, cores: usize, nodes: usize) -> Option<Roofs> {
        let nodes = nodes.min(cores).max(1);
        let Roofs { cores, double_gflops, mut bandwidths } = self.on_one_node(cores.div_ceil(nodes))?;
        bandwidths.iter_mut().for_each(|bandwidth| bandwidth.gb_s *= nodes as f64);
        Some(Roofs { cores: cores * nodes, double_gflops: double_gflops * nodes as f64, bandwidths })
    }

    /// Between two measured teams a roof is what both allow: the smaller one's grown in proportion, and no more than
    /// the larger one's. Threads beyond the cores share them.
    fn on_one_node(&self, cores: usize) -> Option<Roofs> {
        let Some(larger) = self.measured.iter().find(|roofs| roofs.cores >= cores) else {
            return self.measured.last().cloned();
        };
        let smaller = self.measured.iter().rfind(|roofs| roofs.cores <= cores)?;
        let between = |small: f64, large: f64| (small * cores as f64 / smaller.cores as f64).min(large.max(small));
        let bandwidth = |small: &Bandwidth| {
            let large = larger.bandwidths.iter().find(|large| large.cache == small.cache)?;
            Some(Bandwidth { gb_s: between(small.gb_s, large.gb_s), ..*small })
        };
        Some(Roofs {
            cores,
            double_gflops: between(smaller.double_gflops, larger.double_gflops),
            bandwidths: smaller.bandwidths.iter().filter_map(bandwidth).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_node_of_a_job_brings_its_own_cores_and_memory() {
        let roofs = |cores, double_gflops, gb_s| Roofs {
            cores,
            double_gflops,
            bandwidths: vec![Bandwidth { cache: None, gb_s }],
        };
        let peaks = Peaks { measured: vec![roofs(1, 10.0, 20.0), roofs(8, 80.0, 50.0)], ..Peaks::default() };
        assert_eq!(peaks.on(32, 1), Some(roofs(8, 80.0, 50.0)));
        assert_eq!(peaks.on(32, 4), Some(roofs(32, 320.0, 200.0)));
        assert_eq!(peaks.on(4, 4), Some(roofs(4, 40.0, 80.0)));
        assert_eq!(peaks.on(1, 4), Some(roofs(1, 10.0, 20.0)));
    }
}
