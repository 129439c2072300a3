//! `loopscope completions` and `loopscope man`, both made from the definition of the command line.

use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, Command};
use clap_complete::Shell;

use super::output;

#[derive(Args)]
pub struct CompletionsArguments {
    shell: Shell,
}

#[derive(Args)]
pub struct ManArguments {
    /// Write loopscope.1 and a page for each command into this folder, not the first alone to standard output
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn completions(arguments: &CompletionsArguments, command_line: Command) -> anyhow::Result<()> {
    let mut script = Vec::new();
    // The generator would offer the hidden commands too.
    let shown = command_line.get_subcommands().filter(|command| !command.is_hide_set());
    let mut command = Command::new("loopscope").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    clap_complete::generate(arguments.shell, &mut command, "loopscope", &mut script);
    output::deliver(&script, None)
}

pub fn man(arguments: &ManArguments, command_line: Command) -> anyhow::Result<()> {
    if let Some(folder) = &arguments.output {
        let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command_line, folder));
        return written.with_context(|| format!("cannot write into {}", folder.display()));
    }
    let mut page = Vec::new();
    clap_mangen::Man::new(command_line).render(&mut page)?;
    output::deliver(&page, None)
}
