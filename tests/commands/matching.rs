//! One row for each source function and source loop, whatever the builds made of them.

use serde_json::Value;

use crate::stored_runs::STORED;
use crate::support::{Bench, Run, assert_about, marked_line};

impl Bench {
    /// Builds with a command that lacks only `-o`, and profiles the program into `NAME.run`.
    pub fn variant(&self, name: &str, build: &str, arguments: &str) {
        self.shell(&format!("{build} -o {name} && \"$LOOPSCOPE\" run -o {name}.run -- ./{name} {arguments}"));
    }
}

fn seconds(cell: &Value) -> f64 {
    cell["wall_s"].as_f64().unwrap()
}

fn is_in_every_run(row: &Value) -> bool {
    row["runs"].as_array().unwrap().iter().all(|cell| cell["samples"].as_u64() > Some(0))
}

const SHAPES: &str = "cc -g -O2 -pthread $PROGRAMS/shapes.c";

#[test]
fn a_function_keeps_its_row_whether_or_not_it_is_inlined() {
    let bench = Bench::new();
    let build = |step: &str| format!("cc -g -O2 '-DSTEP=__attribute__(({step}))' $PROGRAMS/wave.c");
    let runs = [("inlined", "always_inline"), ("apart", "noinline")];
    for (name, step) in runs {
        bench.variant(name, &format!("{} -w", build(step)), "401 800 ftz");
    }
    let (table, symbols) = (bench.compare("inlined.run apart.run"), bench.compare("inlined.run apart.run --by-symbol"));
    for side in 0..2 {
        for name in ["stress", "velocity"] {
            let function = &table.function(&format!("step_{name}"))["runs"][side];
            assert!(function["coverage_pct"].as_f64() > Some(25.0), "{function}");
            assert_about(seconds(&table.innermost("wave.c", name)["runs"][side]), seconds(function));
        }
        let run = &table.list("runs")[side];
        let in_rows: f64 = table.list("functions").iter().filter_map(|row| row["runs"][side]["wall_s"].as_f64()).sum();
        assert!((in_rows + run["idle_s"].as_f64().unwrap() - seconds(run)).abs() < 1e-3, "{in_rows} s of {run}");
    }
    let part = |side: usize| table.function("step_stress")["runs"][side]["parts"][0]["function"].as_str().unwrap();
    assert!(part(0) == "main" && part(1).starts_with("step_stress"), "{} and {}", part(0), part(1));
    assert!(symbols.function("step_stress")["runs"][0].is_null() && symbols.list("loops").is_empty());
}

#[test]
#[ignore = "needs g++ and clang-19"]
fn each_lambda_and_expression_has_a_row_wherever_its_library_is_and_however_it_is_inlined() {
    let bench = Bench::new();
    // This folder counts as a system's.
    bench.shell("mkdir -p usr/include; cp $PROGRAMS/templates/prefix/library.hpp usr/include");
    let build = |compiler: &str| format!("{compiler} -g -O2 $PROGRAMS/templates/timed.cpp");
    bench.variant("system", &build("g++ -Iusr/include"), "");
    bench.variant("prefix", &build("clang++-19 -DPLACED=noinline -I$PROGRAMS/templates/prefix"), "");
    let table = bench.compare("system.run prefix.run");
    let rows = ["lambda", "other", "quotient", "sum"].map(|mark| table.innermost("templates/timed.cpp", mark));
    for (at, row) in rows.iter().enumerate() {
        assert!(is_in_every_run(row) && !rows[..at].contains(row), "{row}");
    }
    let lambdas = table.list("functions").iter().filter(|row| row["name"] == "main::{lambda}" && is_in_every_run(row));
    assert_eq!(lambdas.count(), 2);
}

