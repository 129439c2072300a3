//! From a function's bytes to its blocks and loops.
//!
//! [`Recovery`] asks the file for what the bytes alone do not say, and writes it down in a [`MachineCode`].
//! [`Graph::build`] needs nothing else, so a stored run gives the same graph without the file.

mod blocks;
mod bounds;
mod code;
mod dead_ends;
mod dominators;
mod forest;
mod graph;
mod listing;
mod recovery;
mod slice;
mod spins;
mod tables;
#[cfg(test)]
mod tests;
mod traits;

pub use code::{CodePart, JumpTable, LandingPad, MachineCode, disassemble, got_slot};
pub use graph::{Block, Graph, Level, Loop};
pub use recovery::{Callee, Image, Recovery};
pub use spins::spinning_blocks;
pub use traits::loop_traits;
