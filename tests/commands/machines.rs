//! Users without privileges, and machines with limits.

use std::os::unix::process::CommandExt;

use crate::support::{Bench, Done, assert_about};

const NOBODY: u32 = 65534;

/// As whoever runs the tests, unless that is root.
pub fn as_ordinary_user(bench: &Bench, script: &str) -> Done {
    bench.shell("cp \"$LOOPSCOPE\" loopscope; chmod 777 .");
    let mut command = bench.command("sh");
    if bench.shell("id -u").stdout == "0\n" {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.args(["-ec", script]).output().unwrap().into()
}

#[test]
fn an_ordinary_user_gets_the_kernels_time_too() {
    let bench = Bench::with_processes();
    let done = as_ordinary_user(
        &bench,
        "./loopscope run -o run -- ./processes faults; ./loopscope run -o spin -- ./processes spin 0.3",
    );
    let run = bench.report("run");
    assert_about(run.number("cpu_s"), done.truth("cpu_s"));
    assert!(run.of("[kernel]", "coverage_pct") > 85.0 && run.0["categories"]["System"].as_f64().unwrap() > 85.0);
    assert_about(bench.report("spin").of("spin", "cpu_s"), 0.3);
}

#[test]
fn a_refusal_of_perf_events_that_were_asked_for_is_explained_before_the_program_runs() {
    let bench = Bench::new();
    bench.shell("cc $PROGRAMS/../tools/deny_perf.c -o deny");
    bench
        .try_shell("./deny \"$LOOPSCOPE\" run --sampler perf -o run -- touch ran")
        .assert_refused(125, "refuses perf events");
    assert_eq!(bench.shell("ls").stdout, "deny\n");
}

#[test]
fn few_descriptors_give_a_profile_or_a_message_about_descriptors() {
    let bench = Bench::with_processes();
    for limit in [9, 16] {
        let done =
            bench.try_shell(&format!("ulimit -n {limit}; exec \"$LOOPSCOPE\" run -o {limit} -- ./processes spin 0.1"));
        match done.status {
            0 => assert_about(bench.report(&limit.to_string()).of("spin", "cpu_s"), 0.1),
            _ => assert!(done.stderr.contains("descriptors") || done.stderr.contains("open files"), "{done:?}"),
        }
    }
}

#[test]
fn a_program_that_moves_to_another_cpu_than_ours_is_followed() {
    let bench = Bench::with_processes();
    let allowed = bench.shell("grep Cpus_allowed_list /proc/self/status").stdout;
    let cpus: Vec<u64> = allowed.split(|c: char| !c.is_ascii_digit()).filter_map(|word| word.parse().ok()).collect();
    let (ours, theirs) = (cpus[0], cpus[cpus.len() - 1]);
    bench.shell(&format!("taskset -c {ours} \"$LOOPSCOPE\" run -o run -- taskset -c {theirs} ./processes spin 0.2"));
    let run = bench.report("run");
    assert_about(run.of("spin", "cpu_s"), 0.2);
    assert!(run.list("threads")[0]["cpus"].as_array().unwrap().contains(&theirs.into()));
}

#[test]
fn a_limit_on_processes_costs_no_report() {
    let bench = Bench::new();
    bench.profile("-- true");
    let done = as_ordinary_user(&bench, "exec prlimit --nproc=1 ./loopscope report run");
    assert!(done.status == 0 && done.stdout.contains("Functions and loops"), "{done:?}");
}

#[test]
fn little_locked_memory_and_few_descriptors_cost_no_profile() {
    let bench = Bench::with_processes();
    for (limit, option) in [("-l 0", ""), ("-n 16", ""), ("-n 16", "--sampler ptrace")] {
        let script = format!("ulimit {limit}; exec ./loopscope run -o run --replace {option} -- ./processes spin 0.2");
        assert_eq!(as_ordinary_user(&bench, &script).status, 0, "{script}");
        assert_about(bench.report("run").of("spin", "cpu_s"), 0.2);
    }
}

#[test]
#[ignore = "needs root, for namespaces"]
fn a_program_in_namespaces_of_its_own_has_the_right_threads_and_files() {
    let bench = Bench::with_processes();
    // Outside, the same path is another program.
    bench.shell("mkdir inside; cp /bin/true inside/processes");
    let contained = "sh -c 'mount -t tmpfs none inside; cp processes inside; inside/processes fork; sleep 0.3'";
    for sampler in ["perf", "ptrace"].into_iter().skip(usize::from(!bench.has_perf_events())) {
        let (run, apart) =
            (format!("\"$LOOPSCOPE\" run -o run --replace --sampler {sampler} --"), "unshare -mpf --mount-proc");
        for command in [format!("{run} {apart} {contained}"), format!("{apart} {run} {contained}")] {
            bench.shell(&command);
            let run = bench.report("run");
            assert_about(run.of("spin", "cpu_s"), 0.2);
            assert_eq!(
                run.list("threads").iter().filter(|thread| thread["name"] == "processes").count(),
                2,
                "{command}"
            );
        }
    }
    bench.try_shell("unshare -pf \"$LOOPSCOPE\" run --sampler ptrace -- true").assert_refused(125, "--mount-proc");
}
