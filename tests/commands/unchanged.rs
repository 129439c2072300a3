//! A program does under the ptrace sampler and in the counting run what it does alone.

use std::io::Read;
use std::process::Stdio;

use crate::counting::Counted;
use crate::machines::as_ordinary_user;
use crate::support::{Bench, Done, LOOPSCOPE};

/// Its timed run is traced too, and at a high rate, so that a short program has many stops.
const BOTH_TRACERS: &str = "\"$LOOPSCOPE\" run -o run --replace --sampler ptrace --rate 20000 --count --";

fn with_transfers() -> Bench {
    let bench = Bench::new();
    bench.shell("cc -g -O2 -pthread $PROGRAMS/transfers.c -o transfers");
    bench
}

/// Returns the untraced run.
#[track_caller]
fn assert_unchanged(bench: &Bench, command: &str) -> Done {
    let (alone, traced) = (bench.try_shell(command), bench.try_shell(&format!("{BOTH_TRACERS} {command}")));
    assert_eq!((traced.status, &traced.stdout), (alone.status, &alone.stdout.repeat(2)), "{}", traced.stderr);
    alone
}

#[test]
fn ordinary_programs_move_the_same_bytes_through_files_and_pipes() {
    let bench = with_transfers();
    let script = "./transfers none; mkdir -p $1; cd $1
        dd if=/dev/urandom bs=1M count=20 status=none | wc -c
        dd if=/dev/zero bs=8M count=5 status=none | cksum
        dd if=../tree/numbers bs=2M status=none | cat | head -c 2000000 | tee head | gzip -1 >head.gz
        tar -C .. -b 4096 -cf - tree | tee tree.tar | tar -xif -
        cat ../tree/numbers ../tree/numbers >twice; cp twice copy
        cksum head head.gz tree.tar tree/numbers twice copy";
    std::fs::write(bench.path("script"), script).unwrap();
    let alone = bench.shell("mkdir tree; seq 400000 >tree/numbers; sh -e script alone");
    assert!(alone.stdout.starts_with(&format!("{}\n", 20 << 20)), "{alone:?}");
    assert_eq!(bench.shell(&format!("{BOTH_TRACERS} sh -e script traced")).stdout, alone.stdout.repeat(2));
    bench.shell("diff -r alone traced");
}

#[test]
fn calls_on_pipes_terminals_devices_and_sockets_return_what_they_would() {
    let alone = assert_unchanged(&with_transfers(), "timeout 120 ./transfers");
    assert!(alone.status == 0 && alone.stdout.ends_with("threads is whole\n"), "{alone:?}");
}

#[test]
fn a_write_that_is_under_way_when_the_tracer_leaves_or_is_killed_stays_whole() {
    let bench = with_transfers();
    let alone = bench.command("./transfers").arg("stalled").output().unwrap().stdout;
    for is_killed in [false, true] {
        let mut job = bench.command("./transfers").arg("stalled").stdout(Stdio::piped()).spawn().unwrap();
        let (pid, mut output, mut all) = (job.id().to_string(), job.stdout.take().unwrap(), vec![0; 100_000]);
        output.read_exact(&mut all).unwrap();
        let mut command = bench.command(LOOPSCOPE);
        command.args(["run", "-o", "run", "--replace", "--sampler", "ptrace", "--pid", &pid]).stderr(Stdio::null());
        let mut recorder = command.spawn().unwrap();
        // The program's own vector has four elements.
        let is_carried_on = format!("[ \"$(cut -d' ' -f4 /proc/{pid}/syscall)\" = 0x1 ]");
        bench.shell(&format!("for try in $(seq 3000); do {is_carried_on} && exit; sleep 0.01; done; false"));
        bench.shell(&format!("kill -{} {}", if is_killed { "KILL" } else { "TERM" }, recorder.id()));
        recorder.wait().unwrap();
        output.read_to_end(&mut all).unwrap();
        assert!(job.wait().unwrap().success() && all == alone, "{} bytes of {}", all.len(), alone.len());
    }
}

#[test]
fn a_wait_that_one_ignored_signal_wakes_keeps_its_deadline() {
    assert_eq!(assert_unchanged(&with_transfers(), "./transfers deadline").stdout, "deadline is whole\n");
}

