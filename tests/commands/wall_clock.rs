//! Time that is not a native loop on a CPU: waits, page faults, Python and code from a JIT compiler.

use serde_json::Value;

use crate::support::{Bench, assert_at, hottest_loop, marked_line};

fn built() -> Bench {
    let bench = Bench::new();
    bench.shell("cc -g -O2 -pthread $PROGRAMS/waits.c -o waits");
    bench
}

fn sum<'a>(rows: impl IntoIterator<Item = &'a Value>, key: &str) -> f64 {
    rows.into_iter().map(|row| row[key].as_f64().unwrap()).sum()
}

#[test]
fn a_wait_has_its_line_and_costs_wall_time_only_while_no_thread_runs() {
    let bench = built();
    for sampler in ["", "--sampler ptrace"] {
        let (run, done) = bench.profile(&format!("{sampler} -- ./waits"));
        let waits = run.list("waits");
        let at = |mark: &str, kind: &str, key: &str| {
            let line = marked_line("waits.c", mark);
            sum(waits.iter().filter(|wait| wait["line"] == line && wait["kind"] == kind), key)
        };
        for (mark, kind) in [("sleep", "sleep"), ("read", "io")] {
            assert!((at(mark, kind, "blocked_s") / done.truth(mark) - 1.0).abs() < 0.5, "{mark}: {waits:?}");
        }
        assert!(at("sleep", "sleep", "wall_s") > 0.25 && at("read", "io", "wall_s") < 0.1, "{waits:?}");
        assert!(at("lock", "lock", "blocked_s") > 0.5 && at("lock", "lock", "wall_s") < 0.1, "{waits:?}");
        assert!((sum(waits, "wall_s") - run.number("idle_s")).abs() < 1e-3, "{waits:?}");
        let parts = run.0["wall_clock"].as_object().unwrap().values().map(|part| part.as_f64().unwrap());
        assert!((parts.sum::<f64>() / run.number("wall_s") - 1.0).abs() < 0.01, "{}", run.0["wall_clock"]);
        assert_eq!(run.findings("blocked")[0]["first_line"], marked_line("waits.c", "sleep"));
    }
    let compared =
        bench.shell("\"$LOOPSCOPE\" run -o other -- true 2>/dev/null; \"$LOOPSCOPE\" compare other run").stdout;
    assert!(compared.lines().any(|line| line.contains("0.000") && line.contains("waits, sleep: usleep")), "{compared}");
}

#[test]
fn page_faults_go_to_the_loop_that_touches_the_pages() {
    let (run, done) = built().profile("-- ./waits faults");
    assert!((run.of("touch", "page_faults") / done.truth("faults") - 1.0).abs() < 0.3, "{}", run.function("touch"));
    let finding = run.findings("page-faults")[0];
    assert!(
        finding["function"] == run.function("touch")["name"] && finding["change"].as_str().unwrap().contains("keep"),
        "{finding}"
    );
}

#[test]
fn code_in_a_perf_map_gets_its_name_and_its_loop() {
    let bench = built();
    let named = bench.profile("-- ./waits named").0;
    assert_eq!(named.function("made at run time")["loops"].as_array().unwrap().len(), 1);
    let unnamed = bench.profile("-- ./waits unnamed").0;
    assert_eq!(unnamed.list("functions")[0]["name"], "[anonymous code]");
}

#[test]
fn a_jit_compilers_lines_come_from_its_object_or_its_jitdump() {
    let bench = Bench::new();
    bench.shell("cc -g -O2 -DKERNEL -c $PROGRAMS/jit.c -o kernel.o; cc -O2 $PROGRAMS/jit.c -o jit");
    assert_at(hottest_loop(bench.profile("-- ./jit kernel.o").0.function("mix")), "jit.c", "mix");
    let dumped = bench.profile("-- env FORK=1 ./jit kernel.o dump").0;
    assert_eq!(dumped.list("threads").len(), 2);
    assert!(dumped.of("mix", "coverage_pct") > 80.0, "{}", dumped.function("mix"));
    let found = hottest_loop(dumped.function("mix"));
    assert!(found["file"] == "made.js" && found["first_line"] == 77, "{found}");
}

#[test]
#[ignore = "needs Python 3.10 to 3.14"]
fn a_line_of_python_has_its_own_time_and_its_waits_in_a_child_too() {
    let bench = Bench::new();
    let script = "import os, time
def count():
    end = time.thread_time() + 0.6
    while time.thread_time() < end: sum(i * i for i in range(9999))
if os.fork(): os.wait(); time.sleep(0.4)
else: count()
def call():
    import copy
    many = [[0]] * 2000000
    copy.deepcopy(many)
call()";
    std::fs::write(bench.path("script.py"), script).unwrap();
    let run = bench.profile("-- /usr/bin/python3 script.py").0;
    let rows = run.list("python");
    let at = |line: u32| {
        sum(
            rows.iter().filter(|row| row["line"] == line && row["file"].as_str().unwrap().ends_with("script.py")),
            "wall_s",
        )
    };
    assert!(at(4) > 0.4 && at(5) > 0.2, "{rows:?}");
    assert!(at(10) > 0.05 && run.findings("interpreted").iter().all(|finding| finding["first_line"] == 4), "{rows:?}");
    assert!(!run.findings("interpreted").is_empty());
    assert!(run.findings("compiler-flags").is_empty() && !run.warns("-g"), "{}", run.0["warnings"]);
}
