//! `run --pid`.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Bench, LOOPSCOPE, assert_about};

/// Ended when dropped, so that a failed test leaves nothing spinning.
struct Job(Child);

impl Job {
    fn start(bench: &Bench) -> Self {
        let mut command = bench.command("./undisturbed");
        command.arg("job").env("OMP_PLACES", "cores").env("HOBBY", "x");
        let mut job = Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        job.await_ready();
        job
    }

    fn await_ready(&mut self) {
        self.0.stdout.as_mut().unwrap().read_exact(&mut [0; 6]).unwrap();
    }

    fn run_a_thread(&mut self) {
        self.0.stdin.as_mut().unwrap().write_all(b"x").unwrap();
        self.await_ready();
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// Returns once it samples.
fn attach(bench: &Bench, job: &Job, sampler: &str) -> Child {
    let mut command = bench.command(LOOPSCOPE);
    command.args([
        "run",
        "-o",
        "run",
        "--replace",
        "--rate",
        "5000",
        "--sampler",
        sampler,
        "--pid",
        &job.0.id().to_string(),
    ]);
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    // A busy machine gets a note on the rate first.
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let line = lines.find(|line| !line.contains("the samples would take")).unwrap();
    assert!(line.contains("Ctrl-C ends the profile"), "{line}");
    child
}

#[test]
fn a_job_is_sampled_with_its_old_and_new_threads_and_goes_on_unharmed() {
    let bench = Bench::new();
    bench.shell("cc -g -O2 -pthread $PROGRAMS/undisturbed.c -o undisturbed");
    for sampler in ["perf", "ptrace"].into_iter().skip(usize::from(!bench.has_perf_events())) {
        let mut job = Job::start(&bench);
        job.run_a_thread();
        let mut recorder = attach(&bench, &job, sampler);
        job.run_a_thread();
        kill(Pid::from_raw(recorder.id() as i32), Signal::SIGTERM).unwrap();
        assert!(recorder.wait().unwrap().success());
        let run = bench.report("run");
        assert!(run.0["sampler"] == sampler && run.0["complete"] == true && run.0["exit_code"].is_null());
        assert_eq!(run.list("threads").len(), 3);
        // The thread that ended before is left out.
        assert_about(run.number("cpu_s") - run.of("old_thread", "cpu_s"), 0.15);
        assert!(run.of("spin", "cpu_s") > 0.05 && run.function("spin")["categories"]["Exe"] == 100.0);
        let host = std::fs::read_to_string(bench.path("run/hosts/0/host.json")).unwrap();
        assert!(host.contains("OMP_PLACES") && !host.contains("HOBBY"));

        let (run, _) = bench.profile(&format!("--sampler {sampler} --pid {} --duration 0.2", job.0.id()));
        assert!(run.number("wall_s") >= 0.2 && run.number("cpu_s") <= 1.1 * run.number("wall_s"));

        job.run_a_thread();
        let mut recorder = attach(&bench, &job, sampler);
        drop(job.0.stdin.take());
        assert!(recorder.wait().unwrap().success());
        assert_eq!(job.0.wait().unwrap().code(), Some(5), "{sampler}");
    }
}

#[test]
fn what_cannot_be_attached_to_is_refused_by_name() {
    let bench = Bench::new();
    bench.try_shell("\"$LOOPSCOPE\" run --pid 2000000000").assert_refused(125, "no process 2000000000");
    bench.try_shell("exec \"$LOOPSCOPE\" run --pid $$").assert_refused(125, "loopscope itself");
    bench.try_shell("\"$LOOPSCOPE\" run --pid $$ --count").assert_refused(2, "--count");
    bench.try_shell("\"$LOOPSCOPE\" run --duration 1 -- true").assert_refused(2, "--duration");
    bench.try_shell("\"$LOOPSCOPE\" run --pid $$ --duration 0").assert_refused(2, "above 0");
    assert_eq!(bench.shell("ls").stdout, "");
}
