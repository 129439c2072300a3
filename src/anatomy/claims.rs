//! What a counted loop needs of the core and the caches, and what its misses and mispredictions may cost beside.

use super::account::{Account, Claim};
use super::cause::Cause;
use super::induction::slots;
use super::observed::Observed;
use super::pace::{Roofs, Timing};
use super::{Body, Bound, Limit, LoopCode, LoopInstruction, cost};
use crate::binary::{Kind, Operation};
use crate::profile::{Function, Misses, Served};

/// The instructions that a core has in flight. Short loops overlap within so many, and so do the chains of an iteration.
pub const WINDOW: f64 = 300.0;

/// Latencies differ among cores, but a chain that would take so many times the measured time is not there.
const REFUTED: f64 = 1.7;

/// In cycles, the likely cost and the greatest: of a misprediction, with the work that it throws away,
const MISPREDICTION: [f64; 2] = [18.0, 45.0];
/// of a line that comes unforeseen from the second cache, the last one and memory, where others are on their way too,
const UNPREFETCHED: [[f64; 2]; 3] = [[3.0, 20.0], [15.0, 120.0], [60.0, 500.0]];
/// of a conflict miss in the first cache and in the second,
const CONFLICT: [[f64; 2]; 2] = [[6.0, 40.0], [20.0, 120.0]];
/// of an access to a line that another core keeps taking, of a call, of an atomic update, and of a subnormal operand.
const SHARED_LINE: [f64; 2] = [20.0, 300.0];
const CALL: [f64; 2] = [6.0, 40.0];
const ATOMIC: [f64; 2] = [18.0, 100.0];
const SUBNORMAL: [f64; 2] = [20.0, 200.0];
/// Beyond its need: some cores take far longer over a gather or a scatter than others.
const GATHERED_LANE: [f64; 2] = [0.5, 3.0];

/// So many times that, where a miss overlaps with no other and walks the page tables too.
const ALONE: f64 = 4.0;

/// Of that, for a store, which nothing waits for until many have queued up.
const OF_A_STORE: f64 = 0.25;

/// Other cores use the last cache too, so data of more than this share of it may come from memory.
const SURELY_CACHED: f64 = 0.125;
/// The same for data that is swept so quickly that each line is used again soon.
const SURELY_STREAMED_FROM_CACHE: f64 = 0.5;

/// A loop can be this far above the roof of the level that holds most of its data.
const TOLERANCE: f64 = 1.3;

/// A loop with no more instructions for each call does little but call.
const AROUND_A_CALL: f64 = 30.0;

/// What is known of a loop.
pub struct Facts<'a> {
    pub function: &'a Function<'a>,
    pub index: usize,
    pub code: &'a LoopCode,
    pub bound: Option<&'a Bound>,
    pub timing: Option<Timing>,
    pub observed: Option<&'a Observed>,
    pub roofs: &'a Roofs,
}

fn claim(cause: Cause, times: f64, [likely, most]: [f64; 2]) -> Claim {
    Claim { cause, likely: times * likely, most: times * most }
}

