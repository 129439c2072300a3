//! The rules that judge a loop by its instructions.

use crate::pairs::COMPILERS;
use crate::support::Bench;

#[test]
#[ignore = "needs clang"]
fn ailments_are_named_and_their_cures_left_alone() {
    let bench = Bench::new();
    for compiler in COMPILERS {
        bench.shell(&format!("{compiler} -g -O3 -march=native $PROGRAMS/ailments.c -o ailments"));
        let (run, _) = bench.profile("./ailments 0.2");
        for rule in ["dependency-chain", "indirect-access", "expensive-math", "call-in-loop"] {
            run.assert_marked_pair(rule, "ailments.c");
        }
    }
}

#[test]
fn a_scalar_loop_is_named_until_it_is_vectorised() {
    let bench = Bench::new();
    bench.shell("for level in 1 3; do cc -g -O$level $PROGRAMS/wave.c -o wave$level -lm; done");
    bench.assert_pair("not-vectorized", "./wave1 201 1500 ftz", "./wave3 201 1500 ftz");
}
