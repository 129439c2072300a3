//! Runs that end in other ways than by returning from `main`.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::support::{Bench, LOOPSCOPE, assert_about, assert_at, hottest_loop};

/// loopscope in a process group of its own, once the program has said that it is ready.
struct Job(Child, BufReader<ChildStdout>);

impl Job {
    fn start(bench: &Bench, arguments: &[&str]) -> Self {
        let mut command = bench.command(LOOPSCOPE);
        command.args(["run", "-o", "run", "--replace", "--", "./processes"]).args(arguments);
        let mut child = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        output.read_line(&mut String::new()).unwrap();
        Self(child, output)
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }

    fn finish(mut self) -> (Option<i32>, String) {
        let mut rest = String::new();
        self.1.read_to_string(&mut rest).unwrap();
        (self.0.wait().unwrap().code(), rest)
    }
}

#[test]
fn a_crash_leaves_a_report_and_the_programs_status() {
    let bench = Bench::with_processes();
    bench
        .try_shell("ulimit -c 0; \"$LOOPSCOPE\" run -o run -- ./processes crash")
        .assert_refused(134, "killed by SIGABRT");
    assert_about(bench.report("run").of("spin", "cpu_s"), 0.2);
}

#[test]
fn repeated_signals_end_the_program_and_not_the_report() {
    let bench = Bench::with_processes();
    let job = Job::start(&bench, &["announce", "0.2"]);
    for _ in 0..5 {
        killpg(job.pid(), Signal::SIGTERM).unwrap();
        std::thread::sleep(Duration::from_millis(4));
    }
    assert_eq!(job.finish().0, Some(143));
    assert!(bench.path("run/report.html").exists());
    let run = bench.report("run");
    assert!(run.0["complete"] == true && run.of("spin", "cpu_s") > 0.15);
}

#[test]
fn a_signal_reaches_the_program_once_whether_sent_to_the_group_or_to_loopscope() {
    let bench = Bench::with_processes();
    for (send, signal) in [(killpg as fn(Pid, Signal) -> nix::Result<()>, Signal::SIGINT), (kill, Signal::SIGTERM)] {
        let job = Job::start(&bench, &["shutdown"]);
        send(job.pid(), signal).unwrap();
        assert_eq!(job.finish(), (Some(0), "truth signals 1\n".to_owned()), "{signal}");
    }
}

#[test]
fn what_a_killed_recorder_left_opens_and_is_finished_by_the_first_report() {
    let bench = Bench::with_processes();
    let job = Job::start(&bench, &["announce", "1"]);
    bench.try_shell("\"$LOOPSCOPE\" run -o run --replace -- true").assert_refused(125, "still recording");
    assert_eq!(bench.report("run").0["complete"], false);
    assert!(!bench.path("run/report.html").exists(), "a live run is not finished behind its recorder's back");
    killpg(job.pid(), Signal::SIGKILL).unwrap();
    job.finish();

    assert!(bench.report("run").warns("incomplete"));
    bench.shell("test -f run/report.html; rm processes");
    let run = bench.report("run");
    assert!(run.0["complete"] == false && run.of("spin", "cpu_s") > 0.05);
    assert_at(hottest_loop(run.function("spin")), "processes.c", "spin");
}

#[test]
fn a_killed_run_never_shows_the_lines_of_a_later_build() {
    let bench = Bench::with_processes();
    let job = Job::start(&bench, &["announce", "1"]);
    killpg(job.pid(), Signal::SIGKILL).unwrap();
    job.finish();
    bench.shell("cc -g -O1 -pthread $PROGRAMS/processes.c -o processes -ldl");
    let run = bench.report("run");
    assert!(run.warns("processes was deleted or rebuilt") && run.of("[processes]", "coverage_pct") > 80.0);
}

#[test]
#[ignore = "needs perf events, since only they have a buffer"]
fn an_overflowing_buffer_is_counted_and_its_gap_is_not_idle() {
    let bench = Bench::with_processes();
    // Where samples cost much, the rate is lowered. So the program runs for 25,000 samples at whatever rate it got.
    let script = r#"until test -e run/hosts/0/events.bin; do sleep 0.05; done
        rate=$(grep rate_hz run/hosts/0/host.json | tr -dc 0-9)
        kill -STOP $PPID
        taskset -c $(taskset -cp $$ | grep -o "[0-9]*$") ./processes spin $((25000000 / rate))e-3
        kill -CONT $PPID"#;
    let (run, _) = bench.profile(&format!("--sampler perf --rate 10000 -- sh -c '{script}'"));
    assert!(run.number("lost_samples") > 1000.0 && run.warns("records were lost"));
    assert_about(run.number("cpu_s"), 25_000.0 / run.number("rate_hz"));
    assert!(run.of("[unsampled]", "cpu_s") > 0.3 && run.of("spin", "cpu_s") > 0.3);
}

#[test]
fn a_real_time_signal_reaches_the_program_with_its_value() {
    let bench = Bench::new();
    bench.shell("cc -O2 -pthread $PROGRAMS/undisturbed.c -o undisturbed");
    for option in ["", "--sampler ptrace"] {
        assert_eq!(bench.profile(&format!("{option} -- ./undisturbed real-time")).1.truth("value"), 42.0);
    }
}

#[test]
fn ctrl_c_at_a_terminal_ends_loopscope_by_that_signal_once_the_report_is_written() {
    let bench = Bench::with_processes();
    bench.shell("cc $PROGRAMS/../tools/ctrl_c.c -o ctrl_c -lutil");
    let done = bench.shell("./ctrl_c \"$LOOPSCOPE\" run -o run -- ./processes announce 0.05");
    assert_eq!(done.truth("signal"), f64::from(Signal::SIGINT as i32));
    assert!(bench.path("run/report.html").exists() && bench.report("run").0["complete"] == true);
}
