//! What `llvm-mca` prints. Its text has stayed the same over the versions, which its JSON has not.

/// Cycles of a simulation that belong to no iteration: filling the pipeline, and the first load.
const START: f64 = 3.0;
const FIRST_LOAD: f64 = 7.0;

#[derive(Debug, Default)]
pub struct Region {
    iterations: f64,
    cycles: f64,
    dispatch_width: f64,
    units: Vec<String>,
    /// For each instruction.
    micro_operations: Vec<f64>,
    /// For each instruction, the cycles in an iteration for which it keeps each unit.
    pressure: Vec<Vec<f64>>,
}

impl Region {
    pub fn instructions(&self) -> usize {
        self.pressure.len()
    }

    /// In an iteration, for a region that is one dependency chain.
    pub fn chain_cycles(&self, starts_with_load: bool) -> f64 {
        let cycles = (self.cycles - START - if starts_with_load { FIRST_LOAD } else { 0.0 }) / self.iterations;
        cycles.round().max(1.0)
    }

    /// The cycles and the name of the busiest unit, with each instruction done so many times as `times` says.
    pub fn busiest(&self, times: impl Fn(usize) -> f64) -> (f64, String) {
        let times: Vec<f64> = (0..self.instructions()).map(times).collect();
        let dispatched: f64 = self.micro_operations.iter().zip(&times).map(|(count, times)| count * times).sum();
        let load = |unit: usize| self.pressure.iter().zip(&times).map(|(row, times)| row[unit] * times).sum::<f64>();
        let units = self.units.iter().enumerate().map(|(unit, name)| (load(unit), name.as_str()));
        let all = units.chain([(dispatched / self.dispatch_width, "dispatch")]);
        all.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(cycles, name)| (cycles, name.to_owned())).unwrap_or_default()
    }
}

/// The whole regions, each with the number that is its name.
pub fn parse(text: &str) -> Vec<(usize, Region)> {
    text.split("] Code Region - ").skip(1).filter_map(region).collect()
}

fn region(text: &str) -> Option<(usize, Region)> {
    let number =
        |word: &str| if word == "-" { Some(0.0) } else { word.parse().ok().filter(|value: &f64| value.is_finite()) };
    let figure = |name: &str| number(text.split_once(name)?.1.split_whitespace().next()?).filter(|value| *value > 0.0);
    let table = |heading: &str, skipped: usize| {
        Some(text.split_once(heading)?.1.lines().skip(skipped).take_while(|line| !line.is_empty()))
    };
    let units: Vec<String> =
        table("\nResources:", 1)?.map(|line| Some(line.split_once("- ")?.1.to_owned())).collect::<Option<_>>()?;
    let row = |line: &str, length: usize| {
        let row: Vec<f64> = line.split_whitespace().take(length).map_while(number).collect();
        (row.len() == length).then_some(row)
    };
    let region = Region {
        iterations: figure("\nIterations:")?,
        cycles: figure("\nTotal Cycles:")?,
        dispatch_width: figure("\nDispatch Width:")?,
        micro_operations: table(" Instructions:\n", 0)?.map(|line| Some(row(line, 1)?[0])).collect::<Option<_>>()?,
        pressure: table("\nResource pressure by instruction:", 2)?
            .map(|line| row(line, units.len()))
            .collect::<Option<_>>()?,
        units,
    };
    Some((text.lines().next()?.trim().parse().ok()?, region))
}