#[test]
fn closed_streams_ignored_signals_and_the_signal_mask_are_inherited() {
    let bench = with_transfers();
    let program = "./transfers inherited 3>&1 <&- >&- 2>&-";
    let start = "env --ignore-signal=PIPE,CHLD --block-signal=USR1";
    let alone = bench.shell(&format!("{start} {program}")).stdout;
    assert_eq!(alone, "open: 0 0 0; ignored: 1 1 0; blocked: 1 0\n");
    assert_eq!(bench.shell(&format!("{start} \"$LOOPSCOPE\" run -- {program}")).stdout, alone);
    assert_eq!(bench.shell(&format!("{start} {BOTH_TRACERS} {program}")).stdout, alone.repeat(2));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_program_that_has_met_a_subnormal_operand_reads_its_own_mxcsr() {
    let bench = Bench::new();
    bench.shell("cc -g -O2 $PROGRAMS/counting/own_status.c -o own_status");
    assert_eq!(assert_unchanged(&bench, "./own_status").stdout, "kept\n");
}

#[test]
#[ignore = "needs GCC's sanitizer runtimes"]
fn leak_sanitizer_finds_the_leaks_that_there_are_and_no_others() {
    let bench = Bench::new();
    bench.shell(
        "cc -g -O1 -pthread -fsanitize=address $PROGRAMS/leaky.c -o shared
         cc -O1 -pthread -fsanitize=address -static-libasan $PROGRAMS/leaky.c -o linked",
    );
    assert_eq!(assert_unchanged(&bench, "./shared").status, 0);
    assert_eq!(
        assert_unchanged(&bench, "sh -c './linked; echo $?; ./linked leak; echo $?'").stdout,
        "done\n0\ndone\n1\n"
    );
    let leaked = bench.try_shell(&format!("{BOTH_TRACERS} ./shared leak"));
    assert!(leaked.status == 1 && leaked.stderr.matches("detected memory leaks").count() == 2, "{leaked:?}");

    // Its report goes to a file that it opens after the check.
    bench.shell("rm -r run");
    bench.profile("--count -- ./shared");
    Counted::open(&bench, "run").assert_exact();
    let script = "./shared leak; echo $?; cat report.*";
    let logged = bench.shell(&format!("ASAN_OPTIONS=log_path=report \"$LOOPSCOPE\" count run -- sh -c '{script}'"));
    assert!(logged.stdout.starts_with("done\n1\n") && logged.stdout.contains("detected memory leaks"), "{logged:?}");
    bench.shell("! ls report.*");
}

#[test]
#[ignore = "needs root or sudo, and a temporary folder that allows set-uid programs"]
fn a_set_uid_program_keeps_its_privileges_under_ptrace_and_is_not_counted_without_them() {
    let bench = with_transfers();
    bench.shell("cp \"$(command -v id)\" id; $([ $(id -u) = 0 ] || echo sudo) sh -c 'chown 1:1 id; chmod 6755 id'");
    let commands = ["./id -u", "sh -c './id -g; [ $(id -u) != 1 ] && echo own'"];
    let script = commands.map(|command| format!("./loopscope run --sampler ptrace -- {command}")).join("\n");
    assert_eq!(as_ordinary_user(&bench, &script).stdout, "1\n1\nown\n");
    bench.shell(
        "cp \"$(command -v id)\" hidden; $([ $(id -u) = 0 ] || echo sudo) sh -c 'chown 1:1 hidden; chmod 6111 hidden'",
    );
    assert_eq!(as_ordinary_user(&bench, &script.replace("./id", "./hidden")).stdout, "1\n1\nown\n");
    let counted = as_ordinary_user(&bench, "./loopscope run --count -- sh -c './transfers none; ./id -u'");
    assert!(counted.stdout == "1\n" && counted.stderr.contains("without its set-uid rights"), "{counted:?}");
}

#[test]
fn a_child_whose_end_is_ignored_cuts_no_wait_of_a_parent_with_threads() {
    assert_eq!(assert_unchanged(&with_transfers(), "./transfers child_ends").stdout, "child_ends is whole\n");
}

#[test]
fn a_thread_is_asked_about_its_descriptor_where_a_copy_of_that_is_refused() {
    let bench = with_transfers();
    bench.shell("sed s/SYS_perf_event_open/SYS_pidfd_getfd/ $PROGRAMS/../tools/deny_perf.c | cc -xc - -o deny");
    let command = "timeout 60 ./transfers terminals sockets timeouts";
    let done = bench.shell(&format!("./deny {BOTH_TRACERS} {command}"));
    assert_eq!(done.stdout, "terminals is whole\nsockets is whole\ntimeouts is whole\n".repeat(2));
}

#[test]
fn a_process_that_makes_itself_non_dumpable_keeps_its_calls_whole() {
    let command = "timeout 60 ./transfers hide pipes devices sockets timeouts";
    let done =
        as_ordinary_user(&with_transfers(), &format!("./loopscope run --sampler ptrace --rate 20000 -- {command}"));
    assert!(done.status == 0 && done.stdout.matches("is whole").count() == 5, "{done:?}");
}

#[test]
fn a_program_whose_calls_could_not_be_carried_on_is_neither_traced_nor_counted() {
    let bench = with_transfers();
    let script = "cp \"$(command -v grep)\" hidden; chmod 111 hidden
        ./loopscope run --sampler ptrace --count -- sh -c './transfers none; ./hidden TracerPid /proc/self/status'";
    let done = as_ordinary_user(&bench, script);
    assert!(done.stdout == "TracerPid:\t0\n" && done.stderr.contains("cannot instrument"), "{done:?}");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_32_bit_program_is_let_go() {
    let bench = Bench::new();
    // Only a process that is not traced can ask for a tracer, and that result is the exit status.
    let code =
        ".globl _start; _start: mov $26, %eax; xor %ebx, %ebx; int $0x80; mov %eax, %ebx; mov $1, %eax; int $0x80";
    bench.shell(&format!("echo '{code}' | cc -m32 -nostdlib -static -xassembler - -o narrow"));
    let command = "sh -c './narrow; echo $?'";
    let traced = bench.shell(&format!("\"$LOOPSCOPE\" run --sampler ptrace -- {command}"));
    assert_eq!(traced.stdout, bench.shell(command).stdout);
}
