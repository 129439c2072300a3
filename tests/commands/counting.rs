//! Counting runs, held against what the programs count themselves.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::support::{Bench, Done, Run};

/// As `counts.bin` has them.
#[derive(Deserialize)]
pub struct Counts {
    pub doubts: Vec<Value>,
    pub sve_bytes: Option<u32>,
    pub floating_point: Value,
    modules: BTreeMap<u32, BTreeMap<u64, FunctionCounts>>,
}

#[derive(Debug, Deserialize)]
enum FunctionCounts {
    Counted { steps: Vec<(u64, u64)>, subnormals: Vec<(u64, u32)>, doubt: Option<Value> },
    NotCounted(String),
}

/// The changes of a counting run to files are undone, but not those to a file without a name.
pub const UNNAMED_TALLY: &str = "exec 7<>unnamed; rm unnamed; ln -sf /proc/self/fd/7 tally";

pub struct Counted {
    pub run: Run,
    pub counts: Counts,
}

impl Counted {
    pub fn open(bench: &Bench, folder: &str) -> Self {
        let frame = std::fs::read(bench.path(folder).join("counts.bin")).unwrap();
        Self {
            run: bench.report(folder),
            counts: rmp_serde::from_slice(&zstd::decode_all(&frame[4..]).unwrap()).unwrap(),
        }
    }

    fn of(bench: &Bench, words: &str) -> (Self, Done) {
        let done = bench.shell(&format!(
            "{UNNAMED_TALLY}; \"$LOOPSCOPE\" run -o run --replace --count -- {words}\ncat tally >tallied"
        ));
        assert!(done.stderr.contains("runs twice") && !done.stderr.contains("no counts"), "{}", done.stderr);
        (Self::open(bench, "run"), done)
    }

    fn function(&self, function: &Value) -> &FunctionCounts {
        self.counts.modules.values().find_map(|functions| functions.get(&function["address"].as_u64()?)).unwrap()
    }

    /// How often the head of one of a function's loops ran.
    #[track_caller]
    pub fn iterations_of(&self, function: &Value, found: &Value) -> u64 {
        let FunctionCounts::Counted { steps, doubt: None, .. } = self.function(function) else {
            panic!("{:?}", self.function(function))
        };
        steps.iter().rfind(|(start, _)| *start <= found["header"].as_u64().unwrap()).unwrap().1
    }

    #[track_caller]
    pub fn iterations(&self, name: &str) -> u64 {
        self.iterations_of(self.run.function(name), &self.run.function(name)["loops"][0])
    }

    fn has_subnormals(&self, name: &str) -> bool {
        matches!(self.function(self.run.function(name)), FunctionCounts::Counted { subnormals, .. } if !subnormals.is_empty())
    }

    #[track_caller]
    pub fn assert_exact(&self) {
        assert_eq!(self.counts.doubts, [] as [Value; 0]);
    }
}

fn with_cases(flags: &str) -> Bench {
    let bench = Bench::new();
    bench.shell(&format!("cc -g -O2 -pthread {flags} $PROGRAMS/counting/cases.c -o cases -ldl -lm"));
    bench
}

pub fn tally(bench: &Bench, file: &str) -> u64 {
    u64::from_le_bytes(std::fs::read(bench.path(file)).unwrap().try_into().unwrap())
}

/// A loop that is left `unfinished` times between its head and its store can be so far ahead of its tally.
#[track_caller]
fn assert_counts(bench: &Bench, case: &str, unfinished: u64) -> Counted {
    let (counted, _) = Counted::of(bench, &format!("./cases {case}"));
    let (got, truth) = (counted.iterations("work"), tally(bench, "tallied"));
    assert!((truth..=truth + unfinished).contains(&got), "{case}: counted {got}, and the program {truth}");
    counted
}

