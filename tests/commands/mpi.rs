//! MPI jobs. Those that need no MPI have a shell script for a launcher, which tells the ranks what Open MPI does.

use serde_json::Value;

use crate::support::{Bench, Done, Run, assert_about, hottest_loop};

const MPIRUN: &str = "mpirun --allow-run-as-root --oversubscribe";

/// `./mpirun -n N COMMAND`. Rank `$ABSENT` is never started.
const LAUNCHER: &str = r#"cat >mpirun <<'END'
#!/bin/sh
size=$2; shift 2; status=0
for rank in $(seq 0 $((size - 1))); do
    [ "$rank" = "$ABSENT" ] && continue
    OMPI_COMM_WORLD_RANK=$rank OMPI_COMM_WORLD_SIZE=$size PMIX_NAMESPACE=$$ "$@" & all="$all $!"
done
for pid in $all; do wait $pid || status=$?; done
exit $status
END
chmod +x mpirun
cc -g -O2 -DWITHOUT_MPI $PROGRAMS/ranks.c -o ranks"#;

pub fn without_mpi() -> Bench {
    let bench = Bench::new();
    bench.shell(LAUNCHER);
    bench
}

fn with_mpi() -> Bench {
    let bench = Bench::new();
    bench.shell("mpicc -g -O2 $PROGRAMS/ranks.c -o ranks");
    bench
}

fn ranks(run: &Run) -> &[Value] {
    run.0["job"]["ranks"].as_array().unwrap()
}

/// Every rank is there with its own work, and nothing else is.
#[track_caller]
fn assert_whole(run: &Run, done: &Done, size: usize) {
    assert!(ranks(run).iter().map(|own| own["rank"].as_u64().unwrap()).eq(0..size as u64), "{done:?}");
    for thread in run.list("threads") {
        assert!(thread["rank"].is_u64() && thread["process"] == "ranks", "{thread}");
    }
    assert_about(run.of("work", "cpu_s"), (0..size).map(|rank| done.truth(&format!("work{rank}_s"))).sum());
    assert_eq!(done.stderr.matches("Report: ").count(), 1, "{}", done.stderr);
}

/// Its iterations, and whether they may be partial.
fn counted(run: &Run) -> (u64, bool) {
    let found = hottest_loop(run.function("work"));
    (found["iterations"].as_u64().unwrap(), found["partial"] == true)
}

#[test]
fn ranks_under_a_launcher_agree_on_a_folder_and_refuse_or_replace_a_stale_one_once() {
    let bench = without_mpi();
    let done = bench.shell("./mpirun -n 3 \"$LOOPSCOPE\" run -- ./ranks 30");
    let run = bench.report("loopscope-ranks");
    assert_whole(&run, &done, 3);
    assert_about(run.of("work", "rank_imbalance"), 1.5);
    assert_eq!(bench.shell("ls -d loopscope-*/hosts/*").stdout.lines().count(), 1);

    let again = "./mpirun -n 2 \"$LOOPSCOPE\" run -o loopscope-ranks";
    let refused = bench.try_shell(&format!("{again} -- touch ran"));
    assert_eq!((refused.status, refused.stderr.matches("exists already").count()), (125, 1), "{refused:?}");
    let done = bench.shell(&format!("{again} --replace -- ./ranks 30"));
    assert_whole(&bench.report("loopscope-ranks"), &done, 2);
    assert_eq!(bench.shell("ls -A").stdout, "loopscope-ranks\nmpirun\nranks\n");
}

#[test]
fn the_counts_of_ranks_add_up_and_are_not_exact_without_one_of_them() {
    let bench = without_mpi();
    let (run, done) = bench.profile("--count -- ./mpirun -n 3 ./ranks 10");
    assert_eq!((counted(&run), run.0["name"].as_str()), ((40_000_000, false), Some("ranks")), "{done:?}");

    bench.shell("ABSENT=1 \"$LOOPSCOPE\" count run -- ./mpirun -n 3 ./ranks 10");
    let run = bench.report("run");
    assert!(counted(&run) == (30_000_000, true) && run.warns("of 3 ranks, 3 were timed and 2 were counted"));

    bench.shell("./mpirun -n 3 \"$LOOPSCOPE\" count run -- ./ranks 10");
    assert_eq!(counted(&bench.report("run")), (40_000_000, false));
}

#[test]
fn ranks_that_fail_or_never_come_are_named() {
    let bench = without_mpi();
    let done = bench.try_shell("ABSENT=2 \"$LOOPSCOPE\" run -o run -- ./mpirun -n 3 ./ranks 20 crash");
    let run = bench.report("run");
    assert_eq!((done.status, &ranks(&run)[1]["signal"]), (139, &Value::from(11)));
    assert!(run.warns("Rank 1 on") && run.warns("killed by SIGSEGV") && run.warns("not sampled: 2."), "{done:?}");
    assert_about(run.of("work", "max_time_s"), done.truth("work0_s"));

    bench.try_shell("\"$LOOPSCOPE\" run -o run --replace -- ./mpirun -n 3 ./typo").assert_refused(127, "./typo");
    assert_eq!(ranks(&bench.report("run")).len(), 2);
}

#[test]
fn a_job_ends_as_the_rank_that_failed_and_not_as_one_that_was_stopped() {
    let bench = without_mpi();
    let rank = "[ $OMPI_COMM_WORLD_RANK = 1 ] && exit 3; kill $PPID; exec sleep 20";
    for sampler in ["perf", "ptrace"] {
        bench
            .try_shell(&format!("\"$LOOPSCOPE\" run -o {sampler} --sampler {sampler} -- ./mpirun -n 2 sh -c '{rank}'"));
        let run = bench.report(sampler);
        assert!(run.warns("was told to stop"), "{}", run.0["warnings"]);
        assert_eq!((&run.0["exit_code"], &run.0["signal"]), (&Value::from(3), &Value::Null), "{sampler}");
    }
}

