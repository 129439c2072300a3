//! Which line of one version of a file is which line of another.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use ordered_float::OrderedFloat;
use rustc_hash::FxHashSet;
use similar::{Algorithm, DiffOp, capture_diff_slices, capture_diff_slices_deadline};

/// An edited line is still the same line if it keeps this share of its words and signs.
const SAME_LINE: f64 = 0.6;

/// Lines are paired one by one only in a change of up to this many pairs.
const MOST_PAIRS: usize = 2500;

/// After this the diff of two huge and unlike files turns coarse.
const PATIENCE: Duration = Duration::from_secs(2);

/// For each line of `new`, the index of its line in `old`. Indentation does not count.
pub fn align(old: &str, new: &str) -> Vec<Option<u32>> {
    let [old, new] = [old, new].map(|text| text.lines().map(str::trim).collect::<Vec<_>>());
    let mut found: Vec<Option<u32>> = vec![None; new.len()];
    let (mut old_left, mut new_left) = (Vec::from_iter(0..old.len()), Vec::from_iter(0..new.len()));
    let mut edits: Vec<(Vec<usize>, Vec<usize>)> = Vec::new();
    // A diff keeps the order, so it takes a second one, of what the first left, to find a block that has moved.
    for _ in 0..2 {
        let old_lines: Vec<&str> = old_left.iter().map(|&at| old[at]).collect();
        let new_lines: Vec<&str> = new_left.iter().map(|&at| new[at]).collect();
        let deadline = Some(Instant::now() + PATIENCE);
        let (mut old_next, mut new_next) = (Vec::new(), Vec::new());
        for operation in capture_diff_slices_deadline(Algorithm::Patience, &old_lines, &new_lines, deadline) {
            let (from, to) = (&old_left[operation.old_range()], &new_left[operation.new_range()]);
            if matches!(operation, DiffOp::Equal { .. }) {
                from.iter().zip(to).for_each(|(&from, &to)| found[to] = Some(from as u32));
            } else {
                old_next.extend(from);
                new_next.extend(to);
                edits.push((from.to_vec(), to.to_vec()));
            }
        }
        (old_left, new_left) = (old_next, new_next);
    }

    let mut free: FxHashSet<usize> = old_left.into_iter().collect();
    for (from, to) in edits.iter().filter(|(from, to)| from.len() * to.len() <= MOST_PAIRS) {
        let pairs = from.iter().flat_map(|&from| to.iter().map(move |&to| (from, to)));
        let mut pairs: Vec<_> = pairs.map(|(from, to)| (likeness(old[from], new[to]), from, to)).collect();
        pairs.sort_by_cached_key(|pair| Reverse(OrderedFloat(pair.0)));
        for (_, from, to) in pairs.into_iter().take_while(|pair| pair.0 >= SAME_LINE) {
            if found[to].is_none() && free.remove(&from) {
                found[to] = Some(from as u32);
            }
        }
    }
    found
}

fn likeness(a: &str, b: &str) -> f64 {
    let [a, b] = [a, b].map(|line| {
        let words = line.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_').map(str::trim);
        words.filter(|word| !word.is_empty()).take(100).collect::<Vec<_>>()
    });
    let operations = capture_diff_slices(Algorithm::Myers, &a, &b);
    let same = operations.iter().filter(|operation| matches!(operation, DiffOp::Equal { .. }));
    2.0 * same.map(|operation| operation.old_range().len()).sum::<usize>() as f64 / (a.len() + b.len()).max(1) as f64
}

/// The share of the shorter text's distinct lines that the other has too. Braces and the like say nothing.
pub fn overlap(a: &str, b: &str) -> f64 {
    let [a, b] = [a, b].map(|text| FxHashSet::from_iter(text.lines().map(str::trim).filter(|line| line.len() > 3)));
    a.intersection(&b).count() as f64 / a.len().min(b.len()).max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: &str = "for (int row = 0; row < n; row++)";
    const COLUMNS: &str = "for (int col = 0; col < m; col++)";

    #[test]
    fn lines_follow_their_text_past_insertions_and_new_indentation() {
        let found = align(&format!("a();\n{ROWS}\nb();"), &format!("// new\n\na();\n    {ROWS}\r\nb();"));
        assert_eq!(found, [None, None, Some(0), Some(1), Some(2)]);
    }

    #[test]
    fn interchanged_loops_keep_their_own_lines() {
        assert_eq!(
            align(&format!("{ROWS}\n{COLUMNS}\nf();"), &format!("{COLUMNS}\n{ROWS}\nf();")),
            [1, 0, 2].map(Some)
        );
    }

    #[test]
    fn an_edited_line_is_the_same_and_a_rewritten_one_is_not() {
        let old = format!("a();\n{ROWS}\nx += y;\nb();");
        let found = align(&old, "a();\n#pragma omp simd\nfor (long row = 1; row < n; row++)\nwhile (more(list))\nb();");
        assert_eq!(found, [Some(0), None, Some(1), None, Some(3)]);
    }

    #[test]
    fn functions_that_change_places_are_found() {
        let found = align(
            "void f() {\none();\ntwo();\nvoid g() {\nthree();",
            "void g() {\nthree();\nvoid f() {\none();\ntwo();",
        );
        assert_eq!(found, [3, 4, 0, 1, 2].map(Some));
    }
}
