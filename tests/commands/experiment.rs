//! `experiment`: its file, its builds, and carrying on after an interruption.

use std::fs;

use crate::support::{Bench, Done};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");

/// Two variants that build to one path. Each run prints its variant's word.
const TWO_BUILDS: &str = r#"
build = "echo noise; cc -g -DWORD=$WORD say.c -o say"
run = "./say"
repeat = 2

[[variant]]
name = "first"
environment = { WORD = "one" }

[[variant]]
name = "second"
environment = { WORD = "two" }
"#;

/// It sends the signal that the file `stop-WORD` holds to loopscope, once.
const SAY: &str = r#"
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#define QUOTED(word) #word
#define TEXT(word) QUOTED(word)
int main(void) {
    int number;
    FILE *stop = fopen("stop-" TEXT(WORD), "r");
    if (stop && fscanf(stop, "%d", &number) == 1) return unlink("stop-" TEXT(WORD)), kill(getppid(), number);
    return puts(TEXT(WORD)) < 0;
}
"#;

fn bench_with(file: &str) -> Bench {
    let bench = Bench::new();
    fs::create_dir(bench.path("study")).unwrap();
    fs::write(bench.path("study/say.c"), SAY).unwrap();
    fs::write(bench.path("study/plan.toml"), file).unwrap();
    bench
}

fn start(bench: &Bench, flags: &str) -> Done {
    bench.try_shell(&format!("\"$LOOPSCOPE\" experiment study/plan.toml -o set {flags}"))
}

#[test]
fn variants_that_build_to_one_path_each_run_their_own_build_in_every_round() {
    let bench = bench_with(TWO_BUILDS);
    let done = start(&bench, "");
    assert_eq!((done.status, &*done.stdout), (0, "one\ntwo\none\ntwo\n"), "{done:?}");
    assert_eq!(bench.report("set").of_runs("name"), "first|second");
    bench.shell(
        "cd set/runs/second/2; grep -q '\"WORD\": \"two\"' hosts/0/host.json; grep -q '/study\"' loopscope.json",
    );
}

#[test]
fn an_interrupted_experiment_carries_on_with_the_runs_that_it_lacks() {
    for (signal, status) in [(15, 143), (9, 137)] {
        let bench = bench_with(TWO_BUILDS);
        fs::write(bench.path("study/stop-two"), signal.to_string()).unwrap();
        let stopped = bench.try_shell("\"$LOOPSCOPE\" experiment study/plan.toml -o set || exit $?");
        assert_eq!((stopped.status, &*stopped.stdout), (status, "one\n"), "{stopped:?}");
        let partial = bench.report("set");
        assert!(partial.of_runs("name") == "first" && partial.warns("second has 0 of its 2 runs"));

        assert_eq!(start(&bench, "").stdout, "two\none\ntwo\n");
        assert!(!bench.report("set").warns("unfinished"));
        assert_eq!(start(&bench, "").stdout, "");
        assert_eq!(start(&bench, "--repeat 3").stdout, "one\ntwo\n");
    }
}

#[test]
fn a_hangup_that_nohup_ignores_stops_nothing() {
    let bench = bench_with(TWO_BUILDS);
    fs::write(bench.path("study/stop-one"), "1").unwrap();
    assert_eq!(bench.shell("nohup \"$LOOPSCOPE\" experiment study/plan.toml").stdout, "two\none\ntwo\n");
}

#[test]
fn results_of_another_definition_or_source_are_never_mixed_in_nor_lost() {
    let bench = bench_with(TWO_BUILDS);
    let once = || start(&bench, "--repeat 1").stdout;
    assert_eq!(once(), "one\ntwo\n");
    bench.shell("sed -i 's/\"two\"/\"deux\"/' study/plan.toml");
    assert_eq!(once(), "deux\n");
    bench.shell("sed -i 's/\"deux\"/\"two\"/' study/plan.toml");
    assert_eq!(once(), "");
    bench.shell("sed -i 's/puts(/puts(\"new \" /' study/say.c");
    assert_eq!(once(), "new one\nnew two\n");
    let with_another_policy = "OMP_WAIT_POLICY=active \"$LOOPSCOPE\" experiment study/plan.toml -o set --repeat 1";
    assert_eq!(bench.shell(with_another_policy).stdout, "new one\nnew two\n");

    assert_eq!(bench.shell("ls set/runs | wc -l").stdout, "7\n");
    assert_eq!(start(&bench, "--repeat 1 --replace").status, 0);
    assert_eq!(bench.shell("ls set/runs").stdout, "first\nsecond\n");
}

#[test]
fn runs_of_a_variant_that_no_longer_builds_are_not_shown_until_it_does() {
    let bench = bench_with(&TWO_BUILDS.replace("echo noise", "test ! -e broken-$WORD"));
    assert_eq!(start(&bench, "").status, 0);
    bench.shell("touch study/broken-two");
    start(&bench, "").assert_refused(1, "second failed");
    assert_eq!(bench.report("set").of_runs("name"), "first");
    bench.shell("rm study/broken-two");
    assert_eq!(start(&bench, "").stdout, "");
    assert_eq!(bench.report("set").of_runs("name"), "first|second");
}

#[test]
fn runs_of_another_script_or_input_are_not_kept_but_an_output_may_change() {
    let bench = bench_with("run = 'sh job.sh --in=input log'\n");
    bench.shell("cd study; echo 'cat input; echo $$ >>log' >job.sh; echo one >input; echo old >log");
    let after = |change: &str| {
        bench.shell(change);
        start(&bench, "").stdout
    };
    assert_eq!(after("true"), "one\n");
    assert_eq!(after("touch study/input; echo note >>study/log"), "");
    assert_eq!(after("echo two >study/input"), "two\n");
    assert_eq!(after("echo 'echo again' >>study/job.sh"), "two\nagain\n");
}

