//! The names of the C functions that Cython makes of a `.pyx` file's: a kind, each scope after its length, and the
//! function's own name. A `def` has a number before that, unless it is the first of its scope.

/// The function as the source names it, after its class if it has one: `relax`, or `Grid.relax`.
pub fn demangle(symbol: &str) -> Option<String> {
    // A version for one of several fused types has a prefix of its own.
    let rest = symbol.strip_prefix("__pyx_")?;
    let rest = if rest.starts_with("fuse_") { rest.split_once("__pyx_")?.1 } else { rest };
    let (kind, mut rest) = rest.split_once('_').filter(|(kind, _)| matches!(*kind, "f" | "pf" | "pw" | "gb"))?;
    let mut scopes = Vec::new();
    // The number of a wrapper is never left out.
    while let Some((scope, inner)) = scope(rest).filter(|(_, inner)| kind != "pw" || is_numbered(inner)) {
        scopes.push(scope);
        rest = inner;
    }
    let (&last, outer) = scopes.split_last()?;
    let name = rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let is_class = |scope: &str| scope.trim_start_matches('_').starts_with(char::is_uppercase);
    Some(match outer.is_empty() {
        false if is_class(last) || kind == "gb" || name.starts_with("__") => format!("{last}.{name}"),
        // `4calc_sum` is either the first function of `calc`, or `calc_sum` with its number, which is always even.
        false if kind == "pf" && !is_numbered(rest) && last.len().is_multiple_of(2) => format!("{last}_{name}"),
        _ => name.to_owned(),
    })
    .filter(|_| !name.is_empty())
}

fn is_numbered(text: &str) -> bool {
    text.starts_with(|letter: char| letter.is_ascii_digit())
}

/// The outermost scope, and what it holds.
fn scope(text: &str) -> Option<(&str, &str)> {
    let (digits, rest) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit())?);
    let (scope, rest) = rest.split_at_checked(digits.parse().ok()?)?;
    // In `6__init__`, the number happens to be the length of `__init`.
    Some((scope, rest.strip_prefix('_').filter(|inner| !inner.trim_matches('_').is_empty())?))
}
