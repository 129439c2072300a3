//! The AArch64 build, on an AArch64 kernel under emulation. Times there mean nothing, so only structure is checked.
//! The dynamic loader is slow enough there to have hot loops, and those take seconds to analyse. So a program is
//! linked statically where that makes no difference to the test.

use crate::counting::{Counted, UNNAMED_TALLY, tally};
use crate::ptrace;
use crate::support::{Bench, Done, assert_at, hottest_loop};

impl Bench {
    /// `build` runs here, in the folder `job`, with the cross compiler in `$cc`. The guest starts in a copy of that
    /// folder, which also has `./loopscope`. What it leaves in `out` comes back as `job/out`.
    pub fn for_guest(build: &str) -> Self {
        let bench = Self::new();
        bench.shell(&format!(
            "mkdir job; aarch64-linux-gnu-strip -o job/loopscope \"$LOOPSCOPE_AARCH64\"
             cd job; cc=aarch64-linux-gnu-gcc; {build}"
        ));
        bench
    }

    /// As root, with Debian's settings: only root gets perf events.
    pub fn in_guest(&self, script: &str) -> Done {
        self.boot("", script)
    }

    /// As an ordinary user who gets perf events.
    pub fn in_guest_as_user(&self, script: &str) -> Done {
        std::fs::write(self.path("job/as-user"), script).unwrap();
        self.in_guest("echo 2 >/proc/sys/kernel/perf_event_paranoid; su user -c 'sh -e as-user'")
    }

    fn boot(&self, options: &str, script: &str) -> Done {
        std::fs::write(self.path("job/script"), script).unwrap();
        self.shell(&format!("$PROGRAMS/../tools/arm64-vm {options} job 'sh -e script'"))
    }
}

#[test]
#[ignore = "needs QEMU, a cross compiler, and the AArch64 build of loopscope in LOOPSCOPE_AARCH64"]
fn an_ordinary_user_profiles_openmp_with_sve_and_this_build_opens_the_run() {
    let bench = Bench::for_guest(
        "cp $PROGRAMS/bandwidth.c $PROGRAMS/truth.h .
         $cc -g -O3 -march=armv8.2-a+sve -fopenmp bandwidth.c -o bandwidth",
    );
    let host_folder = bench.path("job").canonicalize().unwrap();
    let in_guest = format!(
        "su user -c './loopscope run -o out/refused --sampler perf -- true' && exit 1
         echo 2 >/proc/sys/kernel/perf_event_paranoid
         su user -c 'OMP_NUM_THREADS=2 ./loopscope run -o out/run --source-map {}=/job -- ./bandwidth 200003 40'
         ./loopscope report out/run --format csv -o out/there.csv",
        host_folder.display()
    );
    let done = bench.in_guest(&in_guest);
    bench.shell("rm job/bandwidth job/bandwidth.c");
    assert!(done.stdout.contains("perf_event_paranoid is 3"), "{}", done.stdout);

    let run = bench.report("job/out/run");
    let host = &run.0["hosts"][0];
    assert!(host["architecture"] == "aarch64" && host["sve_bits"].is_u64() && run.0["complete"] == true, "{host}");
    let regions =
        run.list("functions").iter().filter(|function| function["name"].as_str().unwrap().starts_with("main [omp"));
    let triad = regions.map(hottest_loop).max_by_key(|found| found["first_line"].as_u64()).unwrap();
    assert_at(triad, "bandwidth.c", "triad");
    assert!(triad["threads"] == 2 && triad["vectorized_pct"] == 100.0, "{triad}");

    let page = bench.shell("\"$LOOPSCOPE\" report job/out/run --format html").stdout;
    assert!(page.contains("ld1d") && page.contains("a[i] = b[i] + k * c[i]"));
    let places = |csv: &str| bench.shell(&format!("{csv} | cut -d, -f1-10")).stdout;
    assert_eq!(places("\"$LOOPSCOPE\" report job/out/run --format csv"), places("cat job/out/there.csv"));
}

