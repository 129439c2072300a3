use super::{Built, all_functions};
use crate::binary::{Detail, FileOffset, FunctionCode, Graph, Module};

/// A xorshift generator, so that a failure repeats.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 % limit as u64) as usize
    }
}

/// Asks a function everything, and returns how many of its loops have lines.
fn question(function: &FunctionCode, graph: &Graph) -> usize {
    let _ = (function.name(), function.declaration());
    for instruction in graph.instructions.iter().step_by(16) {
        let _ = (function.frames_at(instruction.address), function.callee_name(instruction));
    }
    function.locate(graph).loops.iter().flatten().count()
}

const BUILD: &str = "cc -g -O2 -fopenmp $P/binaries/loops.c -o app";

#[test]
fn a_truncated_or_corrupt_file_gives_an_error_or_less_but_never_a_panic() {
    let original = std::fs::read(Built::by(BUILD).path()).unwrap();
    let offsets: Vec<_> = (0..original.len() as u64).step_by(97).map(FileOffset).collect();
    let (mut random, mut refused, mut located) = (Random(0x9e37_79b9_7f4a_7c15), 0, 0);
    for round in 0..1000 {
        let mut bytes = original.clone();
        for _ in 0..=random.below(40) {
            // The headers at either end are few bytes, but say where everything else is.
            let at =
                [random.below(900), bytes.len() - 9 - random.below(2400), random.below(bytes.len() - 8)][round % 5 % 3];
            bytes[at..at + [1, 1, 4, 8][random.below(4)]]
                .fill([0, 0xff, 0x7f, random.below(256) as u8][random.below(4)]);
        }
        if round % 10 == 0 {
            bytes.truncate(random.below(bytes.len()));
        }
        let Ok(module) = Module::from_bytes(bytes, "app") else {
            refused += 1;
            continue;
        };
        module.extract(&offsets, Detail::Lines);
        located += all_functions(&module).iter().map(|(function, graph)| question(function, graph)).sum::<usize>();
    }
    assert!(refused > 50 && located > 1000, "{refused} refused, {located} loops located");
}

#[test]
fn stored_functions_come_back_whole_and_corrupt_ones_cause_no_panic() {
    let (mut random, mut readable) = (Random(7), 0);
    for (function, graph) in Built::by(BUILD).functions().iter().filter(|(_, graph)| !graph.loops.is_empty()) {
        let stored = rmp_serde::to_vec_named(function).unwrap();
        let restored: FunctionCode = rmp_serde::from_slice(&stored).unwrap();
        assert_eq!(restored.locate(graph).loops, function.locate(graph).loops);
        for _ in 0..500 {
            let mut bytes = stored.clone();
            bytes[random.below(stored.len())] = random.below(128) as u8;
            if let Ok(damaged) = rmp_serde::from_slice::<FunctionCode>(&bytes) {
                question(&damaged, &Graph::build(damaged.arch, &damaged.code));
                readable += 1;
            }
        }
    }
    assert!(readable > 500, "{readable}");
}
