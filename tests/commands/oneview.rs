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
    bench.shell("cmp xp/report.html xp/RESULTS/processes_one_html/index.html");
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
    let categories =
        fs::read_to_string(bench.path("xp/shared/lprof_npsu_run_0/lprof_functions_cats_headers.csv")).unwrap();
    assert!(categories.starts_with("Exe (%);MPI (%);OMP (%);Math (%);System (%);Pthread (%);IO (%);String (%);"));
    let shares = Vec::from_iter(spin["cats"].split(',').map(|share| share.parse::<f64>().unwrap()));
    assert!(shares.len() == categories.matches(';').count() && shares[0] > 50.0, "{shares:?}");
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
  "decan_params": "y",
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
decan_params = "y"
function wide(ranks) return { name = "wide", number_processes = ranks / 2, envv_A = 2.5 } end
multiruns_params = { wide(4), { environment_variables = {{name = "B", value = nil}} } }
scalability_reference = 1
"#;

#[test]
fn a_secret_in_the_comments_is_masked() {
    let bench = Bench::new();
    assert_eq!(oneview(&bench, "-R1 -xp=xp comments=from-https://me:hunter2@host/db -- true").status, 0);
    let stored = bench.shell("cat xp/loopscope-set.json").stdout;
    assert!(stored.contains("host/db") && !stored.contains("hunter2"), "{stored}");
}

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

/// As the real one, it copies the script, passes no output on, and returns at once unless it is told to wait.
const SBATCH: &str = r#"#!/bin/sh
for script; do :; done
cp "$script" spooled
echo "Submitted batch job 7"
[ "$1" = --wait ] || exit 0
exec env -u N sh spooled >slurm-7.out 2>&1 </dev/null
"#;

fn with_sbatch(script: &str) -> Bench {
    let bench = Bench::with_processes();
    fs::write(bench.path("sbatch"), SBATCH).unwrap();
    fs::write(bench.path("job"), script).unwrap();
    bench.shell("chmod +x sbatch; mkdir tmp");
    bench
}

fn submit(bench: &Bench, words: &str) -> Done {
    let flags = "-R1 xp=xp --replace batch_script=job batch_command='./sbatch <batch_script>'";
    bench.try_shell(&format!("TMPDIR=$PWD/tmp \"$LOOPSCOPE\" oneview {flags} {words}"))
}

#[test]
fn a_scheduler_is_waited_for_and_its_job_records_the_program_alone() {
    let bench = with_sbatch("#SBATCH -n <number_processes>\nsleep 0.3\nT=0.1\n<mpi_command> <run_command>\n");
    let flags = "envv_N=seen mpi_command='nice' executable=processes run_command='<executable> spin $T >out'";
    let listed = submit(&bench, &format!("{flags} --dry-run")).stdout;
    assert!(listed.contains("submit ./sbatch --wait <batch_script>") && listed.contains("#SBATCH -n 1"), "{listed}");
    assert!(listed.contains("nice env N=seen /") && listed.contains("/processes spin $T >out"), "{listed}");
    assert!(!bench.path("spooled").exists() && !bench.path("xp").exists());

    let done = submit(&bench, flags);
    assert_eq!(done.status, 0, "{done:?}");
    let run = bench.report("xp");
    assert!(run.of("spin", "coverage_pct") > 50.0 && bench.path("out").exists());
    assert_eq!(run.list("threads").len(), 1, "the script's other commands are no part of the run");
    assert_eq!(bench.shell("ls tmp; grep -rl SBATCH xp || true").stdout, "");

    assert_eq!(submit(&bench, "envv_N=seen envv_PASSWORD=hunter2 -- sh -c 'echo $N $PASSWORD'").status, 0);
    assert_eq!(bench.shell("grep seen slurm-7.out; grep -rl hunter2 spooled xp || true").stdout, "seen hunter2\n");
}

#[test]
fn a_failed_job_is_reported_however_its_script_ends() {
    let bench = with_sbatch("<run_command>\necho done\n");
    submit(&bench, "-- sh -c 'exit 3'").assert_refused(3, "the program exited with status 3");
    submit(&bench, "batch_command=true -- true").assert_refused(1, "the job left no run");
    submit(&bench, "batch_command=oarsub -- true").assert_refused(1, "oarsub has no option to wait");
    fs::write(bench.path("job"), "exit 9\n<run_command>").unwrap();
    submit(&bench, "-- true").assert_refused(9, "the job exited with status 9");
    fs::write(bench.path("job"), "echo <number_processes>\r\n<run_command>\r\n").unwrap();
    assert_eq!(submit(&bench, "batch_command=sh -- echo ran").stdout, "1\nran\n");
}

