//! `loopscope tune`, from end to end. The search's own decisions are tested in `src/tune/search/`, on made-up programs.
//! The gains here are severalfold, so that no test depends on the machine's speed.

use serde_json::Value;

use crate::support::Bench;

/// Leaves other compilers out, which would take a search twice as long.
const ONLY_CC: &str = "mkdir bin; for tool in sh bash env cc as ld tar timeout cp rm cat md5sum readlink dirname; do
    ln -s $(command -v $tool) bin; done; tune() { PATH=$OLDPWD/bin \"$LOOPSCOPE\" tune \"$@\"; }";

const LISTING: &str = "{ ls -l --full-time; cksum *; }";

fn statuses(tuning: &Value) -> Vec<&str> {
    tuning["candidates"].as_array().unwrap().iter().map(|tried| tried["status"].as_str().unwrap()).collect()
}

#[test]
fn only_the_file_that_stays_right_gets_fast_math_and_the_project_is_left_as_it_was() {
    let bench = Bench::new();
    let done = bench.shell(&format!(
        r#"{ONLY_CC}; mkdir 'a project'; cd 'a project'; cp $PROGRAMS/tune/spin.h .
        sed 's/NAME/kernel/; s/ROUNDED/1.5/' $PROGRAMS/tune/part.c >kernel.c
        sed 's/NAME/total/; s/ROUNDED/1.5001/' $PROGRAMS/tune/part.c >total.c
        printf '#include <stdio.h>\ndouble kernel(void), total(void);\nint main(void) {{ fprintf(fopen("out.txt", "a"), "%%.9f\\n", kernel() + total()); }}\n' >main.c
        # One compiler is called by its name, and one by its path, with several sources.
        echo "cc -MMD -c main.c && test -e main.d && $(command -v cc) kernel.c total.c main.o -o app" >build
        sh build; rm main.d; echo mine >out.txt; {LISTING} >../before
        tune --build 'sh build' -o '../a tuning' -- ./app
        {LISTING} | diff ../before - >&2"#
    ));
    let tuning = bench.report("'a tuning'").0;
    let changes = tuning["best"]["changes"].as_array().unwrap_or_else(|| panic!("{tuning}"));
    let change = changes.iter().find(|change| change["change"] == "Add -ffast-math to the flags of kernel.c only.");
    assert!(change.is_some() && tuning["kind"] == "tuning" && tuning["finished"] == true, "{tuning}");
    assert!(done.stderr.contains("line 2 of out.txt has 3.000100000 for 3.000000000"), "{}", done.stderr);

    let rebuilt = bench.shell(
        "cd 'a project'; '../a tuning/with-best' sh build; '../a tuning/with-best' ./app; cat out.txt; ls *.o
         for name in kernel total; do objdump --disassemble=$name app | grep -c 'call\\|bl\\s' >/dev/null && echo $name; done",
    );
    assert_eq!(rebuilt.stdout, "mine\n3.000000000\nmain.o\ntotal\n");
}

#[test]
fn flags_that_change_a_generated_header_are_wrong() {
    let bench = Bench::new();
    let done = bench.shell(&format!(
        r#"{ONLY_CC}; mkdir project; cd project; cp $PROGRAMS/tune/spin.h .
        sed 's/NAME/kernel/; s/ROUNDED/2.5/' $PROGRAMS/tune/part.c >kernel.c
        printf '#include <stdio.h>\ndouble kernel(void);\n' | tee main.c >write.c
        echo 'int main(void) {{ printf("%cdefine VALUE %f", 35, kernel()); }}' >>write.c
        printf '#include "value.h"\nint main(void) {{ kernel(); printf("%%.1f", VALUE); }}' >>main.c
        tune --build 'cc -c kernel.c && cc write.c kernel.o -o write && ./write >value.h && cc main.c kernel.o -o app' -o ../tuning -- ./app"#
    ));
    assert!(done.stderr.contains("has 2.5 for 1.5"), "{}", done.stderr);
    assert!(!bench.report("tuning").0["best"].to_string().contains("fast-math"));
}

#[test]
fn a_search_that_goes_on_without_time_keeps_its_winner() {
    let bench = Bench::new();
    let done = bench.shell(
        r#"tune() { "$LOOPSCOPE" tune -o tuning "$@" -- sh -c 'test "$MALLOC_MMAP_MAX_" || sleep 0.1'; }
        tune >first; sed -i 's/"finished": true/"finished": false/' tuning/tuning.json
        tune --budget 0; tuning/with-best printenv MALLOC_MMAP_MAX_"#,
    );
    assert!(done.stdout.contains("x faster") && done.stdout.contains("The budget is too small"), "{}", done.stdout);
}

#[test]
#[ignore = "needs gcc"]
fn a_directive_is_offered_only_for_the_loop_without_a_dependence_and_is_never_applied() {
    let bench = Bench::new();
    let done = bench.shell(&format!(
        "{ONLY_CC}; mkdir project; cd project; cp $PROGRAMS/tune/sums.c .
         tune --build 'cc -O2 sums.c -o app' -o ../tuning -- ./app
         cmp sums.c $PROGRAMS/tune/sums.c; test $(ls) = sums.c
         patch -s -p1 <../tuning/best.patch; grep -A1 pragma sums.c >../patched"
    ));
    let patched = std::fs::read_to_string(bench.path("patched")).unwrap();
    let lines = Vec::from_iter(patched.lines());
    assert!(
        matches!(lines[..], ["    #pragma omp simd reduction(+:sum)", next] if next.contains("independent")),
        "{patched}"
    );
    let tuning = bench.report("tuning").0;
    let reasons =
        Vec::from_iter(tuning["scalar_loops"].as_array().unwrap().iter().filter_map(|found| found["reason"].as_str()));
    assert!(reasons.iter().any(|reason| reason.starts_with("gcc made no vectors")), "{tuning}");
    assert!(done.stdout.contains("Apply best.patch"), "{}", done.stdout);
}

#[test]
fn a_candidate_that_crashes_or_fails_the_users_check_is_no_winner() {
    let bench = Bench::new();
    let tune = |options: &str, script: &str| {
        bench.shell(&format!("rm -rf tuning; \"$LOOPSCOPE\" tune -o tuning {options} -- sh -c '{script}'"));
        let tuning = bench.report("tuning").0;
        assert!(!tuning["best"].to_string().contains("MALLOC"), "{tuning}");
        statuses(&tuning)[1].to_owned()
    };
    assert_eq!(tune("", "test -z \"$MALLOC_MMAP_MAX_\" && sleep 0.05"), "crashed");
    assert_eq!(
        tune("--check 'test -z \"$MALLOC_MMAP_MAX_\"'", "test \"$MALLOC_MMAP_MAX_\" || sleep 0.05"),
        "wrong-output"
    );
}

#[test]
fn a_search_that_was_killed_or_out_of_time_goes_on_without_the_candidates_that_lost() {
    let bench = Bench::new();
    // With the allocator's settings, the program writes to the pipe and crashes.
    bench.shell(
        r#"mkfifo pipe; exec 3<>pipe
        echo 'echo run >>log; test -z "$MALLOC_MMAP_MAX_" || { echo tried >pipe; test ! -e hold || sleep 9; exit 3; }' >program
        tune() { "$LOOPSCOPE" tune -o tuning "$@" -- sh program; }
        heard() { echo end >&3; read line <&3; echo $line; }
        tune --budget 0; test $(heard) = end; grep -q '"finished": false' tuning/tuning.json
        touch hold; "$LOOPSCOPE" tune -o tuning -- sh program & read line <&3; kill -9 $!; wait $! || rm hold
        for try in $(seq 100); do test -e log -o -e tuning/.loopscope-undo || break; sleep 0.1; done
        tune; test $(heard) = tried; read line <&3
        sed -i 's/"finished": true/"finished": false/' tuning/tuning.json
        tune; test $(heard) = end; test ! -e log"#,
    );
    let tuning = bench.report("tuning").0;
    assert!(statuses(&tuning)[1] == "crashed" && tuning["finished"] == true, "{tuning}");
    bench.try_shell("\"$LOOPSCOPE\" tune -o tuning -- sh program").assert_refused(1, "exists already");
}

#[test]
#[ignore = "needs Open MPI"]
fn a_launchers_ranks_get_the_settings_and_their_files_are_put_back() {
    let bench = Bench::new();
    bench.shell(
        r#"echo mine >log; echo 'echo ran >>log; echo sum $OMPI_COMM_WORLD_RANK; test "$MALLOC_MMAP_MAX_" || sleep 0.4' >program
        "$LOOPSCOPE" tune -o tuning -- mpirun --allow-run-as-root --oversubscribe -n 2 sh program; test "$(cat log)" = mine"#,
    );
    let tuning = bench.report("tuning").0;
    assert!(tuning["best"]["changes"].to_string().contains("MALLOC_MMAP_MAX_"), "{tuning}");
}

#[test]
fn a_build_that_fails_or_compiles_nothing_is_refused_and_leaves_no_folder() {
    let bench = Bench::new();
    let tune = |build: &str| bench.try_shell(&format!("\"$LOOPSCOPE\" tune -o tuning --build '{build}' -- true"));
    tune("true").assert_refused(1, "make -B");
    tune("echo no rule >&2; false").assert_refused(1, "no rule");
    bench.try_shell("\"$LOOPSCOPE\" tune -o tuning --check 'echo no file; false' -- true").assert_refused(1, "no file");
    assert!(!bench.path("tuning").exists());
}

#[test]
fn flags_that_leave_the_code_as_it_is_cost_no_run_and_are_no_part_of_the_winner() {
    let bench = Bench::new();
    bench.shell(&format!(
        r#"{ONLY_CC}; mkdir project; cd project; cp $PROGRAMS/tune/spin.h .
        sed 's/NAME/kernel/; s/ROUNDED/1.5/' $PROGRAMS/tune/part.c >kernel.c
        printf '#include <stdio.h>\ndouble kernel(void);\nint main(void) {{ printf("%%f", kernel()); }}' >main.c
        tune --build 'cc -O3 kernel.c main.c -o app' -o ../tuning -- ./app"#
    ));
    let tuning = bench.report("tuning").0;
    let best = tuning["best"]["changes"].to_string();
    assert!(best.contains("-ffast-math") && !best.contains("-fno-math-errno"), "{tuning}");
    assert!(tuning["candidates"].as_array().unwrap().iter().any(|tried| tried["same_as"].is_string()), "{tuning}");
}

#[test]
fn a_slow_build_is_stopped_at_the_budget_and_its_candidate_is_left_for_later() {
    let bench = Bench::new();
    let done = bench.shell(&format!(
        r#"{ONLY_CC}; ln -s $(command -v sleep) bin; mkdir project; cd project; cp $PROGRAMS/tune/spin.h .
        sed 's/NAME/kernel/; s/ROUNDED/1.5/' $PROGRAMS/tune/part.c >kernel.c
        printf 'double kernel(void);\nint main(void) {{ kernel(); }}' >main.c
        tune --budget 10 -o ../tuning --build 'cc kernel.c main.c -o app; case $(cat $WITH_BEST) in *-O3*) sleep 30; esac' -- ./app"#
    ));
    let tuning = bench.report("tuning").0;
    assert!(done.stderr.contains("does not fit into the budget"), "{}", done.stderr);
    assert!(tuning["finished"] == false && !statuses(&tuning).contains(&"build-failed"), "{tuning}");
}
