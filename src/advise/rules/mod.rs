//! One rule a file.

mod instructions;
mod run;

pub use instructions::{Case, of_loop};
pub use run::{is_unoptimised, of_run};

/// Nothing is said of code with fewer.
const FEWEST_SAMPLES: f64 = 10.0;
