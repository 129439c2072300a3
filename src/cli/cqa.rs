//! `loopscope cqa`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Command;

use super::output;
use super::progress::PROGRESS;
use super::words::{self, Words};
use crate::experiment::oneview::cqa::Request;
use crate::report::cqa::{self, Confidence, Review};

pub const HELP: &str = "\
Flags, as CQA spells them:
  fct-loops=PATTERN[,PATTERN]   The innermost loops of the functions that match these Lua patterns; also fct=
  fct-body=PATTERN[,PATTERN]    Those functions, with what lies outside their loops
  loop=ID[,ID]                  Loops by the ids of `lprof -dl` and `loopscope loops`, or by address, as 0x1139
  uarch=NAME                    Estimate cycles for this CPU, as HASWELL or ZEN_V3 [default: this machine's]
  conf=LEVEL[,LEVEL]            gain, potential, hint, expert or all [default: gain,potential]
  of=txt|html|csv, op=PATH      The format, and the folder or file [default: cqa_html, loops.csv or fcts.csv]";

pub fn cqa(words: &Words, command_line: Command) -> anyhow::Result<u8> {
    let request = Request::parse(&words.text()?, PROGRESS)?;
    if request.help {
        return words::help(command_line, "cqa");
    }
    deliver(&request, &request.review(PROGRESS)?).map(|()| 0)
}

fn deliver(request: &Request, review: &Review) -> anyhow::Result<()> {
    let levels =
        |default: &[Confidence]| if request.levels.is_empty() { default.to_vec() } else { request.levels.clone() };
    let asks_for = |format: &str| request.formats.iter().any(|asked| asked == format);
    let (html, csv) = (asks_for("html"), asks_for("csv"));
    let write = |path: &Path, bytes: &[u8]| {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        output::deliver(bytes, Some(path)).map(|()| output::note(&format!("Wrote {}", path.display())))
    };
    let folder = request.output.as_deref().unwrap_or("cqa_html".as_ref());
    if html {
        write(
            &folder.join("index.html"),
            cqa::html(review, &levels(&Confidence::ALL.map(|(_, level)| level))).as_bytes(),
        )?;
    }
    if csv {
        let name = Path::new(if request.bodies { "fcts.csv" } else { "loops.csv" });
        let place = |path: &PathBuf| if path.is_dir() { path.join(name) } else { path.clone() };
        write(&request.output.as_ref().map_or(name.to_owned(), place), &cqa::csv(review)?)?;
        cqa::warnings(review).iter().for_each(|warning| output::warn(warning));
    }
    if asks_for("txt") || asks_for("text") || !html && !csv {
        let file = request.output.as_deref().filter(|_| !html && !csv);
        let levels = levels(&[Confidence::Gain, Confidence::Potential]);
        output::deliver(cqa::text(review, &levels, output::terminal_for(file)).as_bytes(), file)?;
    }
    Ok(())
}
