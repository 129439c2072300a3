//! Runs side by side: matching by source, statistics over repeats, and scaling. Knows nothing of formats.
//!
//! `docs/internals/matching.md` gives the rules.

mod baselines;
mod causes;
mod code_changes;
mod gate;
mod idle;
mod matching;
mod medians;
mod model;
mod moves;
mod regions;
mod rows;
mod scaling;
mod statistics;
mod symbols;
mod trips;
mod waits;
mod warnings;

pub use baselines::Scaling;
pub use gate::{Ruling, gate};
pub use medians::{CategoryTimes, RunWork, category_times};
pub use model::{Cell, Change, Comparison, Place, Row, Side, Variant, Verdict};
pub use regions::region_times;
pub use scaling::{Efficiency, Loss};
pub use statistics::{Spread, paired_ratio};
pub use waits::wait_times;

use crate::profile::Profile;
use matching::Matching;

impl<'a> Comparison<'a> {
    /// The first variant is the reference. There is one at least, and each has a run.
    pub fn of(variants: Vec<Variant<'a>>, weak: bool) -> Self {
        let sides = Side::all(variants, weak);
        let profiles: Vec<&Profile> = sides.iter().flat_map(|side| side.repeats).collect();
        let mut matching = Matching::of(&profiles);
        matching.group_fused_loops(&sides);
        let mut table = rows::build(&matching, &sides);
        moves::mark(&mut table, &matching, &sides);
        let (warnings, idle) = (warnings::of(&sides, &matching), idle::row(&sides));
        let mut comparison = Self { weak, warnings, sides, rows: table.rows, idle };
        scaling::split_losses(&mut comparison);
        code_changes::describe(&mut comparison);
        causes::describe(&mut comparison);
        comparison
    }

    /// One row for each symbol and module, with no regard to the source.
    pub fn symbols(&self) -> Vec<Row> {
        symbols::rows(&self.sides)
    }
}
