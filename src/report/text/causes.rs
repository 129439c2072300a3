//! A traced loop's arrays, and the pointer to a trace.

use super::screen::{Ink, Screen};
use super::table::{Line, Table};
use crate::advise::Advice;
use crate::anatomy::{ArrayUse, Observed};
use crate::profile::Profile;
use crate::report::causes;
use crate::report::labels::{bytes, counted};

const HEADINGS: [&str; 5] = ["Stride", "Footprint", "Line use", "L1 misses", "L2 misses"];

pub fn arrays(screen: &mut Screen, observed: &Observed, most: usize) {
    if observed.arrays.is_empty() {
        return;
    }
    let line = |array: &ArrayUse| Line {
        cells: vec![
            array.stride_bytes.map_or("irregular".to_owned(), |stride| format!("{stride} B")),
            array.footprint_bytes.map_or("-".to_owned(), |size| format!("~{}", bytes(size as f64))),
            array.line_use_pct.map_or("-".to_owned(), |pct| format!("~{pct:.0} %")),
            format!("~{:.2}", array.misses.l1()),
            format!("~{:.2}", array.misses.l2()),
        ],
        bar: None,
        name: vec![(Ink::Plain, array.name.name.clone()), (Ink::Faint, format!("  {}", causes::access(array)))],
    };
    let lines = observed.arrays.iter().take(most).map(line).collect();
    let headings = HEADINGS.map(str::to_owned).into();
    Table { headings, name_heading: "Array (misses in an iteration)", optional_from: 3, lines }.draw(screen);
    if let more @ 1.. = observed.arrays.len().saturating_sub(most) {
        screen.paragraph(Ink::Faint, "", &format!("{}: --all shows them.", counted(more, "more array")));
    }
}

pub fn hint(screen: &mut Screen, profile: &Profile, advice: &Advice, stands_apart: bool) {
    if let Some(hint) = causes::hint(profile, advice) {
        if stands_apart {
            screen.end_line();
        }
        screen.paragraph(Ink::Plain, "", &hint);
    }
}
