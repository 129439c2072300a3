//! Rust's two manglings.

/// The length of a symbol in the older mangling, which looks like C++ but ends in a hash: `17h`, 16 digits and `E`.
pub fn legacy_length(raw: &str) -> Option<usize> {
    if !raw.starts_with("_ZN") {
        return None;
    }
    raw.rmatch_indices("17h").find_map(|(at, _)| {
        let (digits, end) = raw.as_bytes().get(at + 3..at + 20)?.split_at(16);
        (digits.iter().all(u8::is_ascii_hexdigit) && end == b"E").then_some(at + 20)
    })
}

/// The full name and the short one.
pub fn demangle(stem: &str) -> Option<(String, String)> {
    if !stem.starts_with("_R") && legacy_length(stem).is_none() {
        return None;
    }
    let full = format!("{:#}", rustc_demangle::try_demangle(stem).ok()?);
    let short = without_generics(&full);
    Some((full, short))
}

/// Drops `<T>` after a name, but keeps the brackets of `<Type as Trait>` and `<impl Trait for Type>`.
fn without_generics(full: &str) -> String {
    let (mut short, mut depth, mut previous) = (String::new(), 0, ' ');
    for (at, letter) in full.char_indices() {
        let follows_name = previous.is_alphanumeric() || previous == '_' || previous == ':';
        match letter {
            '<' if depth > 0 => depth += 1,
            '<' if follows_name && !full[at..].starts_with("<impl ") => {
                short.truncate(short.trim_end_matches(':').len());
                depth = 1;
            }
            '>' if depth > 0 && previous != '-' => depth -= 1,
            _ if depth == 0 => short.push(letter),
            _ => {}
        }
        previous = letter;
    }
    short
}
