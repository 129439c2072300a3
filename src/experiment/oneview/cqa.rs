//! The flags of CQA, MAQAO's static analyser, translated into a choice among the loops that `loops` lists.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use regex_lite::Regex;

use super::keys::warn_ignored;
use super::uarch;
use super::words::{Flag, expand_home, is_a_flag};
use crate::anatomy;
use crate::binary::{Arch, DebugSearch, ElfAddress, FunctionCode, Graph, Level, Module, Name};
use crate::experiment::config::Location;
use crate::machine::Machine;
use crate::process::HOST;
use crate::profile::{IDS_OF_A_FILE, Nesting, Outline, Structure};
use crate::report::cqa::{self, Confidence, Review, ReviewedFunction, ReviewedLoop};
use crate::session::{Progress, inventory};

#[derive(Default)]
pub struct Request {
    binary: Option<PathBuf>,
    patterns: Vec<(String, Regex)>,
    pub bodies: bool,
    ids: Vec<usize>,
    addresses: Vec<ElfAddress>,
    uarch: Option<String>,
    pub levels: Vec<Confidence>,
    pub formats: Vec<String>,
    pub output: Option<PathBuf>,
    pub help: bool,
}

impl Request {
    pub fn parse(words: &[&str], progress: Progress) -> anyhow::Result<Self> {
        let (mut request, mut words) = (Self::default(), words.iter().copied());
        while let Some(word) = words.next() {
            if word == "--" || !is_a_flag(word) {
                let path = if word == "--" { words.next().context("a binary must follow --")? } else { word };
                let earlier = request.binary.replace(path.into());
                ensure!(earlier.is_none(), "cqa takes one binary, and {path} would be a second");
            } else {
                let flag = Flag::of(word);
                request.take(&flag, progress).with_context(|| flag.spelling.to_owned())?;
            }
        }
        Ok(request)
    }

    /// Analyses the chosen loops.
    pub fn review(&self, progress: Progress) -> anyhow::Result<Review> {
        let path = self.binary.as_deref().context("name a binary, as in `loopscope cqa ./app fct-loops=main`")?;
        let by_loop = !self.ids.is_empty() || !self.addresses.is_empty();
        ensure!(by_loop == self.patterns.is_empty(), "give one of fct-loops=NAME, fct-body=NAME and loop=ID");
        self.review_module(path, &inventory::open(path, self.output.as_deref(), &DebugSearch::default())?, progress)
    }

    fn take(&mut self, flag: &Flag, progress: Progress) -> anyhow::Result<()> {
        match flag.name.as_str() {
            "bin" | "binary" => self.binary = Some(expand_home(flag.given()?).into()),
            "fct_loops" | "fl" | "fct" | "fct_body" | "f" => {
                self.bodies |= matches!(flag.name.as_str(), "fct_body" | "f");
                for pattern in flag.items()? {
                    let regex =
                        Regex::new(&regex_of(pattern)).ok().with_context(|| format!("{pattern} is no pattern"))?;
                    self.patterns.push((pattern.to_owned(), regex));
                }
            }
            "loop" | "l" => {
                for id in flag.items()? {
                    let expected = || format!("expected a loop's id or its address, not {id:?}");
                    match id.strip_prefix("0x") {
                        Some(hex) => {
                            self.addresses.push(ElfAddress(u64::from_str_radix(hex, 16).ok().with_context(expected)?))
                        }
                        None => self.ids.push(id.parse::<usize>().ok().with_context(expected)? % IDS_OF_A_FILE),
                    }
                }
            }
            "uarch" => self.uarch = Some(flag.given()?.to_owned()),
            "conf" | "confidence_levels" => {
                for level in flag.items()? {
                    let meant = Confidence::ALL.iter().filter(|(name, _)| [*name, "all"].contains(&level));
                    ensure!(meant.clone().count() > 0, "expected gain, potential, hint, expert or all");
                    self.levels.extend(meant.map(|(_, level)| *level));
                }
            }
            "of" | "output_format" => {
                self.formats = flag.items()?.map(str::to_lowercase).collect();
                let is_known = |format: &String| ["txt", "text", "html", "csv"].contains(&format.as_str());
                ensure!(self.formats.iter().all(is_known), "expected txt, html or csv");
            }
            "op" | "output_path" => self.output = Some(expand_home(flag.given()?).into()),
            "h" | "help" => self.help = true,
            "p" | "path" => bail!("paths of blocks cannot be chosen here: give loop=ID"),
            _ => warn_ignored(&Location::of_flag(flag.spelling), None, progress),
        }
        Ok(())
    }

    /// `None` if the binary is not for this machine, and no other is named.
    fn machine(&self, arch: Arch, progress: Progress) -> anyhow::Result<Option<Machine>> {
        match self.uarch.as_deref().map(|name| (name, uarch::machine(name))) {
            Some((_, Some((its_arch, machine)))) if its_arch == arch => return Ok(Some(machine)),
            Some((name, Some((its_arch, _)))) => {
                bail!("uarch: {name} runs {its_arch} code, and the binary is for {arch}")
            }
            Some((name, None)) => progress.warn(&format!("uarch: there is no model of {name}, so it is ignored.")),
            None => {}
        }
        Ok((arch == HOST).then(Machine::describe))
    }

