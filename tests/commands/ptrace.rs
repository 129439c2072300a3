//! The ptrace sampler, as an ordinary user gets it on a machine that refuses perf events.

use crate::machines::as_ordinary_user;
use crate::support::{Bench, Done, Run, assert_about, assert_at, hottest_loop};

fn bench_with(program: &str) -> Bench {
    let bench = Bench::new();
    bench.shell(&format!(
        "cc $PROGRAMS/../tools/deny_perf.c -o deny; cp $PROGRAMS/{program}.c $PROGRAMS/truth.h .
         cc -g -O2 -pthread {program}.c -o {program} -ldl"
    ));
    bench
}

/// The rate is high, so that a short run has many stops to be broken by.
fn profile(bench: &Bench, command: &str) -> (Run, Done) {
    let done = as_ordinary_user(bench, &format!("./deny ./loopscope run -o run --replace --rate 20000 -- {command}"));
    assert_eq!(done.status, 0, "{command}: {done:?}");
    let run = bench.report("run");
    assert_eq!(run.0["sampler"], "ptrace");
    (run, done)
}

#[test]
fn it_is_chosen_with_one_line_of_advice_and_agrees_with_the_threads_clocks() {
    let (run, done) = profile(&bench_with("shares"), "./shares 30");
    assert_eq!(done.stderr.lines().filter(|line| line.contains("refuses perf events")).count(), 1, "{done:?}");
    assert_at(hottest_loop(run.function("heavy")), "shares.c", "heavy");
    assert_about(run.of("heavy", "max_time_s"), done.truth("heavy.thread0_s"));
    assert_about(run.of("heavy", "cpu_s"), done.truth("heavy.thread0_s") + done.truth("heavy.thread1_s"));
    assert!(run.number("reached_rate_hz") < 20_000.0 && done.stderr.contains("by ptrace at"), "{done:?}");
    assert!(run.number("idle_s") > 0.25, "the program sleeps for 0.3 s");
}

#[test]
fn it_follows_forks_execs_libraries_short_threads_and_the_kernel() {
    let bench = bench_with("processes");
    for command in ["sh -c './processes fork; true'", "./processes main-exits", "./processes thread-execs"] {
        let (run, _) = profile(&bench, command);
        assert_about(run.of("spin", "cpu_s"), 0.2);
        assert!(run.function("spin")["categories"]["Exe"] == 100.0 && !run.warns("left"), "{command}");
    }
    bench.shell("for n in one two; do cc -g -O2 -shared -fPIC -DPLUGIN=$n processes.c -o lib$n.so; done");
    let (run, _) = profile(&bench, "./processes plugins ./libone.so ./libtwo.so");
    assert_about(run.of("one", "cpu_s"), 0.1);
    assert_about(run.of("two", "cpu_s"), 0.2);

    let (run, done) = profile(&bench, "./processes threads 300");
    assert_eq!(run.list("threads").len(), 301);
    assert_about(run.number("cpu_s"), done.truth("cpu_s"));
    assert!(profile(&bench, "./processes faults").0.of("[kernel]", "coverage_pct") > 80.0);
}

#[test]
fn the_time_of_page_faults_is_not_taken_from_the_arithmetic_between_them() {
    let (run, _) = profile(&bench_with("processes"), "./processes turns");
    let callers = run.function("[kernel]")["callers"].as_array().unwrap().iter();
    let from_spin_s: f64 =
        callers.filter(|own| own["function"] == "spin").filter_map(|own| own["cpu_s"].as_f64()).sum();
    assert!(run.of("[kernel]", "cpu_s") > 0.1 && from_spin_s < 0.03, "{}", run.function("[kernel]"));
}

#[test]
fn threads_that_queue_for_a_cpu_are_not_blocked() {
    let bench = Bench::new();
    bench.shell("cc -O2 -fopenmp -I$PROGRAMS $PROGRAMS/../../bench/crowd.c -o crowd");
    let (run, _) = bench.profile("--sampler ptrace -- taskset -c $(taskset -cp $$ | grep -o '[0-9]*$') ./crowd 64");
    let sum = |key: &str| run.list("threads").iter().map(|thread| thread[key].as_f64().unwrap()).sum::<f64>();
    assert!(sum("preempted_s") > sum("blocked_s"), "{} s, {} s", sum("preempted_s"), sum("blocked_s"));
    assert!(sum("preempted_s") + sum("blocked_s") + sum("time_s") < 1.01 * 64.0 * run.number("wall_s"));
}

pub const CASES: [&str; 5] = ["waits", "ignored", "handled", "job-control", "sleeper"];

pub fn assert_undisturbed(done: &Done) {
    let wanted = [("failures", 0), ("result", 0), ("interrupted", 500), ("stopped", 1), ("status", 7)];
    assert!(wanted.iter().all(|&(key, value)| done.truth(key) == f64::from(value)), "{done:?}");
    assert!(done.truth("waited_s") >= 0.1 && done.truth("while_stopped_s") < 0.01, "{done:?}");
    assert!(done.truth("sleeps") < 10.0, "{done:?}");
}

#[test]
fn waits_signals_job_control_and_sleeping_threads_are_as_they_were() {
    let script = format!("sh -c 'for case in {}; do timeout 60 ./undisturbed $case; done'", CASES.join(" "));
    assert_undisturbed(&profile(&bench_with("undisturbed"), &script).1);
}

#[test]
fn statuses_are_the_programs_and_what_outlives_it_is_let_go() {
    let bench = Bench::new();
    let run = |command: &str| bench.try_shell(&format!("\"$LOOPSCOPE\" run --sampler ptrace -- {command}"));
    assert_eq!(run("sh -c 'exit 3'").status, 3);
    run("sh -c 'ulimit -c 0; kill -SEGV $$'").assert_refused(139, "killed by SIGSEGV");
    run("no-such-program").assert_refused(127, "cannot run");
    let survivor = "until grep -q \"TracerPid:.0\" /proc/self/status; do sleep 0.05; done; echo free";
    assert_eq!(run(&format!("sh -c '({survivor}) &'")).stdout, "free\n");
}

#[test]
fn where_ptrace_is_refused_too_both_reasons_are_given_and_nothing_runs() {
    let bench = Bench::new();
    bench.shell(
        "cc $PROGRAMS/../tools/deny_perf.c -o deny
         sed s/SYS_perf_event_open/SYS_ptrace/ $PROGRAMS/../tools/deny_perf.c | cc -xc - -o deny_ptrace",
    );
    let done = bench.try_shell("./deny ./deny_ptrace \"$LOOPSCOPE\" run -o run -- touch ran");
    done.assert_refused(125, "refuses perf events");
    done.assert_refused(125, "ptrace is refused");
    assert_eq!(bench.shell("ls").stdout, "deny\ndeny_ptrace\n");

    let done = bench.shell("COLUMNS=400 ./deny \"$LOOPSCOPE\" doctor");
    let row = |done: &Done, name: &str| done.stdout.lines().find(|line| line.starts_with(name)).unwrap().to_owned();
    assert!(row(&done, "Perf events").contains(" no ") && row(&done, "Perf events").contains("PERFMON"), "{done:?}");
    assert!(row(&done, "ptrace").contains(" yes ") && done.stdout.contains("will sample by ptrace"), "{done:?}");
    let done = bench.try_shell("COLUMNS=400 ./deny ./deny_ptrace \"$LOOPSCOPE\" doctor");
    assert!(
        done.status == 1 && row(&done, "ptrace").contains(" no ") && done.stdout.contains("cannot sample"),
        "{done:?}"
    );
}