#[test]
fn saved_files_and_templates_are_taken_without_a_warning() {
    let saved = |end: &str| ("c.json", format!("{{\"config\": {{\n\"executable\": \"echo\"{end}"));
    let run = r##""#": "of the command line", "run_command": "<executable> a","##;
    let defaults = r#", "run_command": "<executable> a", "batch_script": "", "batch_command": "", "dataset": "",
        "dataset_handler": "link", "filter": {"type": "number", "value": 10}, "_frequencies": [1, 2,], "delay": 0,
        "profile_start": {"unit": "none", "value": 0}, "maximal_path_number": 4, "is_sudo_available": false,
        "lprof_params": "--include-kernel", "cqa_params": {}, "script_variables": [], "qplot_path": "nil",
        "repetitions": 31, "included_areas": [], "source_code_location": "", "multiruns_params": []}}"#;
    for (name, text) in [
        saved(&format!("\n{run} }} }}")),
        saved(&format!("\n}}\n{run} }} }}")),
        saved(&format!(",\n}},\n{run} }} }}")),
        saved(defaults),
        ("c.lua", "binary = 'echo' run_command = 'echo a'".to_owned()),
        ("c.lua", "run_command = 'echo a'".to_owned()),
        (
            "c.lua",
            "binary = 'echo' run_command = '<binary> a' dataset = '' run_directory = '<dataset>' frequencies = {}"
                .to_owned(),
        ),
    ] {
        let (_, done) = with_config(name, &text, "--dry-run");
        assert!(
            done.status == 0 && done.stdout.contains("run    echo a\n") && done.stderr.is_empty(),
            "{text}: {done:?}"
        );
    }
    let bench = Bench::new();
    for (flag, file) in [("", "config.json"), ("=c.lua", "c.lua"), ("-template=mpi_omp", "template_mpi_omp.json")] {
        assert_eq!(oneview(&bench, &format!("--create-config{flag}")).status, 0);
        let done = oneview(&bench, &format!("-R1 --dry-run -c={file} executable=echo"));
        assert!(done.status == 0 && done.stderr.is_empty(), "{done:?}");
        oneview(&bench, &format!("--create-config{flag}")).assert_refused(1, "exists");
    }
}

#[test]
fn older_names_and_lua_5_1_numbers_keep_their_meaning() {
    let text = "binary = 'echo' omp_num_threads = 2\n\
        run_command = '<binary> <number_tasks_nodes> ' .. tostring(5e9) .. ' ' .. 8 / 2 .. ' 1.0'\n\
        scalability_params = {{nb_threads = 3, number_tasks_nodes = 6}}";
    let listed = with_config("c.lua", text, "-mode compare --dry-run").1.stdout;
    assert!(listed.contains("OMP_NUM_THREADS=2\n  run    echo 1 5000000000 4 1.0\n"), "{listed}");
    assert!(listed.contains("OMP_NUM_THREADS=3\n  run    echo 6 "), "{listed}");
}

#[test]
fn the_profilers_options_and_a_start_in_percent_reach_the_run() {
    let bench = Bench::new();
    let flags = "lprof_params='--use-OS-timers sampling-rate=high --odd' profile_start='{unit=\"p\", value=25}'";
    let done = oneview(&bench, &format!("-R1 xp=xp -of=html,txt,csv {flags} -- sleep 0.2"));
    assert_eq!(done.stderr.matches("loopscope: warning").count(), 1, "{done:?}");
    done.assert_refused(0, "lprof_params.odd: has no meaning here");
    assert!(bench.shell("cat xp/runs/*/1/hosts/0/host.json").stdout.contains("\"rate_hz\": 2000"));
    let manifest: serde_json::Value =
        serde_json::from_str(&bench.shell("cat xp/runs/*/1/loopscope.json").stdout).unwrap();
    let ratio = bench.report("xp").number("wall_s") / manifest["settings"]["from_s"].as_f64().unwrap();
    assert!((ratio - 3.0).abs() < 0.01, "{ratio}");
}

