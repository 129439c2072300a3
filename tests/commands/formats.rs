//! What reaches a terminal, a script and a spreadsheet.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::stored_runs::STORED;
use crate::support::{Bench, Done, LOOPSCOPE};

#[test]
fn text_fits_any_width_and_has_no_colour_in_a_pipe() {
    let bench = Bench::new();
    for width in [40, 60, 80, 200] {
        for options in ["", "--all", "--columns oneview", "--columns all --sort imbalance"] {
            let text =
                bench.shell(&format!("COLUMNS={width} \"$LOOPSCOPE\" report '{STORED}/1-x86-64' {options}")).stdout;
            let too_long = text.lines().find(|line| line.chars().count() > width);
            assert!(
                too_long.is_none() && !text.contains('\x1b') && text.contains("energy"),
                "{width} {options}\n{text}"
            );
        }
    }
}

#[test]
fn the_text_report_reads_as_it_should() {
    let bench = Bench::new();
    let report =
        |options: &str| bench.shell(&format!("COLUMNS=100 \"$LOOPSCOPE\" report '{STORED}/1-x86-64' {options}")).stdout;
    insta::assert_snapshot!("text", report("--top 4"));
    insta::assert_snapshot!(
        "oneview",
        report("--top 2 --columns oneview").split_once("Functions and loops").unwrap().1
    );
}

#[test]
fn the_csv_has_the_rows_and_figures_of_the_json() {
    let bench = Bench::new();
    bench.shell(&format!("\"$LOOPSCOPE\" report '{STORED}/1-x86-64' -o run.csv"));
    let run = bench.report(&format!("'{STORED}/1-x86-64'"));
    let mut reader = csv::Reader::from_path(bench.path("run.csv")).unwrap();
    let rows: Vec<std::collections::BTreeMap<String, String>> = reader.deserialize().map(Result::unwrap).collect();
    let functions: Vec<_> = rows.iter().filter(|row| row["kind"] == "function").collect();
    assert_eq!(functions.len(), run.list("functions").len());
    for (row, function) in functions.into_iter().zip(run.list("functions")) {
        assert_eq!(row["function"], function["name"]);
        for key in ["wall_s", "coverage_pct", "imbalance", "threads", "gflops"] {
            assert_eq!(row[key].parse().ok(), function[key].as_f64(), "{key}");
        }
    }
    assert_eq!((rows[1]["kind"].as_str(), &rows[2]["parent_id"]), ("loop", &rows[1]["id"]));
}

#[test]
fn hostile_text_stays_text_in_every_format() {
    let bench = Bench::new();
    let source = b"\xef\xbb\xbfvolatile long sink;\r\nvoid f(void) __asm__(\"\\\"=cmd<script>\\\"\");\r\n\
        void f(void) { for (long i = 0; i < 200000000; i++) sink = i; /* </script> \x1b[2J \xff */ }\r\n\
        int main(void) { f(); }\r\n";
    let name = OsStr::from_bytes(b"=a 'b\" <img src=x>\x1b[31m\xff");
    std::fs::write(bench.path("odd.c"), source).unwrap();
    bench.shell("cc -g -O1 -fno-inline odd.c -o odd");
    std::fs::rename(bench.path("odd"), bench.path(name)).unwrap();
    let done: Done = bench
        .command(LOOPSCOPE)
        .args(["run", "-o", "run", "--"])
        .arg(bench.path(name))
        .arg(name)
        .output()
        .unwrap()
        .into();
    assert!(done.status == 0 && done.stderr.contains(r"\u{1b}[31m") && !done.stderr.contains('\x1b'), "{done:?}");

    let report = |format: &str| bench.shell(&format!("COLUMNS=200 \"$LOOPSCOPE\" report run --format {format}")).stdout;
    let (text, csv, page) = (report("text"), report("csv"), report("html"));
    assert!(text.contains(r"</script> \u{1b}[2J") && !text.contains('\x1b'), "{text}");
    assert!(csv.contains("function,'=cmd<script>,\"'=a 'b") && !csv.contains('\x1b'), "{csv}");
    assert!(!page.contains("<img src=x") && !page.contains("=cmd<script>") && page.contains("sink = i;"));
    assert_eq!(bench.report("run").function("=cmd<script>")["module"], *name.to_string_lossy());
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let done = Bench::new()
        .shell("{ \"$LOOPSCOPE\" report $PROGRAMS/../stored/1-x86-64 --format html; echo $? >&2; } | head -c1");
    assert_eq!((done.stdout.as_str(), done.stderr.as_str()), ("<", "0\n"));
}

#[test]
fn loops_shows_a_binary_in_each_format() {
    let bench = Bench::new();
    bench.shell("cc -g -O2 -pthread $PROGRAMS/shares.c -o shares");
    let loops = |options: &str| bench.try_shell(&format!("\"$LOOPSCOPE\" loops {options}"));
    let text = loops("shares --function '^heavy$'").stdout;
    assert!(text.contains("1 function, 1 loop") && text.contains("Loop 1 - shares.c:11"), "{text}");
    assert_eq!(loops("shares --function heavy --format csv").stdout.lines().count(), 3);
    let json: serde_json::Value = serde_json::from_str(&loops("shares --function heavy --format json").stdout).unwrap();
    assert!(json["kind"] == "loops" && json["functions"][0]["loops"][0]["level"] == "single", "{json}");
    loops("shares --function nothing").assert_refused(1, "no function of shares matches nothing");
    loops("shares -o shares").assert_refused(1, "the binary itself");
    loops(".").assert_refused(1, "not a file");
}

#[test]
fn a_bad_option_is_named_before_anything_runs() {
    let bench = Bench::new();
    for (options, cause) in [
        ("--rate 0", "--rate"),
        ("--rate 1000000", "20000"),
        ("--waiting '('", "--waiting"),
        ("--category Solver", "NAME=PATTERN"),
        ("--source-map /old", "OLD=NEW"),
        ("--debug-dir missing", "no such folder"),
    ] {
        bench.try_shell(&format!("\"$LOOPSCOPE\" run {options} -- touch ran")).assert_refused(2, cause);
    }
    bench.try_shell("\"$LOOPSCOPE\" report run --columns speed").assert_refused(2, "wall_s");
    assert_eq!(bench.shell("ls").stdout, "");
}
