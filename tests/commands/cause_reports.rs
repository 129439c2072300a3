//! A traced run's causes, arrays and dependences in each format, from the stored runs of `causes.c`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::stored_runs::STORED;
use crate::support::{Bench, hottest_loop};

const RUNS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/web/tests/runs");

/// Without `llvm-mca`, whose models differ by version.
fn output(bench: &Bench, words: &str) -> String {
    bench.shell(&format!("cd '{RUNS}'; LOOPSCOPE_MCA= COLUMNS=80 \"$LOOPSCOPE\" {words}")).stdout
}

fn rows(csv: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn the_text_gives_each_hot_loop_s_cause_cycles_arrays_and_dependences_in_80_columns() {
    let text = output(&Bench::new(), "report causes --all");
    assert!(text.lines().all(|line| line.chars().count() <= 80) && !text.contains("is unexplained"), "{text}");
    let below = |title: &str| text.lines().skip_while(|line| !line.ends_with(title)).nth(1).unwrap().trim();
    assert_eq!(below("causes.c:36 - toss_random"), "mispredicted branches");
    assert_eq!(below("causes.c:31 - chase_near"), "dependency chain, at its limit");

    let analysis = |line: u32| {
        let mut all = text.split("\n\n").filter(|part| part.starts_with("Analysis of"));
        let part = all.find(|part| part.lines().next().unwrap().ends_with(&format!(":{line}"))).unwrap();
        Vec::from_iter(part.split_whitespace()).join(" ")
    };
    for (line, words) in [
        (36, "an iteration: mispredicted branches ~"),
        (26, "irregular ~537 MB ~6 % ~1.00 ~1.00 the array allocated at causes.c:79"),
        (71, "line 71 reads what it wrote 3 iterations earlier in wave; that forbids vectors"),
        (51, "Dependences through memory, none seen in "),
    ] {
        assert!(analysis(line).contains(words), "{}", analysis(line));
    }
}

#[test]
fn a_run_without_a_trace_points_to_explain_if_much_is_unexplained() {
    let bench = Bench::new();
    let text = output(&bench, "report stripped");
    assert!(text.lines().last().unwrap().contains("--explain") && !text.contains("--count counts"), "{text}");
    // Its hot loops have findings.
    let text = output(&bench, "report wave-O1");
    assert!(text.contains("--count counts them") && !text.contains("is unexplained"), "{text}");
    let text = output(&bench, &format!("report '{STORED}/1-counted'"));
    assert!(text.contains("Cause  ") && !text.contains("Dependences") && !text.contains("Footprint"), "{text}");
}

#[test]
fn the_csv_has_a_loop_s_cause_footprint_and_dependence_distance() {
    let bench = Bench::new();
    let csv = output(&bench, "report causes --format csv");
    assert!(csv.lines().next().unwrap().contains(",cause,footprint_bytes,dependence_distance"));
    let rows = rows(&csv);
    let cell = |kind: &str, function: &str, key: &str| {
        rows.iter().find(|row| row["kind"] == kind && row["function"] == function).unwrap()[key].as_str()
    };
    assert_eq!([cell("loop", "toss_random", "cause"), cell("function", "toss_random", "cause")], ["branches", ""]);
    let distances = ["shift_overlapping", "toss_sorted"].map(|name| cell("loop", name, "dependence_distance"));
    assert_eq!(distances, ["3", "0"]);
    assert_eq!(cell("loop", "chase_near", "footprint_bytes"), "8192");
}

#[test]
fn a_traced_loop_in_the_first_cache_is_not_held_against_memory() {
    let run = Bench::new().report(&format!("'{RUNS}/causes'"));
    let found = hottest_loop(run.function("shift_overlapping"));
    let first_cache = run.0["hosts"][0]["peaks"]["measured"][0]["bandwidths"][0]["gb_s"].as_f64().unwrap();
    let [gflops, intensity, pct] = ["gflops", "intensity", "roof_pct"].map(|key| found[key].as_f64().unwrap());
    assert!((pct - 100.0 * gflops / intensity / first_cache).abs() < 0.01, "{found}");
}

#[test]
fn a_comparison_says_that_a_cause_changed() {
    let bench = Bench::new();
    let compare = |format: &str| output(&bench, &format!("compare causes causes-sorted --format {format}"));
    assert!(compare("text").contains("B: mispredicted branches → computation"), "{}", compare("text"));
    let json: Value = serde_json::from_str(&compare("json")).unwrap();
    let causes = |function: &str, run: usize| {
        let row = json["loops"].as_array().unwrap().iter().find(|row| row["function"] == function).unwrap();
        ["former_cause", "cause"].map(|key| row["runs"][run][key].as_str())
    };
    assert_eq!(causes("toss_random", 0), [None, Some("branches")]);
    assert_eq!(causes("toss_random", 1), [Some("branches"), Some("compute")]);
    assert_eq!(causes("chase_near", 1), [None, Some("dependency-chain")]);
    let is_change = |row: &BTreeMap<String, String>| row["former_cause"] == "branches" && row["cause"] == "compute";
    assert!(rows(&compare("csv")).iter().any(|row| row["function"] == "toss_random" && is_change(row)));
}

#[test]
#[ignore = "needs python3-openpyxl"]
fn the_workbook_has_a_sheet_of_arrays() {
    let bench = Bench::new();
    let read = "import openpyxl, json; print(json.dumps(list(openpyxl.load_workbook('a.xlsx')['Arrays'].values)))";
    let done = bench.shell(&format!("\"$LOOPSCOPE\" report '{RUNS}/causes' -o a.xlsx; /usr/bin/python3 -c \"{read}\""));
    let rows: Vec<Vec<Value>> = serde_json::from_str(&done.stdout).unwrap();
    let wave = rows.iter().find(|row| row[0] == "shift_overlapping").unwrap();
    assert!(wave[2] == "wave" && rows[0][6] == "stride_bytes" && wave[6] == 4, "{wave:?}");
}
