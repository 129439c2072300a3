//! The output folder: nothing of the user's is ever lost.

use crate::support::Bench;

#[test]
fn a_folder_that_exists_is_refused_before_the_program_runs() {
    let bench = Bench::new();
    bench.profile("-- true");
    bench.try_shell("\"$LOOPSCOPE\" run -o run -- touch ran").assert_refused(125, "--replace");
    bench.try_shell("touch file; \"$LOOPSCOPE\" run -o file/run -- touch ran").assert_refused(125, "cannot create");
    assert!(!bench.path("ran").exists());
}

#[test]
fn replace_removes_a_run_and_nothing_else() {
    let bench = Bench::new();
    bench.shell("mkdir thesis; echo mine >thesis/report.html");
    bench.try_shell("\"$LOOPSCOPE\" run -o thesis --replace -- true").assert_refused(125, "not a loopscope run");
    assert_eq!(bench.shell("cat thesis/report.html").stdout, "mine\n");

    bench.profile("--name first -- true");
    bench.shell("echo mine >run/notes.txt");
    assert_eq!(bench.profile("--name second -- true").0.0["name"], "second");
    assert_eq!(bench.shell("cat run/notes.txt").stdout, "mine\n");

    bench.shell("truncate -s 20 run/loopscope.json");
    bench.try_shell("\"$LOOPSCOPE\" run -o run --replace -- true").assert_refused(125, "loopscope.json is damaged");
}

#[test]
fn a_mistyped_program_does_not_cost_the_run_that_it_would_have_replaced() {
    let bench = Bench::new();
    bench.profile("--name kept -- true");
    bench.try_shell("\"$LOOPSCOPE\" run -o run --replace -- ./typo").assert_refused(127, "./typo");
    assert_eq!(bench.report("run").0["name"], "kept");
}

#[test]
fn without_a_folder_each_run_gets_a_new_one() {
    let done = Bench::new().shell("for i in 1 2; do \"$LOOPSCOPE\" run --name '../a b' -- true; done; ls");
    assert_eq!(done.stdout, "loopscope-.._a_b\nloopscope-.._a_b-2\n");
}

#[test]
fn a_full_disk_stops_the_recording_and_not_the_program() {
    let bench = Bench::with_processes();
    let program = "sh -c './processes spin 2; echo finished; exit 4'";
    let done = bench.try_shell(&format!("ulimit -f 16; \"$LOOPSCOPE\" run -o run --rate 5000 -- {program}"));
    done.assert_refused(4, "the recording stopped early");
    assert_eq!(done.stdout, "finished\n");
    assert!(bench.report("run").warns("incomplete"));
}

#[test]
fn what_is_not_a_run_gets_one_clear_message() {
    let bench = Bench::new();
    bench.profile("-- true");
    let report =
        |damage: &str| bench.try_shell(&format!("rm -rf copy; cp -r run copy; {damage}; \"$LOOPSCOPE\" report copy"));
    report("rm -r copy").assert_refused(1, "cannot open copy");
    report("rm copy/loopscope.json").assert_refused(1, "not a loopscope run");
    report("echo '{' >copy/loopscope.json").assert_refused(1, "loopscope.json is damaged");
    report("echo '{\"format\": 99}' >copy/loopscope.json").assert_refused(1, "use a newer one");
    report("echo junk >copy/hosts/0/code.bin").assert_refused(1, "code.bin is damaged");
    report("rm copy/hosts/0/events.bin").assert_refused(1, "events.bin");
    bench.try_shell("\"$LOOPSCOPE\" report run -o run/hosts/0/events.bin").assert_refused(1, "a part of the run");
}