#[test]
fn a_rank_that_leaves_with_status_0_is_named_if_the_others_are_stopped() {
    let (bench, rank) = (without_mpi(), "[ $OMPI_COMM_WORLD_RANK = 1 ] && exit 0; kill $PPID; exec sleep 20");
    bench.try_shell(&format!("\"$LOOPSCOPE\" run -o run -- ./mpirun -n 2 sh -c '{rank}'"));
    let run = bench.report("run");
    assert!(run.warns("Rank 1 on") && run.warns("perhaps without MPI_Finalize"), "{}", run.0["warnings"]);
}

#[test]
fn a_study_of_ranks_is_named_after_its_program() {
    let bench = without_mpi();
    bench.shell("\"$LOOPSCOPE\" scale --ranks 1,2 -- ./mpirun -n {ranks} ./ranks 5");
    let folders = bench.shell("ls -d loopscope-*").stdout;
    assert!(folders.contains("ranks") && !folders.contains("mpirun"), "{folders}");
}

#[test]
#[ignore = "needs Open MPI"]
fn a_job_that_aborts_keeps_its_ranks_and_its_status() {
    let bench = with_mpi();
    let done =
        bench.try_shell(&format!("\"$LOOPSCOPE\" run -o run -- {MPIRUN} -n 1 ./ranks 30 : -n 2 ./ranks 30 abort"));
    let run = bench.report("run");
    assert_whole(&run, &done, 3);
    assert!(done.status == 7 && run.warns("Rank"), "{done:?}");
}

#[test]
#[ignore = "needs Open MPI"]
fn a_launcher_in_a_script_gives_its_local_ranks_and_says_so() {
    let bench = with_mpi();
    let (run, _) = bench.profile(&format!("-- sh -c '{MPIRUN} -n 2 ./ranks 30; true'"));
    assert!(ranks(&run).len() == 2 && run.warns("could not wrap its ranks") && !run.warns("not sampled"));
}

#[test]
#[ignore = "needs root, to become another user"]
fn sixty_four_ranks_share_the_locked_memory_of_an_ordinary_user() {
    let bench = without_mpi();
    let done = bench.shell(
        "chmod 777 .; cp \"$LOOPSCOPE\" .; ulimit -l 64
        setpriv --reuid 54321 --regid 54321 --clear-groups ./mpirun -n 64 ./loopscope run -o run -- ./ranks 5",
    );
    let run = bench.report("run");
    assert_eq!((ranks(&run).len(), done.stderr.matches("Report: ").count()), (64, 1), "{done:?}");
    assert!(run.0["sampler"] == "perf" && run.0["lost_samples"] == 0 && run.0["complete"] == true);
}

#[test]
#[ignore = "needs Open MPI, iproute2 and root, for namespaces"]
fn a_job_over_two_hosts_is_one_run_with_aligned_clocks() {
    let bench = with_mpi();
    let job = format!("{MPIRUN} --bind-to none --host first:1,second:2");
    let done = bench.shell(&format!(
        "$PROGRAMS/../tools/two-hosts sh -ec '\"$LOOPSCOPE\" run -o around --count -- {job} ./ranks 30 >/dev/null 2>&1
        {job} \"$LOOPSCOPE\" run -o under -- ./ranks 30'"
    ));
    assert_whole(&bench.report("under"), &done, 3);
    assert_eq!(counted(&bench.report("around")), (120_000_000, false));
    for run in [bench.report("around"), bench.report("under")] {
        assert_eq!(Vec::from_iter(ranks(&run).iter().map(|own| &own["host"])), ["first", "second", "second"]);
        let of_hosts = |key: &str| [0, 1].map(|host| run.list("hosts")[host][key].as_f64().unwrap());
        let ([first_s, second_s], errors_s) = (of_hosts("clock_offset_s"), of_hosts("clock_error_s"));
        // JSON has seven digits.
        assert!((first_s - second_s - 1000.0).abs() <= errors_s[0] + errors_s[1] + 1e-3, "{first_s} {second_s}");
        assert!(run.number("wall_s") < 500.0 && !run.warns("clock"));
    }
}

#[test]
#[ignore = "needs perf events"]
fn ranks_that_one_recorder_has_no_descriptors_for_go_to_the_next_and_at_last_to_ptrace() {
    let bench = without_mpi();
    // Room for one rank, with the four or five events on each CPU that it and the recorder have.
    let limit = "ulimit -n $((32 + 12 * $(getconf _NPROCESSORS_ONLN) + 4))";
    let done = bench.shell(&format!("{limit}; \"$LOOPSCOPE\" run -o run -- ./mpirun -n 10 sh -c './ranks 8; sleep 2'"));
    let work_s = (0..10).map(|rank| done.truth(&format!("work{rank}_s"))).sum();
    assert_about(bench.report("run").of("work", "cpu_s"), work_s);
    let samplers = bench.shell("cat run/hosts/*/host.json | grep -oE '\"(perf|ptrace)\"' | sort").stdout;
    assert_eq!(samplers, "\"perf\"\n".repeat(8) + &"\"ptrace\"\n".repeat(2));
    assert_eq!(done.stderr.matches("too few file descriptors").count(), 1, "{}", done.stderr);
}
