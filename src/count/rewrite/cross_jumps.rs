//! Cross-function jumps: from one function into the middle of another, as from `mempcpy` into `memmove`.
//!
//! Decoding a whole library would take too long, so any bytes that could be such a jump are taken for one. A false one
//! costs only a trampoline that nobody uses.

use rayon::prelude::*;

use super::isa::isa;
use crate::binary::{Arch, ElfAddress, MachineCode};

const CHUNK: usize = 1 << 18;
/// Past the reach of a short jump by enough for decoding to fall into step.
const NEAR: usize = 192;

/// By function, the addresses in it that code outside it may jump to. `spans` are all of the module's code.
pub fn jumps_into(arch: Arch, spans: &[(ElfAddress, &[u8])], functions: &[&MachineCode]) -> Vec<Vec<ElfAddress>> {
    let mut parts: Vec<_> = (functions.iter().enumerate())
        .flat_map(|(index, code)| code.parts.iter().map(move |part| (part.address.0, part.end().0, index)))
        .collect();
    parts.sort_unstable();
    let foreign = |(source, target): (u64, u64)| {
        let &(_, end, index) = parts[..parts.partition_point(|&(start, ..)| start <= target)].last()?;
        let (code, target) = (functions[index], ElfAddress(target));
        (target.0 < end && target != code.entry && !code.contains(ElfAddress(source))).then_some((index, target))
    };

    let mut found: Vec<(usize, ElfAddress)> = Vec::new();
    for &(address, bytes) in spans {
        found.par_extend((0..bytes.len().div_ceil(CHUNK)).into_par_iter().flat_map_iter(|chunk| {
            let starts = chunk * CHUNK..bytes.len().min((chunk + 1) * CHUNK);
            isa(arch).long_jumps(address.0, bytes, starts).into_iter().filter_map(foreign)
        }));
        for &(start, end, _) in parts.iter().filter(|_| isa(arch).short_jump().is_some()) {
            let [start, end] = [start, end].map(|edge| edge.wrapping_sub(address.0) as usize);
            for window in [start.saturating_sub(NEAR)..start, end..bytes.len().min(end.saturating_add(NEAR))] {
                let source = address.0.wrapping_add(window.start as u64);
                let targets = arch.jump_targets(ElfAddress(source), bytes.get(window).unwrap_or_default());
                let inside = targets
                    .into_iter()
                    .filter(|target| (start..end).contains(&(target.0.wrapping_sub(address.0) as usize)));
                found.extend(inside.filter_map(|target| foreign((source, target.0))));
            }
        }
    }
    let mut targets = vec![Vec::new(); functions.len()];
    found.into_iter().for_each(|(index, target)| targets[index].push(target));
    targets
}
