//! The output folder: nothing of the user's is ever lost.

use crate::support::{Bench, Done};

#[test]
fn a_folder_that_exists_is_refused_before_the_program_runs() {
    let bench = Bench::new();
    bench.profile("-- true");
    bench.try_shell("\"$LOOPSCOPE\" run -o run -- touch ran").assert_refused(125, "--replace");
    bench.try_shell("touch file; \"$LOOPSCOPE\" run -o file/run -- touch ran").assert_refused(125, "cannot create");
    assert!(!bench.path("ran").exists());
}

#[test]
fn replace_removes_a_run_and_nothing_else() {
    let bench = Bench::new();
    bench.shell("mkdir thesis; echo mine >thesis/report.html");
    bench.try_shell("\"$LOOPSCOPE\" run -o thesis --replace -- true").assert_refused(125, "not a loopscope run");
    assert_eq!(bench.shell("cat thesis/report.html").stdout, "mine\n");

    bench.profile("--name first -- true");
    bench.shell("echo mine >run/notes.txt");
    assert_eq!(bench.profile("--name second -- true").0.0["name"], "second");
    assert_eq!(bench.shell("cat run/notes.txt").stdout, "mine\n");

    bench.shell("truncate -s 20 run/loopscope.json");
    bench.try_shell("\"$LOOPSCOPE\" run -o run --replace -- true").assert_refused(125, "loopscope.json is damaged");
}

#[test]
fn a_mistyped_program_does_not_cost_the_run_that_it_would_have_replaced() {
    let bench = Bench::new();
    bench.profile("--name kept -- true");
    bench.try_shell("\"$LOOPSCOPE\" run -o run --replace -- ./typo").assert_refused(127, "./typo");
    assert_eq!(bench.report("run").0["name"], "kept");
}

#[test]
fn a_program_whose_exec_fails_leaves_the_folder_as_it_was() {
    let bench = Bench::new();
    bench.profile("--name kept -- true");
    let listing = "find run -type f | sort | xargs cksum";
    let before = bench.shell(&format!("echo '#!/no/such/shell' >script; chmod +x script; {listing}")).stdout;
    bench.try_shell("\"$LOOPSCOPE\" run -o run --replace -- ./script").assert_refused(127, "interpreter");
    assert_eq!(bench.shell(listing).stdout, before);
    bench.try_shell("\"$LOOPSCOPE\" run -o new -- ./script").assert_refused(127, "interpreter");
    assert!(!bench.path("new").exists());
}

/// Replaces `run` with a program that runs `script`, which finds loopscope's process in `$PPID`.
fn replace_with(bench: &Bench, flags: &str, script: &str) -> Done {
    bench.try_shell(&format!("\"$LOOPSCOPE\" run -o run --replace --name new {flags} -- sh -c '{script}'"))
}

#[test]
fn a_kill_before_anything_is_stored_leaves_the_earlier_run_or_set() {
    for (earlier, later) in [("", ""), ("--repeat 2", ""), ("", "--repeat 2")] {
        let bench = Bench::new();
        let before = bench.profile(&format!("--name old {earlier} -- true")).0.0;
        replace_with(&bench, later, "kill -KILL $PPID");
        assert!(bench.shell("\"$LOOPSCOPE\" report run").stderr.contains("these are the earlier ones"));
        assert_eq!(bench.report("run").0["functions"], before["functions"]);

        bench.try_shell("\"$LOOPSCOPE\" run -o run --replace -- ./typo").assert_refused(127, "./typo");
        assert_eq!(bench.report("run").0, before);
        assert_eq!(bench.profile("--name newer -- true").0.0["name"], "newer");
        assert_eq!(bench.shell("ls -A run").stdout, "hosts\nloopscope.json\nreport.html\n");
    }
}

#[test]
fn a_later_kill_leaves_both_runs() {
    let bench = Bench::new();
    bench.profile("--name old -- true");
    replace_with(&bench, "", "until test -s run/hosts/0/events.bin; do sleep 0.1; done; kill -KILL $PPID");
    assert!(bench.shell("\"$LOOPSCOPE\" report run").stderr.contains("still in run/.loopscope-earlier"));
    assert_eq!(bench.report("run").0["name"], "new");
    assert_eq!(bench.report("run/.loopscope-earlier").0["name"], "old");
}

#[test]
fn half_written_files_do_not_jam_the_folder_and_go_with_its_run() {
    let bench = Bench::new();
    bench.shell("mkdir run; touch run/.loopscope-lock run/loopscope.json.77.partial");
    assert_eq!(bench.profile("--name new -- true").0.0["name"], "new");

    bench.shell("mkdir run/hosts/7; touch run/hosts/7/host.json.77.partial");
    bench.profile("-- true");
    assert_eq!(bench.shell("find run -name '*.partial' -o -name 7").stdout, "");
}

