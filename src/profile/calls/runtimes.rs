//! Gives time in the C library, the vDSO and the kernel to the runtime that called it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{in_user_code, is_cut};
use crate::profile::Category;
use crate::profile::category::{Kind, Role};
use crate::profile::places::Places;
use crate::profile::ticks::Tick;
use crate::store::Recording;

/// With fewer, the neighbouring ticks know better.
const FEWEST_STACKS: u64 = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Client {
    /// A site in it.
    Runtime(u32),
    /// Other code, which waits or works.
    Other { waits: bool },
}

/// Deals a function's ticks to its clients in the proportion of their stacks.
#[derive(Default)]
struct Dealer {
    /// Each one's stacks, and what it is owed.
    clients: BTreeMap<Client, (i64, i64)>,
    stacks: u64,
}

impl Dealer {
    fn deal(&mut self) -> Option<Client> {
        self.clients.values_mut().for_each(|(stacks, owed)| *owed += *stacks);
        let (&client, (_, owed)) = self.clients.iter_mut().max_by_key(|(_, (_, owed))| *owed)?;
        *owed -= self.stacks as i64;
        Some(client)
    }
}

/// Overrules the guess from neighbouring ticks, where there are stacks enough.
pub fn give_to_runtimes(ticks: &mut [Tick], places: &Places, recording: &Recording) {
    let served = |site: u32| {
        let (user, in_kernel) = in_user_code(recording, site);
        let place = &places.sites[user as usize];
        serves(&place.kind).then_some((user, (place.function, in_kernel)))
    };
    // By thread, or for `None` of all threads.
    let mut dealers: FxHashMap<(Option<u32>, (usize, bool)), Dealer> = FxHashMap::default();
    for (&(thread, site), &count) in &recording.stacks {
        let Some((user, function)) = served(site) else { continue };
        let Some(client) = client(user, places, recording) else { continue };
        for thread in [Some(thread), None] {
            let dealer = dealers.entry((thread, function)).or_default();
            dealer.clients.entry(client).or_default().0 += count as i64;
            dealer.stacks += count;
        }
    }
    dealers.retain(|_, dealer| dealer.stacks >= FEWEST_STACKS);
    if dealers.is_empty() {
        return;
    }
    for tick in ticks {
        let Some((_, function)) = served(tick.site) else { continue };
        let thread = Some(tick.thread).filter(|&thread| dealers.contains_key(&(Some(thread), function)));
        match dealers.get_mut(&(thread, function)).and_then(Dealer::deal) {
            Some(Client::Runtime(site)) => (tick.waiting, tick.counts_as) = (true, site),
            Some(Client::Other { waits }) => {
                let role = places.sites[tick.site as usize].kind.role;
                tick.waiting = matches!(role, Role::Wait | Role::Yield) || (waits && role == Role::Service);
                tick.counts_as = tick.site;
            }
            None => {}
        }
    }
}

fn serves(kind: &Kind) -> bool {
    use Category::{Io, Memory, Pthread, String, System};
    !kind.user_code && matches!(kind.category, System | String | Memory | Io | Pthread)
}

/// `None` if the stack is cut before that shows.
fn client(site: u32, places: &Places, recording: &Recording) -> Option<Client> {
    let kind = |site: u32| &places.sites[site as usize].kind;
    let mut chain = std::iter::successors(Some(site), |&site| recording.sites[site as usize].caller);
    let Some(caller) = chain.find(|&site| !serves(kind(site))) else { return Some(Client::Other { waits: false }) };
    // A parallel region that ends in a jump to `memcpy` leaves no frame, so its work would seem to be the runtime's.
    let is_work = kind(site).role == Role::Work;
    match kind(caller).category {
        _ if is_cut(recording, caller) => None,
        Category::Mpi => Some(Client::Runtime(caller)),
        Category::Omp | Category::Tbb if !is_work => Some(Client::Runtime(caller)),
        _ => Some(Client::Other { waits: kind(caller).role == Role::Wait && !is_work }),
    }
}
