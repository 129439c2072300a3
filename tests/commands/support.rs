//! A scratch folder to build and profile in, and ways to read what comes out.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const LOOPSCOPE: &str = env!("CARGO_BIN_EXE_loopscope");
pub const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");

pub struct Bench(TempDir);

impl Bench {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `./processes` built.
    pub fn with_processes() -> Self {
        let bench = Self::new();
        bench.shell("cc -g -O2 -pthread $PROGRAMS/processes.c -o processes -ldl");
        bench
    }

    /// If not, `run` samples by ptrace.
    pub fn has_perf_events(&self) -> bool {
        self.shell("\"$LOOPSCOPE\" doctor").stdout.contains("will sample by perf events")
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("LOOPSCOPE", LOOPSCOPE).env("PROGRAMS", PROGRAMS).env_remove("COLUMNS");
        // What a test sees must not depend on whether llvm-mca is installed.
        command.env("LOOPSCOPE_MCA", "");
        command.env_remove("DEBUGINFOD_URLS").env_remove("DEBUGINFOD_CACHE_PATH");
        command
    }

    /// The script finds the tool in `$LOOPSCOPE` and the test programs' sources in `$PROGRAMS`.
    pub fn try_shell(&self, script: &str) -> Done {
        self.command("sh").args(["-ec", script]).output().unwrap().into()
    }

    pub fn shell(&self, script: &str) -> Done {
        let done = self.try_shell(script);
        assert_eq!(done.status, 0, "{script}\n{}{}", done.stdout, done.stderr);
        done
    }

    /// Profiles a shell command's words into `run`.
    pub fn profile(&self, words: &str) -> (Run, Done) {
        let done = self.shell(&format!("\"$LOOPSCOPE\" run -o run --replace {words}"));
        (self.report("run"), done)
    }

    pub fn report(&self, words: &str) -> Run {
        Run(serde_json::from_str(&self.shell(&format!("\"$LOOPSCOPE\" report {words} --format json")).stdout).unwrap())
    }
}

#[derive(Debug)]
pub struct Done {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Done {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let done = Self {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        };
        assert!(!done.stderr.contains("panicked"), "{}", done.stderr);
        done
    }
}

impl Done {
    /// What a test program says of itself.
    pub fn truth(&self, key: &str) -> f64 {
        let prefix = format!("truth {key} ");
        self.stdout.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap().trim().parse().unwrap()
    }

    #[track_caller]
    pub fn assert_refused(&self, status: i32, cause: &str) {
        assert!(self.status == status && self.stderr.contains(cause), "expected {status} and {cause:?}: {self:?}");
    }
}

/// The JSON of a run.
pub struct Run(pub Value);

impl Run {
    pub fn list(&self, key: &str) -> &[Value] {
        self.0[key].as_array().unwrap()
    }

    pub fn number(&self, key: &str) -> f64 {
        self.0[key].as_f64().unwrap()
    }

    #[track_caller]
    pub fn function(&self, name: &str) -> &Value {
        let is_it = |function: &&Value| function["name"].as_str().unwrap().split(['(', ' ']).next() == Some(name);
        let found = self.list("functions").iter().find(|function| is_it(function) || function["name"] == name);
        found.unwrap_or_else(|| {
            panic!("no {name} in {:?}", Vec::from_iter(self.list("functions").iter().map(|f| &f["name"])))
        })
    }

    #[track_caller]
    pub fn of(&self, function: &str, key: &str) -> f64 {
        self.function(function)[key].as_f64().unwrap()
    }

    /// Of a comparison: a value of each run, with `|` between them.
    pub fn of_runs(&self, key: &str) -> String {
        let values = self.list("runs").iter().map(|run| run[key].to_string().trim_matches('"').to_owned());
        values.collect::<Vec<_>>().join("|")
    }

    pub fn warns(&self, words: &str) -> bool {
        self.list("warnings").iter().any(|warning| warning.as_str().unwrap().contains(words))
    }
}

/// Wide enough for a virtual machine whose host takes the CPU away now and then.
#[track_caller]
pub fn assert_about(got: f64, truth: f64) {
    assert!((got - truth).abs() <= 0.25 * truth + 0.01, "{got} is not about {truth}");
}

/// The number of the line of a test program that has `@mark`.
pub fn marked_line(source: &str, mark: &str) -> u64 {
    let text = std::fs::read_to_string(Path::new(PROGRAMS).join(source)).unwrap();
    text.lines().position(|line| line.contains(&format!("@{mark}"))).unwrap() as u64 + 1
}

/// The loop with the most CPU time outside its nested loops.
pub fn hottest_loop(node: &Value) -> &Value {
    let own = |node: &&Value| (node["exclusive_coverage_pct"].as_f64().unwrap() * 1e6) as u64;
    let candidates = node["loops"].as_array().unwrap().iter().map(hottest_loop);
    candidates.chain(node.get("header").map(|_| node)).max_by_key(own).unwrap()
}

#[track_caller]
pub fn assert_at(found: &Value, source: &str, mark: &str) {
    let lines = found["first_line"].as_u64().unwrap()..=found["last_line"].as_u64().unwrap();
    assert!(found["file"].as_str().unwrap().ends_with(source), "{}", found["file"]);
    assert!(lines.contains(&marked_line(source, mark)) && lines.clone().count() <= 6, "@{mark} is not {lines:?}");
}