#[test]
fn threads_and_children_are_counted_however_the_program_is_linked() {
    for flags in ["", "-no-pie", "-static"] {
        let bench = with_cases(flags);
        assert_counts(&bench, "threads", 0).assert_exact();
        assert_counts(&bench, "family", 0).assert_exact();
    }
}

#[test]
fn handlers_run_counted_code_and_see_the_original_addresses() {
    let bench = with_cases("");
    assert_counts(&bench, "handlers", 0).assert_exact();
    assert_counts(&bench, "faults", 0).assert_exact();
}

#[test]
fn a_loop_that_is_left_in_the_middle_keeps_its_count() {
    let bench = with_cases("");
    assert_counts(&bench, "abandon", 1).assert_exact();
    assert_counts(&bench, "escapes", 20).assert_exact();
    assert_counts(&bench, "suspended", 1).assert_exact();
}

#[test]
fn an_ignored_signal_breaks_no_call_and_stretches_no_timeout() {
    let bench = with_cases("");
    assert_counts(&bench, "waits", 0).assert_exact();
    bench.shell("cc -O2 -pthread $PROGRAMS/undisturbed.c -o undisturbed");
    let (_, done) = Counted::of(&bench, "sh -c './undisturbed sleeper; timeout 60 ./undisturbed ignored'");
    assert_eq!(done.stdout.matches("truth result 0\n").count(), 2, "{done:?}");
}

#[test]
fn a_killed_process_keeps_its_count_and_puts_all_in_doubt() {
    assert_eq!(assert_counts(&with_cases(""), "killed", 1).counts.doubts, [serde_json::json!({"Killed": 9})]);
}

#[test]
fn a_process_that_outlives_the_counting_run_is_ended() {
    let bench = with_cases("");
    // The timed run's survivor holds the pipes, so this waits for it.
    let (counted, _) = Counted::of(&bench, "./cases survivor");
    let FunctionCounts::Counted { doubt, .. } = counted.function(counted.run.function("work")) else { panic!() };
    assert_eq!(*doubt, Some(serde_json::json!({"Survivors": 1})));
    assert_eq!(bench.shell("cat survived").stdout, "400000000\n");
}

#[test]
fn a_library_is_counted_each_time_that_it_is_loaded() {
    let bench = with_cases("");
    bench.shell("cc -g -O2 -shared -fPIC $PROGRAMS/counting/plugin.c -o libplugin.so");
    let (counted, _) = Counted::of(&bench, "./cases reload");
    assert_eq!((counted.iterations("plugin_work"), tally(&bench, "tallied")), (3 * 30_020_002, 3 * 30_020_002));
}

#[test]
fn libraries_are_counted_below_the_older_ones_and_in_the_place_of_one_that_has_gone() {
    let bench = Bench::new();
    bench.shell(
        r#"for n in 1 2 3 4 5; do cc -g -O2 -shared -fPIC -Dplugin_work=work$n $PROGRAMS/counting/plugin.c -o lib$n.so; done
        echo '#include <dlfcn.h>
        void *use(char *path) { void *it = dlopen(path, RTLD_NOW); ((long (*)(void))dlsym(it, "plugin"))(); return it; }
        int main() { use("./lib1.so"); void *it = use("./lib2.so"); use("./lib3.so"); dlclose(it);
                     dlopen("./absent.so", RTLD_NOW); use("./lib4.so"); use("./lib5.so"); }' | cc -xc - -o app -ldl"#,
    );
    let (counted, _) = Counted::of(&bench, "./app");
    assert_eq!([1, 2, 3, 4, 5].map(|number| counted.iterations(&format!("work{number}"))), [30_020_002; 5]);
}

#[test]
fn code_that_runs_before_main_is_counted() {
    let bench = Bench::new();
    bench.shell(
        "cc -g -O2 -shared -fPIC -DRESOLVER $PROGRAMS/counting/plugin.c -o libplugin.so
         echo 'long plugin(void); int main() { return plugin() != 30021003; }' | cc -xc - -L. -lplugin -Wl,-rpath,. -o app",
    );
    assert_eq!(Counted::of(&bench, "./app").0.iterations("plugin_work"), 30_021_003);
}

