//! The text of `with-best`. Candidates are built and run through the same script, so the winner is what was measured.

use std::fmt::Write;
use std::path::Path;

use super::recipe::{Change, Recipe};
use crate::store::LINKS;

/// gcc's own compilers. They are reached where a build calls gcc by its full path, as CMake's builds do.
pub const INNER_COMPILERS: [&str; 3] = ["cc1", "cc1plus", "f951"];

const SOURCES: &str = "*.c | *.cc | *.cpp | *.cxx | *.c++ | *.C | *.[fF] | *.for | *.[fF]90 | *.[fF]95 | *.[fF]0[38]";

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// With a `log`, each compilation adds a line to that file: the compiler's name and the source's.
pub fn text(recipe: &Recipe, log: Option<&Path>) -> String {
    let (mut variables, mut flags, mut compiler) = (String::new(), String::new(), String::new());
    for change in &recipe.0 {
        // Writing to a string cannot fail.
        let _ = match change {
            Change::Variables(all, _) => {
                all.iter().try_for_each(|(name, value)| writeln!(variables, "export {name}={value}"))
            }
            Change::Flags(more, None) => writeln!(flags, "flags=\"$flags {more}\""),
            Change::Flags(more, Some(files)) => {
                let files = Vec::from_iter(files.iter().map(|file| quoted(file))).join(" | ");
                writeln!(flags, "case $source in {files}) flags=\"$flags {more}\" ;; esac")
            }
            Change::Compiler(c, cpp) => writeln!(
                compiler,
                "case $name in *fortran* | flang* | ifx*) ;; *++* | icpx*) name={} ;; *) name={} ;; esac",
                quoted(cpp),
                quoted(c)
            ),
        };
    }
    let head = "#!/bin/sh\n# Runs a build, or the program, with what `loopscope tune` found to be fastest.\n\
                # Usage: with-best make -B, and then with-best ./program\n";
    if !recipe.changes_the_build() && log.is_none() {
        return format!("{head}{variables}exec \"$@\"\n");
    }
    let log =
        log.map(|log| format!("[ -z \"$source\" ] || echo \"$name $source\" >>{}\n", quoted(&log.to_string_lossy())));
    let (log, inner) = (log.unwrap_or_default(), INNER_COMPILERS.join(" | "));
    format!(
        r#"{head}{variables}
# The folder {LINKS}/ has links to this script, which the build finds in place of its compilers.
name=${{0##*/}}
if [ "$name" = with-best ]; then
    links=$(cd "$(dirname "$0")" && pwd)/{LINKS}
    export WITH_BEST_PATH="$PATH" PATH="$links:$PATH" CCACHE_DISABLE=1
    export WITH_BEST_COMPILER_PATH="$COMPILER_PATH" COMPILER_PATH="$links${{COMPILER_PATH:+:$COMPILER_PATH}}"
    exec "$@"
fi
PATH=${{WITH_BEST_PATH:?the build must be run by with-best}} COMPILER_PATH=$WITH_BEST_COMPILER_PATH
[ -n "$COMPILER_PATH" ] || unset COMPILER_PATH

source='' flags=''
for word; do
    case $word in {SOURCES}) source=${{source:-${{word##*/}}}} ;; esac
done
{log}{flags}
case $name in {inner})
    # gcc was called by its full path, and this is the compiler that it starts. Only gcc knows what "native" means.
    case $flags in *-march=native*)
        native=$("$COLLECT_GCC" -march=native -E -v -xc /dev/null 2>&1 | grep -m1 /cc1 | grep -o ' -m[^ ]*' | tr -d '\n')
        flags=${{flags%%-march=native*}}$native${{flags#*-march=native}}
    esac
    exec "$("$COLLECT_GCC" -print-prog-name="$name")" "$@" $flags
esac
{compiler}exec "$name" "$@" $flags
"#
    )
}
