//! The formats of other tools, the completions and the man page.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::compare::PAGE_RUNS;
use crate::stacks::BUILD;
use crate::support::{Bench, Run};

fn profiled(options: &str) -> (Bench, Run) {
    let bench = Bench::new();
    bench.shell(&format!("cc {BUILD}"));
    let (run, _) = bench.profile(&format!("--name =1+1 {options} -- ./calls 200000"));
    (bench, run)
}

#[track_caller]
fn assert_close(got: f64, flat: f64, tolerance: f64) {
    assert!((got - flat).abs() <= tolerance, "{got} is not {flat}");
}

#[test]
fn folded_stacks_and_the_firefox_timeline_agree_with_the_flat_profile() {
    for (options, has_callers) in [("--stack-rate 1000", true), ("--stack-rate 0", false)] {
        let (bench, run) = profiled(options);
        let folded = bench.shell("\"$LOOPSCOPE\" report run -o a.folded; cat a.folded").stdout;
        let lines: Vec<(&str, &str)> = folded.lines().map(|line| line.rsplit_once(' ').unwrap()).collect();
        for function in run.list("functions") {
            let own = lines.iter().filter(|(chain, _)| chain.rsplit(';').next() == function["name"].as_str());
            let own_s = own.map(|(_, micros)| micros.parse::<f64>().unwrap() * 1e-6).sum();
            let namesakes = run.list("functions").iter().filter(|other| other["name"] == function["name"]);
            assert_close(own_s, namesakes.map(|own| own["cpu_s"].as_f64().unwrap()).sum(), 1e-4);
        }
        assert_eq!(folded.contains("main;heavy;work "), has_callers);

        let text = bench.shell("\"$LOOPSCOPE\" report run -o a.firefox.json; cat a.firefox.json").stdout;
        let firefox: Value = serde_json::from_str(&text).unwrap();
        let threads = firefox["threads"].as_array().unwrap();
        assert_eq!(threads.len(), 2);
        for (thread, ours) in threads.iter().zip(run.list("threads")) {
            let weights = thread["samples"]["weight"].as_array().unwrap().iter().map(|weight| weight.as_f64().unwrap());
            assert_close(weights.sum::<f64>() * 1e-3, ours["time_s"].as_f64().unwrap(), 0.01);
        }
        let has = |thread: &Value, name: &str| thread["stringArray"].as_array().unwrap().contains(&name.into());
        assert!(has(&threads[1], "threaded") == has_callers && !has(&threads[1], "heavy"));
        assert!(has(&threads[0], "work"));
    }
}

/// The Firefox Profiler reads a function's library through these tables, and upgrades a file by its version.
#[test]
fn the_firefox_profile_keeps_namesakes_apart_by_their_library() {
    let text = Bench::new().shell(&format!("\"$LOOPSCOPE\" report '{PAGE_RUNS}/calls' --format firefox")).stdout;
    let firefox: Value = serde_json::from_str(&text).unwrap();
    let thread = &firefox["threads"][0];
    let at = |list: &Value, index: &Value| index.as_u64().map_or(Value::Null, |index| list[index as usize].clone());
    let libraries = |wanted: &str| {
        let [names, resources] = ["name", "resource"].map(|key| thread["funcTable"][key].as_array().unwrap());
        let own = names.iter().zip(resources).filter(|(name, _)| at(&thread["stringArray"], name) == wanted);
        let library = |(_, resource)| at(&firefox["libs"], &at(&thread["resourceTable"]["lib"], resource));
        BTreeSet::from_iter(own.map(library).map(|library| library["name"].as_str().unwrap().to_owned()))
    };
    assert!(libraries("work").iter().eq(["calls"]) && libraries("clock_gettime").iter().eq(["[vdso]", "libc.so.6"]));
    assert!(firefox["meta"]["preprocessedProfileVersion"].is_u64() && firefox["meta"]["symbolicated"] == true);
}

#[test]
fn the_firefox_timeline_keeps_the_time_without_samples() {
    let bench = Bench::with_processes();
    let (run, _) = bench.profile("--rate 1 -- ./processes spin 0.55");
    assert!(run.of("[unsampled]", "cpu_s") > 0.4 || run.0["sampler"] == "ptrace");
    let firefox = bench.shell("\"$LOOPSCOPE\" report run --format firefox").stdout;
    assert_eq!(serde_json::from_str::<Value>(&firefox).unwrap()["threads"][0]["samples"]["length"], 1);
}

