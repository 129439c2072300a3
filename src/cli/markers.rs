//! `loopscope markers`.

use clap::{Args, ValueEnum};

use super::output;

#[derive(Args)]
pub struct MarkersArguments {
    language: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    /// loopscope.h, for C++ too
    #[value(alias = "c++")]
    C,
    /// loopscope.f90
    Fortran,
    /// loopscope.py
    Python,
}

pub fn markers(arguments: &MarkersArguments) -> anyhow::Result<()> {
    let text = match arguments.language {
        Language::C => include_str!("../../markers/loopscope.h"),
        Language::Fortran => include_str!("../../markers/loopscope.f90"),
        Language::Python => include_str!("../../markers/loopscope.py"),
    };
    output::deliver(text.as_bytes(), None)
}