#[test]
fn the_copies_of_a_loop_are_merged_thread_by_thread() {
    let bench = Bench::new();
    bench.variant("shapes", SHAPES, "threads 20");
    let (run, table) = (bench.report("shapes.run"), bench.compare("shapes.run shapes.run"));
    let (left, right) = (run.of("left", "cpu_s"), run.of("right", "cpu_s"));
    let cell = &table.innermost("shapes.c", "spin")["runs"][1];
    let expected = [
        ("threads", 2.0),
        ("cpu_s", left + right),
        ("max_time_s", left.max(right)),
        ("deviation_time_s", (left - right).abs() / 2_f64.sqrt()),
        ("imbalance", 2.0 * left.max(right) / (left + right)),
    ];
    for (key, value) in expected {
        assert!((cell[key].as_f64().unwrap() - value).abs() < 0.02 * value + 0.003, "{key} is not {value}: {cell}");
    }
    assert!(cell["active_s"].as_f64().unwrap() <= run.number("wall_s") - run.number("idle_s") + 0.1 * (left + right));
    assert_eq!((cell["parts"].as_array().unwrap().len(), &cell["change"]["verdict"]), (2, &"noise".into()));
}

#[test]
fn source_that_moved_or_was_renamed_still_matches() {
    let bench = Bench::new();
    // One new line puts each outer loop where its inner loop was.
    bench.shell(
        "mkdir old new; cp $PROGRAMS/wave.c old; (echo '/* new */'; cat old/wave.c) > new/wave.c
         sed 's/for (int i = 1; i < n - 1; i++) {/\\n\\n for (long i = 1; i < n - 1; i++) {/' old/wave.c > new/ripple.c",
    );
    for (name, source) in [("a", "old/wave.c"), ("b", "new/wave.c"), ("c", "new/ripple.c")] {
        bench.variant(name, &format!("cc -g -O2 -I$PROGRAMS {source}"), "401 300 ftz");
    }
    for words in ["a.run b.run c.run", "a.run b.run --no-source"] {
        let table = bench.compare(words);
        for name in ["stress", "velocity"] {
            let row = table.innermost("wave.c", name);
            let shares = row["runs"].as_array().unwrap().iter().map(|cell| cell["exclusive_coverage_pct"].as_f64());
            assert!(shares.into_iter().all(|pct| pct > Some(20.0)) && row["group"] == false, "{words}: {row}");
        }
    }
}

#[test]
fn files_and_static_functions_of_one_name_stay_apart() {
    let bench = Bench::new();
    let unit = |name: &str, millions: u32| {
        format!(
            "mkdir -p one/{name}; cat > one/{name}/part.c <<END
             static volatile double x;
             static __attribute__((noinline)) void work(void) {{
                 for (long i = 0; i < {millions}000000; i++) x = x / 3 + 1;
             }}
             void {name}(void) {{ work(); }}\nEND\n"
        )
    };
    let main = "void near(void), far(void); int main(int n, char **v) { if (n != 2) near(); if (n != 3) far(); }";
    bench.shell(&format!("{}{}echo '{main}' > one/main.c; cp -r one two", unit("near", 5), unit("far", 15)));
    bench.variant("one/app", "cc -g -O1 one/main.c one/*/part.c", "");
    bench.variant("two/app", "cc -g -O2 two/main.c two/*/part.c", "");
    bench.shell("\"$LOOPSCOPE\" run -o far.run -- one/app 1; \"$LOOPSCOPE\" run -o near.run -- one/app 1 2");

    let rows = |words: &str| {
        let all = bench.compare(words).list("functions").to_vec();
        all.into_iter().filter(|row| row["name"] == "work").collect::<Vec<_>>()
    };
    let both = rows("one/app.run two/app.run");
    assert!(both.len() == 2 && both.iter().all(is_in_every_run), "{both:?}");
    let cpu_s = |row: &Value, side: usize| row["runs"][side]["cpu_s"].as_f64();
    assert!((0..2).all(|side| cpu_s(&both[0], side) > cpu_s(&both[1], side)));
    let one_each = rows("far.run near.run");
    assert!(one_each.len() == 2 && !one_each.iter().any(is_in_every_run), "{one_each:?}");
}

