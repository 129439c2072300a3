//! After a counting run, the user's files are as they were before it.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::counting::Counted;
use crate::support::{Bench, Done};

const SPIN: &str = "echo 'int main() { for (volatile long i = 0; i < 30000000; i++); }' | cc -O1 -xc - -o spin";

const FILES: &str = "mkdir -p folder/deep empty
    for name in f1 f2 f3 f4 f5 f6 f7 f8 f9 folder/inner folder/deep/leaf 'odd name'; do echo \"$name\" >\"$name\"; done
    seq 100000 >big; truncate -s 24M big; seq 1000 >>big
    ln f7 twin; ln -s f6 link; ln -s nowhere dangling; mkfifo fifo; chmod 640 f1 folder/inner; chmod 750 folder
    find . -exec touch -h -d 2001-02-03 {} +";

/// Every way of the shell's to change a file, on the same files again and again.
const COMMANDS: &str = "echo more >>f1; echo anew >f7; echo through >link; echo made >dangling; chmod 400 f2; touch f3
    sed -i s/f/g/ f4; mv f5 f6; echo again >f5; ln f8 other; echo linked >>other; rm f8 other; mv 'odd name' odd
    echo renamed >>odd; mv folder moved; echo inside >moved/inner; mkdir folder; mv moved/deep folder; echo x >folder/inner
    rm -r moved folder empty fifo; echo file >empty; ln -s . folder; mkdir -p new/deep; echo x >new/deep/f; chmod 555 new/deep
    mkdir t; echo x >t/f9; rm -r t; ln -s . t; mkfifo pipe; truncate -s 5 big";

/// `./mpirun -n N COMMAND`.
const LAUNCHER: &str = r#"cat >mpirun <<'END'
#!/bin/sh
size=$2; shift 2; status=0
for rank in $(seq 0 $((size - 1))); do
    OMPI_COMM_WORLD_RANK=$rank OMPI_COMM_WORLD_SIZE=$size PMIX_NAMESPACE=$$ "$@" & all="$all $!"
done
for pid in $all; do wait $pid || status=$?; done
exit $status
END
chmod +x mpirun"#;

/// By path: what a user can see of a file, and its inode unless it is a folder.
type Snapshot = BTreeMap<PathBuf, String>;

fn snapshot(path: &Path) -> Snapshot {
    let found = path.symlink_metadata().unwrap();
    let (mut inside, mut content) = (Snapshot::new(), format!("{} links to {}", found.nlink(), found.ino()));
    if found.is_dir() {
        content.clear();
        inside.extend(path.read_dir().unwrap().flat_map(|entry| snapshot(&entry.unwrap().path())));
    } else if found.is_file() {
        content += &format!(", {} bytes, {:x}", found.len(), crc32fast::hash(&std::fs::read(path).unwrap()));
    }
    let state = format!("{:o} {:?} {:?} {content}", found.mode(), found.modified(), path.read_link().ok());
    inside.insert(path.to_owned(), state);
    inside
}

/// A timed run in `run`, and files in `data`.
fn bench() -> Bench {
    let bench = Bench::new();
    bench.shell(&format!("{SPIN}; \"$LOOPSCOPE\" run -o run -- ./spin; mkdir data; cd data; {FILES}"));
    bench
}

/// A command that counts `script`, which runs in `data`.
fn counting(bench: &Bench, script: &str) -> &'static str {
    std::fs::write(bench.path("script"), format!("./spin; cd data\n{script}")).unwrap();
    "\"$LOOPSCOPE\" count run -- sh -e script"
}

#[track_caller]
fn assert_unchanged(bench: &Bench, command: &str) -> Done {
    let data = bench.path("data").canonicalize().unwrap();
    let before = snapshot(&data);
    let done = bench.try_shell(command);
    let after = snapshot(&data);
    let changed = before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path));
    let changed = Vec::from_iter(changed.map(|path| (path, before.get(path), after.get(path))));
    assert!(changed.is_empty(), "{changed:#?}\n{done:?}");
    assert_eq!(bench.shell("find . -name '.loopscope-undo*'").stdout, "", "{done:?}");
    done
}

#[track_caller]
fn assert_undone(bench: &Bench, script: &str) {
    let done = assert_unchanged(bench, counting(bench, script));
    assert!(done.status == 0 && !done.stderr.contains("newer changes"), "{done:?}");
}

