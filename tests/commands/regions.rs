//! The phases that a program marks.

use serde_json::Value;

use crate::mpi::without_mpi;
use crate::support::{Bench, Run, assert_about};

fn built() -> Bench {
    let bench = without_mpi();
    bench.shell("\"$LOOPSCOPE\" markers c >loopscope.h; cc -g -O2 -I. $PROGRAMS/phases.c -o phases");
    bench
}

fn region<'a>(run: &'a Run, name: &str) -> &'a Value {
    run.list("regions").iter().find(|region| region["name"] == name).unwrap()
}

fn entries(run: &Run) -> Vec<(&str, u64)> {
    let all = run.list("regions").iter();
    let mut all = Vec::from_iter(all.map(|one| (one["name"].as_str().unwrap(), one["entries"].as_u64().unwrap())));
    all.sort_unstable();
    all
}

#[test]
fn a_region_is_shown_alone_and_matched_in_comparisons() {
    let bench = built();
    let alone = bench.shell("./phases");
    for sampler in ["", "--sampler ptrace"] {
        let (run, done) = bench.profile(&format!("{sampler} -- env -i ./phases"));
        assert_eq!(done.truth("next descriptor"), alone.truth("next descriptor"));
        assert_eq!(entries(&run), [("never ended", 1), ("pause", 10), ("the solver", 10)]);
        let solving_s = region(&run, "the solver")["wall_s"].as_f64().unwrap();
        assert_about(solving_s, done.truth("solving"));

        let solver = bench.report("run --region 'the solver'");
        assert!((solver.number("wall_s") - solving_s).abs() < 1e-4 && solver.0["region"] == "the solver");
        assert!(solver.of("solve", "coverage_pct") > 70.0, "{:?}", solver.list("functions"));
        assert_eq!(entries(&solver), [("never ended", 1), ("the solver", 10)]);
        let pause = bench.report("run --region pause");
        assert!(pause.number("idle_s") > 0.7 * pause.number("wall_s"), "{}", pause.0["wall_clock"]);
        assert!(solver.findings("blocked").is_empty(), "{:?}", solver.list("waits"));
    }
    let report = |words: &str| bench.try_shell(&format!("\"$LOOPSCOPE\" report run {words}"));
    report("--region solver").assert_refused(1, r#"no region "solver"; it has "never ended", "pause", "the solver""#);
    report("--region pause --to 10ms").assert_refused(1, "holds nothing of the region");

    let other = bench.profile("--region pause -- true").0;
    assert!(other.warns("The whole run is shown, because the run has no region") && other.0["region"].is_null());
    bench.shell("\"$LOOPSCOPE\" run -o marked -- ./phases; \"$LOOPSCOPE\" run -o plain -- true");
    let compared = bench.shell("\"$LOOPSCOPE\" compare marked plain --format json").stdout;
    let compared = Run(serde_json::from_str(&compared).unwrap());
    let times = &region(&compared, "pause")["wall_s"];
    assert!(times[0].as_f64().unwrap() >= 0.2 && times[1].is_null(), "{times}");
}

#[test]
fn ranks_mark_their_regions_and_a_counting_run_adds_none() {
    let run = built().profile("--count -- ./mpirun -n 2 ./phases").0;
    assert_eq!(entries(&run), [("never ended", 2), ("pause", 20), ("the solver", 20)]);
}

#[test]
#[ignore = "needs g++, gfortran and python3"]
fn every_language_marks_regions_and_runs_without_loopscope() {
    let bench = built();
    let script = r#"
"$LOOPSCOPE" markers fortran >loopscope.f90; "$LOOPSCOPE" markers python >loopscope.py
printf '#include <stdio.h>\n#include "loopscope.h"\nint main(void) { loopscope_begin("C"); return 0; }\n' >strict.c
printf '#include "loopscope.h"\nint main() { loopscope_region region("C++\\nend"); }\n' >scoped.cpp
printf 'use loopscope\ncall loopscope_begin("Fortran  ")\ncall loopscope_end("Fortran")\nend\n' >main.f90
printf 'import loopscope\n@loopscope.region("Python é")\ndef f(): pass\nf(); f(); loopscope.end(7)\n' >main.py
cc -O2 -std=c99 -pedantic -Wall -Wextra -Werror strict.c -o strict
g++ -O2 -std=c++11 -pedantic -Wall -Wextra -Werror scoped.cpp -o scoped
gfortran -O2 -std=f2008 -Wall -Wextra -Werror loopscope.f90 main.f90 -o fortran
echo './strict && ./scoped && ./fortran && /usr/bin/python3 main.py' >all; sh all"#;
    let alone = bench.shell(script);
    assert_eq!(alone.stdout + &alone.stderr, "");
    assert_eq!(entries(&bench.profile("-- sh all").0), [("C", 1), ("C++", 1), ("Fortran", 1), ("Python é", 2)]);
}