#[test]
fn a_loop_that_became_memcpy_is_unmatched_and_its_function_has_not_won() {
    let bench = Bench::new();
    bench.variant("loop", &format!("{SHAPES} -fno-builtin -fno-tree-vectorize"), "copy 600");
    bench.variant("call", SHAPES, "copy 600");
    let table = bench.compare("loop.run call.run");
    assert!(table.innermost("shapes.c", "copy")["runs"][1].is_null());
    assert!(is_in_every_run(table.innermost("shapes.c", "steady")));
    let change = &table.function("copy")["runs"][1]["change"];
    assert!(change["verdict"] == "moved" && change["moved_with"].as_str().unwrap().contains("mem"), "{change}");
}

#[test]
fn a_loop_that_was_unrolled_into_another_is_grouped_with_it() {
    let bench = Bench::new();
    bench.variant("rolled", &format!("{SHAPES} -O1 -fdisable-tree-cunroll"), "nest 24");
    bench.variant("unrolled", &format!("{SHAPES} -DUNROLL"), "nest 24");
    for words in ["rolled.run unrolled.run", "unrolled.run rolled.run"] {
        let table = bench.compare(words);
        let row = table.innermost("shapes.c", "inner");
        assert_eq!((&row["group"], &row["first_line"]), (&true.into(), &marked_line("shapes.c", "outer").into()));
        assert!((0..2).all(|side| row["runs"][side]["exclusive_coverage_pct"].as_f64() > Some(80.0)), "{row}");
    }
}

#[test]
fn a_loop_whose_body_is_called_instead_of_inlined_has_not_won() {
    let bench = Bench::new();
    bench.variant("inlined", SHAPES, "steps 10");
    bench.variant("called", &format!("{SHAPES} -DHELPER=APART"), "steps 10");
    for words in ["inlined.run called.run", "called.run inlined.run"] {
        let table = bench.compare(words);
        let verdict = &table.innermost("shapes.c", "steps")["runs"][1]["change"]["verdict"];
        assert_eq!(verdict, "moved", "{words}");
    }
}

#[test]
fn code_without_lines_matches_by_symbol_and_nameless_code_only_in_the_same_build() {
    let bench = Bench::new();
    let build = |flags: &str| format!("cc -pthread -Wl,--build-id $PROGRAMS/shapes.c {flags}");
    bench.variant("full", &build("-g -O2"), "threads 10");
    bench.variant("bare", &build("-O1"), "threads 10");
    bench.variant("copy", "strip full", "threads 10");
    bench.variant("other", &build("-O1 -s"), "threads 10");

    let table = bench.compare("full.run bare.run");
    let right = table.function("right");
    assert!((0..2).all(|side| right["runs"][side]["coverage_pct"].as_f64() > Some(45.0)), "{right}");
    assert!(table.warns("matched by symbol"));
    let table = bench.compare("copy.run full.run");
    assert!(is_in_every_run(table.function("right")) && is_in_every_run(&table.list("loops")[0]));
    assert!(!is_in_every_run(&bench.compare("copy.run other.run").list("functions")[0]));
}

#[test]
fn runs_from_both_architectures_match_row_for_row() {
    let table = Bench::new().compare(&format!("'{STORED}/1-x86-64' '{STORED}/1-aarch64'"));
    let is_hot = |row: &&Value| (0..2).any(|side| row["runs"][side]["coverage_pct"].as_f64() > Some(1.0));
    for key in ["functions", "loops"] {
        let own = |row: &&Value| row["file"].as_str().is_some_and(|file| file.ends_with("demo.c"));
        let rows: Vec<&Value> = table.list(key).iter().filter(own).filter(is_hot).collect();
        assert!(rows.len() >= 2 && rows.iter().all(|row| is_in_every_run(row) && row["group"] != true), "{rows:#?}");
    }
    assert!(table.list("differences").iter().any(|setting| setting["name"] == "Architecture"));
}

