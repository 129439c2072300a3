//! Reports for a terminal.

mod calls;
mod causes;
mod findings;
mod flat;
mod inventory;
mod job;
mod run;
pub(super) mod screen;
mod table;
mod tuning;
mod wall_clock;
mod work;

pub use flat::{flat_functions, flat_loops};
pub use inventory::inventory;
pub use run::{Selection, full, summary};
pub use screen::Terminal;
pub use tuning::tuning;
