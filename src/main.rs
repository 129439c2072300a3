//! loopscope: a loop-level performance analyser. `docs/architecture.md` follows one command through the layers.

mod binary;
mod capture;
mod cli;
mod compare;
mod machine;
mod process;
mod profile;
mod record;
mod report;
#[cfg(test)]
mod simulation;
mod store;

fn main() -> std::process::ExitCode {
    cli::main()
}
