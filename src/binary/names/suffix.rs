//! What compilers append to a function's symbol when they copy or split the function.

/// Copies and pieces, which the reader needs to tell apart.
const CLONES: &[&str] =
    &["constprop", "isra", "part", "cold", "clone", "specialized", "resolver", "_omp_cpyfn", "_loopfn"];
/// Suffixes that only keep a symbol unique within its file.
const UNIQUE: &[&str] = &["lto_priv", "llvm", "__uniq", "localalias"];

/// How the label of an outlined region or task begins.
pub const REGION: &str = "omp ";

fn is_region(word: &str) -> bool {
    matches!(word, "_omp_fn" | "omp_par" | "extracted" | "DIR")
        || word.starts_with("omp_outlined")
        || word.starts_with("omp_task_entry")
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// The source function's symbol and what follows its dot. Go's names and Rust's have dots of their own.
fn divide(raw: &str) -> (&str, &str) {
    let from = super::rust::legacy_length(raw).unwrap_or(0);
    let Some(dot) = raw[from..].find('.').map(|dot| from + dot) else { return (raw, "") };
    let (stem, suffix) = (&raw[..dot], &raw[dot + 1..]);
    // flang has two dots before `omp_par`.
    let word = suffix.trim_start_matches('.').split('.').next().unwrap_or_default();
    let is_known = CLONES.contains(&word) || UNIQUE.contains(&word) || is_number(word);
    if is_region(word) || (is_known && !stem.is_empty()) || stem.starts_with("_Z") { (stem, suffix) } else { (raw, "") }
}

/// For an OpenMP region, the symbol of the function that it was taken from, which is empty if the name omits it.
pub fn outlined_from(raw: &str) -> Option<&str> {
    let (stem, suffix) = divide(raw);
    suffix.split('.').any(is_region).then_some(stem)
}

/// The source function's symbol, and a label for each thing that was done to it.
pub fn split(raw: &str) -> (&str, Vec<String>) {
    let (stem, suffix) = divide(raw);
    let mut labels: Vec<String> = Vec::new();
    let mut words = suffix.split('.').filter(|word| !word.is_empty()).peekable();
    while let Some(word) = words.next() {
        if is_number(word) {
            continue;
        }
        let number = words.next_if(|next| is_number(next));
        if is_region(word) {
            // A region within a region is named after both.
            labels.retain(|label| !label.starts_with(REGION));
            let kind = if word.starts_with("omp_task") { "task" } else { "region" };
            labels.push(format!("{REGION}{kind} {}", number.unwrap_or("0")));
        } else if !UNIQUE.contains(&word) {
            labels.push(number.map_or_else(|| word.to_owned(), |number| format!("{word}.{number}")));
        }
    }
    (stem, labels)
}
