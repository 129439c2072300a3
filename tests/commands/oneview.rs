//! `oneview`: ONE View's flags, config files and CSV files.

use std::collections::BTreeMap;
use std::fs;

use crate::support::{Bench, Done, assert_about};

fn oneview(bench: &Bench, words: &str) -> Done {
    bench.try_shell(&format!("\"$LOOPSCOPE\" oneview {words}"))
}

fn with_config(name: &str, text: &str, words: &str) -> (Bench, Done) {
    let bench = Bench::new();
    fs::write(bench.path(name), text).unwrap();
    let done = oneview(&bench, &format!("-R1 -c={name} -xp=xp {words}"));
    (bench, done)
}

fn rows(bench: &Bench, name: &str, header: &str) -> Vec<BTreeMap<String, String>> {
    let text = fs::read_to_string(bench.path(format!("xp/shared/{name}.csv"))).unwrap();
    assert_eq!(text.lines().next(), Some(header));
    assert!(text.lines().all(|line| line.ends_with(';') == header.ends_with(';')), "{text}");
    csv::ReaderBuilder::new().delimiter(b';').from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn the_csv_files_have_one_views_headers_and_the_runs_figures() {
    let bench = Bench::with_processes();
    let done = bench.shell("\"$LOOPSCOPE\" OV -R1 xp=xp -of=all -- ./processes spin 0.3");
    assert!(fs::read(bench.path("xp/report.xlsx")).unwrap().starts_with(b"PK"));
    assert!(done.stdout.contains("processes.c") && bench.path("xp/report.html").exists());
    let run = bench.report("xp");
    let figure = |row: &BTreeMap<String, String>, key: &str| row[key].parse::<f64>().unwrap();
    let assert_same = |ours: f64, theirs: f64| assert!((ours - theirs).abs() < 1e-4 * theirs, "{ours} is not {theirs}");

    let global = rows(&bench, "run_0/global_metrics", "metric;help;value;color;details;");
    let metrics = "application_time profiled_time loops_time innerloops_time user_time array_access_efficiency GFlops \
         speedup_if_clean nb_loops_80_if_clean speedup_if_fp_vect nb_loops_80_if_fp_vect speedup_if_fully_vectorised \
         nb_loops_80_if_fully_vectorised speedup_if_FP_only nb_loops_80_if_FP_only";
    assert_eq!(Vec::from_iter(global.iter().map(|row| &*row["metric"])).join(" "), metrics);
    assert_same(figure(&global[0], "value"), run.number("wall_s"));
    assert_eq!(global[5]["value"].parse().ok(), run.0["array_efficiency_pct"].as_f64());
    assert!(global[6..].iter().all(|row| row["value"].is_empty()), "there are no counts, and no llvm-mca");
    let whole = &rows(&bench, "run_0/expert_run", "time;profiled_time;max_nb_threads;")[0];
    assert_about(figure(whole, "profiled_time"), 0.3);
    assert_eq!(whole["max_nb_threads"], "1");

    let times = "time_p;time_s;time_s_min;time_s_avg;time_s_max;cov_deviation;time_deviation;nb_threads";
    let header = format!("function_id;module;function_name;source_info;{times};cats;label_name;flops;");
    let spin = &rows(&bench, "lprof_npsu_run_0/lprof_functions", &header)[0];
    assert!(spin["function_name"] == "spin" && spin["module"] == "processes" && spin["flops"].is_empty());
    assert!(spin["cats"].starts_with("Exe (%): "));
    assert_same(figure(spin, "time_p"), run.of("spin", "coverage_pct"));
    assert_same(figure(spin, "time_s_min"), run.of("spin", "max_time_s"));

    let header = format!("loop_id;module;function_name;function_id;source_info;level;{times};flops;");
    let loops = rows(&bench, "lprof_npsu_run_0/lprof_loops", &header);
    assert!(loops[0]["function_id"] == spin["function_id"] && loops[0]["level"] == "Innermost");
    assert_same(loops.iter().map(|row| figure(row, "time_p")).sum(), figure(&global[2], "value"));
    let header = "ID;Module;Source Location;Source Function;Level;Max Time Over Threads (s);\
        Time w.r.t. Wall Time (s);Coverage (% app. time)";
    let hottest = &rows(&bench, "run_0/expert_loops", header)[0];
    assert_eq!(hottest["ID"], format!("Loop {}", loops[0]["loop_id"]));
    assert_eq!(hottest["Coverage (% app. time)"], loops[0]["time_p"]);
    assert!(hottest["Source Location"].starts_with("processes.c:"));
}

const JSON: &str = r##"{"config": {
  "#": "a comment", "#": "another",
  "binary": "sh", "comments": null,
  "run_command": "<binary> -c 'echo <number_processes> $A ${B-unset} $C'",
  "environment_variables": [{"name": "A", "value": 1}, {"name": "B", "value": "b"},],
  "decan_params": "",
  "multiruns_params": [
    {"name": "wide", "number_processes": 2, "envv_A": 2.5, "decan_params": "x"},
    {"unset_envv": "B"},
  ],
  "scalability_reference": 1,
}}"##;