#[test]
fn what_commands_do_to_files_is_undone() {
    let bench = bench();
    assert_undone(&bench, COMMANDS);
    assert_undone(&bench, "cd ..; rm -r data");
    // A rename that fails, as that of a folder of a container's image does.
    assert_undone(&bench, "mkdir -p full/deep; mv -T folder full || rm -r folder full");
}

#[test]
fn every_call_that_changes_a_file_is_undone_however_the_program_is_linked() {
    let bench = bench();
    for flags in ["", "-static"] {
        bench.shell(&format!("cc -O1 -pthread {flags} $PROGRAMS/counting/changes.c -o changes"));
        let marks = bench.shell("cd data; ../changes mark; ../changes show").stdout;
        assert_undone(&bench, "../changes");
        assert_eq!(bench.shell("cd data; ../changes show").stdout, marks);
    }
    if cfg!(target_arch = "x86_64") {
        let done = assert_unchanged(&bench, counting(&bench, "../changes 32-bit"));
        // Some kernels have no 32-bit calls.
        assert!(done.status == 128 + 11 || done.stderr.contains("it makes 32-bit system calls"), "{done:?}");
    }
}

#[test]
fn writes_stop_only_on_the_descriptors_of_older_files_and_their_copies() {
    let bench = bench();
    bench.shell("cc -O1 -pthread $PROGRAMS/counting/changes.c -o changes");
    assert_undone(&bench, "../changes copies; ../changes log");
}

#[test]
fn a_file_that_another_process_has_locked_is_neither_written_nor_set_back() {
    let bench = bench();
    bench.shell("cc -O1 -pthread $PROGRAMS/counting/changes.c -o changes; mkfifo locked leave");
    let lock = "(cd data; exec ../changes lock) <leave >locked & exec 9>leave; read x <locked";
    let command = counting(&bench, "exec 3<>f1; echo opened; echo ours >&3; echo written");
    let done = assert_unchanged(&bench, &format!("{lock}; {command}"));
    done.assert_refused(125, "f1 is in use by process");
    assert_eq!(done.stdout, "opened\n");

    let start = meanwhile(&bench, "echo ours >f1");
    let done = bench.shell(&format!("{start}; {lock}; echo >go; wait $job; cat data/f1 data/f1.before-counting"));
    assert!(done.stdout == "ours\nf1\n" && done.stderr.contains("f1.before-counting"), "{done:?}");
}

#[test]
fn files_on_another_file_system_come_back_as_the_same_inodes() {
    let (bench, other) = (bench(), tempfile::tempdir_in("/dev/shm").unwrap());
    bench.shell(&format!("rm -r data; ln -s {} data; cd data; {FILES}", other.path().display()));
    assert_undone(&bench, COMMANDS);
}

#[test]
fn the_first_run_keeps_its_output_and_counts_without_its_input_are_partial() {
    let bench = bench();
    bench.shell("seq 99 >in; \"$LOOPSCOPE\" run --count -o gone -- sh -c 'cat in >out; rm in; echo ran >>log; ./spin'");
    assert_eq!(bench.shell("wc -l <out; cat log; test ! -e in").stdout, "99\nran\n");
    assert!(bench.report("gone").warns("in was removed during the timed run"));

    let run = "\"$LOOPSCOPE\" run --count --replace -o run -- sh -c";
    bench.shell(&format!("{run} 'seq 5 >out; cat out; echo ran >>log; ./spin'"));
    Counted::open(&bench, "run").assert_exact();
    bench.shell(&format!("{run} 'cat out out >twice; cp twice out; ./spin'"));
    assert!(bench.report("run").warns("read out, which the timed run had changed"));
    bench.shell(&format!("{run} 'echo ran >>log; cat log; echo ran >>log; ./spin'"));
    assert!(bench.report("run").warns("read log, which the timed run had changed"));
}

#[test]
fn counts_of_a_program_that_finds_its_work_done_are_partial() {
    let bench = Bench::new();
    let source = "#include <stdio.h>\nint main() { long steps = fopen(\"done\", \"r\") ? 9 : 1000000000;\n\
        for (long i = 0; i < steps; i++) __asm__ volatile(\"\"); return !fopen(\"done\", \"w\"); }";
    std::fs::write(bench.path("a.c"), source).unwrap();
    bench.shell("cc -O1 a.c -o app");
    bench.profile("--count -- ./app");
    assert_eq!(Counted::open(&bench, "run").counts.doubts, ["LessWork"]);
}

