//! The formats of `report` and `compare`, and which one is meant.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{bail, ensure};
use clap::ValueEnum;

use crate::report::comparison::{self, Report, View};
use crate::report::export;
use crate::report::text::Terminal;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Csv,
    Html,
    Xlsx,
    Folded,
    Pprof,
    Firefox,
}

/// Text in a file with one of these endings would look like a broken file.
const FOREIGN_ENDINGS: [&str; 12] =
    ["svg", "png", "pdf", "xls", "ods", "tsv", "xml", "yaml", "yml", "gz", "zip", "zst"];

impl Format {
    /// The one that was asked for, or else the one that the file's name ends in.
    pub fn choose(asked: Option<Self>, file: Option<&Path>) -> anyhow::Result<Self> {
        let format = asked.map_or_else(|| file.map_or(Ok(Self::Text), Self::by_name), Ok)?;
        let is_shown = file.is_none() && std::io::stdout().is_terminal();
        ensure!(
            !(is_shown && matches!(format, Self::Xlsx | Self::Pprof)),
            "this format is not text: give a file to -o"
        );
        Ok(format)
    }

    pub fn render_comparison(self, report: &Report, view: &View, terminal: Terminal) -> anyhow::Result<Vec<u8>> {
        Ok(match self {
            Self::Text => comparison::text(report, view, terminal)?.into(),
            Self::Json => comparison::json(report, view)?,
            Self::Csv => comparison::csv(report, view)?,
            Self::Html => comparison::page(report, view)?.into(),
            Self::Xlsx => export::xlsx::comparison(report, view)?,
            Self::Folded | Self::Pprof | Self::Firefox => {
                bail!("this format holds one run: give `loopscope report` the folder of one, in a set runs/VARIANT/N")
            }
        })
    }

    fn by_name(file: &Path) -> anyhow::Result<Self> {
        let name = file.to_string_lossy().to_ascii_lowercase();
        let others = [(".firefox.json", Self::Firefox), (".pb.gz", Self::Pprof), (".htm", Self::Html)];
        if let Some((_, format)) = others.into_iter().find(|(ending, _)| name.ends_with(ending)) {
            return Ok(format);
        }
        let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
        ensure!(
            !FOREIGN_ENDINGS.contains(&ending),
            "loopscope writes no .{ending} files: choose one of the formats that --help lists for --format"
        );
        Ok(Self::from_str(ending, true).unwrap_or(Self::Text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_ending_decides_unless_a_format_is_named() {
        let chosen = |name: &str| Format::choose(None, Some(Path::new(name))).unwrap();
        assert_eq!(
            ["a.json", "a.firefox.json", "a.pb.gz", "a.XLSX", "a.txt", "csv", "a.htm"].map(chosen),
            [Format::Json, Format::Firefox, Format::Pprof, Format::Xlsx, Format::Text, Format::Text, Format::Html]
        );
        assert_eq!(Format::choose(Some(Format::Csv), Some(Path::new("a.json"))).unwrap(), Format::Csv);
    }

    #[test]
    fn the_ending_of_a_format_that_is_not_written_is_refused() {
        let refusal = Format::choose(None, Some(Path::new("flame.SVG"))).unwrap_err().to_string();
        assert!(refusal.contains("no .svg files") && refusal.contains("--format"), "{refusal}");
        assert_eq!(Format::choose(Some(Format::Pprof), Some(Path::new("a.gz"))).unwrap(), Format::Pprof);
    }
}
