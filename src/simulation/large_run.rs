//! A stored run of 128 threads in real code, for the browser tests and for looking at the page.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Simulation, Spot};
use crate::binary::{self, DebugSearch, Module};
use crate::capture;
use crate::profile::{Profile, Rules};
use crate::record::OpenFiles;
use crate::record::event::FileIdentity;
use crate::store::{Claim, Code, FORMAT, Manifest, Run};

/// The instructions of a function's longest innermost loop. GNU ld gives code the file offset of its address.
fn hot_loop(program: &Path, name: &str) -> Vec<Spot> {
    let module =
        Module::open(&File::open(program).unwrap(), program, &DebugSearch { directories: Vec::new() }).unwrap();
    let (graphs, _) = module.extract_all(&|function| function.base == name, &|_, _| {}, |_, graph| graph);
    let in_loops = graphs[0].blocks.iter().filter(|block| block.innermost.is_some());
    let block =
        in_loops.max_by_key(|block| (graphs[0].loops[block.innermost.unwrap()].parent, block.instructions.len()));
    block.unwrap().instructions.clone().map(|at| (1, graphs[0].instructions[at].address.0)).collect()
}

/// `LOOPSCOPE_SYNTHETIC` names a folder to leave the run in.
#[test]
fn write_a_synthetic_run_of_128_threads() {
    let scratch = tempfile::tempdir().unwrap();
    let program = scratch.path().join("plate");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/demo.c");
    let flags = ["-g", "-O3", "-pthread", "-fPIE", "-pie", "-Wl,--build-id", source, "-lm", "-o"];
    assert!(Command::new("cc").args(flags).arg(&program).status().unwrap().success());
    let (diffuse, energy) = (hot_loop(&program, "diffuse"), hot_loop(&program, "energy"));

    let identity = FileIdentity::BuildId(binary::build_id(&File::open(&program).unwrap()).unwrap());
    let mut simulation = Simulation::new(128, &[(program.to_str().unwrap(), identity)], false, 1);
    let steps = |spots: &[Spot], us: f64| spots.iter().map(|&spot| (spot, us / spots.len() as f64)).collect();
    for _ in 0..8 {
        let far_socket = |thread| if thread < 64 { 1.0 } else { 1.3 };
        simulation.phase(|thread, random| steps(&diffuse, 200_000.0 * far_socket(thread) * (1.0 + 0.2 * random.f64())));
        simulation.phase(|thread, _| steps(&energy, if thread == 0 { 150_000.0 } else { 0.0 }));
    }

    let folder = std::env::var_os("LOOPSCOPE_SYNTHETIC").map_or(scratch.path().join("run"), PathBuf::from);
    let name = "synthetic".to_owned();
    let manifest = Manifest { format: FORMAT, command: vec![name.clone()], name, ..Manifest::default() };
    let claim = Claim::new(&folder, true).unwrap();
    let directory = claim.directory();
    let mut writer = claim.begin(&manifest, &simulation.host).unwrap();
    simulation.chunks().iter().for_each(|chunk| writer.append(chunk).unwrap());
    let recording = directory.recording().unwrap();
    let modules = capture::sampled_code(&recording, &OpenFiles::default(), &DebugSearch { directories: Vec::new() });
    let mut code = Code { modules, ..Code::default() };
    code.modules.retain(|&number, _| recording.modules[number as usize].path() == program);
    capture::add_sources(&mut code, &recording, &[], true);
    directory.write_code(&code).unwrap();

    let run = Run { manifest, recording, code: directory.code().unwrap().unwrap(), counts: None, peaks: None };
    let profile = Profile::of(&run, &Rules::default());
    let hottest =
        profile.functions.iter().take(2).map(|function| (function.name.split(' ').next(), function.metrics.threads));
    assert_eq!(hottest.collect::<Vec<_>>(), [(Some("diffuse"), 128), (Some("energy"), 1)]);
}
