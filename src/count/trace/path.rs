//! Follows a burst through its calls and loops, so that at each record the running loops are known.

use super::table::Table;
use crate::count::rewrite::Exit;

/// A record's place in its burst.
pub type Time = u32;

/// A recursion through loops can nest without end, and only the innermost of them tell anything.
const DEEPEST: usize = 256;

struct Frame {
    function: usize,
    node: usize,
    /// Its first loop's place among the running ones.
    first_loop: usize,
}

pub struct RunningLoop {
    /// Among the loops of all functions.
    pub number: usize,
    /// Where the starts of its iterations begin in [`Path::starts`].
    first_start: usize,
    pub entered: Time,
    /// Whether the burst has its first iteration.
    pub is_whole: bool,
}

#[derive(Default)]
pub struct Path {
    frames: Vec<Frame>,
    /// From the outermost, through calls.
    pub loops: Vec<RunningLoop>,
    /// When each iteration of the running loops began. An inner loop's come after those of the loops around it.
    starts: Vec<Time>,
    chain: Vec<usize>,
}

/// What the last node of the same call did to lead here.
pub struct Arrival {
    pub from: Option<Exit>,
    /// The loop that begins an iteration.
    pub iterates: Option<usize>,
}

impl Path {
    pub fn enter(&mut self, table: &Table, function: usize, number: usize, now: Time) -> Arrival {
        let map = &table.functions[function].map;
        let node = map.nodes[number];
        let from = self.find_frame(table, function, number).map(|node| map.nodes[node].exit);
        let first_loop = self.frames.last().map_or(0, |frame| frame.first_loop);
        let innermost = node.innermost.map(|index| table.first_loops[function] + index);
        if innermost == self.loops[first_loop..].last().map(|running| running.number) {
            self.starts.extend(node.is_header.then_some(now));
            return Arrival { from, iterates: innermost.filter(|_| node.is_header) };
        }
        let mut chain = std::mem::take(&mut self.chain);
        chain.clear();
        let around = std::iter::successors(node.innermost, |&index| map.loops[index].parent);
        chain.extend(around.map(|index| table.first_loops[function] + index));
        let running = self.loops[first_loop..].iter().zip(chain.iter().rev());
        let kept = running.take_while(|(running, number)| running.number == **number).count();
        self.leave_loops(first_loop + kept);
        for &number in chain.iter().rev().skip(kept) {
            let is_whole = from.is_some() || node.is_entry;
            self.loops.push(RunningLoop { number, first_start: self.starts.len(), entered: now, is_whole });
            self.starts.push(now);
        }
        self.starts.extend((node.is_header && kept == chain.len()).then_some(now));
        self.chain = chain;
        Arrival { from, iterates: innermost.filter(|_| node.is_header) }
    }

    /// Makes the call that runs this node the innermost one. Returns the node that it ran before, if that is known.
    fn find_frame(&mut self, table: &Table, function: usize, node: usize) -> Option<usize> {
        let exit = |frame: &Frame| table.functions[frame.function].map.nodes[frame.node].exit;
        let is_entry = table.functions[function].map.nodes[node].is_entry;
        let goes_on = |top: &Frame| top.function == function && !matches!(exit(top), Exit::Call | Exit::Away);
        let depth = match self.frames.last() {
            Some(top) if goes_on(top) => Some(self.frames.len() - 1),
            _ if is_entry => None,
            // A return, or an exception's landing.
            _ => self.frames.iter().rposition(|frame| frame.function == function && exit(frame) == Exit::Call),
        };
        let kept = match depth {
            Some(depth) => depth + 1,
            None if !is_entry || self.frames.len() >= DEEPEST => 0,
            // Only a function that has made a call is still running.
            None => self.frames.iter().rposition(|frame| exit(frame) == Exit::Call).map_or(0, |caller| caller + 1),
        };
        if let Some(first_left) = self.frames.get(kept) {
            self.leave_loops(first_left.first_loop);
            self.frames.truncate(kept);
        }
        if depth.is_none() {
            self.frames.push(Frame { function, node, first_loop: self.loops.len() });
            return None;
        }
        self.frames.last_mut().map(|frame| std::mem::replace(&mut frame.node, node))
    }

    fn leave_loops(&mut self, kept: usize) {
        if let Some(first_left) = self.loops.get(kept) {
            self.starts.truncate(first_left.first_start);
            self.loops.truncate(kept);
        }
    }

    /// The depth of the running loop that was in an earlier iteration at that time, and how many iterations ago.
    pub fn carrier(&self, then: Time) -> Option<(usize, u32)> {
        let depth = self.loops.iter().rposition(|running| running.entered <= then)?;
        let end = self.loops.get(depth + 1).map_or(self.starts.len(), |inner| inner.first_start);
        let starts = &self.starts[self.loops[depth].first_start..end];
        let has_passed = starts.last().is_some_and(|&current| then < current);
        has_passed.then(|| (depth, (starts.len() - starts.partition_point(|&start| start <= then)) as u32))
    }

    /// The innermost running loop, and the iteration that it is in, if it was seen from its first.
    pub fn iteration(&self) -> Option<(usize, u32)> {
        let running = self.loops.last().filter(|running| running.is_whole)?;
        Some((running.number, (self.starts.len() - running.first_start) as u32))
    }
}
