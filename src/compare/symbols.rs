//! The plain view: one row for each symbol of each module, with everything that was inlined into it.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::matching::identities;
use super::rows::{Column, fill};
use super::{Place, Row, Side};
use crate::profile::{Profile, RowId};

pub fn rows(sides: &[Side]) -> Vec<Row> {
    let profiles: Vec<&Profile> = sides.iter().flat_map(|side| side.repeats).collect();
    let mut rows: Vec<Row> = Vec::new();
    let mut known: FxHashMap<(u32, Option<u32>, &str), u32> = FxHashMap::default();
    let mut indices: Vec<Vec<u32>> = Vec::new();
    for (profile, modules) in profiles.iter().zip(identities(&profiles)) {
        let own = profile.functions.iter().zip(modules).map(|(function, module)| {
            // An address names the same code only in the same build.
            let build = (function.base_name.is_empty() && function.structure.is_some()).then_some(module.build);
            *known.entry((module.library, build, &function.name)).or_insert_with(|| {
                let place =
                    function.declaration().map(|at| Place { file: at.file, first_line: at.line, last_line: at.line });
                let waiting = function.waiting && !function.user_code;
                rows.push(Row {
                    place,
                    waiting,
                    ..Row::new(&function.short_name, &function.name, function.module_name())
                });
                rows.len() as u32 - 1
            })
        });
        indices.push(own.collect());
    }
    let count = rows.len();
    let column = |(profile, indices): (&&Profile, &Vec<u32>)| {
        let mut parts: Vec<Vec<RowId>> = vec![Vec::new(); count];
        indices.iter().enumerate().for_each(|(function, &index)| parts[index as usize].push((function, None)));
        // One more union takes the exclusive time of all loops.
        let unions =
            |(function, found): RowId| found.map(|_| count as u32).into_iter().chain([indices[function]]).collect();
        Column { figures: profile.merge(count + 1, unions), parts }
    };
    let columns: Vec<Column> = profiles.par_iter().zip(&indices).map(column).collect();
    rows.par_iter_mut().enumerate().for_each(|(index, row)| fill(row, index, &columns, sides, |_| None));
    rows
}
