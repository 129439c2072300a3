//! `loopscope run`.

use std::path::Path;

use anyhow::Context;
use console::Term;

use super::arguments::{Analysis, Destination, RunArguments};
use super::output;
use crate::capture;
use crate::process::{Program, Signals};
use crate::profile::{Profile, Rules};
use crate::record::{OpenFiles, Session};
use crate::report::{page, text};
use crate::store::{Claim, Code, FORMAT, Manifest, Run, RunDirectory, Settings, StoreError};

/// Returns the program's exit status, even if its profile could not be kept.
pub fn run(arguments: &RunArguments) -> anyhow::Result<u8> {
    let (path, rest) = arguments.command.split_first().context("no program to run")?;
    let program = Program { path: path.clone(), arguments: rest.to_vec() };
    let base_name = Path::new(path).file_name().unwrap_or(path).to_string_lossy();
    let manifest = Manifest {
        format: FORMAT,
        loopscope: env!("CARGO_PKG_VERSION").to_owned(),
        name: arguments.name.clone().unwrap_or_else(|| base_name.into()),
        command: arguments.command.iter().map(|word| word.to_string_lossy().into()).collect(),
        directory: std::env::current_dir().unwrap_or_default().to_string_lossy().into(),
        settings: arguments.analysis.settings(&Settings::default()),
    };

    let mut signals = Signals::hold().context("cannot take over signals")?;
    let claim = claim(&arguments.destination, &manifest.name)?;
    let directory = claim.directory();
    let session = Session::start(&program, arguments.rate, &signals)?;
    let writer = claim.begin(&manifest, session.host());
    let recorded = session.record(writer, &mut signals)?;

    if let Some(failure) = recorded.failure {
        output::complain(&anyhow::Error::from(failure).context("the recording stopped early"));
    }
    if recorded.writer.is_some() {
        finish(&directory, manifest, &recorded.files, &arguments.analysis)
            .unwrap_or_else(|error| output::complain(&error));
    }
    Ok(recorded.exit.shell_status())
}

fn claim(destination: &Destination, name: &str) -> Result<Claim, StoreError> {
    let is_plain = |c: &char| c.is_alphanumeric() || "-_.+".contains(*c);
    let stem: String =
        "loopscope-".chars().chain(name.chars().map(|c| Some(c).filter(is_plain).unwrap_or('_'))).take(60).collect();
    match &destination.output {
        Some(path) => Claim::new(path, destination.replace),
        None if destination.replace => Claim::new(Path::new(&stem), true),
        None => Claim::numbered(&stem),
    }
}

/// Keeps the code that ran, writes the page and prints the summary. The summary does not depend on a disk with room.
fn finish(directory: &RunDirectory, manifest: Manifest, files: &OpenFiles, analysis: &Analysis) -> anyhow::Result<()> {
    let progress = output::progress("Reading the sampled code");
    let recording = directory.recording()?;
    let modules = capture::sampled_code(&recording, files, &analysis.debug_files.search());
    let mut code = Code { modules, ..Code::default() };
    if !manifest.settings.no_source {
        capture::add_sources(&mut code, &recording, &analysis.source_map, true);
    }

    progress.set_message("Writing the report");
    let run = Run { manifest, recording, code };
    let rules = Rules::new(&run.manifest.settings)?;
    let (code_saved, profile) = rayon::join(|| directory.write_code(&run.code), || Profile::of(&run, &rules));
    let page_saved = directory.write_page(&page::run(&profile)?);
    drop(progress);

    let page = page_saved.is_ok().then(|| directory.page());
    output::tell(&text::summary(&profile, page.as_deref(), output::terminal(Some(Term::stderr()))));
    Ok(code_saved.and(page_saved)?)
}
