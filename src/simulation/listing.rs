//! Machine code that is assembled but never run, for simulated threads to be sampled in.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use super::{Simulation, Spot, Steps};
use crate::binary::{self, DebugSearch, FunctionCode, Graph, Module, Symbol};
use crate::capture;
use crate::record::OpenFiles;
use crate::record::event::FileIdentity;
use crate::store::Run;

pub struct Listing {
    pub source: String,
    library: PathBuf,
    functions: Vec<(FunctionCode, Graph)>,
    _scratch: tempfile::TempDir,
}

impl Listing {
    /// `arch` is `x86_64` or `aarch64`. The one that is not this machine's needs its cross compiler.
    pub fn of(arch: &str) -> Self {
        let compiler = if arch == std::env::consts::ARCH { "cc".to_owned() } else { format!("{arch}-linux-gnu-gcc") };
        let source = format!("{}/tests/programs/listings/{arch}.S", env!("CARGO_MANIFEST_DIR"));
        let scratch = tempfile::tempdir().unwrap();
        let library = scratch.path().join("listing");
        let flags = ["-shared", "-nostdlib", "-Wl,--build-id", &source, "-o"];
        assert!(Command::new(compiler).args(flags).arg(&library).status().unwrap().success());
        let module = Module::open(&File::open(&library).unwrap(), &library, &DebugSearch::default()).unwrap();
        let functions = module.extract_all(&|_| true, &|_, _| {}, |function, graph| (function, graph)).0;
        Self { source: std::fs::read_to_string(source).unwrap(), library, functions, _scratch: scratch }
    }

    pub fn function(&self, name: &str) -> &(FunctionCode, Graph) {
        let symbol = Symbol::Plain(name.to_owned());
        self.functions.iter().find(|(code, _)| code.symbol == symbol).unwrap_or_else(|| panic!("no function {name}"))
    }

    /// Each instruction that a call of the function runs, with how often, if every loop makes so many trips.
    pub fn executions(&self, name: &str, trips: u64) -> Vec<(Spot, u64)> {
        let (code, graph) = self.function(name);
        let mut all = Vec::new();
        for (at, instruction) in graph.instructions.iter().enumerate() {
            let times = trips.pow(depth(graph, at));
            // GNU ld gives code the file offset of its address.
            all.push(((1, instruction.address.0), times));
            if let Some(callee) = code.callee_name(instruction) {
                all.extend(self.executions(&callee, trips).into_iter().map(|(spot, count)| (spot, count * times)));
            }
        }
        all
    }

    /// So many microseconds in a function and its callees. Every instruction that runs takes the same time.
    pub fn steps(&self, name: &str, trips: u64, us: f64) -> Steps {
        let executions = self.executions(name, trips);
        let total: u64 = executions.iter().map(|(_, count)| count).sum();
        executions.into_iter().map(|(spot, count)| (spot, us * count as f64 / total as f64)).collect()
    }

    /// Its threads spin at barriers.
    pub fn simulation(&self, threads: u32) -> Simulation {
        let identity = FileIdentity::BuildId(binary::build_id(&File::open(&self.library).unwrap()).unwrap());
        Simulation::new(threads, &[(self.library.to_str().unwrap(), identity)], false, 1)
    }

    /// With the sampled code, as a recording keeps it.
    pub fn run(&self, simulation: Simulation) -> Run {
        let mut run = simulation.run();
        run.code.modules = capture::sampled_code(&run.recording, &OpenFiles::default(), &DebugSearch::default());
        run.code.modules.retain(|&number, _| run.recording.modules[number as usize].path() == self.library);
        run
    }
}

/// The number of loops around an instruction.
pub fn depth(graph: &Graph, at: usize) -> u32 {
    std::iter::successors(graph.blocks[graph.block_of(at)].innermost, |&index| graph.loops[index].parent).count() as u32
}
