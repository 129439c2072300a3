//! Threads, children, libraries and other code that comes and goes.

use crate::support::{Bench, assert_about, assert_at, hottest_loop};

#[test]
fn the_demo_finds_its_serial_loop_and_leaves_only_its_run() {
    let bench = Bench::new();
    let done = bench.shell("\"$LOOPSCOPE\" demo; ls -A");
    assert!(done.stdout.ends_with("\nloopscope-demo\n"), "{done:?}");
    assert!(
        done.stderr.contains("sum += now[row][col]") && done.stderr.contains("loopscope-demo/report.html"),
        "{done:?}"
    );
    let run = bench.report("loopscope-demo");
    assert!(bench.shell("cat loopscope-demo/report.html").stdout.contains(r#""command":"./demo""#));
    assert_eq!((run.of("energy", "threads"), run.of("diffuse", "threads")), (1.0, 2.0));
    assert!(hottest_loop(run.function("diffuse"))["vectorized_pct"].as_f64().unwrap() > 90.0);
}

#[test]
fn each_threads_time_in_each_loop_is_what_its_own_clock_says() {
    let bench = Bench::new();
    bench.shell("cc -g -O2 -pthread $PROGRAMS/shares.c -o shares");
    let (run, done) = bench.profile("-- ./shares 50");
    for name in ["heavy", "lonely"] {
        assert_at(hottest_loop(run.function(name)), "shares.c", name);
        assert_about(run.of(name, "max_time_s"), done.truth(&format!("{name}.thread0_s")));
    }
    assert_about(run.of("heavy", "cpu_s"), done.truth("heavy.thread0_s") + done.truth("heavy.thread1_s"));
    let sum = |key: &str| run.list("functions").iter().map(|function| function[key].as_f64().unwrap()).sum::<f64>();
    assert!((sum("coverage_pct") - 100.0).abs() < 0.01);
    assert!((sum("wall_s") + run.number("idle_s") - run.number("wall_s")).abs() < 0.001);
    assert!(run.number("idle_s") > 0.29, "the program sleeps for 0.3 s");
    assert!(run.function("heavy")["flops"].is_null());
}

#[test]
fn the_work_is_found_behind_wrappers_forks_and_execs() {
    let bench = Bench::with_processes();
    for command in [
        "sh -c './processes spin 0.2; true'",
        "sh -c 'exec ./processes spin 0.2'",
        "./processes fork",
        "./processes main-exits",
        "./processes thread-execs",
    ] {
        let (run, _) = bench.profile(&format!("-- {command}"));
        assert_eq!(run.function("spin")["module"], "processes", "{command}");
        assert_about(run.of("spin", "cpu_s"), 0.2);
        assert!(run.function("spin")["categories"]["Exe"] == 100.0 && !run.warns("left"), "{command}");
    }
}

#[test]
fn libraries_that_take_turns_at_one_address_each_get_their_own_time() {
    let bench = Bench::with_processes();
    bench.shell("for n in one two; do cc -g -O2 -shared -fPIC -DPLUGIN=$n $PROGRAMS/processes.c -o lib$n.so; done");
    let (run, _) = bench.profile("-- ./processes plugins ./libone.so ./libtwo.so");
    assert_about(run.of("one", "cpu_s"), 0.1);
    assert_about(run.of("two", "cpu_s"), 0.2);
    assert_eq!(run.function("two")["module"], "libtwo.so");
    assert!(run.0["categories"]["libtwo.so"].as_f64().unwrap() > 50.0 && run.number("user_code_pct") > 85.0);

    let regrouped = bench.report("run --category 'Plugins=^lib(one|two)'");
    assert!(regrouped.0["categories"]["Plugins"].as_f64().unwrap() > 85.0);
}

#[test]
fn a_gpu_runtime_gets_a_note() {
    let bench = Bench::with_processes();
    bench.shell("cc -O2 -shared -fPIC -DPLUGIN=launch $PROGRAMS/processes.c -o libcudart.so.12");
    assert!(bench.profile("-- ./processes plugins ./libcudart.so.12").0.warns("time on a GPU is not measured"));
}

#[test]
fn threads_too_short_to_sample_keep_their_time() {
    let (run, done) = Bench::with_processes().profile("-- ./processes threads 1000");
    assert_eq!(run.list("threads").len(), 1001);
    assert_about(run.number("cpu_s"), done.truth("cpu_s"));
    assert!(run.of("[unsampled]", "coverage_pct") > 20.0 && run.warns("--rate"));
}

#[test]
fn a_run_of_a_few_samples_says_so() {
    assert!(Bench::with_processes().profile("-- ./processes spin 0.005").0.warns("Too few samples"));
    assert!(Bench::new().profile("-- true").0.warns("Too few samples"));
}

#[test]
fn code_without_a_file_has_a_named_row() {
    let bench = Bench::with_processes();
    assert!(bench.profile("-- ./processes jit").0.of("[anonymous code]", "coverage_pct") > 80.0);
    let (run, _) = bench.profile("-- ./processes clock");
    assert!(
        run.list("functions").iter().any(|function| function["module"] == "[vdso]" && function["address"].is_u64())
    );
}

#[test]
fn a_spin_loop_of_the_users_own_is_waiting() {
    let bench = Bench::with_processes();
    let (run, _) = bench.profile("-- ./processes spin-wait");
    assert_eq!(hottest_loop(run.function("wait_for_release"))["spins"], true);
    assert!((run.number("waiting_pct") - run.of("wait_for_release", "coverage_pct")).abs() < 15.0);
    assert!(bench.report("run --waiting '^spin$'").number("waiting_pct") > 80.0);
}

#[test]
fn a_process_that_outlives_the_program_is_mentioned() {
    assert!(Bench::new().profile("-- sh -c 'sleep 2 >/dev/null 2>&1 &'").0.warns("left processes running"));
}

#[test]
fn streams_and_exit_statuses_are_the_programs() {
    let bench = Bench::new();
    let done = bench.try_shell("echo through | \"$LOOPSCOPE\" run -- sh -c 'cat; exit 3'");
    assert_eq!((done.status, done.stdout.as_str()), (3, "through\n"));
    assert_eq!(bench.report("loopscope-sh").0["exit_code"], 3);
    bench.try_shell("\"$LOOPSCOPE\" run -- no-such-program").assert_refused(127, "cannot run no-such-program");
    bench.try_shell("touch plain; \"$LOOPSCOPE\" run -- ./plain").assert_refused(126, "Permission denied");
    bench.try_shell("\"$LOOPSCOPE\" run -- plain").assert_refused(127, "try ./plain");
    let for_riscv = r"cp /bin/true foreign; printf '\363' | dd of=foreign bs=1 seek=18 conv=notrunc";
    bench
        .try_shell(&format!("{for_riscv}; \"$LOOPSCOPE\" run -- ./foreign"))
        .assert_refused(126, "another architecture");
    assert_eq!(bench.shell("ls").stdout, "foreign\nloopscope-sh\nplain\n");
}

#[test]
fn the_program_inherits_nothing_of_ours() {
    let bench = Bench::new();
    let show = "sh -c 'ls /proc/$$/fd; ulimit -n; exec grep -E \"^(Sig(Blk|Ign)|Cpus_allowed)\" /proc/self/status'";
    let under = |prefix: &str| bench.shell(&format!("trap '' HUP PIPE; ulimit -Sn 100; {prefix} {show}")).stdout;
    assert_eq!(under("\"$LOOPSCOPE\" run --"), under(""));
}

#[test]
fn the_switches_of_threads_that_yield_to_each_other_are_waiting() {
    let bench = Bench::with_processes();
    let (run, _) = bench.profile("-- taskset -c $(taskset -cp $$ | grep -o '[0-9]*$') ./processes yields");
    let waiting_s: f64 = run.list("threads").iter().map(|thread| thread["waiting_s"].as_f64().unwrap()).sum();
    // On a busy machine they hardly run, and starting them is much of their time.
    assert!(waiting_s > 0.8 * run.number("cpu_s") - 0.05, "{} {}", run.0["threads"], run.0["categories"]);
}

#[test]
fn threads_that_switch_too_often_to_record_it_keep_their_times() {
    let bench = Bench::new();
    bench.shell("cc -O2 -pthread $PROGRAMS/handoff.c -o handoff");
    let (run, done) = bench.profile("-- ./handoff");
    for thread in run.list("threads") {
        let name = if thread["tid"] == thread["pid"] { "main" } else { "answer" };
        assert_about(thread["time_s"].as_f64().unwrap(), done.truth(name));
    }
    assert_eq!(run.list("threads").len(), 2);
}

#[test]
fn brief_threads_keep_their_times_beside_threads_that_switch_too_often() {
    let bench = Bench::new();
    bench.shell("cc -O2 -pthread $PROGRAMS/handoff.c -o handoff");
    let (run, done) = bench.profile("-- ./handoff briefs");
    let mut times_s: Vec<f64> = run.list("threads").iter().map(|thread| thread["time_s"].as_f64().unwrap()).collect();
    times_s.sort_by(f64::total_cmp);
    let (briefs_s, truth_s) = (times_s[..times_s.len() - 2].iter().sum::<f64>(), done.truth("briefs"));
    assert!(briefs_s > 0.6 * truth_s && briefs_s < 1.5 * truth_s, "{briefs_s} for {truth_s}");
}
