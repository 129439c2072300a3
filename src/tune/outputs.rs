//! Reads what a run printed and wrote, before that is undone.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;

use md5::{Digest, Md5};

use super::results::{Content, Results};

/// A larger file is compared byte for byte.
const LARGEST_TEXT: u64 = 64 << 20;

pub fn collect(printed: &[File; 2], changed: &BTreeSet<PathBuf>, has_ranks: bool) -> io::Result<Results> {
    let mut results = written_files(changed)?;
    for (name, file) in ["the output", "the error output"].into_iter().zip(printed) {
        let content = match content(file)? {
            Content::Text(text) if has_ranks => Content::Text(sorted(&text)),
            other => other,
        };
        results.insert(name.to_owned(), content);
    }
    Ok(results)
}

/// Ranks print in any order. Numbers with a point may be times, so they do not decide a line's place.
fn sorted(text: &str) -> String {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_by_cached_key(|line| Vec::from_iter(line.split_whitespace().filter(|word| !word.contains('.'))));
    lines.join("\n")
}

/// A name may hold a date or a process id, so files go by their names without the digits, and by their order.
fn written_files(changed: &BTreeSet<PathBuf>) -> io::Result<Results> {
    let (mut results, mut alike) = (Results::new(), BTreeMap::<String, usize>::new());
    for path in changed.iter().filter(|path| path.is_file()) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let pattern =
            Vec::from_iter(name.split(|c: char| c.is_ascii_digit()).filter(|part| !part.is_empty())).join("*");
        let number = *alike.entry(pattern.clone()).and_modify(|count| *count += 1).or_insert(1);
        results
            .insert(if number == 1 { pattern } else { format!("{pattern} ({number})") }, content(&File::open(path)?)?);
    }
    Ok(results)
}

fn content(mut file: &File) -> io::Result<Content> {
    let (mut bytes, mut digest) = (Vec::new(), Md5::new());
    file.rewind()?;
    let is_small = (file.take(LARGEST_TEXT).read_to_end(&mut bytes)? as u64) < LARGEST_TEXT;
    if is_small && !bytes.contains(&0) {
        return Ok(Content::Text(String::from_utf8_lossy(&bytes).into_owned()));
    }
    while !bytes.is_empty() {
        digest.update(&bytes);
        bytes.clear();
        file.take(LARGEST_TEXT).read_to_end(&mut bytes)?;
    }
    Ok(Content::Digest(digest.finalize().to_vec()))
}

pub fn last_words(mut file: &File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(io::SeekFrom::Start(file.metadata()?.len().saturating_sub(1000)))?;
    file.read_to_end(&mut bytes)?;
    Ok(crate::secrets::mask_text(String::from_utf8_lossy(&bytes).trim()))
}