impl Facts<'_> {
    /// `cycles` are those that an iteration was measured to take.
    pub fn account(&self, cycles: f64) -> Account {
        let (body, mut claims) = (&self.code.body, Vec::new());
        let calls = body.count(|instruction| instruction.kind() == Kind::Call);
        let work = if self.is_mostly_in_callees() { Cause::Calls } else { Cause::Compute };
        let mut needs = vec![(work, self.compute()), (Cause::DependencyChain, self.chain(cycles, &mut claims))];
        needs.extend(self.bandwidths(cycles));
        claims.push(claim(Cause::Compute, body.sum(gathered_lanes), GATHERED_LANE));
        claims.push(claim(Cause::Calls, calls, CALL));
        claims.push(claim(Cause::Compute, body.count(|instruction| instruction.operation.atomic), ATOMIC));
        if self.function.frequent_subnormals(self.index).next().is_some() {
            claims.push(claim(
                Cause::Subnormals,
                body.count(|instruction| instruction.kind().is_float_arithmetic()),
                SUBNORMAL,
            ));
        }
        if let Some(observed) = self.observed {
            self.claim_misses(observed, &mut claims);
        }
        Account::of(cycles, needs, claims)
    }

    fn is_mostly_in_callees(&self) -> bool {
        let metrics = &self.function.loops[self.index].metrics;
        let calls = self.code.body.count(|instruction| instruction.kind() == Kind::Call);
        let is_short = self.code.body.count(|_| true) <= AROUND_A_CALL * calls;
        calls >= 0.5 && metrics.with_callees.map_or(is_short, |with| with.cpu_s >= 2.0 * metrics.cpu_s)
    }

    fn compute(&self) -> f64 {
        let typical = cost::throughput(&self.code.body, |_| 1.0).max(1.0);
        // This CPU's own model knows its units better, but sees only the usual path, and takes gathers for cheap.
        let fits = self.code.anatomy.paths == 1 && self.code.body.sum(gathered_lanes) == 0.0;
        let modelled = self.bound.filter(|bound| fits && !bound.is_a_chain() && !bound.stand_in);
        modelled.map_or(typical, |bound| bound.cycles)
    }

    /// The need of the chain from one iteration into the next. Chains that overlap are only claims.
    fn chain(&self, cycles: f64, claims: &mut Vec<Claim>) -> f64 {
        let (body, length) = (&self.code.body, self.code.body.count(|_| true));
        let is_shared = |index: &usize| self.observed.is_some_and(|seen| seen.misses[*index].falsely_shared > 0.5);
        let own = self.code.chains.iter().filter(|chain| !chain.instructions.iter().any(is_shared));
        let seen = self.observed.iter().flat_map(|observed| observed.dependences.iter().flatten());
        let all = own.map(|chain| chain.summary.cycles).chain(seen.map(|carried| carried.cycles));
        let chain = all.filter(|&chain| chain <= REFUTED * cycles).fold(0.0, f64::max);
        let trips = self.function.loops[self.index].metrics.trips.and_then(|trips| trips.mean());
        let need = chain * trips.map_or(1.0, |trips| (trips * length / WINDOW).min(1.0));
        let within = critical_path(body) * (length / WINDOW).min(1.0);
        let most = (chain - need).max(within - need);
        claims.push(Claim { cause: Cause::DependencyChain, likely: most / 4.0, most });
        need
    }

    /// The cycles that the bytes from each level take at its roof.
    fn bandwidths(&self, cycles: f64) -> Vec<(Cause, f64)> {
        let cause = |cache: Option<u32>| if cache.is_some() { Cause::CacheBandwidth } else { Cause::MemoryBandwidth };
        let Some(observed) = self.observed else {
            let roof = self.timing.and_then(|timing| Some((timing, timing.roof.filter(|roof| roof.cache != Some(1))?)));
            let need = roof.map(|(timing, roof)| {
                let need = cycles * (timing.pace.stream_gb_s / roof.gb_s).min(1.0);
                // Its streams are only a lower bound of what it moves.
                (
                    cause(roof.cache),
                    if timing.pace.limit == Some(Limit::Memory) { need.max(0.7 * cycles) } else { need },
                )
            });
            return Vec::from_iter(need);
        };
        let streamed = |served: &Served| served.bytes * (1.0 - served.conflicts / served.lines.max(f64::MIN_POSITIVE));
        let at = |level: usize, bytes: f64| self.roofs.cycles_for(level, bytes).unwrap_or(0.0);
        let [near, far, farthest] = [0, 1, 2].map(|level| observed.sum.beyond(level, streamed));
        let cache = at(0, near).max(at(1, far));
        // The footprints are estimates, and the last cache is shared. The measured time says which level it was.
        let could_be = |bytes: f64| Some(at(2, bytes)).filter(|&need| need <= TOLERANCE * cycles);
        let unsure = could_be(far).filter(|&need| {
            let may_be_evicted = self.exceeds(observed, SURELY_STREAMED_FROM_CACHE);
            may_be_evicted && cycles > 2.0 * cache && (cache..cycles).contains(&need)
        });
        let memory = unsure.or(could_be(farthest)).unwrap_or(0.0);
        vec![(Cause::MemoryBandwidth, memory.min(cycles)), (Cause::CacheBandwidth, cache.min(cycles))]
    }

    /// Whether its data may be more than this share of the last cache.
    fn exceeds(&self, observed: &Observed, share: f64) -> bool {
        observed.footprint_bytes.is_none_or(|bytes| bytes as f64 > share * self.roofs.last_cache_bytes)
    }

    /// In an iteration. The CPU's own counter knows its predictor better than the model does.
    fn measured_mispredictions(&self) -> Option<f64> {
        let metrics = &self.function.loops[self.index].metrics;
        Some(metrics.exclusive_work.as_ref()?.sampled.branch_misses? / metrics.trips?.iterations)
    }

    fn claim_misses(&self, observed: &Observed, claims: &mut Vec<Claim>) {
        let sum = &observed.sum;
        claims.push(claim(
            Cause::Branches,
            self.measured_mispredictions().unwrap_or(sum.mispredictions),
            MISPREDICTION,
        ));
        claims.push(claim(Cause::FalseSharing, sum.falsely_shared, SHARED_LINE));
        claims.push(claim(Cause::CacheConflicts, sum.served[0].conflicts, CONFLICT[0]));
        claims.push(claim(Cause::CacheConflicts, sum.beyond(1, |served| served.conflicts), CONFLICT[1]));
        // Where each load needs the one before, nothing else is on its way.
        let is_chase = self.code.chases_pointers();
        for level in 0..sum.served.len() {
            let [likely, _] = UNPREFETCHED[level];
            let [_, most] = UNPREFETCHED[level + usize::from(level == 1 && self.exceeds(observed, SURELY_CACHED))];
            let cause = if level == 0 && !is_chase { Cause::CacheBandwidth } else { Cause::MemoryLatency };
            let of_access = |(misses, instruction): (&Misses, &LoopInstruction)| {
                let Served { unprefetched, conflicts, .. } = misses.served[level];
                (unprefetched - conflicts).max(0.0) * if instruction.loads() { 1.0 } else { OF_A_STORE }
            };
            let unforeseen = observed.misses.iter().zip(&self.code.body.instructions).map(of_access).sum();
            claims.push(claim(
                cause,
                unforeseen,
                [likely, most].map(|cost| if is_chase { ALONE * cost } else { cost }),
            ));
        }
    }
}

fn gathered_lanes(instruction: &LoopInstruction) -> f64 {
    let gathers = instruction.operation.access.is_some_and(|access| access.gathers);
    instruction.operation.lane_count().filter(|_| gathers).map_or(0.0, f64::from)
}

/// The cycles of the longest chain within one iteration, on its usual path.
fn critical_path(body: &Body) -> f64 {
    let (mut ready, mut longest) = ([0.0; Operation::SLOTS], 0.0f64);
    for operation in body.path.iter().map(|&index| &body.instructions[index].operation) {
        let latest = |set: u128, ready: &[f64]| slots(set).map(|slot| ready[usize::from(slot)]).fold(0.0, f64::max);
        let loaded = operation.access.filter(|access| access.loads);
        ready[usize::from(Operation::MEMORY)] =
            loaded.map_or(0.0, |access| latest(access.address.slots(), &ready) + cost::LOAD_LATENCY);
        let done = latest(operation.reads, &ready) + cost::latency(operation);
        slots(operation.writes).for_each(|slot| ready[usize::from(slot)] = done);
        longest = longest.max(done);
    }
    longest
}
