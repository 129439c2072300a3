//! Piped input when the program runs more than once: each run reads the same, and the rest stays in the pipe.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use crate::support::{Bench, LOOPSCOPE};

#[test]
fn a_shell_loop_keeps_the_lines_that_the_program_does_not_read() {
    let bench = Bench::with_processes();
    for flags in ["--count", "--repeat 2"] {
        let run = format!("\"$LOOPSCOPE\" run -o run --replace {flags} -- ./processes spin 0.03 >/dev/null");
        assert_eq!(bench.shell(&format!("seq 3 | while read line; do {run}; echo $line; done")).stdout, "1\n2\n3\n");
    }
}

#[test]
fn what_a_program_leaves_of_a_long_or_slow_pipe_is_there_for_the_next() {
    let bench = Bench::new();
    let run = "\"$LOOPSCOPE\" run -o run --replace --repeat 2 --";
    let done = bench.shell(&format!("seq 100000 | {{ {run} sh -c 'read line; echo $line'; wc -l; }}"));
    assert_eq!(done.stdout, "1\n1\n99999\n");

    bench.shell("seq 500000 >in; head -c 1000001 in >front; cat front in >expected");
    let front = "dd bs=1000001 count=1 iflag=fullblock status=none";
    bench.shell(&format!("cat in | {{ {run} {front}; cat; }} | cmp - expected"));

    let slow = "for line in a b c; do echo $line; sleep 0.05; done";
    assert_eq!(bench.shell(&format!("{slow} | {run} sh -c 'sleep 0.08; cat'")).stdout, "a\nb\nc\n".repeat(2));
}

#[test]
fn a_socket_keeps_its_unread_bytes_too() {
    let (mut ours, mut theirs) = UnixStream::pair().unwrap();
    ours.write_all(b"first\nsecond\n").and_then(|()| ours.shutdown(Shutdown::Write)).unwrap();
    let bench = Bench::new();
    let mut command = bench.command(LOOPSCOPE);
    command.args(["run", "--repeat", "2", "--", "sh", "-c", "read line; echo $line"]);
    let output = command.stdin(OwnedFd::from(theirs.try_clone().unwrap())).output().unwrap();
    let mut rest = String::new();
    theirs.read_to_string(&mut rest).unwrap();
    assert_eq!((&output.stdout[..], &rest[..]), (&b"first\nfirst\n"[..], "second\n"));
}

#[test]
fn a_pipe_among_the_arguments_is_refused_for_a_second_run() {
    let bench = Bench::new();
    for twice in ["--count", "--repeat 2"] {
        let done = bench.try_shell(&format!("seq 3 | \"$LOOPSCOPE\" run -o run {twice} -- cat /dev/fd/5 5<&0"));
        assert!(done.stdout.is_empty() && done.stderr.contains("/dev/fd/5 is a pipe"), "{}", done.stderr);
    }
    assert_eq!(bench.shell("seq 2 | \"$LOOPSCOPE\" run -o once -- cat /dev/fd/5 5<&0").stdout, "1\n2\n");
    let written = "echo a | \"$LOOPSCOPE\" run -o run --repeat 2 -- dd of=/dev/fd/5 status=none 5>&1 | cat";
    assert_eq!(bench.shell(written).stdout, "a\na\n");
}
