//! What a C++ function's name says of its namespace, its class and its template arguments. Names come mangled, or from
//! gcc spelled out. Expression templates take long to demangle, so the first questions read only how a name begins.

use crate::binary::Name;

/// By convention, the namespaces that a library's users do not call.
const PRIVATE_NAMESPACES: &[&str] = &["internal", "detail", "details", "impl"];

/// The namespaces and classes that a name begins with, as far as the first template. The function's own name comes
/// last if they reach it, unless it is a mangled operator.
fn qualifiers(raw: &str) -> Vec<&str> {
    let Some(mangled) = raw.strip_prefix("_Z") else {
        return raw[..raw.find(['<', '(', '{']).unwrap_or(raw.len())].split_terminator("::").collect();
    };
    let mut rest = mangled.trim_start_matches('Z');
    let is_nested = rest.starts_with('N');
    rest = rest.trim_start_matches(['N', 'K', 'V', 'R', 'O', 'L']);
    if rest.starts_with('S') {
        return vec!["std"];
    }
    let mut names = Vec::new();
    while let Some((name, after)) = counted(rest).filter(|_| is_nested || names.is_empty()) {
        names.extend(Some(name).filter(|name| !name.starts_with("_GLOBAL__N")));
        rest = after.strip_prefix('L').unwrap_or(after);
    }
    names
}

/// A name that follows its length, and what follows the name.
fn counted(text: &str) -> Option<(&str, &str)> {
    let (length, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    rest.split_at_checked(length.parse().ok()?)
}

/// The outermost namespace, or without one the class or the function itself.
pub fn namespace(raw: &str) -> Option<&str> {
    qualifiers(raw).first().copied()
}

pub fn is_in_private_namespace(raw: &str) -> bool {
    let is_private =
        |name: &&str| PRIVATE_NAMESPACES.iter().any(|private| name.trim_matches('_').eq_ignore_ascii_case(private));
    qualifiers(raw).iter().any(is_private)
}

/// Whether a template has the class of `member` among its arguments, however deep.
pub fn has_class_of(template: &str, member: &str) -> bool {
    let Some(class) = qualifiers(member).into_iter().rfind(|name| !name.starts_with("operator")) else { return false };
    let is_named = match template.starts_with("_Z") {
        true => template.contains(&format!("{}{class}", class.len())),
        false => template.split(|letter| !is_in_word(letter)).any(|word| word == class),
    };
    is_named && !qualifiers(template).contains(&class)
}

pub fn has_closure_argument(raw: &str) -> bool {
    ["Ul", "$_", "<lambda", "(lambda"].iter().any(|sign| raw.contains(sign))
}

/// Whether a function is given another: as a template argument, or through a parameter that points to functions.
pub fn takes_function(taker: &Name, function: &Name) -> bool {
    let word = function.base.rsplit("::").next().unwrap_or_default();
    ["(*)(", "(&)(", "(*&)(", "(* const&)("].iter().any(|sign| taker.full.contains(sign))
        || (!assigns(function) && nesting(taker, word) > 0)
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// `()` for `operator()`, and so on.
pub fn operator(name: &Name) -> Option<&str> {
    let sign = name.base.rsplit("::").next()?.strip_prefix("operator")?;
    Some(sign).filter(|sign| sign.starts_with(|letter: char| letter.is_ascii_punctuation() && letter != '_'))
}

/// Whether it is a constructor, or `=`, `+=` or their like.
pub fn assigns(name: &Name) -> bool {
    let mut pieces = name.base.rsplit("::");
    pieces.next() == pieces.next() || operator(name).is_some_and(|sign| sign.ends_with('='))
}

/// How deep in a function's template arguments a namespace is named: 2 for `f<lib::Sum<lib::Vector, int>>`.
pub fn nesting(function: &Name, namespace: &str) -> usize {
    mentions(&function.full, namespace).map(|(depth, _)| depth).max().unwrap_or(0)
}

/// Whether a member's class is a template over other classes of a namespace, as the nodes of an expression are.
pub fn is_composed(member: &Name, namespace: &str) -> bool {
    let own = member.base.rsplit("::").next().unwrap_or_default();
    let class = member.full.rfind(&format!(">::{own}")).map_or(0, |end| end + 1);
    mentions(&member.full, namespace).any(|(depth, at)| depth > 0 && at < class)
}

/// Each mention of a word before the function's parameters: its depth in angle brackets, and its offset.
fn mentions<'t>(full: &'t str, word: &'t str) -> impl Iterator<Item = (usize, usize)> + 't {
    let (mut depth, mut at) = (0_usize, 0);
    let pieces = full.split_inclusive(|letter| !is_in_word(letter)).map_while(move |piece| {
        let found = (piece.trim_end_matches(|letter| !is_in_word(letter)) == word).then_some((depth, at));
        at += piece.len();
        match piece.as_bytes().last() {
            Some(b'<') => depth += 1,
            Some(b'>') => depth = depth.saturating_sub(1),
            Some(b'(') if depth == 0 && piece != "operator(" => return None,
            _ => {}
        }
        Some(found)
    });
    pieces.flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_begins_alike_mangled_and_spelled_out() {
        for raw in ["_ZNK3lib6detail4LoopI4NormE3runEv", "lib::detail::Loop<Norm>::run"] {
            assert_eq!(qualifiers(raw), ["lib", "detail", "Loop"]);
            assert!(is_in_private_namespace(raw));
            for member in ["_ZNK4NormclEi", "_ZNK12_GLOBAL__N_14NormclEi", "Norm::operator()"] {
                assert!(has_class_of(raw, member), "{member} in {raw}");
            }
            assert!(!has_class_of(raw, "_ZNK3NorclEi"));
            assert!(!has_class_of(raw, "_ZNK3lib6detail4LoopI4NormE4sizeEv"));
        }
    }

    #[test]
    fn a_lambda_is_in_the_namespace_of_its_function() {
        assert_eq!(namespace("_ZZN3app5scaleEdENKUliE_clEi"), Some("app"));
        assert_eq!(namespace("app::scale::{lambda}::operator()"), Some("app"));
        assert_eq!(qualifiers("_Z5scale4Grid"), ["scale"]);
    }

    #[test]
    fn nesting_counts_template_arguments_and_not_parameters() {
        let name = Name::of_symbol;
        assert_eq!(nesting(&name("lib::run<lib::Sum<lib::Vector, int> >"), "lib"), 2);
        assert_eq!(nesting(&name("lib::run<lib::Grid<double> >(lib::Sum<lib::Grid<lib::Cell> >&)"), "lib"), 1);
        assert!(is_composed(&name("lib::Sum<lib::Vector, int>::operator[]"), "lib"));
        assert!(!is_composed(&name("lib::Grid<double>::fill<lib::Vector>"), "lib"));
    }

    #[test]
    fn a_function_is_given_by_a_pointer_or_as_a_template_argument() {
        let takes = |taker, function| takes_function(&Name::of_symbol(taker), &Name::of_symbol(function));
        assert!(takes("each<void (*)(long)>", "damp") && takes("each<app::damp>", "app::damp"));
        assert!(!takes("each<damper>", "damp") && !takes("fill<Cell>", "Cell::Cell"));
    }

    #[test]
    fn damaged_names_have_no_namespace() {
        for raw in ["", "_Z", "_ZN99a", "_ZN1é", "_ZN99999999999999999999999a", "<"] {
            assert_eq!(namespace(raw), None, "{raw}");
        }
    }
}
