//! Binaries and sources that move, change or must not be shared.

use crate::support::{Bench, assert_at, hottest_loop};

const BUILD: &str =
    "mkdir src; cp $PROGRAMS/processes.c $PROGRAMS/truth.h src; cc -g -O2 -pthread src/processes.c -o app -ldl";
const HOT_TEXT: &str = "sink = sink * 3 + i";

fn shows_source(bench: &Bench, options: &str) -> bool {
    bench.shell(&format!("\"$LOOPSCOPE\" report run --format html {options}")).stdout.contains(HOT_TEXT)
}

#[test]
fn a_run_stands_alone_even_if_its_binary_went_while_it_ran() {
    let bench = Bench::new();
    bench.shell(BUILD);
    bench.profile("-- ./app unlink");
    bench.shell("rm -r src; test ! -e app; mv run elsewhere; mv elsewhere run");
    assert_at(hottest_loop(bench.report("run").function("spin")), "processes.c", "spin");
    assert!(shows_source(&bench, ""));
}

#[test]
fn a_library_that_is_overwritten_in_place_is_never_shown_as_its_successor() {
    let bench = Bench::with_processes();
    for id in ["none", "sha1"] {
        let build = format!("cc -g -O2 -shared -fPIC -Wl,--build-id={id} -DPLUGIN=$n $PROGRAMS/processes.c -o $n.so");
        bench.shell(&format!("for n in old new; do {build}; done; cp old.so lib.so"));
        let (run, _) = bench.profile("-- sh -c './processes plugins ./lib.so; cp new.so lib.so'");
        assert!(run.warns("lib.so was deleted or rebuilt") && run.of("[lib.so]", "cpu_s") > 0.05, "{id}");
    }
}

#[test]
fn moved_sources_are_named_and_found_again_by_a_map() {
    let bench = Bench::new();
    bench.shell(&format!("{BUILD}; mv src moved"));
    assert!(bench.profile("-- ./app spin 0.1").0.warns("--source-map"));
    assert!(!shows_source(&bench, "") && shows_source(&bench, "--source-map \"$(pwd -P)/src=moved\""));
    assert!(!bench.profile("--source-map \"$(pwd -P)/src=moved\" -- ./app spin 0.1").0.warns("--source-map"));
    assert!(shows_source(&bench, ""));
}

#[test]
fn no_source_keeps_the_text_out_of_a_page_or_of_the_whole_run() {
    let bench = Bench::new();
    bench.shell(BUILD);
    bench.profile("-- ./app spin 0.1");
    assert!(!shows_source(&bench, "--no-source") && shows_source(&bench, ""));
    let (run, done) = bench.profile("--no-source -- ./app spin 0.1");
    assert!(!shows_source(&bench, "") && !done.stderr.contains(HOT_TEXT));
    assert_at(hottest_loop(run.function("spin")), "processes.c", "spin");
}

#[test]
fn a_source_that_was_edited_after_the_build_is_pointed_out() {
    let bench = Bench::new();
    bench.shell(&format!("{BUILD}; touch -d '1 hour ago' app; echo >>src/processes.c"));
    let (run, _) = bench.profile("-- ./app spin 0.1");
    assert!(run.warns("Source newer than its binary") || run.warns("Source changed"));
}

#[test]
fn a_debug_file_elsewhere_is_named_and_found_by_its_folder() {
    let bench = Bench::new();
    bench.shell(BUILD);
    bench.shell("mkdir debug; objcopy --only-keep-debug app debug/app.debug; objcopy -S --add-gnu-debuglink=debug/app.debug app");
    let (run, _) = bench.profile("-- ./app spin 0.1");
    assert!(run.warns("app.debug") && run.number("loops_pct") > 80.0);
    for run in [bench.report("run --debug-dir debug"), bench.profile("--debug-dir debug -- ./app spin 0.1").0] {
        assert_at(hottest_loop(run.function("spin")), "processes.c", "spin");
    }
}

#[test]
fn only_variables_that_bear_on_performance_are_kept() {
    let bench = Bench::new();
    bench.shell("OMP_PLACES=cores DEPLOY_TOKEN=hunter2 \"$LOOPSCOPE\" run -o run -- true; ! grep -r hunter2 run");
    assert_eq!(bench.report("run").0["hosts"][0]["environment"]["OMP_PLACES"], "cores");
}
