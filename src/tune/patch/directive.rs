//! The clauses that a loop's `simd` directive needs, from its text. It declines whatever it does not fully understand.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::LazyLock;

use regex_lite::Regex;

/// Comments, strings, names and numbers, and operators.
#[expect(clippy::unwrap_used, reason = "the patterns are constants")]
static TOKENS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let c = r#"(?s)//[^\n]*|/\*.*?\*/|"[^"]*"|\w+|\+\+|--|->|<<=|>>=|[-+*/%&|^<>=!]=|\S"#;
    [c, r"![^\n]*|&\s*&?|\w+|\*\*|[<>=/]=|\n|\S"].map(|pattern| Regex::new(pattern).unwrap())
});

const LEAVES: [&str; 9] = ["break", "return", "goto", "throw", "exit", "call", "while", "#", "else"];

#[derive(Debug, Default, PartialEq)]
pub struct Clauses {
    /// By variable, its operator.
    reductions: BTreeMap<String, &'static str>,
    /// Each iteration sets them before it uses them.
    temporaries: BTreeSet<String>,
}

/// A statement, and whether a condition may skip it.
type Statement<'a> = (&'a [&'a str], bool);

impl fmt::Display for Clauses {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.reductions.iter().try_for_each(|(name, operator)| write!(out, " reduction({operator}:{name})"))?;
        match self.temporaries.is_empty() {
            true => Ok(()),
            false => write!(out, " lastprivate({})", Vec::from_iter(self.temporaries.iter().cloned()).join(", ")),
        }
    }
}

fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

/// The index of the bracket that closes the first token.
fn closing(tokens: &[&str]) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().position(|&token| {
        depth += i32::from(["(", "[", "{"].contains(&token)) - i32::from([")", "]", "}"].contains(&token));
        depth == 0
    })
}

/// Those that are in no brackets.
fn outermost<'a>(tokens: &'a [&'a str]) -> impl Iterator<Item = (usize, &'a str)> {
    let mut depth = 0;
    tokens.iter().copied().enumerate().filter(move |(_, token)| {
        depth += i32::from(["(", "["].contains(token)) - i32::from([")", "]"].contains(token));
        depth == 0
    })
}

impl Clauses {
    /// For the loop that starts `line`, unless it has a directive already.
    pub fn of(text: &str, line: u32, is_fortran: bool) -> Option<Self> {
        let start: usize = text.split_inclusive('\n').take(line.checked_sub(1)? as usize).map(str::len).sum();
        let before = text[..start].trim_end().lines().last().unwrap_or_default().trim_start();
        if before.contains("pragma") || before.starts_with('!') && before.contains('$') || before.ends_with(['\\', '&'])
        {
            return None;
        }
        let rest = if is_fortran { text[start..].to_lowercase() } else { text[start..].to_owned() };
        let is_comment = |token: &&str| {
            if is_fortran { token.starts_with(['!', '&']) } else { token.starts_with("//") || token.starts_with("/*") }
        };
        let tokens = TOKENS[usize::from(is_fortran)].find_iter(&rest).map(|token| token.as_str());
        let tokens = Vec::from_iter(tokens.filter(|token| !is_comment(token)));
        let (index, statements) = if is_fortran { fortran_body(&tokens)? } else { c_body(&tokens)? };
        Self::of_statements(index, &statements)
    }

    pub fn reduces(&self) -> bool {
        !self.reductions.is_empty()
    }

    fn of_statements(index: &str, statements: &[Statement]) -> Option<Self> {
        let (mut clauses, mut declared, mut used) = (Self::default(), BTreeSet::new(), BTreeSet::<&str>::new());
        for &(tokens, is_conditional) in statements {
            if tokens.iter().any(|token| LEAVES.contains(token) || ["++", "--", "for", "do"].contains(token)) {
                return None;
            }
            let is_assignment = |token: &str| token.ends_with('=') && !["==", "<=", ">=", "!="].contains(&token);
            let mut assignments = tokens.iter().enumerate().filter(|(_, token)| is_assignment(token));
            let Some((at, &operator)) = assignments.next() else {
                used.extend(tokens);
                continue;
            };
            let (mut target, value) = (&tokens[..at], &tokens[at + 1..]);
            // What stands before an assignment is a condition.
            if let ["if", rest @ ..] = target {
                let end = closing(rest)?;
                used.extend(&rest[..end]);
                target = &rest[end + 1..];
            }
            let is_declaration = target.len() > 1
                && is_name(target[0])
                && target.iter().all(|token| is_name(token) || ["*", "&"].contains(token));
            match *target {
                _ if is_declaration && !target.contains(&"&") && !target.contains(&"static") => {
                    declared.extend(tokens.windows(2).filter(|pair| pair[1] == "=").map(|pair| pair[0]));
                }
                _ if is_declaration || assignments.next().is_some() => return None,
                [name] if name == index => return None,
                [name] if declared.contains(name) || clauses.temporaries.contains(name) => {}
                [name] => {
                    if let Some((kind, terms)) = reduction(name, operator, value) {
                        (*clauses.reductions.entry(name.to_owned()).or_insert(kind) == kind).then_some(())?;
                        used.extend(terms);
                        continue;
                    }
                    let is_set_first =
                        operator == "=" && !is_conditional && !used.contains(&name) && !value.contains(&name);
                    is_set_first.then(|| clauses.temporaries.insert(name.to_owned()))?;
                }
                // An element that the index does not choose is a variable that no clause can name.
                _ if !target.iter().any(|token| {
                    *token == index || declared.contains(token) || clauses.temporaries.contains(*token)
                }) =>
                {
                    return None;
                }
                _ => {}
            }
            used.extend(target.iter().chain(value));
        }
        clauses.reductions.keys().all(|name| !used.contains(&name.as_str())).then_some(clauses)
    }
}