#[test]
fn a_copied_dataset_is_left_as_it_was() {
    let bench = Bench::new();
    bench.shell("mkdir in; echo old >in/a; echo old >outside; ln -s ../outside in/b");
    let change = "run_command=\"<executable> -c 'cat a; echo new >a; echo new >b'\" dataset=in";
    for flags in ["binary=sh", "executable=sh dataset_handler=copy 'run_directory=<dataset>' --replace"] {
        assert_eq!(oneview(&bench, &format!("-R1 xp=xp {change} {flags}")).stdout, "old\n");
        assert_eq!(bench.shell("cat in/a outside xp/dataset_run_0/a").stdout, "old\nold\nnew\n");
    }
    oneview(&bench, &format!("-R1 xp=in/xp binary=sh {change}")).assert_refused(1, "copied into itself");
    oneview(&bench, "-R1 xp=in --replace dataset=in -- true").assert_refused(1, "in");
    assert_eq!(bench.shell("ls in").stdout, "a\nb\n");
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
    assert_eq!(oneview(&bench, "--compare-reports --inputs=a,b -xp=both --replace").status, 0);
    assert!(!bench.path("both/.loopscope-earlier").exists());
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

/// The hot loop is neither the file's first nor in its first function.
const TWO_FILES: &str = "volatile double sum;
    __attribute__((noinline)) void COLD(int n) { for (int i = 0; i < n; i++) sum -= i; }
    __attribute__((noinline)) void HOT(int n) { for (int i = 0; i < n; i++) sum += i; }
    #ifdef MAIN
    void shared_hot(int);
    int main(int count, char **words) { COLD(count); HOT(30000000); shared_hot(30000000); }
    #endif\n";

fn with_app() -> Bench {
    let bench = Bench::new();
    fs::write(bench.path("app.c"), TWO_FILES).unwrap();
    bench.shell("cc -g -O1 -shared -fPIC -DCOLD=shared_cold -DHOT=shared_hot app.c -o libmine.so");
    bench.shell("cc -g -O1 -DMAIN -DCOLD=cold -DHOT=hot app.c -o app -L. -lmine -Wl,-rpath,$PWD");
    bench
}

#[test]
fn a_loop_has_one_id_in_lprof_cqa_the_csv_files_and_the_report() {
    let bench = with_app();
    assert_eq!(bench.shell("\"$LOOPSCOPE\" lprof --mute xp=run ./app 2>&1 | grep -v ptrace || true").stdout, "");
    bench.shell("\"$LOOPSCOPE\" OV -R1 xp=xp -- ./app");
    let listed = bench.shell("\"$LOOPSCOPE\" lprof -dl xp=run").stdout;
    let csv = fs::read_to_string(bench.path("xp/shared/lprof_npsu_run_0/lprof_loops.csv")).unwrap();
    for (file, function) in [("app", "hot"), ("libmine.so", "shared_hot")] {
        let row = listed.lines().find(|line| line.contains(&format!("  {function}  {file}"))).unwrap();
        let id = row.split_whitespace().next().unwrap();
        assert!(csv.contains(&format!("\n{id};{file};{function};")), "{id} {csv}");
        assert_eq!(bench.report("run").function(function)["loops"][0]["id"].to_string(), id);
        let analysed = bench.shell(&format!("\"$LOOPSCOPE\" cqa loop={id} {file}")).stdout;
        assert!(analysed.contains(&format!("Function  {function}\n")), "{analysed}");
        let title = analysed.lines().find(|line| line.starts_with("Loop ")).unwrap();
        assert!(bench.shell(&format!("\"$LOOPSCOPE\" loops {file}")).stdout.contains(title), "{title}");
    }
    let functions =
        |words: &str| bench.shell(&format!("\"$LOOPSCOPE\" lprof -df xp=xp {words} | grep -c app.c:3")).stdout;
    assert_eq!([functions(""), functions("ct=1")], ["2\n", "1\n"]);
    bench.shell("\"$LOOPSCOPE\" lprof xp=run of=html; test -s run/html/index.html");
    bench.shell("\"$LOOPSCOPE\" lprof -dl xp=xp of=csv op=out; cmp out/lprof_loops.csv xp/shared/*_0/lprof_loops.csv");
}

#[test]
fn cqa_chooses_functions_levels_and_formats() {
    let bench = with_app();
    let cqa = |words: &str| bench.try_shell(&format!("\"$LOOPSCOPE\" cqa {words}"));
    let plain = cqa("fct-loops='^hot$' app").stdout;
    assert!(
        plain.contains("1 loop in 1 function") && plain.contains("Vectors") && !plain.contains("An iteration"),
        "{plain}"
    );
    assert!(cqa("app fct=hot,cold conf=all").stdout.matches("An iteration").count() == 2);
    assert!(cqa("-fct-body=main -- app").stdout.contains("Function main - app.c:6"));
    assert_eq!(cqa("app --fct-loops=hot --output-format=csv --output-path=o.csv").stdout, "");
    assert_eq!(bench.shell("cut -d';' -f1,2,5 o.csv").stdout, "kind;function;source\nloop;hot;app.c:3\n");
    cqa("app fl=hot of=html");
    bench.shell("grep -q '<dd>hot' cqa_html/index.html");

    let (narrow, wide, foreign) = match cfg!(target_arch = "aarch64") {
        true => ("ARM_NEOVERSE_N1", "A64FX", "HASWELL"),
        false => ("HASWELL", "ZEN_V4", "A64FX"),
    };
    let length_used = |uarch: &str| {
        cqa(&format!("app fct=hot uarch={uarch} of=csv"));
        bench.shell("tail -n 1 loops.csv | cut -d';' -f13").stdout.trim().parse::<f64>().unwrap()
    };
    assert!(length_used(narrow) > length_used(wide));
    cqa(&format!("app fct=hot uarch={foreign}")).assert_refused(1, "and the binary is for");
    cqa("app fct=hot --max-paths=9").assert_refused(0, "--max-paths: has no meaning here");
    cqa("app loop=77").assert_refused(1, "app has no loop 77");
    cqa("app fct=nothing").assert_refused(1, "no function of app matches nothing");
    cqa("app fct=hot of=csv op=app").assert_refused(1, "the binary itself");
}
