//! Finding and calling `llvm-mca`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::output::{self, Region};
use crate::binary::Arch;

/// Names the program to use, or if empty switches it off.
const VARIABLE: &str = "LOOPSCOPE_MCA";

/// Each unknown model, unknown option or refused instruction costs another call.
const MOST_CALLS: usize = 6;

/// For all calls. They take a tenth of a second, unless the program must first come from a slow disk.
const PATIENCE: Duration = Duration::from_secs(5);

/// Simulating so many instructions takes as long as starting the program.
const LEAST_FOR_A_PROCESS: usize = 10_000;

/// Older versions refuse the option, and stop at the first such instruction.
const SKIP: &str = "--skip-unsupported-instructions=any";

/// The newest on the path. One without a version in its name may be a link to one that has it.
pub fn find() -> Option<PathBuf> {
    if let Some(named) = std::env::var_os(VARIABLE) {
        return (!named.is_empty()).then(|| named.into());
    }
    let version = |name: OsString| match name.to_str()?.strip_prefix("llvm-mca")? {
        "" => Some(0),
        suffix => suffix.trim_start_matches(|c: char| !c.is_ascii_digit()).split('.').next()?.parse::<u32>().ok(),
    };
    let path = std::env::var_os("PATH")?;
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    let entries = folders.filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let found = entries.filter_map(|entry| Some((version(entry.file_name())?, entry.path())));
    found
        .filter(|(_, path)| path.is_file())
        .min_by_key(|(version, _)| std::cmp::Reverse(*version))
        .map(|newest| newest.1)
}

/// The first of the models that it knows, and a result for each region that it took whole. If it took none, the error
/// says what it did instead.
pub fn run<'a>(
    program: &Path,
    arch: Arch,
    models: &'a [String],
    iterations: usize,
    regions: &[Vec<String>],
) -> Ran<'a> {
    let simulated = iterations * regions.iter().map(Vec::len).sum::<usize>();
    let mut shares =
        vec![Vec::<usize>::new(); (simulated / LEAST_FOR_A_PROCESS).clamp(1, rayon::current_num_threads())];
    for at in (0..regions.len()).filter(|&at| !regions[at].is_empty()) {
        let lightest = shares.iter_mut().min_by_key(|share| share.iter().map(|&at| regions[at].len()).sum::<usize>());
        lightest.into_iter().for_each(|share| share.push(at));
    }
    let ran = shares
        .into_par_iter()
        .filter(|share| !share.is_empty())
        .map(|share| run_some(program, arch, models, iterations, regions, share));
    let merged = ran.reduce_with(|first, second| match (first, second) {
        (Ok((model, first)), Ok((_, second))) => {
            Ok((model, first.into_iter().zip(second).map(|(first, second)| first.or(second)).collect()))
        }
        (first, second) => first.or(second),
    });
    merged.unwrap_or_else(|| Err("was given no code".to_owned()))
}

type Ran<'a> = Result<(&'a str, Vec<Option<Region>>), String>;

/// For the regions whose indices are `left`, which ascend.
fn run_some<'a>(
    program: &Path,
    arch: Arch,
    mut models: &'a [String],
    iterations: usize,
    regions: &[Vec<String>],
    mut left: Vec<usize>,
) -> Ran<'a> {
    let mut failure = String::new();
    let triple = arch.properties().llvm_triple;
    let mut results: Vec<Option<Region>> = regions.iter().map(|_| None).collect();
    let (mut skip, deadline) = (Some(SKIP), Instant::now() + PATIENCE);
    for _ in 0..MOST_CALLS {
        let region = |at: &usize| format!("# LLVM-MCA-BEGIN {at}\n{}\n# LLVM-MCA-END\n", regions[*at].join("\n"));
        let input: String = left.iter().map(region).collect();
        let model = models.first().ok_or("has no model of this CPU")?;
        let options = [format!("-mtriple={triple}"), format!("-mcpu={model}"), format!("-iterations={iterations}")];
        let done = call(Command::new(program).args(options).args(skip), &input, deadline);
        failure = complaint(&done);
        let Ok(done) = done else { break };
        let complaints = String::from_utf8_lossy(&done.stderr);
        if complaints.contains("not a recognized processor") {
            models = &models[1..];
            continue;
        }
        if complaints.contains("Unknown command line argument") && skip.take().is_some() {
            continue;
        }
        let mut last = None;
        for (at, region) in output::parse(&String::from_utf8_lossy(&done.stdout)) {
            if regions.get(at).is_some_and(|lines| lines.len() == region.instructions()) {
                results[at] = Some(region);
            }
            last = Some(at);
        }
        left.retain(|&at| Some(at) > last);
        if done.status.success() || left.len() < 2 {
            break;
        }
        left.remove(0);
    }
    let model = models.first().filter(|_| results.iter().any(Option::is_some)).ok_or(failure)?;
    Ok((model, results))
}

/// What went wrong with a call, if it gave no result.
fn complaint(done: &io::Result<Output>) -> String {
    match done {
        Err(error) if error.kind() == io::ErrorKind::TimedOut => format!("took more than {} s", PATIENCE.as_secs()),
        Err(error) => format!("could not be run: {error}"),
        Ok(done) => match String::from_utf8_lossy(&done.stderr).lines().next() {
            Some(line) => format!("said: {}", line.chars().take(200).collect::<String>().trim_end_matches('.')),
            None if done.status.success() => "gave no result that could be read".to_owned(),
            None => format!("ended with {}", done.status),
        },
    }
}

/// Files in place of pipes, so that nothing that it leaves behind can keep this waiting.
fn call(command: &mut Command, input: &str, deadline: Instant) -> io::Result<Output> {
    let (mut stdin, stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    let mut child = command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(1)),
            None => return child.kill().and_then(|()| child.wait()).and(Err(io::ErrorKind::TimedOut.into())),
        }
    };
    let read = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
    };
    Ok(Output { status, stdout: read(stdout)?, stderr: read(stderr)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs llvm-mca"]
    fn regions_that_are_shared_among_processes_come_back_in_their_places() {
        let (program, models) = (find().unwrap(), ["skylake".to_owned()]);
        let mut regions = Vec::from_iter([70, 0, 50, 60, 40].map(|length| vec!["addq %rax, %rbx".to_owned(); length]));
        regions[2][7] = "no such instruction".to_owned();
        for threads in [1, 2, 4] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let (_, results) = pool.install(|| run(&program, Arch::X86_64, &models, 200, &regions)).unwrap();
            let lengths = Vec::from_iter(results.iter().map(|region| region.as_ref().map(Region::instructions)));
            assert_eq!(lengths, [Some(70), None, None, Some(60), Some(40)], "on {threads}");
        }
    }
}