/// The operator of `name += terms`, `name = name + terms` and their like, with the terms.
fn reduction<'a>(name: &str, operator: &str, value: &'a [&'a str]) -> Option<(&'static str, &'a [&'a str])> {
    let lacks = |terms: &'a [&'a str], weaker: &[&str]| outermost(terms).all(|(_, token)| !weaker.contains(&token));
    let weaker_than_a_sum = ["?", "<", ">", "==", "<=", ">=", "!=", "&", "|", "^", ","];
    match (operator, value) {
        ("+=" | "-=", terms) => Some(("+", terms)),
        ("*=", terms) => Some(("*", terms)),
        ("=", [first, "+" | "-", terms @ ..]) if *first == name && lacks(terms, &weaker_than_a_sum) => {
            Some(("+", terms))
        }
        ("=", [function, "(", first, ",", terms @ .., ")"])
            if *first == name && closing(&value[1..]) == Some(value.len() - 2) =>
        {
            let kind = ["max", "min"]
                .into_iter()
                .find(|kind| function.trim_start_matches('f').trim_end_matches('f') == *kind)?;
            Some((kind, terms))
        }
        _ => None,
    }
}

/// The index of `for (… index = …; …; …)`, and the statements of the body.
fn c_body<'a>(tokens: &'a [&'a str]) -> Option<(&'a str, Vec<Statement<'a>>)> {
    let ["for", rest @ ..] = tokens else { return None };
    let (head, rest) = rest.split_at(closing(rest)? + 1);
    let index = head.windows(2).find(|pair| pair[1] == "=").filter(|_| !head.contains(&","))?[0];
    let body = match *rest.first()? {
        "{" => &rest[1..closing(rest)?],
        _ => Some(&rest[..=rest.iter().position(|&token| token == ";")?])
            .filter(|body| !body.contains(&"{") && rest.get(body.len()) != Some(&"else"))?,
    };
    let (mut statements, mut depth, mut may_have_skipped) = (Vec::new(), 0, false);
    for piece in body.split_inclusive(|token| [";", "{", "}"].contains(token)) {
        let (end, statement) = piece.split_last()?;
        statements.push((statement, depth > 0 || may_have_skipped || statement.first() == Some(&"if")));
        depth += i32::from(*end == "{") - i32::from(*end == "}");
        may_have_skipped |= statement.contains(&"continue");
    }
    Some((index, statements))
}

/// The same for `do index = …` up to its `end do`.
fn fortran_body<'a>(tokens: &'a [&'a str]) -> Option<(&'a str, Vec<Statement<'a>>)> {
    let mut lines = tokens.split(|token| ["\n", ";"].contains(token));
    let ["do", index, "=", ..] = *lines.next()? else { return None };
    let (mut statements, mut depth, mut may_have_skipped) = (Vec::new(), 0, false);
    for line in lines {
        match line {
            ["enddo"] | ["end", "do"] => return Some((index, statements)),
            ["endif"] | ["end", "if"] => depth -= 1,
            _ => statements.push((line, depth > 0 || may_have_skipped || line.first() == Some(&"if"))),
        }
        depth += i32::from(line.last() == Some(&"then"));
        may_have_skipped |= line.contains(&"cycle");
    }
    None
}

#[cfg(test)]
mod tests {
    use super::Clauses;

    fn of_c(body: &str) -> Option<String> {
        Clauses::of(&format!("int f() {{\n  for (i = 0; i < n; i++) {body}\n t = 1; }}"), 2, false)
            .map(|found| found.to_string())
    }

    #[test]
    fn sums_and_temporaries_get_their_clauses() {
        assert_eq!(of_c("a[i] = b[i]; /* s++ */").unwrap(), "");
        assert_eq!(of_c("{ double d = x[i], e = d; d *= e; if (d > 0) s += d; }").unwrap(), " reduction(+:s)");
        assert_eq!(
            of_c("{ t = a[i]; s = s - t * t; m = fmax(m, t); }").unwrap(),
            " reduction(max:m) reduction(+:s) lastprivate(t)"
        );
        let fortran = "DO J = 1, n ! sum\n t = a(j) * &\n  b(j)\n S = s + t\nEND DO\n";
        assert_eq!(Clauses::of(fortran, 1, true).unwrap().to_string(), " reduction(+:s) lastprivate(t)");
    }

    #[test]
    fn a_loop_that_hands_a_value_on_in_any_other_way_is_declined() {
        for body in [
            "{ a[i] = t; t = b[i]; }",
            "{ s += a[i]; b[i] = s; }",
            "{ if (a[i] > 0) t = a[i]; b[i] = t; }",
            "{ if (a[i] > 0) { t = a[i]; } b[i] = t; }",
            "{ if (a[i] > m) m = a[i]; }",
            "{ s += a[i]; s *= b[i]; }",
            "s = s + a[i] > 0;",
            "s = s * 2 + a[i];",
            "a[k++] = b[i];",
            "y[j] += a[i];",
            "p->sum += a[i];",
            "a[i] = t = b[i];",
            "{ double &r = s; r += a[i]; }",
            "{ if (a[i]) break; s += a[i]; }",
        ] {
            assert_eq!(of_c(body), None, "{body}");
        }
        assert_eq!(Clauses::of("#pragma omp parallel for\n\nfor (i = 0; i < n; i++) a[i] = 0;", 3, false), None);
    }
}