const LUA: &str = r#"-- a comment
shell = "sh"
binary = shell
run_command = "<binary> -c 'echo <number_processes> $A ${B-unset} $C'"
environment_variables = { {name = "A", value = 1}, {name = "B", value = "b"} }
decan_params = ""
function wide(ranks) return { name = "wide", number_processes = ranks / 2, envv_A = 2.5 } end
multiruns_params = { wide(4), { environment_variables = {{name = "B", value = nil}} } }
scalability_reference = 1
"#;

#[test]
fn json_and_lua_files_give_the_same_runs_and_one_warning_for_a_key_without_meaning() {
    for (name, text, path) in [("c.json", JSON, "config."), ("c.lua", LUA, "")] {
        let (bench, done) = with_config(name, text, "-WS --envv_C=flag");
        assert_eq!((done.status, &*done.stdout), (0, "1 1 b flag\n2 2.5 b flag\n1 1 unset flag\n"), "{done:?}");
        let warnings: Vec<&str> = done.stderr.lines().filter(|line| line.starts_with("loopscope: warning")).collect();
        assert_eq!(
            warnings,
            [format!("loopscope: warning: {name}:6: {path}decan_params: has no meaning here, and is ignored.")]
        );
        assert_eq!(bench.report("xp").of_runs("name"), "wide|run_0|run_2");
        assert!(bench.path("xp/shared/lprof_npsu_run_2/lprof_loops.csv").exists());

        oneview(&bench, &format!("-R1 -c={name} -xp=xp")).assert_refused(1, "--replace");
        oneview(&bench, &format!("-R1 -c={name} -xp=xp --replace")).assert_refused(0, "only with -WS");
        assert_eq!(bench.shell("ls xp/shared").stdout, "lprof_npsu_run_0\nrun_0\n");
    }
}

#[test]
fn keys_work_as_flags_in_any_spelling() {
    let bench = Bench::new();
    bench.shell("mkdir -p 'my data/in'; printf '#!/bin/sh\\necho \"$N|${PWD##*/}|${1##*/}|$2\"' >app; chmod +x app");
    let flags = "--create-report=one -xp xp --mpi-command='env N=<number_processes>' number_processes=4 \
        -dataset='my data' '--run_directory=<dataset>/in' --profile-start='{unit=\"s\", value=3}'";
    let done = oneview(&bench, &format!("{flags} -- app '<dataset>' '$a <b>'"));
    assert_eq!(done.stdout, "4|in|my data|$a <b>\n", "{done:?}");
    assert!(bench.shell("cat xp/runs/*/1/loopscope.json").stdout.contains("\"from_s\": 3.0"));
    oneview(&bench, "--profile-start=probe -- true").assert_refused(0, "profile_start: has no meaning here");
    assert_eq!(oneview(&bench, "-- echo -R1").stdout, "-R1\n");
    assert_eq!(oneview(&bench, "-S1 --repetitions=3 -- echo x").stdout, "x\n".repeat(3));
    assert!(oneview(&bench, "-S1 --dry-run -- echo x").stdout.contains("31 runs"));
    oneview(&bench, "-R1").assert_refused(1, "no program to run");
    oneview(&bench, "-R1 -of=pdf -- true").assert_refused(1, "-of: expected html");
}

#[test]
fn a_batch_script_is_filled_in_and_run_unless_a_scheduler_would_take_it_away() {
    let bench = Bench::new();
    bench.shell("printf 'echo <number_processes>\\n<run_command>' >job");
    let batch = |command| oneview(&bench, &format!("-R1 batch_script=job batch_command='{command}' -- echo ran"));
    assert_eq!(batch("sh <batch_script>").stdout, "1\nran\n");
    batch("sbatch").assert_refused(1, "batch_command: sbatch starts its job outside loopscope");
}

