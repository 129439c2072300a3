//! loopscope: a loop-level performance analyser. `docs/architecture.md` follows one command through the layers.

mod advise;
mod anatomy;
mod binary;
mod capture;
mod cli;
mod compare;
mod count;
mod experiment;
mod machine;
mod process;
mod profile;
mod record;
mod report;
mod secrets;
mod session;
#[cfg(test)]
mod simulation;
mod store;
mod tune;

/// Analysing thousands of functions on several threads spends a third of its time in the C library's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
