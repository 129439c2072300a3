//! Entry trampolines. The original gets a jump to the copy at every way in, and traps elsewhere, so that a way in
//! that was missed is redirected and counted, not lost.
//!
//! A call stays where it is if there is room, and the copy jumps back to it: the CPU then predicts its return.

use std::ops::Range;

use super::Refusal;
use super::isa::Isa;
use super::network::Network;
use crate::binary::{CodePart, Control, ElfAddress, MachineCode};

/// Bytes of a module, as they are or as they become.
pub type Patch = CodePart;

pub struct Trampoline {
    pub address: ElfAddress,
    /// Where its jump to the copy is: at the trampoline, after a guard, or within reach of a short jump.
    pub jump: ElfAddress,
}

pub struct Trampolines {
    /// One for each node with a way in, in their order.
    pub list: Vec<Trampoline>,
    /// By node, whether the call that ends it stays in the original.
    pub keeps_call: Vec<bool>,
    pub originals: Vec<Patch>,
    /// Still without the jumps to the copy.
    patches: Vec<Patch>,
}

impl Trampolines {
    /// `following` has the bytes after each part.
    pub fn of(isa: &dyn Isa, code: &MachineCode, network: &Network, following: &[&[u8]]) -> Result<Self, Refusal> {
        let mut originals = code.parts.clone();
        for (part, following) in originals.iter_mut().zip(following) {
            let is_closed = network.instructions.iter().any(|last| {
                last.end() == part.end()
                    && matches!(last.control, Control::Return | Control::Jump(_) | Control::IndirectJump)
            });
            if is_closed && !code.contains(part.end()) {
                part.bytes.extend(padding(isa, part.end(), following));
            }
        }
        [true, false]
            .into_iter()
            .find_map(|keep_calls| Self::fitted(isa, code, network, &originals, keep_calls))
            .ok_or("there is no room for a jump at each way into it")
    }

    fn fitted(
        isa: &dyn Isa,
        code: &MachineCode,
        network: &Network,
        originals: &[Patch],
        keep_calls: bool,
    ) -> Option<Self> {
        let mut room = Room::new(isa, originals);
        let nodes = 0..network.nodes.len();
        let ways: Vec<(u64, &[u8])> = (nodes.clone().filter(|&node| network.nodes[node].way_in.is_some()))
            .map(|node| {
                let is_guard = network.facts[network.nodes[node].instructions.start].guards;
                (network.first(node).address.0, if is_guard { isa.guard() } else { &[] })
            })
            .collect();
        ways.iter().for_each(|&(way, _)| room.take(way..way + 1));
        if network.has_blind_jump {
            // It may lead to any label, and must find a trap there, not the middle of a jump.
            let labels = network.nodes.iter().filter_map(|node| network.edges[node.taken?].to.node());
            labels.map(|node| network.first(node).address.0).for_each(|label| room.take(label..label + 1));
        }

        let shortest = if isa.short_jump().is_some() { 2 } else { isa.jump_length() };
        let mut keeps_call = vec![false; network.nodes.len()];
        for node in nodes.filter(|&node| keep_calls && matches!(network.last(node).control, Control::Call(_))) {
            let call = network.last(node);
            let before = ways[..ways.partition_point(|&(way, _)| way <= call.address.0)].last();
            keeps_call[node] = before
                .is_none_or(|&(way, guard)| way + (guard.len() + shortest) as u64 <= call.address.0)
                && room.put(call.address.0, code.bytes_of(call));
        }

        // From the last trampoline back, since one with a single byte takes its distance from the next one's opcode.
        let (mut jumps, mut cramped) = (vec![0; ways.len()], Vec::new());
        let mut next = None;
        for (index, &(way, guard)) in ways.iter().enumerate().rev() {
            room.free(way);
            jumps[index] = way + guard.len() as u64;
            let is_whole = room.put(way, &[guard, &vec![0; isa.jump_length()]].concat());
            if !is_whole {
                let [short, long] = isa.short_jump()?;
                let distance = match next {
                    _ if room.put(way, &[short, 0]) => None,
                    Some((trampoline, is_whole)) if trampoline == way + 1 && room.put(way, &[short]) => {
                        Some(if is_whole { long } else { short }.cast_signed())
                    }
                    _ => return None,
                };
                cramped.push((distance, index));
            }
            next = Some((way, is_whole));
        }
        cramped.sort_by_key(|&(distance, index)| (distance.is_none(), index));
        for (distance, index) in cramped {
            let (after, jump) = (ways[index].0 + 2, vec![0; isa.jump_length()]);
            let mut choices = distance.map_or(i8::MIN..=i8::MAX, |fixed| fixed..=fixed);
            let chosen = choices.find(|&choice| room.put(after.wrapping_add_signed(choice.into()), &jump))?;
            jumps[index] = after.wrapping_add_signed(chosen.into());
            overwrite(&mut room.patches, after - 1, &[chosen.cast_unsigned()])?;
        }
        let list = ways
            .iter()
            .zip(jumps)
            .map(|(&(way, _), jump)| Trampoline { address: ElfAddress(way), jump: ElfAddress(jump) });
        Some(Self { list: list.collect(), keeps_call, originals: originals.to_vec(), patches: room.patches })
    }

