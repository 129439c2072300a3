//! The arguments of the commands that take MAQAO's flags, which clap hands over as they are.

use std::ffi::OsString;

use anyhow::Context;
use clap::{Args, Command};

use super::output;

#[derive(Args)]
pub struct Words {
    #[arg(required = true, allow_hyphen_values = true, trailing_var_arg = true, hide = true, value_name = "FLAG")]
    words: Vec<OsString>,
}

impl Words {
    pub fn text(&self) -> anyhow::Result<Vec<&str>> {
        // clap keeps back a `--` that comes first.
        let separator = std::env::args_os().nth(2).filter(|word| word == "--").map(|_| Ok("--"));
        let words = self.words.iter().map(|word| word.to_str().with_context(|| format!("{word:?} is not UTF-8 text")));
        separator.into_iter().chain(words).collect()
    }
}

/// Prints the help of the subcommand `name`.
pub fn help(mut command_line: Command, name: &str) -> anyhow::Result<u8> {
    let help = command_line.find_subcommand_mut(name).map(Command::render_help);
    output::deliver(help.unwrap_or_default().to_string().as_bytes(), None).map(|()| 0)
}
