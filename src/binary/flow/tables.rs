//! The targets of a function's indirect jumps: switches and computed gotos.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::{Blocks, edges, first_code};
use super::bounds::{Bound, bound};
use super::listing::starting_at;
use super::slice::{EffectCache, Slicer, Source, Table};
use super::{Image, JumpTable, MachineCode, got_slot};
use crate::binary::isa::Role;
use crate::binary::{Control, ElfAddress, Instruction};

/// A switch inside a case may use an address set before the outer switch, so each round can resolve another level.
const ROUNDS: usize = 8;
const LARGEST_INDEX: u64 = 0xffff;
/// How many doubtful entries in a row end a table that has no range check.
const DOUBTS: usize = 8;
/// Guessing gives jumps times targets edges. Beyond this many, the unreached code is left to stand alone.
const GUESSED_EDGES: usize = 1 << 18;

/// `code` has its dead ends but no tables yet. The detours are among the result, which is in address order.
pub fn find(image: &dyn Image, code: &MachineCode, instructions: &[Instruction]) -> Vec<JumpTable> {
    let arch = image.arch();
    let is_computed =
        |jump: &Instruction| jump.control == Control::IndirectJump && got_slot(arch, code, jump).is_none();
    let jumps: Vec<_> = (0..instructions.len()).filter(|&index| is_computed(&instructions[index])).collect();
    let detours = detours(image, code, instructions);
    if jumps.is_empty() {
        return detours;
    }
    let mut blocks = Blocks::new(arch, code, &detours, instructions);
    let reader = Reader::new(image, code, instructions, &blocks);
    let mut effects = EffectCache::new(arch, code, instructions);
    let mut tables = detours.clone();
    for _ in 0..ROUNDS {
        let mut found = reader.resolve(&mut Slicer::new(image, &mut effects, &blocks.list), &jumps);
        found.extend_from_slice(&detours);
        if found == tables {
            break;
        }
        tables = found;
        blocks = Blocks::new(arch, code, &tables, instructions);
    }

    // A jump through a pointer that is kept in data, as in a direct-threaded interpreter, leads to the code that
    // nothing else does. One that follows an epilogue, or has one fixed target, is a tail call.
    let mut unresolved = jumps;
    let mut slicer = Slicer::new(image, &mut effects, &blocks.list);
    unresolved.retain(|&jump| {
        let block = &blocks.list[slicer.block_of(jump)];
        block.successors.is_empty()
            && !block.instructions.clone().any(|index| slicer.effects.at(index).role == Role::Epilogue)
            && slicer.sources(jump).iter().all(|source| matches!(source, Source::Table(_)))
    });
    let orphans = if unresolved.is_empty() { Vec::new() } else { reader.orphans(blocks) };
    if (1..=GUESSED_EDGES).contains(&(unresolved.len() * orphans.len())) {
        let guess = |jump: usize| JumpTable { jump: instructions[jump].address, targets: orphans.clone() };
        tables.extend(unresolved.into_iter().map(guess));
    }
    tables.sort_by_cached_key(|table| table.jump);
    tables
}

/// Jumps that come straight back. To avoid errata of the Cortex-A53, AArch64 linkers move single instructions out
/// of a function, and leave a jump in the place of each.
fn detours(image: &dyn Image, code: &MachineCode, instructions: &[Instruction]) -> Vec<JumpTable> {
    let arch = image.arch();
    if !arch.properties().has_erratum_veneers {
        return Vec::new();
    }
    let detour = |jump: &Instruction| {
        let Control::Jump(away) = jump.control else { return None };
        let bytes = (!code.contains(away)).then(|| image.bytes_at(away))??;
        let returns = arch.sweep(away, bytes).nth(1)?.control == Control::Jump(jump.end());
        returns.then(|| JumpTable { jump: jump.address, targets: vec![jump.end()] })
    };
    instructions.iter().filter_map(detour).collect()
}

/// What the direct edges say about an address as the target of a table.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Landing {
    /// Nothing else leads there.
    Unreached,
    /// A direct branch does.
    Label,
}

struct Reader<'a> {
    image: &'a dyn Image,
    code: &'a MachineCode,
    instructions: &'a [Instruction],
    landings: FxHashMap<ElfAddress, Landing>,
}

impl<'a> Reader<'a> {
    fn new(image: &'a dyn Image, code: &'a MachineCode, instructions: &'a [Instruction], direct: &Blocks) -> Self {
        let labels = instructions.iter().filter_map(|instruction| instruction.control.target());
        let mut landings: FxHashMap<_, _> = labels.map(|label| (label, Landing::Label)).collect();
        let entered: FxHashSet<_> = edges(&direct.list).map(|(_, to)| to).chain(direct.entry).collect();
        for (_, block) in direct.list.iter().enumerate().filter(|(number, _)| !entered.contains(number)) {
            let is_code = |instruction: &&Instruction| !image.arch().is_padding(code.bytes_of(instruction));
            let first = instructions[block.instructions.clone()].iter().find(is_code);
            landings.extend(first.map(|first| (first.address, Landing::Unreached)));
        }
        Self { image, code, instructions, landings }
    }