    fn review_module(&self, path: &Path, module: &Module, progress: Progress) -> anyhow::Result<Review> {
        let name: String = path.file_name().unwrap_or_default().to_string_lossy().into();
        let machine = self.machine(module.arch(), progress)?;
        let _busy = progress.busy("Reading the binary");
        let (before, count) = module.loops_before();
        if let Some(id) = self.ids.iter().find(|id| !(1..=count).contains(*id)) {
            bail!(
                "{name} has no loop {id}: its ids end at {count}. `loopscope loops` lists them, with their addresses"
            );
        }
        let matches = |pattern: &Regex, name: &Name| pattern.is_match(&name.full) || pattern.is_match(&name.short);
        let (found, gaps) = module.extract_all(
            &|name| self.patterns.is_empty() || self.patterns.iter().any(|(_, pattern)| matches(pattern, name)),
            &|_, _| {},
            |code, graph| self.function(&name, module.arch(), (&code, graph), &before, machine.as_ref()),
        );
        let (functions, missing): (Vec<_>, Vec<_>) = found.into_iter().flatten().unzip();
        let loops = || {
            functions.iter().flat_map(|function: &ReviewedFunction| {
                function.loops.iter().map(|found| &function.outline.loops[found.index])
            })
        };
        if let Some(address) = self.addresses.iter().find(|address| !loops().any(|shape| shape.header == **address)) {
            bail!("no loop of {name} begins at {address}. `loopscope loops` lists them");
        }
        for (typed, pattern) in &self.patterns {
            if !functions.iter().any(|function| {
                pattern.is_match(&function.outline.name) || pattern.is_match(&function.outline.short_name)
            }) {
                ensure!(!functions.is_empty(), "no function of {name} matches {typed}");
                progress.warn(&format!("no function of {name} matches {typed}."));
            }
        }
        let mut warnings = Vec::from_iter(gaps.iter().map(ToString::to_string));
        warnings.extend(machine.is_none().then(|| "Name a CPU with uarch= to get cycles and speed-ups.".to_owned()));
        let no_bounds = missing.into_iter().flatten().next();
        Ok(Review {
            module: name,
            arch: module.arch(),
            functions,
            bodies: self.bodies,
            names_a_cpu: machine.is_some(),
            warnings,
            no_bounds,
        })
    }

    /// `None` for one that has none of the loops that were asked for.
    fn function(
        &self,
        module: &str,
        arch: Arch,
        (code, graph): (&FunctionCode, Graph),
        before: &BTreeMap<ElfAddress, usize>,
        machine: Option<&Machine>,
    ) -> Option<(ReviewedFunction, Option<anatomy::NoBounds>)> {
        let (structure, shapes) = Structure::new(arch, code, graph);
        let nesting = Nesting::of(&shapes);
        let ids = nesting.number(&mut before.get(&code.code.entry).copied().unwrap_or(0));
        let is_chosen = |&index: &usize| match self.patterns.is_empty() {
            true => self.ids.contains(&ids[index]) || self.addresses.contains(&shapes[index].header),
            false => matches!(shapes[index].level, Level::Single | Level::Innermost),
        };
        let chosen = Vec::from_iter(nesting.walk().map(|(index, _)| index).filter(is_chosen));
        if chosen.is_empty() && self.patterns.is_empty() {
            return None;
        }
        let (analyses, missing) = anatomy::without_a_run(&structure, &shapes, &chosen, machine);
        let reviewed = |(index, analysis)| ReviewedLoop {
            index,
            id: ids[index],
            analysis,
            assembly: cqa::assembly(&structure, Some(index)),
        };
        let loops = chosen.iter().copied().zip(analyses).map(reviewed).collect();
        let (instructions, body) = (structure.graph.instructions.len(), cqa::assembly(&structure, None));
        Some((
            ReviewedFunction { outline: Outline::of(module, &structure, shapes), instructions, body, loops },
            missing,
        ))
    }
}

/// Of a Lua pattern.
fn regex_of(pattern: &str) -> String {
    let (mut regex, mut characters, mut in_set) = (String::new(), pattern.chars(), false);
    while let Some(character) = characters.next() {
        let literal = |character: char| regex_lite::escape(&character.to_string());
        regex += &match character {
            '%' => {
                let escaped = characters.next().unwrap_or('%');
                let classes = [
                    ('a', "alpha"),
                    ('d', "digit"),
                    ('l', "lower"),
                    ('p', "punct"),
                    ('s', "space"),
                    ('u', "upper"),
                    ('w', "alnum"),
                    ('x', "xdigit"),
                ];
                let class = classes.iter().find(|(letter, _)| *letter == escaped.to_ascii_lowercase());
                let class =
                    class.map(|(_, name)| format!("[:{}{name}:]", if escaped.is_uppercase() { "^" } else { "" }));
                class.map_or_else(|| literal(escaped), |class| if in_set { class } else { format!("[{class}]") })
            }
            '[' | ']' if in_set == (character == ']') => {
                in_set = !in_set;
                character.to_string()
            }
            '-' if !in_set => "*?".to_owned(),
            '|' | '{' | '}' | '\\' | '[' | ']' => literal(character),
            _ => character.to_string(),
        };
    }
    regex
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_matched_as_by_lua() {
        for (pattern, matching, other) in [
            ("^foo$", "foo", "foobar"),
            ("kernel_%d+", "my_kernel_12", "kernel_d"),
            ("^a.-z$", "abcz", "abc"),
            ("operator%[%]", "V::operator[]", "operator"),
            ("^[%a_]+%.cold", "a_b.cold", "a1.cold"),
            ("a|b", "a|b", "a"),
        ] {
            let regex = Regex::new(&regex_of(pattern)).unwrap();
            assert!(regex.is_match(matching) && !regex.is_match(other), "{pattern}");
        }
    }
}
