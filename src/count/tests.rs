//! Every function of a program is instrumented here, not only those that samples happen to find.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use super::Wanted;
use crate::binary::{self, DebugSearch, ElfAddress, FunctionCode, Graph, Module, Symbol};
use crate::process::{HOST, Program, Signals};
use crate::store::{Counts, Doubt, FunctionCounts, ModuleKind, ModuleRecord};

pub(super) const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");

pub(super) fn shell(folder: &Path, script: &str) -> String {
    let done = Command::new("sh").args(["-ec", script]).current_dir(folder).env("PROGRAMS", PROGRAMS).output().unwrap();
    assert!(done.status.success(), "{script}\n{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

pub(super) fn whole(path: &Path) -> (ModuleRecord, Vec<FunctionCode>) {
    let file = File::open(path).unwrap();
    let module = Module::open(&file, path, &DebugSearch::default()).unwrap();
    let (mut functions, _) =
        module.extract_all(&|_| true, &|_, _| {}, |found, _| FunctionCode { debug: None, ..found });
    functions.retain(|function| !matches!(function.symbol, Symbol::PltStub(_)));
    let (path, build_id) = (path.as_os_str().as_bytes().to_vec().into(), binary::build_id(&file).map(Into::into));
    (ModuleRecord { path, build_id, ..ModuleRecord::without_file(ModuleKind::Library, "") }, functions)
}

pub(super) type Modules = [(ModuleRecord, Vec<FunctionCode>)];

pub(super) fn count(folder: &Path, script: &str, modules: &Modules) -> (Counts, String) {
    count_command(folder, &["sh", "-ec", script], modules)
}

/// With what it printed.
pub(super) fn count_command(folder: &Path, words: &[&str], modules: &Modules) -> (Counts, String) {
    let wanted = (modules.iter().zip(0..)).map(|((record, functions), number)| Wanted {
        number,
        record,
        functions: functions.iter().collect(),
        // Bursts must not change a count.
        traced: functions.iter().map(|function| function.code.entry).collect(),
    });
    let program = Program {
        directory: Some(folder.to_owned()),
        environment: [("PROGRAMS".to_owned(), Some(PROGRAMS.to_owned()))].into(),
        output: Some(Arc::new(File::create(folder.join("printed")).unwrap().into())),
        ..Program::of(words)
    };
    let member = super::undo::Member::join(folder, 1).unwrap();
    let (counts, exit) = super::count(&program, wanted.collect(), &[], &member, &mut Signals::hold().unwrap()).unwrap();
    assert!(exit.status.success() && counts.doubts.is_empty(), "{words:?}: {exit:?} {:?}", counts.doubts);
    (counts, std::fs::read_to_string(folder.join("printed")).unwrap())
}

/// Executions by address, in one object of a file that callgrind wrote with nothing compressed.
fn by_callgrind(text: &str, object: &Path) -> BTreeMap<ElfAddress, u64> {
    let (mut counts, mut is_wanted, mut lines) = (BTreeMap::new(), false, text.lines());
    while let Some(line) = lines.next() {
        if let Some(name) = line.strip_prefix("ob=") {
            is_wanted = Path::new(name) == object;
        } else if line.starts_with("calls=") {
            // The next line has the callee's cost.
            lines.next();
        } else if let Some((address, count)) = line.strip_prefix("0x").and_then(|rest| rest.split_once(' '))
            && is_wanted
        {
            let address = ElfAddress(u64::from_str_radix(address, 16).unwrap());
            *counts.entry(address).or_default() += count.trim().parse::<u64>().unwrap();
        }
    }
    counts
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs valgrind, g++, clang-19 and AVX2"]
fn every_instruction_runs_as_often_as_callgrind_says() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, app) = (folder.path(), folder.path().canonicalize().unwrap().join("app"));
    shell(folder, "sed 's/150000000/2100000/; /setitimer/d' $PROGRAMS/tangle.cpp >tangle.cpp; cp $PROGRAMS/truth.h .");
    for (build, arguments) in [
        ("gcc -O3 $PROGRAMS/wave.c -lm", "53 7"),
        ("clang-19 -O3 $PROGRAMS/wave.c -lm", "53 7"),
        ("gcc -O0 $PROGRAMS/wave.c -lm", "53 7"),
        ("gcc -O3 -fopenmp -funroll-loops $PROGRAMS/bandwidth.c", "10003 3"),
        ("g++ -O3 -fopenmp $PROGRAMS/clusters.cpp", "2003 7 3"),
        ("g++ -O2 -pthread tangle.cpp", ""),
        ("clang++-19 -Os -pthread tangle.cpp", ""),
    ] {
        shell(folder, &format!("{build} -march=x86-64-v3 -o app"));
        let options = "--dump-instr=yes --dump-line=no --compress-pos=no --compress-strings=no --skip-plt=no";
        let script =
            format!("OMP_NUM_THREADS=1 valgrind --tool=callgrind {options} --callgrind-out-file=out ./app {arguments}");
        let truth = by_callgrind(&shell(folder, &format!("{script} >/dev/null; cat out")), &app);
        let module = [whole(&app)];
        let (counts, _) = count(folder, &format!("OMP_NUM_THREADS=1 ./app {arguments}"), &module);

        let mut compared = 0;
        for function in
            module[0].1.iter().filter(|function| function.name().is_some_and(|name| !is_startup(&name.base)))
        {
            let Some(FunctionCounts::Counted(executions)) = counts.function(0, function.code.entry) else {
                panic!("{build}: {:?} {:?}", function.symbol, counts.function(0, function.code.entry))
            };
            for instruction in Graph::build(HOST, &function.code).instructions {
                // Callgrind counts each repetition of a string instruction.
                if !binary::disassemble(HOST, &function.code, &instruction).starts_with("rep ") {
                    let expected = truth.get(&instruction.address).copied().unwrap_or(0);
                    assert_eq!(executions.at(instruction.address), expected, "{build}: {}", instruction.address);
                    compared += expected;
                }
            }
        }
        assert!(compared > 10_000, "{build}");
    }
}

/// Callgrind puts these in no object, since they are outside `.text`.
fn is_startup(name: &str) -> bool {
    ["_init", "_fini"].contains(&name)
}

/// A program with its libraries, but for the loader.
pub(super) fn files_of(program: &str) -> Vec<PathBuf> {
    let listed =
        shell("/".as_ref(), &format!("command -v {program}; ldd $(command -v {program}) | awk '/=>/ {{print $3}}'"));
    listed.lines().map(|line| Path::new(line).canonicalize().unwrap()).collect()
}

#[test]
#[ignore = "needs python3"]
fn python_works_with_every_function_instrumented() {
    let script = "/usr/bin/python3 -c 'import decimal, hashlib, json, re, threading, zlib
text = json.dumps({str(n): [n ** 0.5, str(decimal.Decimal(n).exp())] for n in range(500)})
found = []
threads = [threading.Thread(target=lambda: found.extend(re.findall(r\"\\d+7\", text))) for _ in range(4)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(hashlib.sha1(zlib.compress(repr(sorted(found)).encode())).hexdigest())'";
    let program = "/usr/bin/python3";
    let folder = tempfile::tempdir().unwrap();
    let modules: Vec<_> = files_of(program).iter().map(|path| whole(path)).collect();
    let (counts, printed) = count(folder.path(), script, &modules);
    assert_eq!(printed, shell(folder.path(), script));

    let mut outcomes: BTreeMap<&str, usize> = BTreeMap::new();
    for function in counts.modules.values().flat_map(BTreeMap::values) {
        let outcome = match function {
            FunctionCounts::Counted(executions) if executions.doubt.is_none() => "ran",
            FunctionCounts::Counted(executions) if executions.doubt == Some(Doubt::NeverRan) => "did not run",
            FunctionCounts::Counted(executions) => panic!("{program}: {executions:?}"),
            FunctionCounts::NotCounted(reason) => reason,
        };
        *outcomes.entry(outcome).or_default() += 1;
    }
    let instrumented = outcomes["ran"] + outcomes["did not run"];
    assert!(outcomes["ran"] > 1000 && instrumented * 10 > outcomes.values().sum::<usize>() * 9, "{outcomes:#?}");
}