    /// `arrivals` has the address that each trampoline leads to.
    pub fn link(&self, isa: &dyn Isa, arrivals: impl Iterator<Item = u64>, bias: u64) -> Option<Vec<Patch>> {
        let mut patches = self.patches.clone();
        for (trampoline, arrival) in self.list.iter().zip(arrivals) {
            overwrite(
                &mut patches,
                trampoline.jump.0,
                &isa.jump_between(trampoline.jump.0.wrapping_add(bias), arrival)?,
            )?;
        }
        Some(patches)
    }
}

/// The bytes up to the next aligned address, if they are all padding.
pub fn padding<'a>(isa: &dyn Isa, address: ElfAddress, following: &'a [u8]) -> &'a [u8] {
    // On AArch64 a jump fits any instruction, and a `nop` may well be the start of the next function, as of `_fini`.
    if isa.short_jump().is_none() {
        return &[];
    }
    let gap = following.get(..address.0.wrapping_neg() as usize % 16).unwrap_or_default();
    let mut rest = gap;
    while !rest.is_empty() {
        let is_padding = |&length: &usize| isa.facts(address, &rest[..length]).is_ok_and(|facts| facts.padding);
        let Some(length) = (1..=rest.len()).find(is_padding) else { return &[] };
        rest = &rest[length..];
    }
    gap
}

fn find(patches: &[Patch], addresses: Range<u64>) -> Option<(usize, Range<usize>)> {
    let index =
        patches.iter().position(|patch| patch.address.0 <= addresses.start && addresses.end <= patch.end().0)?;
    let start = patches[index].address.0;
    Some((index, (addresses.start - start) as usize..(addresses.end - start) as usize))
}

fn overwrite(patches: &mut [Patch], address: u64, bytes: &[u8]) -> Option<()> {
    let (index, range) = find(patches, address..address.checked_add(bytes.len() as u64)?)?;
    patches[index].bytes[range].copy_from_slice(bytes);
    Some(())
}

/// The original's bytes, and which of them have a use.
struct Room {
    patches: Vec<Patch>,
    is_taken: Vec<Vec<bool>>,
}

impl Room {
    fn new(isa: &dyn Isa, originals: &[Patch]) -> Self {
        let traps = |part: &Patch| isa.trap().iter().copied().cycle().take(part.bytes.len()).collect();
        Self {
            patches: originals.iter().map(|part| Patch { address: part.address, bytes: traps(part) }).collect(),
            is_taken: originals.iter().map(|part| vec![false; part.bytes.len()]).collect(),
        }
    }

    fn marks(&mut self, addresses: Range<u64>) -> &mut [bool] {
        find(&self.patches, addresses).map_or(&mut [], |(index, range)| &mut self.is_taken[index][range])
    }

    fn take(&mut self, addresses: Range<u64>) {
        self.marks(addresses).fill(true);
    }

    fn free(&mut self, address: u64) {
        self.marks(address..address + 1).fill(false);
    }

    /// False unless there is room.
    fn put(&mut self, address: u64, bytes: &[u8]) -> bool {
        let addresses = address..address.saturating_add(bytes.len() as u64);
        let fits =
            !self.marks(addresses.clone()).contains(&true) && overwrite(&mut self.patches, address, bytes).is_some();
        if fits {
            self.take(addresses);
        }
        fits
    }
}
