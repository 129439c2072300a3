//! The hot loops' work, and their place under the roofline.

use super::run::{line, table};
use super::screen::{Ink, Screen};
use super::table::Line;
use crate::advise::Advice;
use crate::profile::{Metrics, Profile};
use crate::report::columns::Column;
use crate::report::labels::{counted, loop_title};
use crate::report::{causes, work};

const KEYS: [&str; 6] = ["gflops", "flops", "intensity", "iterations", "trip_count", "iteration_s"];

pub fn notes(screen: &mut Screen, profile: &Profile, advice: &Advice) {
    let notes = work::notes(profile, causes::hint(profile, advice).is_none());
    screen.paragraph(Ink::Faint, "FLOPs: ", &notes.join(" "));
}

pub fn hot_loops(screen: &mut Screen, profile: &Profile, most: usize) {
    let hot = profile.hot_loops().into_iter().map(|(function, index)| &profile.functions[function].loops[index]);
    let matters = |metrics: &Metrics| {
        metrics.gflops().is_some() && metrics.exclusive_wall_s >= work::LEAST_SHARE * profile.wall_s
    };
    let hot: Vec<_> = hot.take(most).filter(|found| matters(&found.metrics)).collect();
    let has_values = |column: &&Column| hot.iter().any(|&found| (column.value)(found.into()).is_some());
    let columns: Vec<&Column> = KEYS.into_iter().filter_map(Column::find).filter(has_values).collect();
    let mut lines = Vec::new();
    for found in hot {
        lines.push(line(&columns, found.into(), None, vec![(Ink::Strong, loop_title(found.id, &found.shape))]));
        if let Some(standing) = profile.peaks.as_ref().and_then(|peaks| found.metrics.standing(peaks).ok()) {
            lines.push(Line { name: vec![(Ink::Faint, format!("  {}", work::verdict(&standing)))], ..Line::default() });
        }
    }
    if lines.is_empty() {
        return;
    }
    screen.heading("Work of the hottest loops");
    table(&columns, "Loop", lines).draw(screen);
    let Some(peaks) = &profile.peaks else { return };
    for roofs in &peaks.measured {
        let levels =
            roofs.bandwidths.iter().map(|level| format!(", {} {:.0} GB/s", work::level_name(level), level.gb_s));
        let compute = format!("{:.1} GFLOP/s in double precision ({})", roofs.double_gflops, peaks.instructions);
        screen.paragraph(
            Ink::Faint,
            &format!("Peaks of {}: ", counted(roofs.cores, "core")),
            &(compute + &String::from_iter(levels)),
        );
    }
    if peaks.disturbed {
        screen.paragraph(Ink::Warning, "warning: ", work::DISTURBED);
    }
}