#[test]
fn categories_and_moved_sources_are_taken_from_their_keys() {
    let bench = Bench::new();
    bench.shell("mkdir src moved; cp $PROGRAMS/processes.c $PROGRAMS/truth.h src");
    bench.shell("cc -g -O2 -pthread src/processes.c -o app -ldl; mv src moved");
    let category = "custom_categories='{{type=\"library_group\", name=\"Mine\", value={\"/any/app\"}}}'";
    bench.shell(&format!("\"$LOOPSCOPE\" OV -R1 xp=xp source_code_location=moved/src {category} -- app spin 0.2"));
    let run = bench.report("xp");
    assert!(run.0["categories"]["Mine"].as_f64().unwrap() > 50.0 && !run.warns("Source not found"));
}

#[test]
fn stored_reports_are_compared_in_a_folder_that_stands_alone() {
    let bench = Bench::new();
    bench.shell("\"$LOOPSCOPE\" oneview -R1 xp=a -- true; \"$LOOPSCOPE\" run -o b -- true");
    oneview(&bench, "--compare-reports --inputs=a,b -xp=a --replace").assert_refused(1, "which is an input");
    assert_eq!(oneview(&bench, "--compare-reports --inputs=a,b -xp=both").status, 0);
    bench.shell("rm -r a b");
    assert_eq!(bench.report("both").of_runs("name"), "a|b");
    assert!(oneview(&bench, "-R1 -xp=both -of=text").stdout.contains("both/report.html"));
}

#[test]
fn a_mistake_is_shown_with_its_file_line_and_key_before_anything_runs() {
    let lua = |rest: &str| ("c.lua", format!("executable = 'touch'\nrun_command = '<executable> ran'\n{rest}"));
    let json = |rest: &str| {
        (
            "c.json",
            format!("{{\"config\": {{\n\"executable\": \"touch\", \"run_command\": \"<executable> ran\",\n{rest}}}}}"),
        )
    };
    for ((name, text), message) in [
        (
            lua("multiruns_params = {\n{number_processes = 2},\n{number_processes = 'x'},\n}"),
            "c.lua:5: multiruns_params[2].number_processes: expected",
        ),
        (lua("mpi_command = 'mpirun -n <ranks>'"), "c.lua:3: mpi_command: the placeholder <ranks>"),
        (lua("executable = './typo'"), "c.lua:3: executable: cannot run ./typo"),
        (lua("x = = 1"), "c.lua:3: unexpected symbol"),
        (lua("x = 'a' .. nothing"), "c.lua:3: attempt to concatenate"),
        (
            json("\"multiruns_params\": [\n{\"envv_A\": []}]"),
            "c.json:4: config.multiruns_params[1].envv_A: expected text",
        ),
        (json("\"dataset\": \"a\"\n\"comments\": 1"), "c.json:4: expected comma"),
        (json("}} {{"), "c.json:3: trailing characters"),
        (json(&format!("\"a\": {}", "[".repeat(100_000))), "nested too deeply"),
        (("c.json", "{}".to_owned()), "c.json: the key `config` is missing"),
    ] {
        let (bench, done) = with_config(name, &text, "-WS");
        done.assert_refused(1, message);
        assert!(!bench.path("ran").exists() && !bench.path("xp").exists());
    }
}

#[test]
fn lua_can_only_compute_and_not_for_ever() {
    for (text, message) in [
        ("io.open('made', 'w')", "c.lua:1: `io` is not available"),
        ("\nos.execute('touch made')", "c.lua:2: `os.execute` is not available"),
        ("dofile('other.lua')", "`dofile` is not available"),
        ("require('os')", "`require` is not available"),
        ("load('return 1')", "`load` is not available"),
        ("\nwhile true do end", "c.lua:2: the script has not ended"),
        ("local text = 'x' while true do text = text .. text end", "more than 64 MiB"),
        ("local function f() return 1 + f() end f()", "c.lua"),
        ("filter = {} filter.type = filter", "holds itself"),
    ] {
        let (bench, done) = with_config("c.lua", text, "-- touch made");
        done.assert_refused(1, message);
        assert!(!bench.path("made").exists());
    }
}

#[test]
fn with_flops_counts_them() {
    let bench = Bench::new();
    let done = bench.shell(
        "cc -g -O1 '-DSTEP=__attribute__((noinline))' $PROGRAMS/wave.c -o wave
         \"$LOOPSCOPE\" OV -R1 xp=xp --with-FLOPS -- ./wave 301 500",
    );
    let flops = |file: &str| {
        let path = bench.path(format!("xp/shared/lprof_npsu_run_0/lprof_{file}.csv"));
        let text = std::fs::read_to_string(path).unwrap();
        let own = text.lines().filter(|line| line.contains("step_stress"));
        own.map(|line| line.rsplit(';').nth(1).unwrap().parse::<f64>().unwrap()).sum::<f64>()
    };
    assert_eq!([flops("functions"), flops("loops")], [done.truth("stress.flops"); 2]);
}
