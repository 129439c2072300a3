//! The text of `with-best`. Candidates are built through the same script, so the winner is what was measured.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};

use super::recipe::{Change, Files, Recipe};

const WITH_BEST: &str = include_str!("scripts/with-best.bash");
const TRIAL: &str = include_str!("scripts/trial.bash");
const REDIRECT: &str = include_str!("scripts/redirect.c");

/// The lines that a recipe adds to the scripts.
#[derive(Default)]
struct Lines {
    variables: String,
    flags: String,
    compiler: String,
    copies: String,
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

impl Lines {
    fn of(recipe: &Recipe) -> Self {
        let mut lines = Self::default();
        for change in &recipe.0 {
            // Writing to a string cannot fail.
            let _ = match change {
                Change::Variables(all, _) => {
                    all.iter().try_for_each(|(name, value)| writeln!(lines.variables, "export {name}={value}"))
                }
                Change::Flags(flags, files) | Change::Guided(flags, files) => lines.add_flags(flags, files),
                Change::Compiler(c, cpp) => writeln!(
                    lines.compiler,
                    "case ${{compiler##*/}} in *fortran* | *flang* | *f95* | ifx*) ;; *++* | icpx*) compiler={} ;; *) compiler={} ;; esac",
                    quoted(cpp),
                    quoted(c)
                ),
                Change::Patched { original, copy, .. } => {
                    let [original, copy] = [original, copy].map(|path| quoted(&path.to_string_lossy()));
                    let folder = r#""$(dirname "$1")""#;
                    writeln!(
                        lines.copies,
                        "    [[ ! $1 -ef {original} ]] || source={copy} flags+=(-iquote {folder} -I {folder})"
                    )
                }
            };
        }
        lines
    }

    fn add_flags(&mut self, flags: &str, files: &Files) -> std::fmt::Result {
        let Files::Only(files) = files else { return writeln!(self.flags, "    flags+=({flags})") };
        let files = Vec::from_iter(files.iter().map(|file| quoted(file))).join(" | ");
        writeln!(self.flags, "    case $1 in {files}) flags+=({flags}) ;; esac")
    }

    /// It goes through the template once, so that no file's name is taken for a marker.
    fn fill(&self, template: &str, trial: &str) -> String {
        let filled = template.split_inclusive('\n').map(|line| match line.trim_end() {
            "#@variables" => &self.variables,
            "#@flags" => &self.flags,
            "#@compiler" => &self.compiler,
            "#@copies" => &self.copies,
            "#@trial" => trial,
            _ => line,
        });
        filled.collect()
    }
}

/// For the user.
pub fn with_best(recipe: &Recipe) -> String {
    let lines = Lines::of(recipe);
    if recipe.changes_the_build() {
        return lines.fill(WITH_BEST, "");
    }
    let head = String::from_iter(WITH_BEST.split_inclusive('\n').take_while(|line| line.starts_with('#')));
    lines.fill(&head, "") + "exec \"$@\"\n"
}

/// For a build of the search.
pub fn for_trial(recipe: &Recipe) -> String {
    let lines = Lines::of(recipe);
    lines.fill(WITH_BEST, &lines.fill(TRIAL, ""))
}

/// The library that the script needs beside it, and its source.
pub fn write_redirect(folder: &Path) -> anyhow::Result<()> {
    std::fs::write(folder.join("redirect.c"), REDIRECT)?;
    let arguments = ["-O2", "-shared", "-fPIC", "redirect.c", "-o", "redirect.so", "-ldl"];
    let done = Command::new("cc").args(arguments).current_dir(folder).output();
    let done = done.context("cannot run cc, which tune needs to reach the build's compilers")?;
    ensure!(done.status.success(), "cc cannot build redirect.c:\n{}", String::from_utf8_lossy(&done.stderr));
    Ok(())
}
