//! `loopscope compare`: its formats, its gate and what it refuses.

use crate::support::{Bench, Run};

pub const PAGE_RUNS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/web/tests/runs");

impl Bench {
    pub fn compare(&self, words: &str) -> Run {
        Run(serde_json::from_str(&self.shell(&format!("\"$LOOPSCOPE\" compare {words} --format json")).stdout).unwrap())
    }

    /// With the runs `quick`, and `slow`, which does six times the work.
    fn with_two_runs() -> Self {
        let bench = Self::new();
        bench.shell(
            "cc -g -O2 -pthread $PROGRAMS/shapes.c -o shapes
             \"$LOOPSCOPE\" run -o quick -- ./shapes steps 4
             OMP_PLACES=cores \"$LOOPSCOPE\" run -o slow -- ./shapes steps 24",
        );
        bench
    }
}

#[test]
fn every_format_has_the_change_and_what_differs() {
    let bench = Bench::with_two_runs();
    let table = bench.compare("quick slow");
    let names = |key: &str| Vec::from_iter(table.list(key).iter().map(|item| item["name"].as_str().unwrap()));
    assert_eq!((names("runs"), names("differences")), (vec!["quick", "slow"], vec!["Command", "OMP_PLACES"]));
    let [before, after] = [0, 1].map(|side| &table.function("steps")["runs"][side]);
    let change_s = after["change"]["seconds"].as_f64().unwrap();
    assert!((after["wall_s"].as_f64().unwrap() - before["wall_s"].as_f64().unwrap() - change_s).abs() < 1e-6);
    assert!(before["change"].is_null() && after["change"]["verdict"] == "slower", "{after}");
    let single = bench.report("slow");
    for key in ["wall_s", "active_s", "coverage_pct", "max_time_s", "weighted_time_s", "samples"] {
        assert_eq!(after[key], single.function("steps")[key], "{key}");
    }

    bench.shell("\"$LOOPSCOPE\" compare quick slow -o table.csv");
    let mut reader = csv::Reader::from_path(bench.path("table.csv")).unwrap();
    let lines: Vec<std::collections::HashMap<String, String>> = reader.deserialize().map(Result::unwrap).collect();
    let line = lines.iter().find(|line| line["kind"] == "function" && line["run"] == "slow").unwrap();
    assert_eq!((&*line["function"], line["change_s"].parse(), &*line["verdict"]), ("steps", Ok(change_s), "slower"));

    let text = bench.shell("\"$LOOPSCOPE\" compare quick slow --function '^steps$'").stdout;
    assert!(
        text.contains(&format!("{change_s:+.3}")) && text.contains("B: cores") && text.contains(" in steps"),
        "{text}"
    );
}

#[test]
fn nine_runs_and_twenty_fit_in_80_columns_with_their_names_as_text() {
    let bench = Bench::with_two_runs();
    bench.shell("\"$LOOPSCOPE\" run -o odd --name \"$(printf '=1+1\\033[2J</script>')\" -- ./shapes steps 1");
    for count in [9, 20] {
        let runs = format!("odd quick {}", "slow ".repeat(count - 2));
        let text = bench.shell(&format!("COLUMNS=80 \"$LOOPSCOPE\" compare {runs}")).stdout;
        assert!(text.lines().all(|line| line.chars().count() <= 80) && !text.contains(['\x1b', '…']), "{text}");
        let figures = text.split_once("\nsteps shapes.c:").unwrap().1.lines().skip(1);
        let figures = figures.take_while(|line| line.starts_with(' ')).flat_map(str::split_whitespace);
        assert_eq!(figures.count(), count, "{text}");
    }
    assert!(bench.shell("\"$LOOPSCOPE\" compare odd quick --format csv").stdout.contains(",'=1+1"));
    assert!(!bench.shell("\"$LOOPSCOPE\" compare odd quick --format html").stdout.contains("[2J</script>"));
}

#[test]
fn the_gate_fails_a_slower_run_with_status_3_and_still_reports() {
    let bench = Bench::with_two_runs();
    let done = bench.try_shell("\"$LOOPSCOPE\" compare quick slow --fail-if-slower 10");
    done.assert_refused(3, "FAIL: slow takes");
    assert!(done.stdout.contains("steps"));
    for words in
        ["slow quick --fail-if-slower 10", "quick slow --fail-if-slower 100000%", "slow slow --fail-if-slower 0"]
    {
        assert!(bench.shell(&format!("\"$LOOPSCOPE\" compare {words}")).stderr.starts_with("PASS: "), "{words}");
    }
}

#[test]
fn a_run_that_failed_does_not_pass_the_gate_for_being_quick() {
    let bench = Bench::with_two_runs();
    bench.try_shell("\"$LOOPSCOPE\" run -o failed -- false");
    bench
        .try_shell("\"$LOOPSCOPE\" compare slow failed --fail-if-slower 10")
        .assert_refused(1, "false cannot be judged");
    assert!(bench.compare("slow failed").warns("one exit status"));
}

