//! `scale` and `run --repeat`, and the sets of runs that they store.

use crate::support::Bench;

fn with_teams() -> Bench {
    let bench = Bench::new();
    bench.shell("cc -g -O2 -fopenmp $PROGRAMS/teams.c -o teams");
    bench
}

fn has_two_cpus() -> bool {
    std::thread::available_parallelism().unwrap().get() > 1
}

#[test]
fn a_study_has_a_run_for_each_count_in_every_format() {
    let bench = with_teams();
    let done = bench.shell("\"$LOOPSCOPE\" scale --threads 1,2 -o set -- ./teams");
    assert!(done.stdout.is_empty() && done.stderr.contains("set/report.html"), "{done:?}");
    let set = bench.report("set");
    assert_eq!((set.of_runs("name"), set.of_runs("threads")), ("1 thread|2 threads".into(), "1|2".into()));
    assert_eq!(set.function("serial")["runs"][1]["threads"], 1);
    assert_eq!(set.function("shared")["runs"][1]["threads"], 2);
    assert!(set.function("serial")["runs"][1]["efficiency"].is_number() && !set.warns("not bound"));
    for (format, mark) in [("text", "2 threads"), ("csv", ",2 threads,"), ("html", "\"2 threads\"")] {
        assert!(bench.shell(&format!("\"$LOOPSCOPE\" report set --format {format}")).stdout.contains(mark));
    }
    assert_eq!(bench.report("set/runs/2_threads/1").number("workers"), 2.0);
    bench.shell("grep -q '\"OMP_NUM_THREADS\": \"2\"' set/runs/2_threads/1/hosts/0/host.json; test -s set/report.html");
}

#[test]
fn repeats_take_turns_and_each_run_gets_its_count() {
    let script = "\"$LOOPSCOPE\" scale --threads 2,1 --repeat 2 -- sh -c 'echo {threads}=$OMP_NUM_THREADS'";
    assert_eq!(Bench::new().shell(script).stdout, "2=2\n1=1\n2=2\n1=1\n");
}

#[test]
fn threads_are_bound_unless_the_user_has_chosen() {
    let bench = Bench::new();
    let seen = |before: &str, flag: &str| {
        let program = "sh -c 'echo $OMP_PROC_BIND,$OMP_PLACES'";
        bench.shell(&format!("{before} \"$LOOPSCOPE\" scale --threads 1 {flag} -- {program}")).stdout
    };
    assert_eq!(seen("", ""), "close,cores\n");
    assert_eq!(seen("OMP_PROC_BIND=false", ""), "false,\n");
    assert_eq!(seen("", "--no-bind"), ",\n");
}

#[test]
fn pthreads_are_not_left_on_the_one_core_that_openmp_bound_the_first_thread_to() {
    let bench = with_teams();
    bench.shell("\"$LOOPSCOPE\" scale --threads 1,2 -o set -- ./teams {threads}");
    assert_eq!(bench.report("set").warns("not bound"), has_two_cpus());
    bench.try_shell("grep OMP_PROC_BIND set/runs/2_threads/1/hosts/0/host.json").assert_refused(1, "");
}

#[test]
fn every_run_reads_the_same_input_from_a_file_or_a_pipe() {
    let bench = Bench::new();
    let repeat = "\"$LOOPSCOPE\" run --repeat 3 --";
    assert_eq!(bench.shell(&format!("seq 3 >in; (read first; {repeat} cat) <in")).stdout, "2\n3\n".repeat(3));
    assert_eq!(bench.shell(&format!("seq 100000 | {repeat} wc -l")).stdout, "100000\n".repeat(3));
    assert_eq!(bench.shell(&format!("seq 1 inf | {repeat} head -n 2")).stdout, "1\n2\n".repeat(3));
    // A pipe that stays open and silent.
    assert_eq!(bench.shell(&format!("mkfifo quiet; {repeat} echo ran <>quiet")).stdout, "ran\n".repeat(3));
}

