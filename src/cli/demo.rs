//! `loopscope demo`.

use std::process::Command;

use anyhow::{Context, ensure};

use super::{output, run};
use crate::process::Program;
use crate::session::{Destination, RunOptions};

const SOURCE: &str = include_str!("../../examples/demo.c");

pub fn demo(destination: Destination) -> anyhow::Result<u8> {
    // Beside the run rather than in /tmp, which clusters often mount with noexec. The run keeps what it needs of it.
    let parent = destination.output.as_deref().and_then(|path| path.parent()).filter(|path| path.is_dir());
    let scratch = tempfile::Builder::new().prefix(".loopscope-demo-").tempdir_in(parent.unwrap_or("".as_ref()));
    let scratch = scratch.context("cannot make a folder to build the example in")?;
    std::fs::write(scratch.path().join("demo.c"), SOURCE).context("cannot write the example")?;

    let flags = ["-g", "-O3", "-pthread", "demo.c", "-o", "demo", "-lm"];
    output::tell(&format!("Building and profiling an example: cc {}\n", flags.join(" ")));
    let built = Command::new("cc").args(flags).current_dir(scratch.path()).status();
    ensure!(
        built.context("cannot run cc, the C compiler that the demo needs")?.success(),
        "cc could not build the example"
    );

    run::profile(
        Program { directory: Some(scratch.path().to_owned()), ..Program::of(&["./demo"]) },
        &RunOptions { destination, ..RunOptions::default() },
        false,
    )
}
