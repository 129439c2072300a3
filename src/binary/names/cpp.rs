//! C++ names, written as a programmer would write them.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// Stands for any closure type, which gcc and clang number differently.
pub const LAMBDA: &str = "{lambda}";

/// Expression templates nest far deeper than the demangler allows by default.
const DEEPEST: u32 = 256;

const NOISE: &[&str] = &["(anonymous namespace)::", "__cxx11::", "__1::", "[abi:cxx11]"];

/// Standard templates, and the trailing arguments that they have unless the programmer says otherwise.
const WITH_DEFAULTS: &[&str] = &[
    "vector",
    "deque",
    "list",
    "forward_list",
    "map",
    "multimap",
    "set",
    "multiset",
    "unordered_map",
    "unordered_multimap",
    "unordered_set",
    "unordered_multiset",
    "unique_ptr",
    "basic_string",
    "basic_string_view",
    "basic_ostream",
    "basic_istream",
];
const DEFAULTS: &[&str] = &["allocator<", "char_traits<", "less<", "hash<", "equal_to<", "default_delete<"];

/// Longest first, so that `<<` is not read as `<`.
const BRACKET_OPERATORS: &[&str] = &["<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "->", "<", ">"];

/// The full name and the short one.
pub fn demangle(stem: &str) -> Option<(String, String)> {
    if !stem.starts_with("_Z") {
        return None;
    }
    let symbol = Symbol::new_with_options(stem, &ParseOptions::default().recursion_limit(DEEPEST)).ok()?;
    let mut text =
        symbol.demangle_with_options(&DemangleOptions::new().no_return_type().recursion_limit(DEEPEST)).ok()?;
    for noise in NOISE {
        if text.contains(noise) {
            text = text.replace(noise, "");
        }
    }
    let full = without_defaults(&text).replace("std::basic_string<char>", "std::string");
    let short = shorten(&full);
    Some((full, short))
}

/// Splits a name into brackets, commas and the text between them. An operator's brackets are text.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut length = text.find(['<', '>', '(', ')', '{', '}', '[', ']', ',']).unwrap_or(text.len());
        let (word, rest) = text.split_at(length);
        let operator = word.strip_suffix('-').unwrap_or(word).strip_suffix("operator");
        if let Some(before) =
            operator.filter(|before| !before.ends_with(|letter: char| letter.is_alphanumeric() || letter == '_'))
        {
            let at = before.len() + "operator".len();
            let sign = BRACKET_OPERATORS.iter().find(|sign| text[at..].starts_with(**sign));
            length = sign.map_or(length, |sign| at + sign.len());
        } else if length == 0 {
            length = rest.len().min(1);
        }
        let token;
        (token, text) = text.split_at(length);
        Some(token).filter(|token| !token.is_empty())
    })
}

fn without_defaults(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    // For each open bracket: whether it belongs to a template with defaults, and where its commas are.
    let mut open: Vec<(bool, Vec<usize>)> = Vec::new();
    for token in tokens(text) {
        match token {
            "<" | "(" | "{" | "[" => {
                let name = plain.rsplit([' ', '<', '(']).next().and_then(|name| name.strip_prefix("std::"));
                open.push((token == "<" && name.is_some_and(|name| WITH_DEFAULTS.contains(&name)), Vec::new()));
            }
            "," => open.iter_mut().last().into_iter().for_each(|(_, commas)| commas.push(plain.len())),
            ">" | ")" | "}" | "]" => {
                plain.truncate(plain.trim_end().len());
                let is_default = |argument: &str| {
                    argument
                        .strip_prefix(", std::")
                        .is_some_and(|name| DEFAULTS.iter().any(|start| name.starts_with(start)))
                };
                if let Some((true, mut commas)) = open.pop() {
                    while let Some(comma) = commas.pop_if(|comma| is_default(&plain[*comma..])) {
                        plain.truncate(comma);
                    }
                }
            }
            _ => {}
        }
        plain.push_str(token);
    }
    plain
}

/// Drops parameters, template arguments and qualifiers.
pub fn shorten(full: &str) -> String {
    // A thunk is written as `{virtual override thunk(…)}`, which is nothing but brackets.
    if full.starts_with('{') && !full.starts_with("{lambda") {
        return full.to_owned();
    }
    let (mut short, mut depth, mut previous) = (String::new(), 0_usize, "");
    for mut token in tokens(full) {
        let after_parameters = std::mem::replace(&mut previous, token) == ")";
        match token {
            "<" | "(" | "{" | "[" => depth += 1,
            ">" | ")" | "}" | "]" => depth = depth.saturating_sub(1),
            "lambda" if depth == 1 && (short.is_empty() || short.ends_with("::")) => short.push_str(LAMBDA),
            _ if depth == 0 => {
                if after_parameters {
                    token = token.find("::").map_or("", |at| &token[at..]);
                }
                short.push_str(token);
            }
            _ => {}
        }
    }
    let mut pieces: Vec<&str> =
        short.trim_end().split("::").map(|piece| if piece.starts_with("$_") { LAMBDA } else { piece }).collect();
    pieces.dedup_by(|call, closure| *closure == LAMBDA && *call == "operator()");
    pieces.join("::")
}
