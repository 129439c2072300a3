//! Call stacks, held against a program that knows its own call shares.

use serde_json::Value;

use crate::machines::as_ordinary_user;
use crate::support::{Bench, Run, assert_about, assert_at, marked_line};

pub const BUILD: &str = "-g -O2 -fomit-frame-pointer -pthread $PROGRAMS/calls.c -o calls";

#[track_caller]
fn caller<'a>(run: &'a Run, name: &str) -> &'a Value {
    let mut all = run.list("functions").iter().chain(run.list("calling_functions"));
    all.find(|function| function["name"] == name).unwrap_or_else(|| panic!("no {name}"))
}

fn with_callees(row: &Value) -> f64 {
    row["cpu_with_callees_s"].as_f64().unwrap()
}

#[test]
fn each_caller_gets_the_time_that_it_measured() {
    hold_callers("--stack-rate 500", 0.01);
}

#[test]
fn so_it_does_under_ptrace() {
    // On a busy machine a round of stops comes late, and then one sample stands for several.
    hold_callers("--sampler ptrace --rate 10000", 0.05);
}

fn hold_callers(options: &str, slack_s: f64) {
    let assert_about = |got: f64, truth: f64| {
        assert!((got - truth).abs() <= 0.25 * truth + slack_s, "{got} is not about {truth}");
    };
    let bench = Bench::new();
    bench.shell(&format!("cc {BUILD}"));
    let (run, done) = bench.profile(&format!("{options} -- ./calls"));
    let ways = ["light", "heavy", "recursive", "realigned", "signalled", "clocks", "last"];
    for name in ways.into_iter().chain(["threaded"]) {
        assert_about(with_callees(caller(&run, name)), done.truth(name));
    }
    assert_about(with_callees(caller(&run, "main")), ways.map(|name| done.truth(name)).iter().sum());
    assert_about(run.number("unknown_callers_pct") / 100.0 * run.number("cpu_s"), done.truth("huge"));

    let heavy = caller(&run, "heavy");
    assert_at(&heavy["loops"][0], "calls.c", "rounds");
    assert_about(with_callees(&heavy["loops"][0]), done.truth("heavy"));
    let callers = run.function("work")["callers"].as_array().unwrap();
    assert!(callers[0]["function"] == "heavy" && callers[0]["line"] == marked_line("calls.c", "heavy"), "{callers:?}");
    assert!(run.list("functions").iter().all(|function| function["cpu_s"].as_f64() > Some(0.0)));
    for function in run.list("functions").iter().filter(|function| !function["cpu_with_callees_s"].is_null()) {
        assert!(with_callees(function) >= function["cpu_s"].as_f64().unwrap(), "{function}");
    }
    let text = bench.shell("\"$LOOPSCOPE\" report run").stdout;
    assert!(text.contains("Time with callees") && text.contains("from heavy"), "{text}");
}

#[test]
fn a_static_program_is_unwound_and_only_what_ran_itself_is_counted() {
    let bench = Bench::new();
    bench.shell(&format!("cc -static {BUILD}"));
    let (run, done) = bench.profile("--count --stack-rate 1000 -- ./calls 200000");
    assert_about(with_callees(caller(&run, "heavy")), done.truth("heavy"));
    assert!(run.of("work", "flops") > 0.0 && run.list("calling_functions").iter().all(|own| own["flops"].is_null()));
    assert!(bench.shell("\"$LOOPSCOPE\" report run --format folded").stdout.contains("main;heavy;work "));
}

#[test]
fn without_stacks_or_with_too_few_the_figures_are_absent() {
    let bench = Bench::with_processes();
    let (run, _) = bench.profile("--stack-rate 0 -- ./processes spin 0.1");
    assert!(run.0["stacks"] == 0 && run.0["mpi_calls"].is_null() && run.function("spin").get("callers").is_none());
    assert!(run.0["stacks_note"].as_str().unwrap().contains("--stack-rate"));
    let (run, _) = bench.profile("--stack-rate 20 -- ./processes spin 0.2");
    assert!(run.number("stacks") > 0.0 && run.function("spin")["cpu_with_callees_s"].is_null());
}

#[test]
fn without_locked_memory_to_spare_the_samples_are_all_there() {
    let bench = Bench::with_processes();
    as_ordinary_user(&bench, "ulimit -l 64; ./loopscope run -o run -- ./processes spin 0.2");
    let run = bench.report("run");
    assert_about(run.of("spin", "cpu_s"), 0.2);
    // The allowance is shared with the user's other recorders.
    assert!(run.number("stacks") > 0.0 || run.0["stacks_note"].as_str().unwrap().contains("ulimit -l"));
}

#[test]
#[ignore = "needs Open MPI"]
fn an_mpi_call_has_its_line_and_the_memcpy_that_it_called() {
    let bench = Bench::new();
    bench.shell("mpicc -g -O2 $PROGRAMS/mpi_calls.c -o app");
    let (run, _) = bench.profile("--stack-rate 500 -- mpirun --allow-run-as-root --oversubscribe -n 2 ./app");
    let call = run.list("mpi_calls").iter().find(|call| call["call"] == "MPI_Allgather").unwrap();
    assert!(call["function"] == "main" && call["line"] == marked_line("mpi_calls.c", "gather"), "{call}");
    assert_about(call["cpu_s"].as_f64().unwrap(), 0.8);
    let copies = run.list("functions").iter().find(|own| own["module"] == "libc.so.6").unwrap();
    assert_about(copies["categories"]["MPI"].as_f64().unwrap(), 100.0 * 0.4 / 0.6);
}