#[test]
#[ignore = "needs QEMU, a cross compiler, and the AArch64 build of loopscope in LOOPSCOPE_AARCH64"]
fn an_ordinary_user_counts_exactly() {
    let bench = Bench::for_guest(
        "guarded='-mbranch-protection=standard -Wl,-z,force-bti'
         $cc -g -O3 -fopenmp -march=armv8.2-a+sve $PROGRAMS/bandwidth.c -o sve
         sed 's/150000000/2100000/; s/SIGALRM/SIGVTALRM/; s/ITIMER_REAL/ITIMER_VIRTUAL/' $PROGRAMS/tangle.cpp |
             aarch64-linux-gnu-g++ -O2 -pthread -mbranch-protection=standard -I$PROGRAMS -xc++ - -o tangle
         $cc -O2 -static-pie $PROGRAMS/counting/by_hand.c -o by_hand
         $cc -O2 -shared -fPIC -nostartfiles $guarded $PROGRAMS/counting/plugin.c -o libplugin.so
         $cc -O2 -pthread -DMUCH=2000000L $PROGRAMS/counting/cases.c -o cases -lm
         $cc -O2 -pthread -DMUCH=2000000L -static $PROGRAMS/counting/cases.c -o static -lm
         $cc -O2 -pthread -DMUCH=2000000L -DSIGNAL_US=20000 -static-pie $PROGRAMS/counting/cases.c -o static-pie -lm
         $cc -O2 -pthread -DSIGNAL_US=30000 -DREPEATS=50 $PROGRAMS/transfers.c -o transfers",
    );
    let script = "count() { name=$1; shift; ./loopscope run --count -o out/$name -- \"$@\" | cat >out/$name.txt; }
        export OMP_NUM_THREADS=2
        count sve ./sve 160000 20
        count tangle ./tangle; count by_hand ./by_hand 200000
        ./loopscope run --sampler ptrace --count -o out/transfers -- ./transfers pipes sockets rightly_short timeouts |
            cat >out/transfers.txt
        ./loopscope run --sampler ptrace -o out/hidden -- ./transfers hide pipes control_room timeouts >out/hidden.txt
        # A report takes seconds here, so cases share runs. With a second argument, a case adds to the tally.
        count dynamic sh -ec './cases family; ./cases reload more'; cp tally out/dynamic.tally
        count pie sh -ec './static-pie handlers; ./static-pie faults more; ./static-pie waits more'; cp tally out/pie.tally
        count static ./static threads; cp tally out/static.tally
        count abandon ./static-pie abandon; cp tally out/abandon.tally";
    bench.in_guest_as_user(&format!("{UNNAMED_TALLY}\n{script}"));

    let whole = "pipes is whole\nsockets is whole\nrightly_short is whole\ntimeouts is whole\n";
    assert_eq!(std::fs::read_to_string(bench.path("job/out/transfers.txt")).unwrap(), whole.repeat(2));
    assert_eq!(bench.shell("grep -c 'is whole' job/out/hidden.txt").stdout, "4\n");

    let open = |name: &str| {
        let counted = Counted::open(&bench, &format!("job/out/{name}"));
        counted.assert_exact();
        counted
    };
    let counted = open("sve");
    let lanes = u64::from(counted.counts.sve_bytes.unwrap()) / 8;
    let regions = (counted.run.list("functions").iter())
        .filter(|function| function["name"].as_str().unwrap().starts_with("main [omp"));
    let triad = regions.max_by_key(|function| hottest_loop(function)["first_line"].as_u64()).unwrap();
    assert_at(hottest_loop(triad), "bandwidth.c", "triad");
    assert_eq!(counted.iterations_of(triad, hottest_loop(triad)) * lanes, 160_000 * 20);
    for (name, function, iterations) in [("tangle", "churn", 4_200_000), ("by_hand", "knot", 400_000)] {
        let printed = std::fs::read_to_string(bench.path(format!("job/out/{name}.txt"))).unwrap();
        assert!(matches!(Vec::from_iter(printed.lines())[..], [timed, counted] if timed == counted), "{printed}");
        assert_eq!(open(name).iterations(function), iterations);
    }
    for case in ["static", "dynamic", "pie", "abandon"] {
        let run = open(case);
        let counted = run.iterations("work") + if case == "dynamic" { run.iterations("plugin_work") } else { 0 };
        let truth = tally(&bench, &format!("job/out/{case}.tally"));
        assert!(counted == truth || (case == "abandon" && counted == truth + 1), "{case}: {counted} for {truth}");
    }
}

