//! The rules of the whole run, on real runtimes and builds, and how findings are shown.
//!
//! What other programs' load would hide is tested on simulated runs, in `src/simulation/run_rules.rs`.

use serde_json::Value;

use crate::pairs::COMPILERS;
use crate::stored_runs::STORED;
use crate::support::{Bench, Run};

const BOUND: &str = "env OMP_NUM_THREADS=2 OMP_PROC_BIND=spread OMP_PLACES=threads OMP_WAIT_POLICY=active";

fn sharing(compiler: &str) -> Bench {
    let bench = Bench::new();
    bench.shell(&format!("{compiler} -g -O2 -march=native -fopenmp $PROGRAMS/sharing.c -o sharing -lm"));
    bench
}

fn says(finding: &Value, key: &str, words: &str) -> bool {
    finding[key].as_str().unwrap().contains(words)
}

fn gain_s(finding: &Value) -> f64 {
    finding["gain_s"].as_f64().unwrap()
}

fn rules(run: &Run) -> Vec<&str> {
    run.list("findings").iter().map(|finding| finding["rule"].as_str().unwrap()).collect()
}

fn runtime_overhead(compiler: &str) {
    let bench = sharing(compiler);
    // With one thread, the machine's other load cannot pass for the cause.
    let alone = |case: &str| format!("-- env OMP_NUM_THREADS=1 ./sharing {case}");
    let overhead = bench.assert_pair("runtime-overhead", &alone("crumbs 100"), &alone("loaves 100"));
    assert!(says(&overhead, "message", "OpenMP"), "{overhead}");
}

fn flags(compiler: &str) {
    let bench = Bench::new();
    let built = |flags: &str, steps: u32| {
        bench.shell(&format!("{compiler} {flags} $PROGRAMS/wave.c -o wave"));
        bench.profile(&format!("-- ./wave 301 {steps} ftz")).0
    };
    let plain = built("-g -O0", 200);
    assert_eq!(rules(&plain), ["compiler-flags"], "nothing is said of its instructions");
    assert!(says(&plain.list("findings")[0], "message", "without optimisation"));

    let said =
        |run: Run| run.findings("compiler-flags").iter().map(|own| own["message"].to_string()).collect::<String>();
    assert!(said(built("-O2 -march=native", 4000)).contains("without -g"));
    assert_eq!(said(built("-g -O1 -fno-omit-frame-pointer -march=native", 1000)), "");
    let has_avx2 = plain.0["hosts"][0]["cpu_features"].as_array().unwrap().contains(&"avx2".into());
    assert_eq!(said(built("-g -O3", 4000)).contains("SSE only"), has_avx2);
}

