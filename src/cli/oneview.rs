//! `loopscope oneview`.

use clap::Command;
use console::Term;

use super::progress::PROGRESS;
use super::words::{self, Words};
use super::{output, summary};
use crate::experiment::oneview::{self, Flags, Outcome, template};

pub const HELP: &str = "\
Flags, as ONE View spells them:
  -R1, --create-report=one        Profile the program
  -c=FILE, --config=FILE          A JSON or Lua config file
  -xp=DIR                         The folder for the runs. Without a program, report on that folder again
  --replace                       Replace the runs that the folder holds
  -WS, --with-scalability[=weak]  Add the runs of multiruns_params; also --with-compare
  -S1 [--repetitions=N]           Repeat each run, 31 times by default
  --compare-reports --inputs=A,B  Compare stored runs
  -of=html|text|xlsx|all          With text, print the report too; with xlsx, write report.xlsx too
  --KEY=VALUE                     Any config key, as in --mpi-command=\"mpirun -n 4\" or --envv_OMP_NUM_THREADS=4
  --create-config[=FILE]          Write a config file to start from; also --create-config-template=seq|omp|mpi|script
  --dry-run                       Print what would run, and run nothing";

pub fn oneview(words: &Words, command_line: Command) -> anyhow::Result<u8> {
    let flags = Flags::parse(&words.text()?, PROGRESS, |_| Ok(false))?;
    if flags.help {
        return words::help(command_line, "oneview");
    }
    let Some((path, kind)) = &flags.template else { return run(&flags) };
    template::write(path, kind)?;
    output::note(&format!("Wrote {0}. Fill it in, and run `loopscope oneview -R1 -c={0}`.", path.display()));
    Ok(0)
}

pub fn run(flags: &Flags) -> anyhow::Result<u8> {
    let terminal = || output::terminal(Some(if flags.text { Term::stdout() } else { Term::stderr() }));
    match oneview::run(flags, PROGRESS, &|contents, page| summary::of_set(contents, page, terminal()))? {
        Outcome::Listed(listing) => output::deliver(listing.as_bytes(), None).map(|()| 0),
        Outcome::Ran { summary, status } => {
            match summary {
                Some(text) if flags.text => output::deliver(text.as_bytes(), None)?,
                Some(text) => output::tell(&text),
                None => {}
            }
            Ok(status)
        }
    }
}