#[test]
#[ignore = "needs QEMU, a cross compiler, and the AArch64 build of loopscope in LOOPSCOPE_AARCH64"]
fn with_an_instruction_counter_a_plain_run_estimates_the_flops_of_sve_code() {
    let bench =
        Bench::for_guest("$cc -g -O3 -march=armv8.2-a+sve '-DSTEP=__attribute__((noinline))' $PROGRAMS/wave.c -o wave");
    let done = bench.boot("--pmu", "NO_COLOR=1 ./loopscope run -o out/run --rate 20000 -- ./wave 1001 30");
    let run = bench.report("job/out/run");
    for step in ["stress", "velocity"] {
        let (function, truth) = (run.function(&format!("step_{step}")), done.truth(&format!("{step}.flops")));
        assert!((function["flops"].as_f64().unwrap() / truth - 1.0).abs() < 0.1, "{truth}: {function}");
        assert!(function["estimated"] == true && function["masked"] == true, "{function}");
    }
    assert!(
        done.stdout.contains("~ marks estimates") && run.0["hosts"][0]["peaks"]["instructions"] == "SVE",
        "{done:?}"
    );
}

#[test]
#[ignore = "needs QEMU, a cross compiler, and the AArch64 build of loopscope in LOOPSCOPE_AARCH64"]
fn an_ordinary_user_gets_ptrace_by_default_and_an_offline_cpu_breaks_nothing() {
    let bench = Bench::for_guest(
        "for name in undisturbed processes; do $cc -g -O2 -pthread -static $PROGRAMS/$name.c -o $name; done
         echo 'for case; do timeout 100 ./undisturbed $case; done' >cases
         # Here ptrace reaches only a few samples a second.
         echo 'for again in $(seq 15); do ./processes fork; done' >>cases",
    );
    let in_guest = format!(
        "su user -c './loopscope run -o out/traced --rate 20000 -- sh cases {}'
         echo 0 >/sys/devices/system/cpu/cpu0/online
         ./loopscope run -o out/offline --sampler perf -- ./processes spin 0.2",
        ptrace::CASES.join(" ")
    );
    let done = bench.in_guest(&in_guest);
    assert!(done.stdout.contains("sysctl kernel.perf_event_paranoid=2"), "{}", done.stdout);
    ptrace::assert_undisturbed(&done);
    let traced = bench.report("job/out/traced");
    assert_eq!(traced.0["sampler"], "ptrace");
    assert!(
        traced.list("functions").iter().any(|function| function["name"] == "spin" && function["module"] == "processes")
    );
    let offline = bench.report("job/out/offline");
    assert!(offline.of("spin", "cpu_s") > 0.05 && offline.list("threads")[0]["cpus"] == serde_json::json!([1]));
}

#[test]
#[ignore = "needs QEMU, a cross compiler, and the AArch64 build of loopscope in LOOPSCOPE_AARCH64"]
fn an_ordinary_user_traces_strides_and_dependences() {
    let bench = Bench::for_guest("$cc -g -O1 -static-pie $PROGRAMS/patterns.c -o patterns");
    let done = bench.in_guest_as_user("./loopscope run --explain --rate 600 -o out/run -- ./patterns 20000 | cat");
    let checksums = Vec::from_iter(done.stdout.lines().filter(|line| line.starts_with("checksum")));
    assert!(matches!(checksums[..], [timed, traced] if timed == traced), "{}", done.stdout);
    crate::explain::assert_patterns(&bench.report("job/out/run"));
}

#[test]
#[ignore = "needs QEMU, a cross compiler, and the AArch64 build of loopscope in LOOPSCOPE_AARCH64"]
fn code_that_signs_its_return_addresses_is_unwound() {
    let bench = Bench::for_guest(&format!("$cc -mbranch-protection=standard {}", crate::stacks::BUILD));
    bench.in_guest(
        "record() { ./loopscope run -o out/$1 --sampler $1 --rate 20000 --stack-rate 200 -- ./calls $2; }
         # Here ptrace reaches only a few samples a second.
         record perf 200000; record ptrace 1000000",
    );
    for sampler in ["perf", "ptrace"] {
        let folded = bench.shell(&format!("\"$LOOPSCOPE\" report job/out/{sampler} --format folded")).stdout;
        for chain in ["main;heavy;work", "main;realigned;work", "recursive;recursive;work", "main;last;finish;work"] {
            assert!(
                folded.lines().any(|line| line.starts_with("_start;") && line.contains(chain)),
                "{chain}: {folded}"
            );
        }
        assert!(folded.contains("[unknown callers];huge;work") || folded.contains("main;huge;work"), "{folded}");
    }
}