#[test]
fn a_later_run_does_not_inherit_the_recorders_descriptor_limit() {
    let script = "ulimit -Sn 600; \"$LOOPSCOPE\" run --repeat 2 -- sh -c 'ulimit -Sn'";
    assert_eq!(Bench::new().shell(script).stdout, "600\n600\n");
}

#[test]
fn a_set_stands_for_its_runs_in_a_comparison() {
    let bench = Bench::with_processes();
    bench.shell("for set in old:0.02 new:0.4; do \"$LOOPSCOPE\" run --repeat 3 -o ${set%:*} -- ./processes spin ${set#*:}; done");
    let done = bench.try_shell("\"$LOOPSCOPE\" compare old new --fail-if-slower 50 --format json");
    assert_eq!(done.status, 3, "{done:?}");
    assert_eq!(crate::support::Run(serde_json::from_str(&done.stdout).unwrap()).of_runs("name"), "old|new");
    for part in ["loopscope-set.json", "runs/processes/2/hosts/0/events.bin"] {
        bench.try_shell(&format!("\"$LOOPSCOPE\" report old -o old/{part}")).assert_refused(1, "a part of");
    }
}

#[test]
fn repeats_give_all_that_their_median_run_gives_and_the_spread() {
    let bench = Bench::with_processes();
    let done = bench.shell("\"$LOOPSCOPE\" run --repeat 3 -o set -- ./processes spin 0.05");
    for part in ["Hottest functions", "CPU time: ", "Spread of 3 repeats", "Report: set/report.html"] {
        assert!(done.stderr.contains(part), "{part}: {}", done.stderr);
    }
    let run = &bench.report("set").0["runs"][0];
    let median = run["folder"].as_str().unwrap();
    assert_eq!(bench.report(median).0["wall_s"], run["wall_s"]);
    let report = |words: &str| bench.shell(&format!("\"$LOOPSCOPE\" report {words}")).stdout;
    assert_eq!(report("set --format folded"), report(&format!("{median} --format folded")));
    let text = report("set --sort samples");
    let spread = text.strip_prefix(&report(&format!("{median} --sort samples"))).unwrap();
    let whole = spread.lines().find(|line| line.ends_with("The whole run")).unwrap().split_whitespace();
    for (shown, key) in whole.zip(["wall_s", "wall_min_s", "wall_max_s"]) {
        assert!((shown.parse::<f64>().unwrap() - run[key].as_f64().unwrap()).abs() < 0.001, "{spread}");
    }
}

#[test]
fn a_count_that_fails_is_named_and_the_others_are_kept() {
    let bench = Bench::new();
    let done = bench.try_shell("\"$LOOPSCOPE\" scale --threads 1,2,3 -o set -- sh -c 'test {threads} != 2 || exit 7'");
    done.assert_refused(7, "2 threads failed: the program exited with status 7");
    let set = bench.report("set");
    assert!(set.of_runs("name") == "1 thread|3 threads" && set.warns("2 threads failed"));
}

