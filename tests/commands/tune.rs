//! `loopscope tune`. The programs sleep for as long as their build says, so no test depends on the machine's speed.

use serde_json::Value;

use crate::support::Bench;

/// `kernel.c` is fast with -ffast-math, and `total.c` is then fast and wrong. The program writes a file.
fn project(compiler: &str) -> Bench {
    let bench = Bench::new();
    bench.shell(&format!(
        r#"mkdir project; cd project
        part() {{ printf '#include <unistd.h>\ndouble %s(void) {{\n#ifdef __FAST_MATH__\nreturn %s;\n#else\nusleep(%s); return 1.5;\n#endif\n}}\n' $1 $2 $3 >$1.c; }}
        part kernel 1.5 80000; part total 1.5001 10000
        printf '#include <stdio.h>\ndouble kernel(void), total(void);\nint main(void) {{ fprintf(fopen("out.txt", "a"), "%%.9f\\n", kernel() + total()); }}\n' >main.c
        echo 'for part in kernel total main; do {compiler} -c $part.c; done; {compiler} *.o -o app' >build
        sh build; echo mine >out.txt; ls -l --full-time >../before; cksum * >>../before"#
    ));
    bench
}

fn statuses(tuning: &Value) -> Vec<&str> {
    tuning["candidates"].as_array().unwrap().iter().map(|tried| tried["status"].as_str().unwrap()).collect()
}

#[test]
fn only_the_file_that_stays_right_gets_fast_math_and_the_project_is_left_as_it_was() {
    for compiler in ["cc", "$(PATH=/usr/bin:/bin command -v cc)"] {
        let bench = project(compiler);
        let done = bench.shell(
            "cd project; \"$LOOPSCOPE\" tune --build 'sh build' -o ../tuning -- ./app
             { ls -l --full-time; cksum *; } | diff ../before - >&2",
        );
        let tuning = bench.report("tuning").0;
        let changes = tuning["best"]["changes"].as_array().unwrap_or_else(|| panic!("{tuning}"));
        let is_right = |change: &Value| {
            change["change"].as_str().unwrap().starts_with("Add -ffast-math to the flags of kernel.c only")
        };
        assert!(changes.iter().any(is_right) && tuning["kind"] == "tuning", "{tuning}");
        assert!(statuses(&tuning).contains(&"wrong-output"), "{tuning}");
        assert!(done.stderr.contains("line 2 of out.txt has 3.000100000 for 3.000000000"), "{}", done.stderr);

        let rebuilt = bench.shell(
            "cd project; ../tuning/with-best sh build; ./app; cat out.txt; nm kernel.o total.o | grep -c usleep",
        );
        assert_eq!(rebuilt.stdout, "mine\n3.000000000\n1\n");
    }
}

#[test]
fn a_candidate_that_crashes_or_fails_the_users_check_is_no_winner() {
    let bench = Bench::new();
    let tune = |options: &str, script: &str| {
        bench.shell(&format!("rm -rf tuning; \"$LOOPSCOPE\" tune -o tuning {options} -- sh -c '{script}'"));
        let tuning = bench.report("tuning").0;
        assert!(tuning["speedup"].is_null() || !tuning["best"].to_string().contains("MALLOC"), "{tuning}");
        statuses(&tuning)[1].to_owned()
    };
    assert_eq!(tune("", "test -z \"$MALLOC_MMAP_MAX_\" && sleep 0.05"), "crashed");
    assert_eq!(
        tune("--check 'test -z \"$MALLOC_MMAP_MAX_\"'", "test \"$MALLOC_MMAP_MAX_\" || sleep 0.05"),
        "wrong-output"
    );
}

#[test]
fn a_build_that_fails_or_compiles_nothing_is_refused_and_leaves_no_folder() {
    let bench = Bench::new();
    let tune = |build: &str| bench.try_shell(&format!("\"$LOOPSCOPE\" tune -o tuning --build '{build}' -- true"));
    tune("true").assert_refused(1, "make -B");
    tune("echo no rule >&2; false").assert_refused(1, "no rule");
    assert!(!bench.path("tuning").exists());
}
