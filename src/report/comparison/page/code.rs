//! One side's assembly and source: that of the rows with most at stake, until the page is full.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;
use serde::Serialize;

use crate::compare::{Comparison, Row};
use crate::report::labels::loop_title;
use crate::report::page::files::{Files, SourceFile};
use crate::report::page::listing::Listing;

/// Over all sides.
const MOST_INSTRUCTIONS: usize = 60_000;

/// The rows that get listings, of the hottest and again of those that changed most.
const MOST_ROWS: usize = 40;

/// The machine functions that are listed for one row.
const MOST_PARTS: usize = 4;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Code<'a> {
    /// By their index in the side's typical run.
    functions: BTreeMap<usize, MachineFunction<'a>>,
    files: Vec<SourceFile>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct MachineFunction<'a> {
    name: &'a str,
    options: Option<&'a str>,
    /// The id, the id of the loop around it, and a label. Parents come first.
    loops: Vec<(usize, Option<usize>, String)>,
    listing: Listing,
}

impl<'a> Code<'a> {
    pub fn of(comparison: &Comparison<'a>, side: usize) -> Self {
        let (profile, rows) = (comparison.sides[side].typical(), &comparison.rows);
        let mut hottest: Vec<(f64, &Row)> = rows.iter().map(|row| (row.most_time_s(), row)).collect();
        hottest.sort_by_cached_key(|row| Reverse(OrderedFloat(row.0)));
        let ranked = comparison.ranking(rows).into_iter().map(|index| &rows[index]);
        let wanted = ranked.zip(hottest).take(MOST_ROWS).flat_map(|(ranked, (_, hot))| [ranked, hot]);
        let parts = wanted
            .filter(|row| !row.waiting)
            .flat_map(|row| &row.cells[side])
            .flat_map(|cell| cell.parts.iter().take(MOST_PARTS));

        let (mut functions, mut files) = (BTreeMap::new(), Files::default());
        let mut room = MOST_INSTRUCTIONS / comparison.sides.len();
        for &(index, _) in parts {
            let function = &profile.functions[index];
            if functions.contains_key(&index) {
                continue;
            }
            let Some(listing) = Listing::of(function, room, &mut files) else { continue };
            room -= listing.len();
            let loops = function.loops.iter().map(|found| {
                (
                    found.id,
                    found.shape.parent.map(|parent| function.loops[parent].id),
                    loop_title(found.id, &found.shape),
                )
            });
            let (name, options) = (&function.short_name, function.compilation_options());
            functions.insert(index, MachineFunction { name, options, loops: loops.collect(), listing });
        }
        Self { functions, files: files.excerpts(&profile.run.code.sources) }
    }
}