#[test]
#[ignore = "needs python3-openpyxl and protobuf-compiler"]
fn other_readers_open_the_workbooks_and_the_pprof_file() {
    let (bench, run) = profiled("--stack-rate 1000");
    let read = "import openpyxl, json, sys
book = openpyxl.load_workbook(sys.argv[1])
assert not any(cell.data_type == 'f' for sheet in book for row in sheet for cell in row)
print(json.dumps({sheet.title: list(sheet.values) for sheet in book}))";
    std::fs::write(bench.path("read.py"), read).unwrap();
    let open = |command: &str| -> Value {
        let done = bench.shell(&format!("\"$LOOPSCOPE\" {command} -o a.xlsx; /usr/bin/python3 read.py a.xlsx"));
        serde_json::from_str(&done.stdout).unwrap()
    };
    let book = open("report run");
    let rows = &book["Functions and loops"];
    let cpu = rows[0].as_array().unwrap().iter().position(|heading| heading == "cpu_s").unwrap();
    assert!(rows[1][1] == "work" && rows[1][cpu] == run.of("work", "cpu_s"), "{}", rows[1]);
    assert_eq!(book["Findings"][0][0], "rule");
    assert!(book["Run"][1][1] == "=1+1" && book["Callers"][1][1] == "heavy", "{}", book["Callers"]);
    bench.shell("\"$LOOPSCOPE\" run -o other --name 007 -- ./calls 20000");
    let rows = &open("compare run other")["Comparison"];
    assert!(rows[1][7] == "=1+1" && rows[2][7] == "007", "{}", rows[1]);

    let schema = "syntax = 'proto3'; message S { repeated int64 value = 2; }
        message F { int64 name = 2; int64 system_name = 3; int64 first = 5; }
        message P { repeated S sample = 2; repeated F function = 5; repeated string text = 6; int64 start = 9; }";
    std::fs::write(bench.path("p.proto"), schema).unwrap();
    let decoded = bench.shell("\"$LOOPSCOPE\" report run -o a.pb.gz; zcat a.pb.gz | protoc --decode P p.proto").stdout;
    let values = decoded.lines().filter_map(|line| line.trim().strip_prefix("value: ")?.parse::<f64>().ok());
    assert_close(values.sum::<f64>() * 1e-9, run.number("cpu_s"), 1e-5);
    assert!(decoded.contains("text: \"heavy\"") && decoded.contains("text: \"calls\"") && !decoded.contains("=1+1"));
    // pprof shortens a C++ name only if the two are equal, and starts a function's listing at its first line.
    let field = |key: &str| Vec::from_iter(decoded.lines().filter_map(|line| line.trim().strip_prefix(key)));
    assert_eq!(field("name: "), field("system_name: "));
    let source = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/calls.c")).unwrap();
    let declared = source.lines().position(|line| line.contains(" heavy(")).unwrap() + 1;
    assert!(field("first: ").contains(&declared.to_string().as_str()), "{decoded}");
    let later = bench.shell("\"$LOOPSCOPE\" report run --from 1ms --format pprof | zcat | protoc --decode P p.proto");
    let start_ns = |text: &str| text.lines().find_map(|line| line.strip_prefix("start: ")?.parse::<u64>().ok());
    assert_eq!(start_ns(&later.stdout).unwrap() - start_ns(&decoded).unwrap(), 1_000_000);
    bench.try_shell("\"$LOOPSCOPE\" compare run other -o a.pprof").assert_refused(1, "holds one run");
}

#[test]
#[ignore = "needs bash"]
fn a_shell_completes_an_option_and_each_command_has_a_man_page() {
    let bench = Bench::new();
    let complete = ". ./script; COMP_WORDS=(loopscope run --stack-r); COMP_CWORD=2; _loopscope loopscope --stack-r run";
    let done = bench.shell(&format!("\"$LOOPSCOPE\" completions bash >script; bash -c '{complete}; echo $COMPREPLY'"));
    assert_eq!(done.stdout, "--stack-rate\n");
    assert!(!bench.shell("cat script").stdout.contains("wrap-rank"));
    assert!(bench.shell("\"$LOOPSCOPE\" man").stdout.contains(".TH loopscope 1"));
    assert!(bench.shell("\"$LOOPSCOPE\" man -o man1; cat man1/loopscope-run.1").stdout.contains(r"stack\-rate"));
}
