//! `--delay`, `--from` and `--to`.

use crate::stored_runs::STORED;
use crate::support::Bench;

#[test]
fn a_delay_leaves_the_start_out_of_reports_but_not_out_of_the_run() {
    let bench = Bench::new();
    bench.shell("cc -g -O2 -pthread $PROGRAMS/shares.c -o shares");
    let (run, done) = bench.profile("--delay 300ms -- sh -c 'sleep 0.4; exec ./shares 5'");
    let whole = bench.report("run --from 0");
    assert!(done.stderr.contains("from 0.300 s to"), "{done:?}");
    assert!((run.number("wall_s") + 0.3 - whole.number("wall_s")).abs() < 1e-5);
    assert_eq!((run.number("from_s"), run.number("whole_s")), (0.3, whole.number("whole_s")));
    assert_eq!(run.of("heavy", "samples"), whole.of("heavy", "samples"));
    assert!(bench.profile("--delay 1h -- ./shares 1").0.warns("The whole run is shown"));
}

#[test]
fn a_range_outside_the_run_is_refused() {
    let bench = Bench::new();
    let report = |flags: &str| bench.try_shell(&format!("\"$LOOPSCOPE\" report '{STORED}/1-x86-64' {flags}"));
    report("--from 100").assert_refused(1, "holds nothing of the run, which lasted");
    report("--from 0.2 --to 0.1").assert_refused(1, "holds nothing of the run");
    bench.try_shell("\"$LOOPSCOPE\" run --from 2 --to 1 -- true").assert_refused(125, "--to must be later");
    report("--to=-1").assert_refused(2, "expected seconds");
    report("--from nan").assert_refused(2, "expected seconds");
}

#[test]
fn the_counts_of_two_halves_add_up_and_are_not_exact() {
    let report = |flags: &str| Bench::new().report(&format!("'{STORED}/1-counted' {flags}"));
    let whole = report("");
    let halves = ["--to", "--from"].map(|flag| report(&format!("{flag} {}", whole.number("wall_s") / 2.0)));
    let [first, second] = halves.each_ref().map(|half| half.of("step_velocity", "flops"));
    assert!(first > 0.0 && second > 0.0 && (first + second - whole.of("step_velocity", "flops")).abs() <= 4.0);
    assert!(whole.0["partial"] == false && halves.iter().all(|half| half.function("step_velocity")["partial"] == true));
}
