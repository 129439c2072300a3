//! What a function's code says without a run: its graph, its loops and their place in the source.

use std::cmp::Ordering;

use super::libraries;
use crate::binary::{self, Arch, ElfAddress, FunctionCode, Graph, Level, LoopSource, Name, SourceLine, Symbol};

pub struct Structure<'run> {
    pub arch: Arch,
    pub code: &'run FunctionCode,
    pub graph: Graph,
    /// For each instruction. Empty without debug information.
    lines: Vec<Option<SourceLine>>,
    /// Sorted blocks.
    spinning: Vec<usize>,
}

#[derive(Clone)]
pub struct LoopShape {
    pub header: ElfAddress,
    /// An index into the function's loops.
    pub parent: Option<usize>,
    pub level: Level,
    pub irreducible: bool,
    /// Those of nested loops too.
    pub instructions: usize,
    pub vectorized_pct: Option<f64>,
    pub spins: bool,
    pub source: Option<LoopSource>,
}

/// A function as `loopscope loops` shows it.
pub struct Outline {
    pub name: String,
    pub short_name: String,
    pub address: ElfAddress,
    pub declaration: Option<SourceLine>,
    pub compilation_options: Option<String>,
    pub unknown_instructions: usize,
    pub loops: Vec<LoopShape>,
}

impl<'run> Structure<'run> {
    pub fn new(arch: Arch, code: &'run FunctionCode, graph: Graph) -> (Self, Vec<LoopShape>) {
        let located = code.locate(&graph);
        let traits = binary::loop_traits(arch, &code.code, &graph);
        let yields = code.callees.iter().filter(|callee| match &callee.symbol {
            Symbol::Plain(name) | Symbol::PltStub(Some(name)) => libraries::is_yield(name),
            _ => false,
        });
        let yields: Vec<ElfAddress> = yields.flat_map(|callee| &callee.calls).copied().collect();
        let spinning = binary::spinning_blocks(arch, &code.code, &graph, &yields);
        let shapes = graph.loops.iter().zip(traits).zip(located.loops).enumerate();
        let shapes = shapes.map(|(index, ((found, traits), source))| LoopShape {
            header: graph.header_address(index),
            parent: found.parent,
            level: graph.level(index),
            irreducible: found.irreducible,
            instructions: found.blocks.iter().map(|&block| graph.blocks[block].instructions.len()).sum(),
            vectorized_pct: traits.vectorized_pct,
            spins: traits.spins || found.blocks.iter().all(|block| spinning.contains(block)),
            source,
        });
        let shapes = shapes.collect();
        (Self { arch, code, graph, lines: located.lines, spinning }, shapes)
    }

    /// A function without a symbol goes by its module and address, never by its neighbour's name.
    pub fn name(&self, module: &str) -> Name {
        self.code.name().unwrap_or_else(|| {
            let name = format!("[{module}+{}]", self.code.code.entry);
            Name { full: name.clone(), short: name, base: String::new() }
        })
    }

    pub fn line(&self, instruction: usize) -> Option<&SourceLine> {
        self.lines.get(instruction)?.as_ref()
    }

    /// Of all instructions that have one.
    pub fn lines(&self) -> impl Iterator<Item = &SourceLine> + Clone {
        self.lines.iter().flatten()
    }

    pub fn loop_of(&self, instruction: usize) -> Option<usize> {
        self.graph.blocks[self.graph.block_of(instruction)].innermost
    }

    /// Whether it is in a spin-wait, which may be only a part of its loop.
    pub fn spins_at(&self, instruction: usize) -> bool {
        !self.spinning.is_empty() && self.spinning.binary_search(&self.graph.block_of(instruction)).is_ok()
    }

    /// A timer interrupt shows the next instruction to run, while the time went to the one before it. Which one that
    /// was is not known at the start of a block, unless the block is a loop by itself.
    pub fn delayed_by(&self, sampled: usize) -> usize {
        let index = self.graph.block_of(sampled);
        let block = &self.graph.blocks[index];
        if sampled > block.instructions.start {
            sampled - 1
        } else if block.successors.contains(&index) {
            block.instructions.end - 1
        } else {
            sampled
        }
    }
}

impl Outline {
    pub fn of(module: &str, structure: &Structure, loops: Vec<LoopShape>) -> Self {
        let (code, name) = (structure.code, structure.name(module));
        Self {
            name: name.full,
            short_name: name.short,
            address: code.code.entry,
            declaration: code.declaration(),
            compilation_options: code.compilation_options().map(str::to_owned),
            unknown_instructions: structure.graph.unknown_instructions(),
            loops,
        }
    }
}

/// A function's loops as a tree of their indices, with siblings in address order.
pub struct Nesting(Vec<Vec<usize>>);

impl Nesting {
    pub fn of<'a>(shapes: impl IntoIterator<Item = &'a LoopShape>) -> Self {
        let mut shapes: Vec<(usize, &LoopShape)> = shapes.into_iter().enumerate().collect();
        shapes.sort_by_key(|(_, shape)| shape.header);
        let mut children = vec![Vec::new(); shapes.len() + 1];
        for (index, shape) in shapes {
            children[shape.parent.map_or(0, |parent| parent + 1)].push(index);
        }
        Self(children)
    }

    pub fn sort_by(&mut self, order: impl Fn(usize, usize) -> Ordering) {
        for siblings in &mut self.0 {
            siblings.sort_by(|&a, &b| order(a, b));
        }
    }

    /// The loops directly inside `parent`, or for `None` the outermost ones.
    pub fn inside(&self, parent: Option<usize>) -> &[usize] {
        &self.0[parent.map_or(0, |parent| parent + 1)]
    }

    /// An id for each loop, counting on from `last_id` in the order of [`Self::walk`].
    pub fn number(&self, last_id: &mut usize) -> Vec<usize> {
        let mut ids = vec![0; self.0.len() - 1];
        for (index, _) in self.walk() {
            *last_id += 1;
            ids[index] = *last_id;
        }
        ids
    }

    /// Each loop with its depth from 0, followed by the loops in it.
    pub fn walk(&self) -> impl Iterator<Item = (usize, usize)> {
        let mut pending: Vec<(usize, usize)> = self.inside(None).iter().rev().map(|&index| (index, 0)).collect();
        std::iter::from_fn(move || {
            let (index, depth) = pending.pop()?;
            pending.extend(self.inside(Some(index)).iter().rev().map(|&child| (child, depth + 1)));
            Some((index, depth))
        })
    }
}