#[test]
fn hand_written_assembly_gives_the_same_result() {
    let bench = Bench::new();
    bench.shell("cc -O2 $PROGRAMS/counting/by_hand.c -o by_hand");
    let (counted, done) = Counted::of(&bench, "./by_hand 8000000");
    assert_eq!(done.stdout, bench.shell("./by_hand 8000000").stdout.repeat(2));
    assert_eq!(counted.iterations("knot"), 16_000_000);
}

#[test]
#[ignore = "needs g++ and clang-19"]
fn jump_tables_and_exceptions_work_as_before() {
    let bench = Bench::new();
    for compiler in ["g++", "clang++-19"] {
        bench.shell(&format!(
            "sed s/150000000/15000000/ $PROGRAMS/tangle.cpp | {compiler} -O2 -pthread -I$PROGRAMS -xc++ - -o tangle"
        ));
        let (counted, done) = Counted::of(&bench, "./tangle");
        assert_eq!(done.stdout, bench.shell("./tangle").stdout.repeat(2));
        // Clang's loop has several entries, so its head runs less often than its busiest block.
        let FunctionCounts::Counted { steps, .. } = counted.function(counted.run.function("churn")) else { panic!() };
        assert_eq!(steps.iter().map(|&(_, count)| count).max(), Some(30_000_000));
    }
}

#[test]
fn subnormal_operands_are_put_down_to_the_loop_that_has_them() {
    let bench = with_cases("");
    let (plain, _) = Counted::of(&bench, "./cases leaf");
    let (counted, _) = Counted::of(&bench, "./cases subnormal");
    counted.assert_exact();
    assert!(counted.counts.floating_point["underflow"] == true && plain.counts.floating_point["underflow"] == false);
    if cfg!(target_arch = "x86_64") {
        assert_eq!(counted.counts.floating_point["subnormal_operands"], true);
        assert_eq!(plain.counts.floating_point["subnormal_operands"], false);
        assert!(counted.has_subnormals("decay") && !counted.has_subnormals("grow"));
    }
}

#[test]
fn a_function_that_cannot_be_moved_is_left_alone_with_the_reason() {
    let bench = with_cases("");
    let (counted, _) = Counted::of(&bench, "sh -c './cases leaf; dd if=/dev/zero of=/dev/null bs=1 count=300000'");
    let mut functions = counted.counts.modules.values().flat_map(BTreeMap::values);
    assert!(
        functions.any(|found| matches!(found, FunctionCounts::NotCounted(reason) if reason.contains("system calls")))
    );
    assert_eq!(counted.iterations("work"), 20_000_000);
}

#[test]
fn both_runs_read_the_same_input() {
    let bench = with_cases("");
    let run = "\"$LOOPSCOPE\" run -o run --replace --count -- sh -c 'cat; ./cases leaf'";
    assert_eq!(bench.shell(&format!("echo piped | {run}")).stdout, "piped\npiped\n");
    assert_eq!(bench.shell(&format!("seq 2 >file; (read first; {run}) <file")).stdout, "2\n2\n");
}