#[test]
fn inherited_files_get_nothing_of_the_second_run_and_a_pipe_does() {
    let bench = bench();
    let run =
        "\"$LOOPSCOPE\" run --count --replace -o run -- sh -c './spin; echo out; echo err >&2; echo 3 >&3; echo 4 >&4'";
    bench.shell(&format!("echo old >log; {{ {run}; echo end; echo end >&4; }} >out 2>err 3>>log 4<>both"));
    assert_eq!(bench.shell("cat out log both; grep -c ^err err").stdout, "out\nend\nold\n3\n4\nend\n1\n");
    assert_eq!(bench.shell(&format!("{run} 3>/dev/null 4>&3")).stdout, "out\nout\n");
}

#[test]
fn a_big_file_is_saved_only_where_it_is_written_and_only_for_its_owner() {
    let bench = bench();
    let script = "exec 3<>dense; cat dense >/dev/null; echo first >&3; echo last >>dense
        du -sk ../run/.loopscope-undo; stat -c %a ../run/.loopscope-undo";
    bench.shell("head -c 20M /dev/urandom >data/dense");
    let done = assert_unchanged(&bench, counting(&bench, script));
    let words = Vec::from_iter(done.stdout.split_whitespace());
    assert!(words[0].parse::<u32>().unwrap() < 2000 && words[2] == "700", "{done:?}");
}

#[test]
fn a_change_that_cannot_be_saved_is_not_made() {
    let bench = bench();
    let command = counting(&bench, "echo first >f1; echo second >big; echo went on");
    let done = assert_unchanged(&bench, &format!("ulimit -f 20000; {command}"));
    done.assert_refused(125, "data/big");
    assert_eq!(done.stdout, "");
    assert_unchanged(&bench, counting(&bench, "rm f1; mv ../run ../moved")).assert_refused(125, "the run's own folder");
}

/// Shell text that starts counting `script`, and goes on once that has been done. The job's id is then in `$job`, and
/// it ends when `go` is written to.
fn meanwhile(bench: &Bench, script: &str) -> String {
    let command = counting(bench, &format!("{script}\necho >../ready; read x <../go"));
    format!("rm -f ready go; mkfifo ready go; {command} & job=$!; read x <ready")
}

#[test]
fn what_another_process_does_meanwhile_stays() {
    let bench = bench();
    let start = meanwhile(&bench, "exec 3>>f1 4<>f2; mkdir new; echo ours >new/ours; echo ours >>f3; echo ours >>f3");
    let others = "echo theirs | tee -a f1 f2 f3 f4 new/theirs fresh";
    bench.shell(&format!("{start}; cd data; {others}; echo >../go; wait $job"));
    let found = bench.shell("cd data; cat f1 f2 f3 f4 new/* fresh").stdout;
    assert_eq!(found, "f1\ntheirs\nf2\ntheirs\nf3\ntheirs\nf4\ntheirs\ntheirs\ntheirs\n");
}

#[test]
fn a_file_that_another_process_writes_too_keeps_its_data() {
    let bench = bench();
    let start =
        meanwhile(&bench, "for name in f1 f2 f3 f4 new renamed; do echo ours >$name; done; exec 3>f5; cat f1 f4");
    let others = "echo theirs | tee -a f1 f5 new; echo saved >tmp; mv tmp renamed; cat f4";
    // The process that writes f2 still has it open at the end.
    let lasting = "mkfifo ../done; (exec 3>>f2; echo lasting >&3; echo >../done; read x <../done) & read x <../done";
    let done = bench.shell(&format!("{start}; cd data; {others}; {lasting}; echo >../go; wait $job; echo >../done"));
    let found = bench.shell("cd data; cat f1 f2 f3 f4 f5 new renamed *.before-counting").stdout.replace('\n', " ");
    assert_eq!(found, "ours theirs ours lasting f3 f4 theirs ours theirs saved f1 f2 f5 ");
    assert_eq!(done.stderr.matches("may hold newer changes").count(), 5, "{done:?}");
}

#[test]
fn the_chattr_flags_of_an_older_file_stop_the_run() {
    let bench = bench();
    let source = "#include <linux/fs.h>\n#include <sys/ioctl.h>\nint main() { ioctl(0, FS_IOC_SETFLAGS, (void *)0); }";
    bench.shell(&format!("echo '{source}' | cc -xc - -o flags"));
    let done =
        assert_unchanged(&bench, counting(&bench, "touch new; ../flags <new; echo new; ../flags <f1; echo older"));
    done.assert_refused(125, "chattr flags");
    assert_eq!(done.stdout, "new\n");
}