#[test]
fn one_loopscope_at_a_time_writes_a_folder() {
    let bench = Bench::new();
    bench.profile("-- true");
    for flags in ["", "--repeat 2"] {
        let done = replace_with(&bench, flags, "$LOOPSCOPE run -o run --replace -- touch ran; test $? = 125");
        done.assert_refused(0, "another loopscope is still recording into run");
    }
    assert!(!bench.path("ran").exists());

    let racer = |name| format!("\"$LOOPSCOPE\" run -o run --replace --name {name} -- env {name}=1 true");
    for _ in 0..5 {
        bench.shell(&format!("{} & {} & wait", racer("a"), racer("b")));
        let run = bench.report("run").0;
        assert_eq!(run["complete"], true);
        assert_eq!(run["command"][1], format!("{}=1", run["name"].as_str().unwrap()));
    }
}

#[test]
fn a_run_that_cannot_write_its_manifest_does_not_start() {
    let bench = Bench::new();
    bench.profile("--name kept -- true");
    for folder in ["run", "new"] {
        let run = format!("ulimit -f 0; \"$LOOPSCOPE\" run -o {folder} --replace -- touch ran");
        bench.try_shell(&run).assert_refused(125, "loopscope.json");
    }
    assert_eq!(bench.shell("ls -A . run").stdout, ".:\nrun\n\nrun:\nhosts\nloopscope.json\nreport.html\n");
    assert_eq!(bench.report("run").0["name"], "kept");
}

#[test]
fn a_report_that_does_not_fit_leaves_its_file_as_it_was() {
    let bench = Bench::new();
    bench.profile("-- true");
    bench.shell(
        "mkdir out; cd out; echo mine | tee plain.html >linked.html; ln linked.html twin; ln -s plain.html link.html",
    );
    for file in ["plain", "linked", "link", "new"] {
        let report = format!("ulimit -f 8; \"$LOOPSCOPE\" report run -o out/{file}.html");
        bench.try_shell(&report).assert_refused(1, "File too large");
    }
    assert_eq!(bench.shell("cat out/*; ls -A out | wc -l").stdout, "mine\n".repeat(4) + "4\n");

    bench.shell("chmod 640 out/plain.html; for f in link linked; do \"$LOOPSCOPE\" report run -o out/$f.html; done");
    bench.shell("test -L out/link.html; grep -q '</html>' out/plain.html; cmp out/plain.html out/twin");
    assert_eq!(bench.shell("stat -c %a out/plain.html").stdout, "640\n");
    assert!(bench.shell("\"$LOOPSCOPE\" report run -o /dev/stdout").stdout.contains("Command: true"));
}

#[test]
fn without_a_folder_each_run_gets_a_new_one() {
    let done = Bench::new().shell("for i in 1 2; do \"$LOOPSCOPE\" run --name '../a b' -- true; done; ls");
    assert_eq!(done.stdout, "loopscope-.._a_b\nloopscope-.._a_b-2\n");
}

#[test]
fn a_full_disk_stops_the_recording_and_not_the_program() {
    let bench = Bench::with_processes();
    let program = "sh -c './processes spin 2; echo finished; exit 4'";
    let done = bench.try_shell(&format!("ulimit -f 16; \"$LOOPSCOPE\" run -o run --rate 5000 -- {program}"));
    done.assert_refused(4, "the recording stopped early");
    assert_eq!(done.stdout, "finished\n");
    assert!(bench.report("run").warns("incomplete"));
}

#[test]
fn what_is_not_a_run_gets_one_clear_message() {
    let bench = Bench::new();
    bench.profile("-- true");
    let report =
        |damage: &str| bench.try_shell(&format!("rm -rf copy; cp -r run copy; {damage}; \"$LOOPSCOPE\" report copy"));
    report("rm -r copy").assert_refused(1, "cannot open copy");
    report("rm copy/loopscope.json").assert_refused(1, "not a loopscope run");
    report("echo '{' >copy/loopscope.json").assert_refused(1, "loopscope.json is damaged");
    report("echo '{\"format\": 99}' >copy/loopscope.json").assert_refused(1, "use a newer one");
    report("echo junk >copy/hosts/0/code.bin").assert_refused(1, "code.bin is damaged");
    report("rm copy/hosts/0/events.bin").assert_refused(1, "events.bin");
    bench.try_shell("\"$LOOPSCOPE\" report run -o run/hosts/0/events.bin").assert_refused(1, "a part of the run");
}