#[test]
fn a_set_with_a_failed_run_or_build_does_not_pass_the_gate() {
    let bench = Bench::new();
    let variant = |name: &str, keys: &str| format!("[[variant]]\nname = '{name}'\n{keys}\n");
    let cases = [
        ("late", "run = 'test ! -e flag && touch flag'", "ERROR: late failed after 1 of its runs"),
        ("unbuilt", "build = 'false'\nrun = 'true'", "ERROR: unbuilt failed: its build"),
    ];
    for (name, keys, line) in cases {
        let plan = [variant(name, keys), variant("a", "run = 'true'"), variant("b", "run = 'true'")].concat();
        std::fs::write(bench.path("plan.toml"), format!("repeat = 2\n{plan}")).unwrap();
        bench.try_shell(&format!("\"$LOOPSCOPE\" experiment plan.toml -o {name}"));
        let done = bench.try_shell(&format!("\"$LOOPSCOPE\" compare {name} --fail-if-slower 100000"));
        done.assert_refused(1, line);
        assert!(!done.stderr.contains("PASS"), "{done:?}");
        bench.shell(&format!("\"$LOOPSCOPE\" compare {name}"));
    }
}

#[test]
fn a_sleep_shows_as_idle_time_and_a_build_without_lines_is_named_once() {
    let bench = Bench::with_two_runs();
    bench.shell(
        "cc -O2 -pthread $PROGRAMS/shapes.c -o shapes
         \"$LOOPSCOPE\" run -o bare -- sh -c './shapes steps 4; sleep 0.3'",
    );
    let text = bench.shell("COLUMNS=300 \"$LOOPSCOPE\" compare quick slow bare bare/../quick").stdout;
    let idle = text.lines().find(|line| line.contains("C bare")).unwrap();
    let mut figures = idle.split_whitespace().filter_map(|word| word.parse::<f64>().ok());
    assert!(text.contains("Idle s") && figures.next_back().unwrap() > 0.29, "{text}");
    let row = text.lines().find(|line| line.ends_with("Idle no thread on a CPU")).unwrap();
    assert!(row.split_whitespace().nth(2).unwrap().trim_matches(['(', ')']).parse::<f64>().unwrap() > 0.1, "{text}");
    assert!(text.matches("lacks debug information").count() == 1 && text.contains("information in bare,"), "{text}");
}

#[test]
fn bad_arguments_are_named() {
    let bench = Bench::with_two_runs();
    let refusals = [
        ("quick".to_owned(), 1, "two runs at least"),
        ("quick ".repeat(21), 1, "the most is 20"),
        ("quick nowhere".to_owned(), 1, "nowhere"),
        ("quick slow -o slow/loopscope.json".to_owned(), 1, "part of a run"),
        ("quick slow --function absent".to_owned(), 1, "no function with a sample matches absent"),
        ("quick slow --fail-if-slower nan".to_owned(), 2, "percentage"),
        ("quick slow --column speed".to_owned(), 2, "lost_s"),
    ];
    for (words, status, cause) in refusals {
        bench.try_shell(&format!("\"$LOOPSCOPE\" compare {words}")).assert_refused(status, cause);
    }
}

#[test]
fn a_comparison_has_each_run_s_findings_and_names_its_folder() {
    let (bench, folders) = (Bench::new(), ["wave-O0", "wave-O1"].map(|name| format!("{PAGE_RUNS}/{name}")));
    let both = format!("'{}' '{}'", folders[0], folders[1]);
    let text = bench.shell(&format!("COLUMNS=200 \"$LOOPSCOPE\" compare {both} --all")).stdout;
    for (run, folder) in bench.compare(&both).list("runs").iter().zip(&folders) {
        let single = bench.report(&format!("'{folder}'"));
        assert_eq!((&run["findings"], &run["folder"]), (&single.0["findings"], &folder.as_str().into()));
        let first = &single.list("findings")[0];
        assert!(text.contains(&format!("{} at ", first["rule"].as_str().unwrap())) && text.contains(folder), "{text}");
    }
}

#[test]
fn code_that_disappeared_shows_its_time_and_a_partial_count_its_reason() {
    let bench = Bench::new();
    let both = format!("'{PAGE_RUNS}/partial-counts' '{PAGE_RUNS}/wave-O1'");
    let text = bench.shell(&format!("COLUMNS=200 \"$LOOPSCOPE\" compare {both}")).stdout;
    let gone = text.lines().find(|line| line.contains(" brief.c:")).unwrap();
    let figures = Vec::from_iter(gone.split_whitespace().take(3));
    assert_eq!(figures[1..], ["-", &format!("-{}†", figures[0])], "{text}");
    assert!(text.contains("? marks a count that may be partial. In A, "), "{text}");
}
