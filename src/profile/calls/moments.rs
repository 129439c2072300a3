//! The samples in the order of time, each with the callers of the nearest stack in its function.

use rustc_hash::FxHashMap;

use super::in_user_code;
use crate::profile::Profile;

/// A stack that is further away says too little of a sample's callers.
const REACH_US: u64 = 2_000_000;

pub struct Moment {
    pub thread: usize,
    pub time_us: u64,
    pub cpu_s: f64,
    site: u32,
    /// The innermost site in user code of the stack that speaks for it.
    stack: Option<u32>,
}

impl Profile<'_> {
    pub fn moments(&self) -> impl Iterator<Item = Moment> {
        let recording = &self.run.recording;
        let key = move |thread: usize, site: u32| {
            let (user, in_kernel) = in_user_code(recording, site);
            ((thread, self.calls.site_functions[user as usize], in_kernel), user)
        };
        let mut stacks: FxHashMap<_, Vec<(u64, u32)>> = FxHashMap::default();
        for (thread, history) in recording.histories.iter().enumerate() {
            for &(time_us, site) in &history.stacks {
                let (key, user) = key(thread, site);
                stacks.entry(key).or_default().push((time_us, user));
            }
        }
        self.samples.ticks.iter().map(move |tick| {
            let (thread, time_us) = (tick.thread as usize, tick.time_us);
            let candidates = stacks.get(&key(thread, tick.site).0).map_or(&[][..], Vec::as_slice);
            let next = candidates.partition_point(|&(other_us, _)| other_us < time_us);
            let around = candidates[next.saturating_sub(1)..].iter().take(2);
            let nearest = around.map(|&(other_us, site)| (other_us.abs_diff(time_us), site)).min();
            let stack = nearest.filter(|&(gap_us, _)| gap_us <= REACH_US).map(|(_, site)| site);
            Moment { thread, time_us, cpu_s: tick.cpu_s.into(), site: tick.site, stack }
        })
    }

    /// Its functions, outermost first. `None` stands for callers that are not known.
    pub fn functions_of(&self, moment: &Moment) -> Vec<Option<usize>> {
        let chain = |site| std::iter::successors(Some(site), |&site| self.run.recording.sites[site as usize].caller);
        let sites = chain(moment.site).chain(moment.stack.into_iter().flat_map(|stack| chain(stack).skip(1)));
        let mut functions: Vec<_> =
            sites.map(|site| self.calls.site_functions[site as usize].map(|index| index as usize)).collect();
        functions.extend((moment.stack.is_none() && self.calls.stacks > 0).then_some(None));
        functions.reverse();
        functions
    }
}
