//! The formats of `report` and `compare`, and which one is meant.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::ensure;
use clap::ValueEnum;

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

impl Format {
    /// The one that was asked for, or else the one that the file's name ends in.
    pub fn choose(asked: Option<Self>, file: Option<&Path>) -> anyhow::Result<Self> {
        let by_name = || {
            let name = file?.file_name()?.to_string_lossy().to_ascii_lowercase();
            let endings = [(".firefox.json", Self::Firefox), (".pb.gz", Self::Pprof)];
            let long = endings.into_iter().find_map(|(ending, format)| name.ends_with(ending).then_some(format));
            long.or_else(|| Self::from_str(file?.extension()?.to_str()?, true).ok())
        };
        let format = asked.or_else(by_name).unwrap_or(Self::Text);
        let is_shown = file.is_none() && std::io::stdout().is_terminal();
        ensure!(
            !(is_shown && matches!(format, Self::Xlsx | Self::Pprof)),
            "this format is not text: give a file to -o"
        );
        Ok(format)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_ending_decides_unless_a_format_is_named() {
        let chosen = |name: &str| Format::choose(None, Some(Path::new(name))).unwrap();
        assert_eq!(
            ["a.json", "a.firefox.json", "a.pb.gz", "a.XLSX", "a.gz", "csv"].map(chosen),
            [Format::Json, Format::Firefox, Format::Pprof, Format::Xlsx, Format::Text, Format::Text]
        );
        assert_eq!(Format::choose(Some(Format::Csv), Some(Path::new("a.json"))).unwrap(), Format::Csv);
    }
}
