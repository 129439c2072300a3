//! A function's assembly, with each instruction's time and source line.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Rounded;
use super::files::Files;
use crate::binary::{self, Frame};
use crate::profile::{Function, Structure};
use crate::report::labels::base_name;

/// A function up to this long is listed whole.
const WHOLE_FUNCTION: usize = 1500;

/// Of a longer one, each sampled loop up to this long is listed whole, and otherwise the sampled blocks.
const WHOLE_LOOP: usize = 1500;

/// Fewer are disassembled sooner than another thread wakes.
const BLOCKS_FOR_A_THREAD: usize = 16;

/// An array, since a page holds tens of thousands. In order:
/// the address and the text;
/// the CPU time over all threads;
/// the `id` of its innermost loop;
/// the file and line in the owner of its loop, or outside loops in the function;
/// an index into `inlined`;
/// and 1 if it begins a basic block.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Instruction(String, String, Rounded, Option<usize>, Option<usize>, Option<u32>, Option<usize>, u8);

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Listing {
    /// In address order. Of a long function, only its sampled loops and blocks.
    instructions: Vec<Instruction>,
    /// Whether instructions were left out.
    partial: bool,
    /// Chains of inlined calls, innermost first: "operator[] at stl_vector.h:1124", "assign at clusters.cpp:18".
    inlined: Vec<Vec<String>>,
    /// For each traced instruction that has any: its index into `instructions`, and estimates of its L1 misses, L2
    /// misses and mispredictions in the whole run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, ts(as = "Option<Vec<(usize, [u64; 3])>>", optional))]
    misses: Vec<(usize, [u64; 3])>,
}

impl Listing {
    /// `None` without code, or if even its sampled blocks alone have more than `most` instructions.
    pub fn of(function: &Function, most: usize, files: &mut Files) -> Option<Self> {
        let structure = function.structure.as_ref()?;
        let graph = &structure.graph;
        let blocks = chosen_blocks(function, structure, most)?;
        let mut listing = Self { partial: blocks.len() < graph.blocks.len(), ..Self::default() };
        let (mut by_key, mut by_text) = (FxHashMap::default(), FxHashMap::<Vec<String>, usize>::default());
        if let Some(declaration) = function.declaration() {
            files.show(&declaration.file, declaration.line);
        }
        let blocks = Vec::from_iter(blocks.into_iter().map(|block| &graph.blocks[block]));
        let text = |at: usize| {
            let mut text = binary::disassemble(structure.arch, &structure.code.code, &graph.instructions[at]);
            text.extend(structure.code.callee_name(&graph.instructions[at]).map(|callee| format!(" <{callee}>")));
            text
        };
        let texts: Vec<Vec<String>> = blocks
            .par_iter()
            .with_min_len(BLOCKS_FOR_A_THREAD)
            .map(|block| block.instructions.clone().map(text).collect())
            .collect();
        for (block, texts) in blocks.into_iter().zip(texts) {
            for (at, text) in block.instructions.clone().zip(texts) {
                let instruction = &graph.instructions[at];
                let chain = structure.code.inlining_at(instruction.address).map(|key| {
                    *by_key.entry(key).or_insert_with(|| {
                        let frames = structure.code.frames_at(instruction.address);
                        *by_text.entry(frames.iter().map(describe).collect()).or_insert_with_key(|chain| {
                            listing.inlined.push(chain.clone());
                            listing.inlined.len() - 1
                        })
                    })
                });
                let misses = function.traced.as_ref().and_then(|traced| traced.misses.get(&at));
                let misses = misses.map(|own| [own.l1(), own.l2(), own.mispredictions].map(|sum| sum.round() as u64));
                listing.misses.extend(misses.filter(|own| *own != [0; 3]).map(|own| (listing.instructions.len(), own)));
                let line = structure.line(at);
                listing.instructions.push(Instruction(
                    instruction.address.to_string(),
                    text,
                    Rounded(function.instruction_times.get(&at).copied().unwrap_or(0.0)),
                    block.innermost.map(|index| function.loops[index].id),
                    line.map(|line| files.show(&line.file, line.line)),
                    line.map(|line| line.line),
                    chain,
                    u8::from(at == block.instructions.start),
                ));
            }
        }
        Some(listing)
    }

    pub fn len(&self) -> usize {
        self.instructions.len()
    }
}

fn describe(frame: &Frame) -> String {
    let function = frame.function.as_deref().unwrap_or("?");
    frame
        .at
        .as_ref()
        .map_or_else(|| function.to_owned(), |at| format!("{function} at {}:{}", base_name(&at.file), at.line))
}

/// The most that fits, in address order.
fn chosen_blocks(function: &Function, structure: &Structure, most: usize) -> Option<Vec<usize>> {
    let graph = &structure.graph;
    if graph.instructions.len() <= WHOLE_FUNCTION.min(most) {
        return Some((0..graph.blocks.len()).collect());
    }
    let sampled: Vec<usize> = function.instruction_times.keys().map(|&at| graph.block_of(at)).collect();
    let loops = function.loops.iter().zip(&graph.loops);
    let loops = loops.filter(|(found, _)| found.metrics.samples > 0 && found.shape.instructions <= WHOLE_LOOP);
    let with_loops = loops.flat_map(|(_, found)| &found.blocks).chain(&sampled).copied().collect();
    [with_loops, sampled].into_iter().find_map(|mut blocks: Vec<usize>| {
        blocks.sort_unstable();
        blocks.dedup();
        (blocks.iter().map(|&block| graph.blocks[block].instructions.len()).sum::<usize>() <= most).then_some(blocks)
    })
}
