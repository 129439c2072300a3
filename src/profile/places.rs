//! From each sampled site to its function, its innermost loop and its kind.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::category::{Kind, ModuleRules, Role};
use super::{Category, LoopShape, Rules, Structure};
use crate::binary::{ElfAddress, FunctionCode, ModuleCode, Name};
use crate::store::{KeptModule, ModuleKind, ModuleRecord, Run, Site};

/// A function, or a loop: a function's loops have the numbers that follow its own.
pub type Node = u32;

/// The rows that the time of each node counts for.
pub trait Hierarchy {
    fn rows(&self) -> usize;

    /// Each row once, starting with the one whose exclusive time it is.
    fn enclosing(&self, node: Node) -> impl Iterator<Item = u32>;
}

pub struct Places<'run> {
    pub functions: Vec<FunctionPlace<'run>>,
    /// For each node.
    pub parents: Vec<Option<Node>>,
    /// For each site of the recording.
    pub sites: Vec<SitePlace>,
    /// The row for time without samples.
    pub unsampled: Node,
}

/// A row of the profile, before it has figures.
pub struct FunctionPlace<'run> {
    pub node: Node,
    pub name: Name,
    pub module: Option<&'run ModuleRecord>,
    /// Its index among the recording's modules.
    pub module_id: Option<u32>,
    pub structure: Option<Structure<'run>>,
    pub loops: Vec<LoopShape>,
    pub kind: Kind,
}

pub struct SitePlace {
    /// An index into [`Places::functions`].
    pub function: usize,
    pub instruction: Option<usize>,
    pub node: Node,
    pub kind: Kind,
    pub in_kernel: bool,
}

type NumberedModule<'run> = (u32, &'run ModuleRecord);

/// The functions of one module, by the start of each of their parts, with its end.
type Ranges = BTreeMap<ElfAddress, (ElfAddress, usize)>;

impl<'run> Places<'run> {
    pub fn resolve(run: &'run Run, rules: &Rules) -> Self {
        let mut places = Self { functions: Vec::new(), parents: Vec::new(), sites: Vec::new(), unsampled: 0 };
        places.add(FunctionPlace::without_code("[unsampled]".to_owned(), None, |_| {
            Kind::of_system(Category::Unsampled, Role::Work)
        }));

        let mut modules: BTreeMap<u32, (&ModuleCode, Ranges)> = BTreeMap::new();
        for (&number, kept) in &run.code.modules {
            let (KeptModule::Code(code), Some(record)) = (kept, run.recording.modules.get(number as usize)) else {
                continue;
            };
            let rules = &rules.of_module(record);
            let analyse = |function| FunctionPlace::of(code, function, (number, record), rules);
            let analysed: Vec<FunctionPlace> = code.functions.par_iter().map(analyse).collect();
            places.functions.reserve(analysed.len() + run.recording.modules.len());
            let mut ranges = Ranges::new();
            for (place, function) in analysed.into_iter().zip(&code.functions) {
                let index = places.add(place);
                for part in &function.code.parts {
                    ranges.insert(
                        part.address,
                        (ElfAddress(part.address.0.saturating_add(part.bytes.len() as u64)), index),
                    );
                }
            }
            modules.insert(number, (code, ranges));
        }

        let in_code = |site: &Site| {
            let (code, ranges) = modules.get(&site.module)?;
            let address = code.address_of(site.offset)?;
            // Hand-written assembly can have one symbol inside another.
            let (_, &(_, function)) = ranges.range(..=address).rev().take(8).find(|(_, (end, _))| address < *end)?;
            Some(places.site_at(function, Some(address)))
        };
        let found: Vec<Option<SitePlace>> = run.recording.sites.par_iter().map(in_code).collect();
        places.sites.reserve(found.len());
        let mut leftovers: BTreeMap<u32, usize> = BTreeMap::new();
        for (site, found) in run.recording.sites.iter().zip(found) {
            let record = &run.recording.modules[site.module as usize];
            let mut place = found.unwrap_or_else(|| {
                let whole = *leftovers
                    .entry(site.module)
                    .or_insert_with(|| places.add(FunctionPlace::whole((site.module, record), rules)));
                places.site_at(whole, None)
            });
            place.in_kernel = record.kind == ModuleKind::Kernel;
            if let Some(caller) = site.caller.filter(|_| place.in_kernel) {
                place.kind = places.sites[caller as usize].kind.in_kernel();
            }
            places.sites.push(place);
        }
        places
    }

    fn add(&mut self, mut place: FunctionPlace<'run>) -> usize {
        let node = self.parents.len() as Node;
        place.node = node;
        self.parents.push(None);
        self.parents.extend(place.loops.iter().map(|shape| Some(place.node_of(shape.parent))));
        self.functions.push(place);
        self.functions.len() - 1
    }

    fn site_at(&self, function: usize, address: Option<ElfAddress>) -> SitePlace {
        let place = &self.functions[function];
        let found = place.structure.as_ref().zip(address);
        let instruction = found.and_then(|(structure, address)| structure.graph.instruction_at(address));
        let innermost = place.structure.as_ref().zip(instruction).and_then(|(structure, at)| structure.loop_of(at));
        let mut kind = place.kind.clone();
        let spins = innermost.is_some_and(|index| place.loops[index].spins)
            || place.structure.as_ref().zip(instruction).is_some_and(|(structure, at)| structure.spins_at(at));
        // A clock has such a loop too, which it runs once.
        if spins && kind.role != Role::Service {
            kind.role = Role::Wait;
        }
        SitePlace { function, instruction, node: place.node_of(innermost), kind, in_kernel: false }
    }
}

impl Hierarchy for Places<'_> {
    fn rows(&self) -> usize {
        self.parents.len()
    }

    /// The node itself, the loops around it, and its function.
    fn enclosing(&self, node: Node) -> impl Iterator<Item = Node> {
        std::iter::successors(Some(node), |&node| self.parents[node as usize])
    }
}

impl<'run> FunctionPlace<'run> {
    fn of(
        module: &ModuleCode,
        code: &'run FunctionCode,
        (id, record): NumberedModule<'run>,
        rules: &ModuleRules,
    ) -> Self {
        let (structure, loops) = Structure::new(module.arch, code, module.graph(code));
        let name = structure.name(record.name().trim_matches(['[', ']']));
        let kind = rules.kind(&name, Some(code));
        Self { node: 0, name, module: Some(record), module_id: Some(id), structure: Some(structure), loops, kind }
    }

    /// For a module whose code is not there.
    fn whole((id, record): NumberedModule<'run>, rules: &Rules) -> Self {
        let has_file = matches!(record.kind, ModuleKind::Executable | ModuleKind::Library);
        let name = if has_file { format!("[{}]", record.name()) } else { record.name() };
        Self::without_code(name, Some((id, record)), |name| rules.of_module(record).kind(name, None))
    }

    fn without_code(name: String, module: Option<NumberedModule<'run>>, kind: impl FnOnce(&Name) -> Kind) -> Self {
        let name = Name { full: name.clone(), short: name, base: String::new() };
        let (module_id, module) = module.unzip();
        Self { node: 0, kind: kind(&name), name, module, module_id, structure: None, loops: Vec::new() }
    }

    /// The node of one of its loops, or for `None` its own.
    pub fn node_of(&self, loop_index: Option<usize>) -> Node {
        self.node + loop_index.map_or(0, |index| index as Node + 1)
    }
}
