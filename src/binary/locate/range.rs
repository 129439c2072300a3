//! A loop's lines in its owner.

use std::collections::BTreeSet;

use super::view::{LoopView, View};
use crate::binary::debug_info::Place;

pub struct LineRange {
    pub file: u32,
    pub first: u32,
    pub last: u32,
    pub exit: u32,
    pub scattered: bool,
}

pub fn measure(view: &View, machine_loop: &LoopView, owner: u32) -> Option<LineRange> {
    let lowest = |instructions: &[usize]| {
        let places = instructions.iter().filter_map(|&instruction| view.place_in(instruction, owner));
        places.min_by_key(|&place| (!view.is_user(place), place))
    };
    let Place(file, exit) = lowest(&machine_loop.exits)
        .or_else(|| lowest(&machine_loop.latches))
        .or_else(|| lowest(&machine_loop.instructions))?;
    let places: BTreeSet<Place> =
        machine_loop.instructions.iter().filter_map(|&instruction| view.shown_place(instruction, owner)).collect();
    let declared = view.scopes[owner as usize].declared.filter(|place| place.0 == file).map_or(0, |place| place.1);
    let lines: Vec<u32> =
        places.iter().filter(|place| place.0 == file && place.1 > declared).map(|place| place.1).collect();
    Some(LineRange {
        file,
        first: lines.first().map_or(exit, |&first| first.min(exit)),
        last: lines.last().map_or(exit, |&last| last.max(exit)),
        exit,
        scattered: lines.windows(2).any(|pair| pair[1] - pair[0] >= 6),
    })
}
