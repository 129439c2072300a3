//! The phases that a program marks: stored as marks, and read as regions.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::recording::Flaw;
use super::{Recording, ThreadRecord};

/// For each recorder.
pub const MOST_MARKS: usize = 2_000_000;

/// Those of one chunk. Names are numbered from 0 in the order of their first mention.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Marks {
    pub names: Vec<String>,
    pub marks: Vec<Mark>,
    /// The program has made more than [`MOST_MARKS`], and the later ones are missing.
    pub is_cut: bool,
}

/// Its time from the recorder's start, its process, its name, and whether it begins the region.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark(pub u64, pub u32, pub u32, pub bool);

/// By name, the stretch from each begin to its end. Times are from the start of the whole run, whatever is shown of it.
pub type Regions = BTreeMap<String, Vec<Range<u64>>>;

/// A recorder's marks so far, and the time and the pid of each process that has ended.
#[derive(Debug, Default)]
pub struct Unpaired {
    all: Marks,
    exits: Vec<(u64, u32)>,
    /// By pid, the number of its threads that live, and the latest end of one.
    living: FxHashMap<u32, (u32, u64)>,
}

impl Unpaired {
    pub(super) fn note_thread(&mut self, thread: &ThreadRecord, is_new: bool) {
        let (count, latest_ns) = self.living.entry(thread.pid).or_default();
        *count = count.saturating_add(is_new.into()).saturating_sub(thread.ended_ns.is_some().into());
        *latest_ns = thread.ended_ns.unwrap_or(0).max(*latest_ns);
    }

    /// A process ends with its last thread.
    pub(super) fn end_chunk(&mut self) {
        let ended = self.living.extract_if(|_, (count, _)| *count == 0);
        self.exits.extend(ended.map(|(pid, (_, latest_ns))| (latest_ns, pid)));
    }
}

impl Recording {
    pub(super) fn add_marks(&mut self, added: Marks) -> Result<(), Flaw> {
        let all = &mut self.progress.unpaired.all;
        all.names.extend(added.names);
        if added.marks.iter().any(|&Mark(_, _, name, _)| name as usize >= all.names.len()) {
            return Err(Flaw::Damaged("a mark refers to an unknown region"));
        }
        all.marks.extend(added.marks);
        self.has_too_many_marks |= added.is_cut;
        Ok(())
    }

    /// A region that never ends lasts as long as its process. An end without a begin counts for nothing.
    pub(super) fn pair_marks(&mut self) {
        let Unpaired { all: Marks { names, mut marks, .. }, mut exits, .. } =
            std::mem::take(&mut self.progress.unpaired);
        marks.sort_by_key(|&Mark(time_ns, ..)| time_ns);
        exits.sort_unstable_by_key(|&(time_ns, pid)| (pid, time_ns));
        let on_run_clock = |time_ns: u64| time_ns.saturating_add(self.selection.shift_ns).min(self.whole_ns);
        let exit_after = |time_ns: u64, pid: u32| {
            let next = exits.get(exits.partition_point(|&(ended_ns, ended)| (ended, ended_ns) < (pid, time_ns)));
            next.filter(|&&(_, ended)| ended == pid).map_or(u64::MAX, |&(ended_ns, _)| ended_ns)
        };
        let mut stretches: Vec<Vec<Range<u64>>> = vec![Vec::new(); names.len()];
        let mut open: FxHashMap<(u32, u32), Vec<usize>> = FxHashMap::default();
        for Mark(time_ns, pid, name, is_begin) in marks {
            let (of_name, open) = (&mut stretches[name as usize], open.entry((pid, name)).or_default());
            if is_begin {
                open.push(of_name.len());
                of_name.push(on_run_clock(time_ns)..on_run_clock(exit_after(time_ns, pid)));
            } else if let Some(index) = open.pop() {
                of_name[index].end = of_name[index].end.min(on_run_clock(time_ns));
            }
        }
        self.regions = names.into_iter().zip(stretches).filter(|(_, stretches)| !stretches.is_empty()).collect();
    }
}

#[test]
fn marks_pair_up_within_their_process_and_an_open_region_ends_with_it() {
    let mut recording = Recording { whole_ns: 100, ..Recording::default() };
    let marks = vec![
        Mark(5, 1, 1, false),
        Mark(10, 1, 0, true),
        Mark(20, 1, 0, true),
        Mark(25, 2, 0, false),
        Mark(40, 1, 0, false),
        Mark(30, 1, 0, false),
        Mark(50, 2, 0, true),
        Mark(90, 3, 0, true),
    ];
    recording.progress.unpaired.exits = vec![(70, 2), (45, 2), (80, 1)];
    recording.add_marks(Marks { names: vec!["solve".into(), "stray".into()], marks, is_cut: false }).unwrap();
    recording.pair_marks();
    assert_eq!(recording.regions, Regions::from([("solve".into(), vec![10..40, 20..30, 50..70, 90..100])]));
}
