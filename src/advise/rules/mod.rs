//! One rule a file. `instructions/mod.rs` has the table of the rules for a loop, and `run/mod.rs` those for a run.

mod instructions;
mod run;
mod table;

#[cfg(test)]
pub use instructions::loop_rules;
pub use instructions::of_loops;
pub use run::{is_unoptimised, of_run};

/// Nothing is said of code with fewer.
const FEWEST_SAMPLES: f64 = 10.0;

/// As "1 division" or "2.5 divisions".
fn so_many(count: f64, noun: &str) -> String {
    let count = (10.0 * count).round() / 10.0;
    format!("{count} {noun}{}", if count == 1.0 { "" } else { "s" })
}