#[test]
fn the_set_of_another_experiment_is_not_carried_on() {
    let bench = bench_with("run = 'true'\n");
    bench.shell("\"$LOOPSCOPE\" scale --name plan --threads 1 -o set -- true");
    start(&bench, "").assert_refused(1, "other runs than this experiment's");
    assert_eq!(start(&bench, "--replace").status, 0);
    bench.shell("echo 'name = \"other\"' >>study/plan.toml");
    start(&bench, "").assert_refused(1, "other runs than this experiment's");
}

#[test]
fn a_folder_that_an_experiment_is_writing_is_refused_to_another() {
    let bench = bench_with("run = '\"$LOOPSCOPE\" experiment plan.toml -o ../set $FLAG'");
    start(&bench, "").assert_refused(1, "still recording");
    bench
        .try_shell("FLAG=--replace \"$LOOPSCOPE\" experiment study/plan.toml -o set")
        .assert_refused(1, "still recording");
}

#[test]
fn a_variant_that_fails_is_named_and_the_others_are_kept() {
    let failing = "[[variant]]\nname = 'unbuilt'\nbuild = \"false\\ntrue\"\n[[variant]]\nname = 'lost'\nbuild = ''\nrun = './nothing'\n";
    let bench = bench_with(&TWO_BUILDS.replacen("[[variant]]", &format!("{failing}[[variant]]"), 1));
    let done = start(&bench, "");
    done.assert_refused(1, "unbuilt failed: its build exited with status 1");
    assert_eq!(done.stdout, "one\ntwo\none\ntwo\n");
    let set = bench.report("set");
    assert!(set.of_runs("name") == "first|second" && set.warns("lost failed: cannot run ./nothing"));
    assert!(set.warns("The reference is first"));
}

#[test]
fn a_build_that_changed_nothing_is_pointed_out() {
    let variant =
        |flag| format!("[[variant]]\nname = '{flag}'\nbuild = 'test -e say || cc {flag} -DWORD=a say.c -o say'\n");
    let bench = bench_with(&format!("run = './say'\n{}{}", variant("-O0"), variant("-O2")));
    assert_eq!(start(&bench, "").status, 0);
    assert!(bench.report("set").warns("-O2 ran the same binaries as -O0"));
}

#[test]
fn a_mistake_is_shown_with_its_file_line_and_key_before_anything_runs() {
    for (rest, message) in [
        ("thread = 2", "plan.toml:6: variant[2].thread: unknown key"),
        ("threads = [1,\n0]", "plan.toml:7: variant[2].threads[2]: expected a whole number"),
        ("threads = two", "plan.toml:6: threads: "),
        ("run = 'app {threads}'", "plan.toml:6: variant[2].run: it has {threads}, but `threads` is not set"),
        ("threads =\u{a0}2", "no-break space"),
        ("run = ['app']", "plan.toml:6: variant[2].run: expected text"),
        ("directory = 'nowhere'", "plan.toml:6: variant[2].directory: there is no folder"),
        ("environment = { 'A=B' = 1 }", "plan.toml:6: variant[2].environment.A=B: "),
        ("threads = 2\nenvironment.OMP_NUM_THREADS = 4", "plan.toml:7: variant[2].environment.OMP_NUM_THREADS: "),
        ("[[variant]]\nname = 'a'", "plan.toml:7: variant[3].name: another variant"),
        ("[[variant]]", "plan.toml:6: variant[3]: the key `name` is missing"),
    ] {
        let bench =
            bench_with(&format!("run = 'touch ran'\n[[variant]]\nname = 'a'\n[[variant]]\nname = 'b'\n{rest}\n"));
        start(&bench, "").assert_refused(1, message);
        assert!(!bench.path("study/ran").exists() && !bench.path("set").exists());
    }
}

#[test]
fn a_file_gives_the_same_plan_however_an_editor_saved_it() {
    let text = "name = 'étude'\nbuild = '''\ntrue\ntrue'''\nrun = 'app {threads}'\nthreads = [1, 2]\n";
    let bench = bench_with(text);
    let plan = start(&bench, "--dry-run").stdout;
    assert!(plan.starts_with("étude: 2 variants") && plan.contains("run    app 2\n"), "{plan}");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for bytes in [windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), windows.into_bytes()] {
        fs::write(bench.path("study/plan.toml"), bytes).unwrap();
        assert_eq!(start(&bench, "--dry-run").stdout, plan);
    }
    fs::write(bench.path("study/plan.toml"), b"run = 'app \xe9tude'").unwrap();
    start(&bench, "--dry-run").assert_refused(1, "plan.toml:1: run: it holds bytes that are not UTF-8");
}

#[test]
#[ignore = "needs g++ and clang-19"]
fn the_examples_run() {
    let bench = Bench::new();
    bench.shell(&format!(
        "cp -r '{EXAMPLES}' .; sed -i 's/701 1500/301 300/; s/1000000 32 10/100000 32 5/' examples/*.*"
    ));
    bench.shell(
        "for name in stencil kmeans; do CLANG=clang-19 \"$LOOPSCOPE\" experiment examples/$name.toml --repeat 1; done",
    );
    assert_eq!(bench.report("loopscope-stencil").function("step_stress")["runs"].as_array().unwrap().len(), 5);
    assert_eq!(bench.report("loopscope-kmeans").of_runs("name"), "1 thread|2 threads|4 threads");
    for name in ["json", "lua"] {
        bench.shell(&format!("cd examples; \"$LOOPSCOPE\" oneview -R1 -WS -c=oneview.{name} -xp=../{name}"));
        assert_eq!(bench.report(name).of_runs("name"), "1 thread|2 threads|4 threads");
    }
}