#[test]
#[ignore = "needs clang-19 and libomp"]
fn outlined_regions_of_two_compilers_meet_in_their_source_function() {
    let bench = Bench::new();
    for compiler in ["gcc", "clang-19"] {
        bench.variant(compiler, &format!("{compiler} -g -O3 -fopenmp $PROGRAMS/bandwidth.c"), "2000000 40");
    }
    let table = bench.compare("gcc.run clang-19.run");
    assert!(["scale", "add", "triad"].iter().all(|mark| is_in_every_run(table.innermost("bandwidth.c", mark))));
    assert_eq!(table.list("functions").iter().filter(|row| row["name"].as_str().unwrap().contains("main")).count(), 1);
}

#[test]
#[ignore = "needs g++ and clang++-19"]
fn template_instances_share_a_row_and_overloads_do_not() {
    let bench = Bench::new();
    let body = "{\n for (long i = 0; i < 10000000; i++) x = x / 3 + 1;\n return x;\n}\n";
    let source = format!(
        "#define APART __attribute__((noinline))\ntemplate <class T> APART T decay(T x) {body}\
         APART float mix(float x) {body}APART double mix(double x) {body}\
         int main(int n, char **) {{ return decay(1.f * n) + decay(1. * n) + mix(1.f * n) + mix(1. * n) < 0; }}"
    );
    std::fs::write(bench.path("kinds.cpp"), source).unwrap();
    for compiler in ["g++", "clang++-19"] {
        bench.variant(compiler, &format!("{compiler} -g -O2 kinds.cpp"), "");
    }
    let table = bench.compare("g++.run clang++-19.run");
    let mut rows: Vec<_> =
        table.list("functions")[..3].iter().map(|row| (row["name"].as_str(), is_in_every_run(row))).collect();
    rows.sort_unstable();
    assert_eq!(rows, ["decay", "mix(double)", "mix(float)"].map(|name| (Some(name), true)));
    assert_eq!(table.function("decay")["runs"][1]["parts"].as_array().unwrap().len(), 2);
}

#[test]
#[ignore = "needs gfortran"]
fn a_fortran_module_procedure_matches_across_optimisation_levels() {
    let bench = Bench::new();
    let source = "module grid\ncontains\nsubroutine relax(u)\nreal(8) :: u(:)\ndo i = 2, size(u)\nu(i) = u(i - 1) / 3 + 1\n\
                  end do\nend subroutine\nend module\nprogram top\nuse grid\nreal(8) :: u(10000) = 1\ndo k = 1, 1500\n\
                  call relax(u)\nend do\nprint *, u(99)\nend program\n";
    std::fs::write(bench.path("grid.f90"), source).unwrap();
    bench.variant("plain", "gfortran -g -O0 grid.f90", "");
    bench.variant("whole", "gfortran -g -O3 -fwhole-program grid.f90", "");
    let table = bench.compare("plain.run whole.run");
    let (function, hottest) = (table.function("grid::relax"), &table.list("loops")[0]);
    assert!(is_in_every_run(function) && is_in_every_run(hottest) && hottest["first_line"] == 5, "{hottest}");
}

impl Run {
    /// The shortest loop around the line that has `@mark`.
    #[track_caller]
    fn innermost(&self, source: &str, mark: &str) -> &Value {
        let line = Some(marked_line(source, mark));
        let holds = |row: &&Value| {
            let is_there = row["file"].as_str().is_some_and(|file| file.ends_with(source));
            is_there && (row["first_line"].as_u64()..=row["last_line"].as_u64()).contains(&line)
        };
        self.list("loops").iter().filter(holds).max_by_key(|row| row["first_line"].as_u64()).unwrap()
    }
}

#[test]
fn a_loop_whose_for_has_no_instruction_in_one_build_keeps_its_row() {
    let bench = Bench::new();
    for level in ["O1", "O3"] {
        bench.variant(level, &format!("cc -g -{level} -fopenmp $PROGRAMS/guarded.c -lm"), "");
    }
    assert!(is_in_every_run(bench.compare("O1.run O3.run").innermost("guarded.c", "guarded")));
}
