//! Which ticks wait, and for which runtime. Without a call stack, a thread's neighbouring ticks decide for yields,
//! clocks and the kernel; never for `memcpy` and its like, which may be the user's own loop.

use super::category::{Kind, Role};
use super::places::Places;
use super::ticks::Tick;

/// How many ticks away a sign of spinning still counts. A runtime that spins through `sched_yield` is in the kernel
/// nine tenths of that time, and with short phases the ticks next to those are as often work as waiting.
const REACH: usize = 64;

/// The ticks must be sorted by thread, and each thread's by time.
pub fn resolve(ticks: &mut [Tick], places: &Places) {
    for of_thread in ticks.chunk_by_mut(|a, b| a.thread == b.thread) {
        let kinds: Vec<&Kind> = of_thread.iter().map(|tick| &places.sites[tick.site as usize].kind).collect();
        for (index, (waiting, runtime)) in judge(&kinds).into_iter().enumerate() {
            of_thread[index].waiting = waiting;
            of_thread[index].counts_as = of_thread[runtime.unwrap_or(index)].site;
        }
    }
}

/// For each tick of a thread: whether it waits, and the tick of the runtime that it goes to.
fn judge(kinds: &[&Kind]) -> Vec<(bool, Option<usize>)> {
    let certain = Nearest::of(kinds, |kind| matches!(kind.role, Role::Work | Role::Wait | Role::Yield));
    let yields = Nearest::of(kinds, |kind| kind.role == Role::Yield);
    let runtimes = Nearest::of(kinds, |kind| kind.category.is_runtime());
    let between_waits = |index: usize| {
        let mut neighbours = certain.around(index).into_iter().flatten().peekable();
        neighbours.peek().is_some() && neighbours.all(|other| kinds[other].role != Role::Work)
    };
    let between_yields =
        |index: usize| yields.around(index).iter().all(|y| y.is_some_and(|y| y.abs_diff(index) <= REACH));
    let judge_one = |(index, kind): (usize, &&Kind)| {
        let waiting = match kind.role {
            Role::Work => return (false, None),
            Role::Wait => return (true, None),
            Role::Yield => true,
            Role::Service => between_waits(index),
            Role::HiddenKernel => between_waits(index) || between_yields(index),
        };
        let nearest = runtimes.around(index).into_iter().flatten().min_by_key(|other| other.abs_diff(index));
        let is_close =
            |other: &usize| other.abs_diff(index) <= 4 * REACH || certain.around(index).contains(&Some(*other));
        (waiting, nearest.filter(|_| waiting).filter(is_close))
    };
    kinds.iter().enumerate().map(judge_one).collect()
}

/// The ticks of some kind.
struct Nearest(Vec<usize>);

impl Nearest {
    fn of(kinds: &[&Kind], wanted: impl Fn(&Kind) -> bool) -> Self {
        Self((0..kinds.len()).filter(|&index| wanted(kinds[index])).collect())
    }

    /// The last one before `index`, and the first one from it on.
    fn around(&self, index: usize) -> [Option<usize>; 2] {
        let next = self.0.partition_point(|&other| other < index);
        [next.checked_sub(1).map(|previous| self.0[previous]), self.0.get(next).copied()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Category;

    /// `u` is user code, `o` OpenMP, `y` a yield, `c` a clock, `k` the kernel and `m` memcpy.
    /// The answer has `O` for waiting in OpenMP, `w` for other waiting and `.` for work.
    fn judged(ticks: &str) -> String {
        let kind = |letter| match letter {
            'u' => Kind { category: Category::Exe, role: Role::Work, user_code: true },
            'o' => Kind::of_system(Category::Omp, Role::Wait),
            'y' => Kind::of_system(Category::System, Role::Yield),
            'c' => Kind::of_system(Category::System, Role::Service),
            'k' => Kind::of_system(Category::System, Role::HiddenKernel),
            _ => Kind::of_system(Category::String, Role::Work),
        };
        let kinds: Vec<Kind> = ticks.chars().map(kind).collect();
        let verdicts = judge(&kinds.iter().collect::<Vec<_>>()).into_iter().enumerate();
        let letter = |(index, (waiting, runtime)): (usize, (bool, Option<usize>))| match waiting {
            true if kinds[runtime.unwrap_or(index)].category == Category::Omp => 'O',
            true => 'w',
            false => '.',
        };
        verdicts.map(letter).collect()
    }

    #[test]
    fn the_kernel_and_clocks_wait_between_waits_but_memcpy_never_does() {
        assert_eq!(judged("okkcoumomou"), "OOOOO..O.O.");
    }

    #[test]
    fn page_faults_beside_a_barrier_are_work() {
        assert_eq!(judged("ukkuokku"), "....O...");
        assert_eq!(judged("kkk"), "...");
    }

    #[test]
    fn the_kernel_waits_among_yields_even_between_work() {
        assert_eq!(judged("oyukukuyu"), "OO.O.O.O.");
        assert_eq!(judged("uyku"), ".w..");
    }
}