#[test]
#[ignore = "needs python3"]
fn what_is_typed_at_a_terminal_puts_the_counts_in_doubt() {
    let bench = with_cases("");
    let at_a_terminal = "import os, subprocess, sys
keyboard, terminal = os.openpty()
os.write(keyboard, b\"1\\n2\\n\")
subprocess.run(sys.argv[1:], stdin=terminal, check=True)";
    for (script, doubts) in [("./cases leaf", &[][..]), ("read line; ./cases leaf", &["Typed"])] {
        let run = format!("\"$LOOPSCOPE\" run -o run --replace --count -- sh -c '{script}'");
        bench.shell(&format!("python3 -c '{at_a_terminal}' {run}"));
        assert_eq!(Counted::open(&bench, "run").counts.doubts, doubts);
    }
}

#[test]
fn counts_are_added_to_a_stored_run_and_go_with_it() {
    let bench = with_cases("-Wl,--build-id");
    bench.profile("-- ./cases leaf");
    bench
        .shell("rm run/report.html; cp cases moved; \"$LOOPSCOPE\" count run -- ./moved leaf; test -s run/report.html");
    let counted = Counted::open(&bench, "run");
    counted.assert_exact();
    assert_eq!(counted.iterations("work"), 20_000_000);

    assert_eq!(bench.try_shell("\"$LOOPSCOPE\" count run -- sh -c './cases leaf; exit 3'").status, 3);
    let doubts = serde_json::json!([{"OtherStatus": {"timed": 0, "counted": 3}}, "OtherArguments"]);
    assert_eq!(Value::from(Counted::open(&bench, "run").counts.doubts), doubts);
    bench.profile("-- ./cases leaf");
    assert!(!bench.path("run/counts.bin").exists());
}

#[test]
fn another_build_or_program_is_refused() {
    for flags in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let bench = with_cases(flags);
        bench.profile("-- ./cases leaf");
        bench.try_shell("\"$LOOPSCOPE\" count run -- ./missing").assert_refused(127, "cannot run");
        bench.shell(&format!("cc -O0 -pthread {flags} $PROGRAMS/counting/cases.c -o cases -ldl -lm"));
        let refused = bench.try_shell(&format!(
            "{UNNAMED_TALLY}; \"$LOOPSCOPE\" count run -- ./cases leaf || {{ s=$?; cat tally; exit $s; }}"
        ));
        refused.assert_refused(125, "was rebuilt");
        assert!(refused.stdout.is_empty() && !bench.path("run/counts.bin").exists());
        bench.try_shell("\"$LOOPSCOPE\" count run -- true").assert_refused(125, "Is this the program that was timed?");
    }
}

#[test]
fn code_of_the_c_library_does_not_make_another_program_the_same() {
    let bench = Bench::new();
    let source = "#include <stdlib.h>\nint main(int n, char **v) { for (long i = 0; i < 400000L * n * n; i++) {\n\
        for (volatile int j = 0; j < 50; j++); void *volatile block = malloc(9); free(block); } }";
    std::fs::write(bench.path("a.c"), source).unwrap();
    bench.shell("cc -O1 a.c -o timed; cc -O2 a.c -o other");
    bench.profile("--rate 10000 -- ./timed 1");
    bench.try_shell("\"$LOOPSCOPE\" count run -- ./other").assert_refused(125, "Is this the program that was timed?");
}

#[test]
fn nothing_runs_under_a_launcher_and_nothing_again_after_an_interruption() {
    let bench = with_cases("");
    let done = bench.try_shell("OMPI_COMM_WORLD_RANK=0 \"$LOOPSCOPE\" run --count -o run -- touch ran");
    done.assert_refused(125, "mpirun -n N loopscope count run -- touch ran");
    assert!(!bench.path("ran").exists() && !bench.path("run").exists());

    let done = bench
        .try_shell("\"$LOOPSCOPE\" run --count -o run -- sh -c 'echo ran; ./cases leaf; kill $PPID; exec sleep 9'");
    done.assert_refused(143, "the timed run was interrupted");
    assert_eq!(done.stdout, "ran\n");
}

#[test]
fn each_run_of_a_set_is_counted() {
    let bench = with_cases("");
    bench.shell("\"$LOOPSCOPE\" run --count --repeat 2 -o set -- ./cases leaf");
    let found = bench.shell("find set -name counts.bin -exec dirname {} ';'").stdout;
    let iterations = found.lines().map(|folder| Counted::open(&bench, folder).iterations("work"));
    assert_eq!(Vec::from_iter(iterations), [20_000_000; 2]);
}