#[test]
fn counting_runs_that_share_a_log_take_out_their_own_lines_only() {
    let bench = bench();
    let start = meanwhile(&bench, "echo aa >>f1");
    std::fs::write(bench.path("other"), "./spin; echo bb >>data/f1; echo >ready; read x <go2").unwrap();
    let other = "mkfifo go2; \"$LOOPSCOPE\" count run2 -- sh other & other=$!; read x <ready";
    bench.shell(&format!(
        "cp -r run run2; {start}; {other}; echo cc >>data/f1; echo >go; wait $job; echo >go2; wait $other"
    ));
    assert_eq!(bench.shell("cat data/f1").stdout, "f1\ncc\n");
}

#[test]
fn files_come_back_after_any_end() {
    let bench = bench();
    for signal in ["TERM", "HUP", "KILL"] {
        // The guardian holds standard error, so this waits for it.
        let done =
            assert_unchanged(&bench, &format!("{}; kill -{signal} $job; wait $job", meanwhile(&bench, COMMANDS)));
        assert_ne!(done.status, 0);
    }
    assert_eq!(assert_unchanged(&bench, counting(&bench, "rm f1; kill -SEGV $$")).status, 128 + 11);
    // What outlives the program would write once all is back.
    assert_undone(&bench, "exec 3>f1; (sleep 5; echo late >&3; echo late >f2) &");
}

#[test]
fn the_next_command_puts_back_what_a_dead_guardian_left_and_keeps_newer_changes() {
    let bench = bench();
    let kill_both = |script| {
        format!(
            "{}; touch now; sleep 0.05; touch now
             until [ -n \"$(find run/.loopscope-undo/members -type f -newer now)\" ]; do sleep 0.02; done
             for child in $(ps -o pid= --ppid $job); do ! grep -q guard-files /proc/$child/cmdline || kill -KILL $child; done
             kill -KILL $job; wait $job || true",
            meanwhile(&bench, script)
        )
    };
    let before = snapshot(&bench.path("data"));
    bench.shell(&kill_both(COMMANDS));
    bench.shell("cp -a run copy; \"$LOOPSCOPE\" report copy; test -e data/new; rm -r copy; \"$LOOPSCOPE\" report run");
    assert_eq!(snapshot(&bench.path("data")), before);

    bench.shell(&kill_both("echo ours >f1; echo ours >>f2; rm f3; echo ours >new; echo ours >f4"));
    let done = bench.shell("(cd data; echo mine >f1; echo mine | tee -a f2 f3 new); \"$LOOPSCOPE\" report run");
    let found = bench.shell("cd data; cat f1 f2 f3 new f4 *.before-counting; test ! -e ../run/.loopscope-undo").stdout;
    assert_eq!(found, "mine\nf2\nours\nmine\nmine\nours\nmine\nf4\nf1\nf2\nf3\n");
    assert!(done.stderr.contains("f1.before-counting"), "{done:?}");

    // Moving a folder leaves the times of what is in it.
    bench.shell("mkdir backup; echo kept >backup/result; sleep 1.1");
    bench.shell(&kill_both("echo ours >empty/result"));
    let done =
        bench.shell("rm -r data/empty; mv backup data/empty; \"$LOOPSCOPE\" report run >/dev/null; cat data/empty/*");
    assert_eq!(done.stdout, "kept\n");
}

#[test]
fn ranks_share_their_files_until_the_last_has_ended() {
    let bench = bench();
    bench.shell(LAUNCHER);
    // Rank 0 ends while the others still need its file.
    let script = "rank=$OMPI_COMM_WORLD_RANK; echo $rank >f1; echo $rank >>f2; rm -f f3; echo $rank >f3; mkdir -p out
        echo $rank | dd of=big bs=1 seek=$rank conv=notrunc status=none
        if [ $rank = 0 ]; then mv f4 out/f4; echo $PPID >out/pid; mv out/pid out/first; exit; fi
        until [ -e out/first ]; do sleep 0.01; done
        while kill -0 $(cat out/first) 2>/dev/null; do sleep 0.01; done
        echo $rank >>out/f4; test ! -e f4; echo printed";
    counting(&bench, script);
    for command in ["\"$LOOPSCOPE\" count run -- ./mpirun -n 3", "./mpirun -n 3 \"$LOOPSCOPE\" count run --"] {
        let done = assert_unchanged(&bench, &format!("{command} sh -e script"));
        assert_eq!((done.status, done.stdout.as_str()), (0, "printed\nprinted\n"), "{done:?}");
    }
    bench.shell("\"$LOOPSCOPE\" count run -- ./mpirun -n 2 sh -e script >out; test ! -s out");
}
