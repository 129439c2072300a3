//! Time by MPI call and calling line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;

use super::Frame;
use super::sums::{self, Caller, Origin, Total};
use crate::profile::{Category, Function, Profile};

pub struct MpiCall {
    /// As the C interface has it.
    pub name: String,
    pub from: Caller,
}

impl Profile<'_> {
    /// Largest first. One call that another makes, as Fortran's does C's, is part of that.
    pub fn mpi_calls(&self) -> Vec<MpiCall> {
        let frames = &self.calls.frames;
        let mut calls: BTreeMap<String, BTreeMap<Origin, Total>> = BTreeMap::new();
        let mut inside = vec![false; frames.len()];
        for (index, frame) in frames.iter().enumerate() {
            let Some(parent) = frame.parent else { continue };
            inside[index] = inside[parent];
            if let Some(name) = (!inside[index]).then(|| self.mpi_entry(frame, &frames[parent])).flatten() {
                inside[index] = true;
                let from = sums::origin(&frames[parent], |index| self.function(index));
                sums::add(calls.entry(name).or_default().entry(from).or_default(), frame);
            }
        }
        let of_name = |(name, origins): (String, _)| {
            sums::callers(origins).into_iter().map(move |from| MpiCall { name: name.clone(), from })
        };
        let mut calls: Vec<MpiCall> = calls.into_iter().flat_map(of_name).collect();
        calls.sort_by_cached_key(|call| Reverse(OrderedFloat(call.from.cpu_s.unwrap_or(0.0))));
        calls
    }

    /// The name that the caller used comes first: an entry that ends in a jump leaves no frame.
    fn mpi_entry(&self, frame: &Frame, parent: &Frame) -> Option<String> {
        let function = self.function(frame.code?.0);
        let is_mpi = |function: &Function| function.categories.iter().any(|(category, _)| *category == Category::Mpi);
        // Linked statically, an entry may go by its `MPI_` name alone.
        if !is_mpi(function) && !function.base_name.starts_with("MPI_") {
            return None;
        }
        let called = || {
            let structure = self.function(parent.code?.0).structure.as_ref()?;
            entry_name(&structure.code.callee_name(&structure.graph.instructions[parent.call?])?)
        };
        called().or_else(|| entry_name(&function.base_name))
    }
}

/// `MPI_Allreduce` for any of its names in C and Fortran.
fn entry_name(symbol: &str) -> Option<String> {
    let symbol = symbol.split(['@', ' ']).next()?.trim_end_matches('_').to_ascii_lowercase();
    let of_open_mpi = || symbol.strip_prefix("ompi_").filter(|name| name.ends_with("_f"));
    let name = symbol.strip_prefix("pmpi_").or(symbol.strip_prefix("mpi_")).or_else(of_open_mpi)?;
    let name = ["_f08ts", "_f08", "_f"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
    let (first, rest) = name.split_at_checked(1)?;
    Some(format!("MPI_{}{rest}", first.to_ascii_uppercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_entry_has_one_name() {
        let spellings = "MPI_Comm_split PMPI_Comm_split mpi_comm_split_ pmpi_comm_split__ MPI_COMM_SPLIT \
            mpi_comm_split_f08_ ompi_comm_split_f MPI_Comm_split@plt";
        for symbol in spellings.split_whitespace() {
            assert_eq!(entry_name(symbol).as_deref(), Some("MPI_Comm_split"), "{symbol}");
        }
        assert_eq!(["ompi_comm_split", "MPIR_Wait", "mpi_"].map(entry_name), [None, None, None]);
    }
}
