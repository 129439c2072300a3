//! One rule a file.

mod instructions;
mod run;

pub use instructions::{Case, of_loop};
pub use run::{is_unoptimised, of_run};
