//! The figures that counts give, in every format and in comparisons.

use serde_json::Value;

use crate::support::{Bench, hottest_loop};

/// wave.c's two steps do 6 and 5 FLOPs for each of these, and gcc's -O1 leaves them scalar.
const UPDATES: f64 = 299.0 * 299.0 * 1000.0;

fn with_wave() -> Bench {
    let bench = Bench::new();
    bench.shell("cc -g -O1 '-DSTEP=__attribute__((noinline))' $PROGRAMS/wave.c -o wave");
    bench
}

#[test]
fn a_counted_run_has_exact_work_a_place_under_the_roofs_and_its_subnormals() {
    let bench = with_wave();
    let (run, done) = bench.profile("--count -- ./wave 301 1000");
    let (function, inner) = (run.function("step_velocity"), hottest_loop(run.function("step_velocity")));
    let number = |node: &Value, key: &str| node[key].as_f64().unwrap();
    for key in ["flops", "single_flops", "scalar_flops"] {
        assert_eq!((number(function, key), number(inner, key)), (5.0 * UPDATES, 5.0 * UPDATES), "{key}");
    }
    let loop_figures = ["iterations", "entries", "trip_count", "loaded_bytes", "stored_bytes", "double_flops"];
    assert_eq!(loop_figures.map(|key| number(inner, key)), [UPDATES, 299e3, 299.0, 20.0 * UPDATES, 4.0 * UPDATES, 0.0]);
    assert!((number(inner, "gflops") * number(inner, "active_s") / (5e-9 * UPDATES) - 1.0).abs() < 1e-5);
    assert!(inner["partial"] == false && inner["estimated"] == false && number(inner, "roof_pct") > 0.0, "{inner}");
    assert!((run.number("flops") / (11.0 * UPDATES) - 1.0).abs() < 1e-3 && run.number("counted_pct") > 50.0);
    assert!(done.stderr.contains("GFLOP/s") && run.0["floating_point"]["flush_to_zero"] == false, "{done:?}");
    assert!(run.0["hosts"][0]["peaks"]["ghz"].as_f64().is_some_and(|ghz| (0.2..7.0).contains(&ghz)));
    assert!(run.0["hosts"][0]["peaks"]["measured"][0]["cores"] == 1 && bench.path("run/hosts/0/peaks.json").exists());
    if cfg!(target_arch = "x86_64") {
        assert!(run.warns("Subnormal operands occurred in loop"), "{}", run.0["warnings"]);
    }

    let (flushed, _) = bench.profile("--count -- ./wave 301 1000 ftz");
    assert!(!flushed.warns("Subnormal") && flushed.0["floating_point"]["flush_to_zero"] == true);
}

#[test]
fn without_counts_or_an_estimate_the_columns_are_empty_and_no_peaks_are_measured() {
    let bench = with_wave();
    let (run, done) = bench.profile("--no-estimate -- ./wave 301 300");
    assert!(run.function("step_stress")["flops"].is_null() && run.0["gflops"].is_null());
    assert!(done.stderr.matches("--count").count() == 1 && !done.stderr.contains("GFLOP/s"), "{done:?}");
    assert!(!bench.path("run/hosts/0/peaks.json").exists());
}

#[test]
fn counts_of_other_work_are_marked_in_every_format() {
    let bench = with_wave();
    bench.profile("-- ./wave 301 1000");
    bench.shell("\"$LOOPSCOPE\" count run -- ./wave 301 100");
    let run = bench.report("run");
    assert!(run.0["partial"] == true && run.function("step_stress")["partial"] == true && run.warns("other arguments"));
    let output = |words: &str| bench.shell(&format!("\"$LOOPSCOPE\" {words}")).stdout;
    assert!(output("report run --columns flops").contains("?53.64 M  step_stress"));
    assert!(output("compare run run --column flops").contains("?53.64M"));
    let csv = output("report run --format csv");
    let column = csv.lines().next().unwrap().split(',').position(|key| key == "partial").unwrap();
    let inner = csv.lines().find(|line| line.starts_with("loop,step_stress")).unwrap();
    assert_eq!(inner.split(',').nth(column), Some("1"));
}

#[test]
fn a_source_function_has_the_same_flops_inlined_and_vectorised_as_apart_and_scalar() {
    let bench = with_wave();
    bench.shell(
        "cc -g -O3 $PROGRAMS/wave.c -o inlined
         for program in wave inlined; do \"$LOOPSCOPE\" run --count -o $program.run -- ./$program 301 1000; done",
    );
    let table = bench.shell("\"$LOOPSCOPE\" compare wave.run inlined.run --format json").stdout;
    let table: Value = serde_json::from_str(&table).unwrap();
    let rows = |list: &str, key: &str| {
        let rows = table[list].as_array().unwrap().iter().filter(|row| row[key] == "step_stress");
        rows.map(|row| row["runs"].clone()).collect::<Vec<_>>()
    };
    for cells in rows("functions", "name").iter().chain(&rows("loops", "function")) {
        // A remainder may run in a wider register than it fills, and be unrolled into the loop around it.
        let is_right = |cell: &Value| (cell["flops"].as_f64().unwrap() / (6.0 * UPDATES) - 1.0).abs() < 0.015;
        assert!(is_right(&cells[0]) && is_right(&cells[1]) && cells[1]["gflops"].is_f64(), "{cells}");
    }
    assert_eq!(rows("loops", "function")[0][0]["iterations"].as_f64(), Some(UPDATES));
    for run in table["runs"].as_array().unwrap() {
        assert!(
            (run["flops"].as_f64().unwrap() / (11.0 * UPDATES) - 1.0).abs() < 0.015 && run["gflops"].is_f64(),
            "{run}"
        );
    }
    let text = bench.shell("\"$LOOPSCOPE\" compare wave.run inlined.run --column trip_count").stdout;
    let function = text.lines().find(|line| line.contains("step_stress wave.c:")).unwrap();
    assert!(text.contains("GFLOP/s") && function.split_whitespace().take(2).eq(["-", "-"]), "{text}");
}

#[test]
#[ignore = "needs OpenBLAS"]
fn a_matrix_product_in_openblas_has_two_flops_for_each_term() {
    let bench = Bench::new();
    bench.shell("cc -g -O2 $PROGRAMS/dgemm.c -o dgemm -l:libopenblas.so.0");
    let (run, done) = bench.profile("--count -- ./dgemm 1200 4");
    assert!((run.number("flops") / done.truth("flops") - 1.0).abs() < 0.01, "{done:?}");
    let page = bench.shell("\"$LOOPSCOPE\" report run --format html").stdout;
    assert!(page.contains("an installed library, so its loops get no findings"), "{}", done.stderr);
}
