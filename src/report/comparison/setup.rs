//! What the runs were made with.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Report;
use crate::compare::Side;
use crate::profile::Profile;
use crate::report::facts;
use crate::report::labels::command_line;

/// A compiler or a library with less of the CPU time is not named.
const NOTABLE_PCT: f64 = 1.0;

const FILE_OPTIONS: [&str; 8] = ["-o", "-c", "-dumpdir", "-isystem", "-MD", "-MMD", "-MF", "-MT"];

const UNRECORDED: &str = "(not recorded: it takes debug information, and with clang -grecord-command-line too)";

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Setting {
    pub group: &'static str,
    pub name: String,
    /// For each side. Null where it is not set or not known.
    pub values: Vec<Option<String>>,
}

impl Setting {
    pub fn differs(&self) -> bool {
        self.values.iter().any(|value| *value != self.values[0])
    }
}

pub fn settings(report: &Report) -> Vec<Setting> {
    let sides = &report.comparison.sides;
    let mut settings: Vec<Setting> = Vec::new();
    let mut set = |side: usize, group: &'static str, name: &str, value: String| {
        let index =
            settings.iter().position(|known| (known.group, &*known.name) == (group, name)).unwrap_or_else(|| {
                settings.push(Setting { group, name: name.to_owned(), values: vec![None; sides.len()] });
                settings.len() - 1
            });
        settings[index].values[side] = Some(value).filter(|value| !value.is_empty());
    };
    let builds: Vec<(Vec<&str>, Vec<&str>)> = sides.iter().map(|side| build(side.typical())).collect();
    let recorded = || builds.iter().map(|(_, options)| options).filter(|options| !options.is_empty());
    // Beside builds that record none, the options of the only one that does are all worth showing.
    let has_peers = builds.len() == 1 || recorded().count() > 1;
    let is_common = |option: &&str| has_peers && recorded().all(|options| options.contains(option));
    let common: Vec<&str> = recorded().take(1).flatten().copied().filter(is_common).collect();
    for (side, (compilers, options)) in builds.iter().enumerate() {
        let distinct: Vec<&str> = options.iter().copied().filter(|option| !is_common(option)).collect();
        set(side, "Build", "Build command", report.origins[side].build.unwrap_or_default().to_owned());
        set(side, "Build", "Compiler", compilers.join("; "));
        set(side, "Build", "Options", if options.is_empty() { UNRECORDED.to_owned() } else { distinct.join(" ") });
        set(side, "Build", "Common options", common.join(" "));
    }
    let profiles = || sides.iter().map(Side::typical).enumerate();
    for (side, profile) in profiles() {
        let (manifest, recording) = (&profile.run.manifest, &profile.run.recording);
        set(side, "Run", "Command", command_line(&manifest.command));
        set(side, "Run", "Folder", manifest.directory.clone());
        set(side, "Run", "Ended", facts::ending(recording.ending));
        if let Some(excerpt) = facts::excerpt(profile.run) {
            set(side, "Run", "Shown", excerpt);
        }
        set(side, "Run", "Sampler", format!("{}, {} Hz", recording.host.sampler, recording.host.rate_hz));
    }
    for (side, profile) in profiles() {
        profile
            .run
            .recording
            .host
            .environment
            .iter()
            .for_each(|(name, value)| set(side, "Environment", name, value.clone()));
    }
    for (side, profile) in profiles() {
        let machine = &profile.run.recording.host.machine;
        set(side, "Machine", "Host", machine.host.clone());
        facts::of_machine(machine).into_iter().for_each(|(name, value)| set(side, "Machine", name, value));
    }
    settings.retain(|setting| setting.values.iter().any(Option::is_some));
    settings
}

/// The compilers of the user's hot code, and the options of its hottest unit.
fn build<'run>(profile: &Profile<'run>) -> (Vec<&'run str>, Vec<&'run str>) {
    let functions = profile.functions.iter().filter(|function| function.user_code);
    let of_the_user: BTreeSet<&str> = functions.filter_map(|function| function.compilation_options()).collect();
    let units = profile.compiler_shares().into_iter().filter(|unit| of_the_user.contains(unit.options));
    let mut units = units.enumerate().filter(|(rank, unit)| *rank == 0 || unit.coverage_pct >= NOTABLE_PCT).peekable();
    let options = units.peek().map(|(_, unit)| split(unit.options).1).unwrap_or_default();
    let mut compilers: Vec<&str> = Vec::new();
    for (compiler, _) in units.map(|(_, unit)| split(unit.options)) {
        if !compilers.contains(&compiler) {
            compilers.push(compiler);
        }
    }
    (compilers, options)
}

/// The compiler's name, and the options that shape code, each with its value. gcc spells `-march=native` out in over a
/// hundred switches, so those come last.
fn split(producer: &str) -> (&str, Vec<&str>) {
    let starts: Vec<usize> = producer.match_indices(" -").map(|(at, _)| at).chain([producer.len()]).collect();
    let options = starts.windows(2).map(|pair| without_paths(producer[pair[0]..pair[1]].trim()));
    let names_a_file = |option: &&str| {
        let name = option.split(' ').next().unwrap_or_default();
        FILE_OPTIONS.contains(&name) || ["-I", "-L", "-l", "-W"].iter().any(|start| name.starts_with(start))
    };
    let mut options: Vec<&str> = options.filter(|option| !names_a_file(option)).collect();
    let is_switch = |option: &str| option.starts_with("-m") && !option.contains('=');
    options.sort_by_key(|option| (option.starts_with("-mno-"), option.starts_with("--param"), is_switch(option)));
    (without_paths(&producer[..starts[0]]), options)
}

/// A command line that clang recorded has the compiler's path and the source's among its options.
fn without_paths(text: &str) -> &str {
    text.split(" /").next().unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_keeps_its_value_and_processor_switches_come_last() {
        let (compiler, options) = split("GNU C17 14.2.0 -march=znver3 -mno-sse4a -mavx2 --param l1-cache-size=32 -O3");
        assert_eq!(compiler, "GNU C17 14.2.0");
        assert_eq!(options, ["-march=znver3", "-O3", "-mavx2", "--param l1-cache-size=32", "-mno-sse4a"]);
    }

    #[test]
    fn the_names_of_files_are_no_options() {
        let (compiler, options) = split("clang version 19.1.7 /usr/bin/clang -O2 /src/a.c -D N=3 -I /src -o a -lm");
        assert_eq!((compiler, options), ("clang version 19.1.7", vec!["-O2", "-D N=3"]));
    }
}
