//! The run's time by module, by compiler and by source line.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use ordered_float::OrderedFloat;

use super::metrics::percent;
use super::{Function, Profile};

pub struct ModuleShare {
    pub name: String,
    pub path: String,
    pub coverage_pct: f64,
}

/// The code that was compiled with one set of options.
pub struct CompilerShare<'run> {
    /// With the compiler's name, as that recorded them.
    pub options: &'run str,
    pub modules: BTreeSet<String>,
    pub coverage_pct: f64,
}

impl<'run> Profile<'run> {
    /// Some CPU time, as a share of all threads'.
    pub fn coverage_pct(&self, cpu_s: f64) -> f64 {
        percent(cpu_s, self.cpu_s)
    }

    /// Largest first. A module whose functions only call others is there too.
    pub fn module_shares(&self) -> Vec<ModuleShare> {
        let mut shares: BTreeMap<String, ModuleShare> = BTreeMap::new();
        for (_, function) in self.with_callers() {
            let name = function.module_name().unwrap_or_else(|| function.name.clone());
            let new = |path: &String| ModuleShare { name, path: path.clone(), coverage_pct: 0.0 };
            shares.entry(function.module_path()).or_insert_with_key(new).coverage_pct += function.metrics.coverage_pct;
        }
        let mut shares: Vec<ModuleShare> = shares.into_values().collect();
        shares.sort_by_cached_key(|share| Reverse(OrderedFloat(share.coverage_pct)));
        shares
    }

    /// Largest first.
    pub fn compiler_shares(&self) -> Vec<CompilerShare<'run>> {
        let mut shares: Vec<CompilerShare> = Vec::new();
        for function in &self.functions {
            let Some(options) = function.compilation_options() else { continue };
            let index = shares.iter().position(|known| known.options == options).unwrap_or_else(|| {
                shares.push(CompilerShare { options, modules: BTreeSet::new(), coverage_pct: 0.0 });
                shares.len() - 1
            });
            shares[index].modules.extend(function.module_name());
            shares[index].coverage_pct += function.metrics.coverage_pct;
        }
        shares.sort_by_cached_key(|share| Reverse(OrderedFloat(share.coverage_pct)));
        shares
    }
}

impl Function<'_> {
    /// Time that is in no module stands for a module of its own.
    pub fn module_path(&self) -> String {
        self.module.map_or_else(|| self.name.clone(), |module| module.path().to_string_lossy().into())
    }

    /// How the time of a loop less its nested loops, or for `None` that outside loops, divides among its sampled
    /// instructions. The shares add up to 1, unless there are none.
    pub fn instruction_shares(&self, innermost: Option<usize>) -> Vec<(usize, f64)> {
        let Some(structure) = &self.structure else { return Vec::new() };
        let times = self.instruction_times.iter().filter(|(at, _)| structure.loop_of(**at) == innermost);
        let all_s: f64 = times.clone().map(|(_, time_s)| time_s).sum();
        times.filter(|_| all_s > 0.0).map(|(&at, time_s)| (at, time_s / all_s)).collect()
    }

    /// The line of a loop's source file that has most of its time, less that of its nested loops.
    pub fn hottest_line(&self, index: usize) -> Option<u32> {
        let file = &self.loops[index].shape.source.as_ref()?.file;
        let mut shares: BTreeMap<u32, f64> = BTreeMap::new();
        for (at, share) in self.instruction_shares(Some(index)) {
            if let Some(line) = self.line_of(Some(at)).filter(|line| line.file == *file) {
                *shares.entry(line.line).or_default() += share;
            }
        }
        shares.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(line, _)| line)
    }
}