#[test]
fn replace_removes_a_sets_own_files_and_nothing_else() {
    let bench = Bench::new();
    let scale = |words: &str| bench.try_shell(&format!("\"$LOOPSCOPE\" scale {words}"));
    bench.shell("mkdir thesis; echo mine >thesis/report.html");
    scale("--threads 1 -o thesis --replace -- true").assert_refused(1, "not a loopscope run");

    assert_eq!(scale("--threads 1,2,3 --repeat 2 -o set -- true").status, 0);
    scale("--threads 1 -o set -- touch ran").assert_refused(1, "--replace");
    scale("--threads 1 -o set --replace -- ./typo").assert_refused(127, "./typo");
    assert!(!bench.path("ran").exists() && bench.report("set").list("runs").len() == 3);

    bench.shell(
        "touch set/notes set/runs/2_threads/1/notes; mv set/runs/3_threads kept; ln -s ../../kept set/runs/3_threads",
    );
    bench.shell("\"$LOOPSCOPE\" run -o set --replace -- true");
    let left = "set/runs\nset/runs/2_threads\nset/runs/2_threads/1\nset/runs/2_threads/1/notes\nset/runs/3_threads\n";
    assert_eq!(bench.shell("test -e set/notes; find set/runs | LC_ALL=C sort").stdout, left);
    assert!(bench.report("set").0["kind"] == "run" && bench.report("kept/2").0["kind"] == "run");

    assert_eq!(scale("--threads 1 -o set --replace -- true").status, 0);
    assert!(!bench.path("set/hosts").exists());
    bench.shell("sed -i 's|\"folder\": \"1_thread\"|\"folder\": \"../../kept\"|' set/loopscope-set.json");
    scale("--threads 1 -o set --replace -- true").assert_refused(1, "not a loopscope run");
    bench.try_shell("\"$LOOPSCOPE\" report set").assert_refused(1, "outside the set");
}

#[test]
fn a_study_that_cannot_be_right_is_refused_before_it_runs() {
    let bench = Bench::new();
    let scale = |words: &str| bench.try_shell(&format!("\"$LOOPSCOPE\" scale {words}"));
    scale("--threads 0,1 -- true").assert_refused(2, "whole number");
    scale("--threads 1,1 -- true").assert_refused(1, "--repeat");
    scale("--threads 1 -- echo {ranks}").assert_refused(1, "no --ranks");
    scale("--ranks 1,2 -- mpirun -n 2 true").assert_refused(1, "write {ranks}");
    scale("--ranks 1,2 --launcher 'sbatch -n {ranks}' -- true").assert_refused(1, "cannot be sampled");
    assert_eq!(bench.shell("ls").stdout, "");
}

#[test]
fn ranks_that_did_not_run_under_loopscope_give_no_figures() {
    let bench = Bench::new();
    bench
        .try_shell("\"$LOOPSCOPE\" scale --ranks 1,2 -o set -- echo {ranks}")
        .assert_refused(1, "only 1 of its 2 ranks");
    assert_eq!(bench.report("set").of_runs("name"), "1 rank");
}

#[test]
#[ignore = "needs gfortran and Open MPI"]
fn the_workers_of_an_mpi_job_are_its_ranks_and_not_its_launcher() {
    let bench = Bench::new();
    bench.shell("sed 's/sweeps = 1500/sweeps = 200/' $PROGRAMS/heat.f90 >heat.f90; mpif90 -g -O2 heat.f90 -o heat");
    let launcher = "mpirun --allow-run-as-root --oversubscribe -n {ranks}";
    bench.shell(&format!("\"$LOOPSCOPE\" scale --ranks 1,2 --weak --launcher '{launcher}' -o set -- ./heat"));
    let set = bench.report("set");
    assert_eq!((set.of_runs("name"), set.of_runs("threads")), ("1 rank|2 ranks".into(), "1|2".into()));
}

#[test]
#[ignore = "needs Open MPI"]
fn a_rank_gets_a_core_for_each_thread_unless_the_user_binds_it() {
    let bench = Bench::new();
    let cpus = |options: &str| {
        let job = format!("mpirun --allow-run-as-root {options} -n 1 env -u OMP_NUM_THREADS nproc");
        let done = bench.shell(&format!("\"$LOOPSCOPE\" scale --threads 1,2 -o set --replace -- {job}"));
        Vec::from_iter(done.stdout.lines().map(|count| count.parse::<usize>().unwrap()))
    };
    let (bound, by_user) = (cpus(""), cpus("--bind-to hwthread"));
    assert!(bound[1] >= 2 && by_user == [1, 1], "{bound:?} {by_user:?}");
    assert!(cpus("--map-by node")[1] >= 2);
}
