//! Stored runs of many threads in real code, for the browser tests, the benchmark and looking at the page.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Simulation, Spot};
use crate::binary::{self, DebugSearch, Graph, Module, Name};
use crate::capture;
use crate::profile::{Profile, Rules};
use crate::record::OpenFiles;
use crate::record::event::FileIdentity;
use crate::store::{Code, RecorderFolder, Run};

const SEARCH: DebugSearch = DebugSearch { directories: Vec::new(), debuginfod: None };

fn graphs(program: &Path, wanted: &(dyn Fn(&Name) -> bool + Sync)) -> Vec<Graph> {
    let module = Module::open(&File::open(program).unwrap(), program, &SEARCH).unwrap();
    module.extract_all(wanted, &|_, _| {}, |_, graph| graph).0
}

/// The instructions of a function's longest innermost loop. GNU ld gives code the file offset of its address.
fn hot_loop(program: &Path, name: &str) -> Vec<Spot> {
    let graphs = graphs(program, &|function| function.base == name);
    let in_loops = graphs[0].blocks.iter().filter(|block| block.innermost.is_some());
    let block =
        in_loops.max_by_key(|block| (graphs[0].loops[block.innermost.unwrap()].parent, block.instructions.len()));
    block.unwrap().instructions.clone().map(|at| (1, graphs[0].instructions[at].address.0)).collect()
}

fn build(scratch: &Path, more_flags: &[&str]) -> (PathBuf, FileIdentity) {
    let program = scratch.join("plate");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/demo.c");
    let flags = ["-g", "-O3", "-pthread", "-fPIE", "-Wl,--build-id", source, "-lm", "-o"];
    assert!(Command::new("cc").args(more_flags).args(flags).arg(&program).status().unwrap().success());
    let identity = FileIdentity::BuildId(binary::build_id(&File::open(&program).unwrap()).unwrap());
    (program, identity)
}

/// `LOOPSCOPE_SYNTHETIC` names a folder to leave the run in.
fn store(simulation: Simulation, program: &Path) -> Run {
    let folder = std::env::var_os("LOOPSCOPE_SYNTHETIC").map_or(program.with_file_name("run"), PathBuf::from);
    let (directory, manifest) = simulation.store(&folder);
    let finish = |folder: &RecorderFolder, view| {
        let recording = folder.recording(view)?;
        let modules = capture::sampled_code(&recording, &OpenFiles::default(), &SEARCH);
        let mut code = Code { modules, ..Code::default() };
        code.modules.retain(|&number, _| recording.modules[number as usize].path() == program);
        capture::add_sources(&mut code, &recording, &[], true);
        folder.write_code(&code)?;
        Ok((recording, code))
    };
    directory.read(manifest, finish).unwrap()
}

/// For the benchmark, `LOOPSCOPE_JOB` gives the nodes, the threads of each, and the seconds, as in `32,128,24.5`.
#[test]
fn write_a_synthetic_job_in_hundreds_of_functions() {
    let size = std::env::var("LOOPSCOPE_JOB").unwrap_or("3,4,0.5".to_owned());
    let [nodes, each, seconds] = size.split(',').map(|part| part.parse().unwrap()).collect::<Vec<f64>>()[..] else {
        panic!("{size} is not three numbers");
    };
    let scratch = tempfile::tempdir().unwrap();
    let (program, identity) = build(scratch.path(), &["-static-pie"]);
    let (energy, library) = (hot_loop(&program, "energy"), graphs(&program, &|_| true));
    let in_loops = |graph: &Graph| {
        let blocks = graph.blocks.iter().filter(|block| block.innermost.is_some());
        blocks.flat_map(|block| block.instructions.clone()).map(|at| (1, graph.instructions[at].address.0)).collect()
    };
    let mut spots: Vec<Vec<Spot>> = library.iter().map(in_loops).filter(|own: &Vec<Spot>| !own.is_empty()).collect();
    spots.insert(0, hot_loop(&program, "diffuse"));
    assert!(spots.len() > 200, "{}", spots.len());

    let (threads, modules) = ((nodes * each) as u32, [(program.to_str().unwrap(), identity)]);
    let mut simulation = Simulation::on_nodes(nodes as u32, threads, &modules, false, 1);
    while simulation.seconds() < seconds {
        // The nth function has about 1 / n of the time of the first.
        simulation.phase(|_, random| {
            let step = |_| {
                let function = &spots[(spots.len() as f64).powf(random.f64()) as usize - 1];
                (function[random.usize(..function.len().min(40))], 900.0 + 200.0 * random.f64())
            };
            (0..90).map(step).collect()
        });
        simulation.phase(|thread, _| vec![(energy[0], if thread == 0 { 10_000.0 } else { 0.0 })]);
    }
    let run = store(simulation, &program);
    let profile = Profile::of(&run, &Rules::default());
    let named = |name: &str| profile.functions.iter().filter(|f| f.base_name == name).collect::<Vec<_>>();
    let ([diffuse], [energy]) = (&named("diffuse")[..], &named("energy")[..]) else { panic!("one row each") };
    assert_eq!((diffuse.metrics.threads, profile.threads.len()), (threads as usize, threads as usize));
    // Thread 0 runs it alone for a tenth of the time, and as one of the many functions it has up to 3 % more.
    assert!((0.07..0.16).contains(&(energy.metrics.wall_s / profile.wall_s)), "{:?}", energy.metrics);
}

#[test]
fn write_a_synthetic_run_of_128_threads() {
    let scratch = tempfile::tempdir().unwrap();
    let (program, identity) = build(scratch.path(), &["-pie"]);
    let (diffuse, energy) = (hot_loop(&program, "diffuse"), hot_loop(&program, "energy"));

    let mut simulation = Simulation::new(128, &[(program.to_str().unwrap(), identity)], false, 1);
    let steps = |spots: &[Spot], us: f64| spots.iter().map(|&spot| (spot, us / spots.len() as f64)).collect();
    for _ in 0..8 {
        let far_socket = |thread| if thread < 64 { 1.0 } else { 1.3 };
        simulation.phase(|thread, random| steps(&diffuse, 200_000.0 * far_socket(thread) * (1.0 + 0.2 * random.f64())));
        simulation.phase(|thread, _| steps(&energy, if thread == 0 { 150_000.0 } else { 0.0 }));
    }

    let run = store(simulation, &program);
    let profile = Profile::of(&run, &Rules::default());
    let hottest =
        profile.functions.iter().take(2).map(|function| (function.name.split(' ').next(), function.metrics.threads));
    assert_eq!(hottest.collect::<Vec<_>>(), [(Some("diffuse"), 128), (Some("energy"), 1)]);
}
