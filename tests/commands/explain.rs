//! `--explain` on programs whose addresses and branches are known. Causes rest on times, so the listings test those.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Bench, Run, hottest_loop};

fn strides(found: &Value) -> Vec<Option<i64>> {
    found["arrays"].as_array().unwrap().iter().map(|array| array["stride_bytes"].as_i64()).collect()
}

/// What a trace of `patterns.c` must show on any machine.
pub fn assert_patterns(run: &Run) {
    let of = |function: &str| hottest_loop(run.function(function));
    let each =
        |function: &str, key: &str| of(function)[key].as_f64().unwrap() / of(function)["iterations"].as_f64().unwrap();
    assert_eq!(strides(of("column")), [Some(4096)], "{}", of("column"));
    assert_eq!(of("column")["arrays"][0]["name"], "table");
    assert!((each("column", "l1_misses") - 1.0).abs() < 0.05, "{}", of("column"));
    assert_eq!(strides(of("shift")), [Some(4)]);
    assert_eq!([&of("shift")["dependence_distance"], &of("copy")["dependence_distance"]], [3, 0]);
    assert!(each("copy", "l1_misses") < 0.01 && each("copy", "mispredictions") < 0.01, "{}", of("copy"));
    assert!((each("toss", "mispredictions") - 0.5).abs() < 0.1, "{}", of("toss"));
    assert!(strides(of("look_up")).contains(&None), "{}", of("look_up"));
}

#[test]
fn strides_misses_mispredictions_and_dependences_are_seen_and_the_results_stay_the_same() {
    let bench = Bench::new();
    bench.shell("cc -g -O1 $PROGRAMS/patterns.c -o patterns");
    let (run, done) = bench.profile("--explain -- ./patterns 40000");
    assert_patterns(&run);
    let checksums = Vec::from_iter(done.stdout.lines().filter(|line| line.starts_with("checksum")));
    assert!(matches!(checksums[..], [timed, traced] if timed == traced), "{checksums:?}");
    assert_eq!(hottest_loop(run.function("shift"))["iterations"], 40_000 * 1024);
    assert!(run.number("explained_pct") > 0.0 && hottest_loop(run.function("toss"))["cause"].is_string());
}

#[test]
fn counting_alone_says_nothing_of_misses_or_dependences() {
    let bench = Bench::new();
    bench.shell("cc -g -O1 $PROGRAMS/patterns.c -o patterns");
    let (run, _) = bench.profile("--count -- ./patterns 10000");
    let found = hottest_loop(run.function("column"));
    assert!(
        ["l1_misses", "mispredictions", "arrays", "dependence_distance"].iter().all(|key| found[key].is_null()),
        "{found}"
    );
}

#[test]
#[ignore = "needs Open MPI"]
fn the_ranks_of_a_job_are_traced_and_summed() {
    let bench = Bench::new();
    bench.shell("cc -g -O1 $PROGRAMS/patterns.c -o patterns");
    let (run, _) = bench.profile("--explain -- mpirun --allow-run-as-root --oversubscribe -n 2 ./patterns 40000");
    assert_patterns(&run);
    assert_eq!(hottest_loop(run.function("shift"))["iterations"], 2 * 40_000 * 1024);
}

#[test]
#[ignore = "needs valgrind"]
fn first_level_misses_are_within_a_fifth_of_cachegrinds() {
    let bench = Bench::new();
    bench.shell("cc -g -O2 $PROGRAMS/misses.c -o misses");
    // Long enough for some burst to begin in each function.
    let (run, _) = bench.profile("--explain -- ./misses 1000");
    let cache = &run.0["hosts"][0]["caches"][0];
    let [bytes, ways, line] = ["bytes", "ways", "line_bytes"].map(|key| cache[key].as_u64().unwrap());
    // Each round misses as much as the next, so cachegrind need not take them all.
    bench.shell(&format!(
        "valgrind -q --tool=cachegrind --cache-sim=yes --D1={bytes},{ways},{line} --cachegrind-out-file=out ./misses 2"
    ));
    let text = std::fs::read_to_string(bench.path("out")).unwrap();
    let events =
        Vec::from_iter(text.lines().find_map(|line| line.strip_prefix("events: ")).unwrap().split_whitespace());
    let (mut misses, mut function) = (BTreeMap::<&str, f64>::new(), "");
    for line in text.lines() {
        function = line.strip_prefix("fn=").unwrap_or(function);
        let counts =
            events.iter().zip(line.split(' ').skip(1)).filter(|_| line.starts_with(|c: char| c.is_ascii_digit()));
        let of_first_level =
            counts.filter(|(event, _)| event.starts_with("D1m")).map(|(_, count)| count.parse::<f64>().unwrap());
        *misses.entry(function).or_default() += 500.0 * of_first_level.sum::<f64>();
    }
    for function in ["triad", "stencil", "transpose", "product", "scatter"] {
        let (ours, theirs) = (run.of(function, "l1_misses"), misses[function]);
        assert!((ours / theirs - 1.0).abs() < 0.2, "{function}: {ours} for {theirs}");
    }
}

#[test]
fn a_log_that_someone_reads_meanwhile_is_no_input_of_the_program() {
    let bench = Bench::new();
    bench.shell(
        "cc -g -O1 $PROGRAMS/patterns.c -o patterns
         \"$LOOPSCOPE\" run --count -o run -- ./patterns 20000 >log 2>&1 & job=$!
         while kill -0 $job 2>/dev/null; do cat log >/dev/null; sleep 0.01; done; wait $job",
    );
    assert_eq!(bench.report("run").function("shift")["partial"], false);
}