#[test]
fn many_tiny_regions_are_overhead_and_a_few_large_ones_are_not() {
    runtime_overhead(COMPILERS[0]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn subnormal_operands_are_a_finding_unless_they_are_flushed() {
    let counted = |case: &str| format!("--count -- ./sharing {case} 200");
    let tiny = sharing("gcc").assert_pair("subnormals", &counted("decay"), &counted("flushed"));
    let line = crate::support::marked_line("sharing.c", "decay");
    assert!(tiny["last_line"] == line && tiny["instructions"][0].is_u64(), "{tiny}");
}

#[test]
fn each_poor_build_is_found_and_a_good_one_is_not() {
    flags(COMPILERS[0]);
}

#[test]
#[ignore = "needs clang and libomp"]
fn clang_gets_the_same_findings_without_recording_its_flags() {
    runtime_overhead(COMPILERS[1]);
    flags(COMPILERS[1]);
}

/// A loaded machine hides imbalance, so these two runs of `sharing.c` were recorded on a quiet one.
#[test]
fn imbalance_gains_what_its_cure_saved() {
    let [uneven, even] = ["uneven", "even"].map(|name| Bench::new().report(&format!("'{STORED}/1-{name}'")));
    let (found, saved_s) = (&uneven.list("findings")[0], uneven.number("wall_s") - even.number("wall_s"));
    assert!(found["rule"] == "imbalance" && says(found, "change", "schedule(dynamic)"), "{found}");
    assert!((gain_s(found) / saved_s - 1.0).abs() < 0.1, "{found}, {saved_s}");
    assert!(even.findings("imbalance").is_empty(), "{:#}", even.0["findings"]);
}

#[test]
fn a_warning_is_shown_only_if_no_finding_says_it() {
    let bench = Bench::new();
    bench.shell("gcc -O2 -march=native $PROGRAMS/wave.c -o wave; \"$LOOPSCOPE\" run -o run -- ./wave 301 4000 ftz");
    let text = bench.shell("\"$LOOPSCOPE\" report run").stdout;
    assert!(text.contains("without -g") && !text.contains("warning: wave:"), "{text}");
    assert!(bench.report("run").warns("wave: "));
}

#[test]
fn a_library_call_is_serial_at_the_loop_that_makes_it() {
    let bench = sharing("gcc");
    let (run, _) = bench.profile(&format!("-- {BOUND} ./sharing sines 200"));
    let found = run.findings_at("serial-code", "sharing.c", "sines");
    assert!(found.len() == 1 && says(found[0], "evidence", "sin"), "{:#}", run.0["findings"]);
}

#[test]
fn threads_on_one_cpu_are_misplaced_and_nothing_else() {
    let bench = Bench::new();
    bench.shell("gcc -g -O2 -march=native -pthread $PROGRAMS/shares.c -o shares");
    let cpu = bench.shell("taskset -cp $$ | grep -o '[0-9]*$'").stdout;
    let (run, _) = bench.profile(&format!("-- taskset -c {} ./shares 60", cpu.trim()));
    let said = ["thread-placement", "imbalance", "serial-code"].map(|rule| rules(&run).contains(&rule));
    assert_eq!(said, [true, false, false], "{:#}", run.0["findings"]);
}

#[test]
fn processes_that_follow_each_other_and_the_systems_programs_get_no_finding_of_the_run() {
    let bench = sharing("gcc");
    let script = "export OMP_NUM_THREADS=1; ./sharing serial 60; ./sharing dealt 40; head -c 50M /dev/zero | sha1sum";
    let (run, _) = bench.profile(&format!("-- sh -c '{script}'"));
    let wrong = ["serial-code", "imbalance", "thread-placement", "compiler-flags"];
    assert!(!rules(&run).iter().any(|rule| wrong.contains(rule)), "{:#}", run.0["findings"]);
}

#[test]
fn the_topology_tells_of_shared_cores_and_a_threads_start_is_no_roaming() {
    let bench = Bench::new();
    bench.shell(&format!("cp -r '{STORED}/1-x86-64' run"));
    let placement = |places: [(u32, u32); 4]| {
        let path = bench.path("run/hosts/0/host.json");
        let mut host: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let cpu = |(id, (core, node))| serde_json::json!({ "id": id, "core": core, "socket": 0, "node": node });
        host["machine"]["cpus"] = (0..4).zip(places).map(cpu).collect();
        host["machine"]["affinity"] = (0..4).collect();
        std::fs::write(path, host.to_string()).unwrap();
        bench
            .report("run")
            .findings("thread-placement")
            .iter()
            .map(|own| own["message"].to_string())
            .collect::<String>()
    };
    assert_eq!(placement([(0, 0), (1, 0), (2, 1), (3, 1)]), "");
    assert!(placement([(0, 0), (0, 0), (2, 0), (2, 0)]).contains("share a core"));
    // Its second thread was on both nodes only as it started.
    assert_eq!(placement([(0, 0), (1, 1), (2, 0), (3, 1)]), "");
}

#[test]
fn two_findings_of_one_loop_never_gain_the_same_seconds() {
    let run = Bench::new().report(&format!("'{STORED}/1-x86-64'"));
    let of_energy = run.list("findings").iter().filter(|own| own["function"] == run.function("energy")["name"]);
    let gains: Vec<f64> = of_energy.filter(|own| own["gain_s"].is_f64()).map(gain_s).collect();
    assert!(gains.len() > 1 && gains.iter().sum::<f64>() < run.of("energy", "wall_s"), "{:#}", run.0["findings"]);
    let left_s =
        run.number("wall_s") - run.list("findings").iter().filter_map(|own| own["gain_s"].as_f64()).sum::<f64>();
    assert!((run.number("findings_speedup") * left_s / run.number("wall_s") - 1.0).abs() < 0.01);
}

#[test]
#[ignore = "needs llvm-mca"]
fn the_programs_what_if_follows_from_its_loops_in_the_csv() {
    let bench = Bench::new();
    let report = |format| {
        bench.shell(&format!("env -u LOOPSCOPE_MCA \"$LOOPSCOPE\" report '{STORED}/1-x86-64' --format {format}")).stdout
    };
    let (csv, run) = (report("csv"), Run(serde_json::from_str(&report("json")).unwrap()));
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let rows = reader.deserialize::<std::collections::BTreeMap<String, String>>().map(Result::unwrap);
    // This run was idle only while its threads waited for a CPU.
    let busy_s = run.number("wall_s") - run.number("idle_s");
    let saved = rows.filter_map(|row| {
        let [wall_s, speedup] =
            ["exclusive_wall_s", "fully_vectorized_speedup"].map(|key| row[key].parse::<f64>().ok());
        Some(wall_s? / busy_s * (1.0 - 1.0 / speedup?))
    });
    let speedup = 1.0 / (1.0 - saved.sum::<f64>());
    assert!(speedup > 1.1 && (run.number("fully_vectorized_speedup") / speedup - 1.0).abs() < 0.001, "{speedup}");
}

#[test]
fn a_comparison_says_what_changed_in_a_slower_loop() {
    let bench = Bench::new();
    for (name, flags) in [("fast", "-O3 -march=native"), ("slow", "-O1")] {
        bench.shell(&format!(
            "gcc -g {flags} $PROGRAMS/wave.c -o wave; \"$LOOPSCOPE\" run -o {name} -- ./wave 201 5000 ftz"
        ));
    }
    let compare = |words: &str| bench.shell(&format!("\"$LOOPSCOPE\" compare {words}")).stdout;
    for format in ["text", "json", "csv", "html"] {
        assert!(compare(&format!("fast slow --format {format}")).contains(" lanes to scalar"), "{format}");
    }
    let json = Run(serde_json::from_str(&compare("slow fast --format json")).unwrap());
    let [before, now] = [0, 1].map(|side| &json.list("loops")[0]["runs"][side]["code_changes"]);
    assert!(before.is_null() && now[0].as_str().unwrap().starts_with("scalar to "), "{now}");
    assert!(!compare("slow slow").contains("scalar"));
}
