//! Text, JSON, CSV and HTML, all from one table of columns. Knows nothing of how figures are derived.

mod analysis;
mod analysis_json;
mod calls;
mod causes;
pub mod columns;
pub mod comparison;
pub mod cqa;
pub mod csv;
pub mod export;
mod facts;
mod findings;
mod findings_json;
mod html;
mod job;
pub mod json;
mod labels;
mod mark;
pub mod oneview;
pub mod page;
#[cfg(test)]
mod page_types;
mod sheet;
pub mod text;
pub mod tuning;
mod wall_clock;
mod work;

pub use labels::{base_name, command_line, counted, printable};

use rayon::prelude::*;

use crate::anatomy::Anatomy;
use crate::binary::Arch;
use crate::profile::{Nesting, Outline};

/// What `loopscope loops` found.
pub struct Inventory {
    pub module: String,
    pub arch: Arch,
    /// In address order.
    pub functions: Vec<Outline>,
    /// For each function and each of its loops, if that is innermost.
    pub anatomies: Vec<Vec<Option<Anatomy>>>,
    pub warnings: Vec<String>,
}

impl Inventory {
    /// Each function with its loops' ids, which count through the whole file.
    fn numbered(&self) -> Vec<(&Outline, Vec<usize>)> {
        let mut count = 0;
        let before = |function: &Outline| {
            count += function.loops.len();
            count - function.loops.len()
        };
        let last_ids = Vec::from_iter(self.functions.iter().map(before));
        let functions = self.functions.par_iter().zip(last_ids);
        functions.map(|(function, mut last_id)| (function, Nesting::of(&function.loops).number(&mut last_id))).collect()
    }
}