    fn resolve(&self, slicer: &mut Slicer, jumps: &[usize]) -> Vec<JumpTable> {
        let mut targets = vec![BTreeSet::new(); jumps.len()];
        let mut tables = Vec::new();
        for (number, &jump) in jumps.iter().enumerate() {
            for source in slicer.sources(jump) {
                match source {
                    Source::Label(label) => targets[number].extend(self.is_instruction(label).then_some(label)),
                    Source::Slot => {}
                    Source::Table(table) => {
                        let bound = table.index.map_or(Bound::NONE, |(index, at)| bound(slicer, index, at));
                        tables.push((number, table, bound));
                    }
                }
            }
        }

        // Tables with a range check go first, so that the code which they reach cannot vouch for a stray entry.
        tables.sort_by_cached_key(|(_, _, bound)| !bound.checked);
        let starts: BTreeSet<_> = tables.iter().map(|(_, table, _)| table.address).collect();
        let mut claimed = FxHashMap::default();
        for (number, table, bound) in tables {
            let next = starts.range(table.address..).nth(1).copied().unwrap_or(u64::MAX);
            let room = (next - table.address) / u64::from(table.width.bytes.max(1));
            let count = room.min(bound.largest.min(LARGEST_INDEX) + 1);
            let entries = (0..count).map_while(|index| self.entry(&table, index));
            let is_free = |target| claimed.get(&target).is_none_or(|&owner| owner == table.address);
            let found = match bound.checked.then(|| self.whole(entries.clone())).flatten() {
                Some(found) => found,
                None if table.base.is_none() => self.pointers(entries),
                None => self.plausible(entries, is_free),
            };
            if bound.checked {
                claimed.extend(found.iter().map(|&target| (target, table.address)));
            }
            targets[number].extend(found);
        }
        let table = |(&jump, targets): (&usize, BTreeSet<_>)| JumpTable {
            jump: self.instructions[jump].address,
            targets: targets.into_iter().collect(),
        };
        jumps.iter().zip(targets).filter(|(_, targets)| !targets.is_empty()).map(table).collect()
    }

    fn entry(&self, table: &Table, index: u64) -> Option<ElfAddress> {
        let size = usize::from(table.width.bytes);
        let address = ElfAddress(table.address.checked_add(index * size as u64)?);
        let value = match size {
            8 => self.image.pointer_at(address)?.0,
            1 | 2 | 4 => {
                let bytes = self.image.bytes_at(address)?.get(..size)?;
                let mut wide = [if table.width.signed && bytes[size - 1] >= 0x80 { 0xff } else { 0 }; 8];
                wide[..size].copy_from_slice(bytes);
                u64::from_le_bytes(wide)
            }
            _ => return None,
        };
        Some(ElfAddress(table.base.unwrap_or(0).wrapping_add(value << table.shift)))
    }

    fn is_instruction(&self, address: ElfAddress) -> bool {
        starting_at(self.instructions, address).is_some()
    }

    /// Compilers point the cases that cannot occur at an empty block, at the very end.
    fn is_hole(&self, target: ElfAddress) -> bool {
        !self.code.contains(target) && self.code.parts.iter().any(|part| part.end() == target)
    }

    /// All of a table that has a range check, unless its entries show that the check was not the table's own.
    fn whole(&self, entries: impl Iterator<Item = ElfAddress>) -> Option<Vec<ElfAddress>> {
        // An entry outside the function is a hole, or leads to a `.cold` part that was not recognised as ours.
        let targets: Vec<_> = entries.filter(|&target| self.code.contains(target)).collect();
        targets.iter().all(|&target| self.is_instruction(target)).then_some(targets)
    }

    /// Other data does not point into a function by chance. A table of labels may have empty places.
    fn pointers(&self, entries: impl Iterator<Item = ElfAddress>) -> Vec<ElfAddress> {
        let filled = entries.filter(|&target| target != ElfAddress(0) && !self.is_hole(target));
        filled.take_while(|&target| self.is_instruction(target)).collect()
    }

    /// The part of a table of offsets that is surely its own. Whatever follows it can look like more offsets: on
    /// AArch64 any small byte does. So a case that the code before falls into counts only if a sure one comes later.
    fn plausible(
        &self,
        entries: impl Iterator<Item = ElfAddress>,
        is_free: impl Fn(ElfAddress) -> bool,
    ) -> Vec<ElfAddress> {
        let (mut targets, mut seen, mut sure) = (Vec::new(), FxHashSet::default(), 0);
        for target in entries.filter(|&target| !self.is_hole(target)) {
            if !self.is_instruction(target) || targets.len() - sure > DOUBTS {
                break;
            }
            if seen.insert(target) {
                targets.push(target);
                match self.landings.get(&target) {
                    Some(Landing::Unreached) if is_free(target) => sure = targets.len(),
                    Some(Landing::Label) if sure + 1 == targets.len() => sure = targets.len(),
                    _ => {}
                }
            }
        }
        targets.truncate(sure);
        targets
    }

    /// The ways into the code that no edge reaches.
    fn orphans(&self, mut blocks: Blocks) -> Vec<ElfAddress> {
        let entered: FxHashSet<_> = edges(&blocks.list).map(|(_, to)| to).collect();
        let count = blocks.list.len();
        let mut orphans = Vec::new();
        for block in (0..count).filter(|block| !entered.contains(block)).chain(0..count) {
            if !blocks.reached[block]
                && let Some(first) = first_code(self.image.arch(), self.code, self.instructions, &blocks.list[block])
            {
                orphans.push(self.instructions[first].address);
                blocks.reach(block);
            }
        }
        orphans.sort_unstable();
        orphans
    }
}
