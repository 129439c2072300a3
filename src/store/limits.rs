//! The largest run that opens. `docs/run-format.md` lists these.

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("more than {most} {what}, which is the most that loopscope reads. {remedy}")]
pub struct Limit {
    pub most: usize,
    what: &'static str,
    remedy: &'static str,
}

const SHORTER: &str = "Profile a shorter run";

pub const DAYS: Limit = Limit { most: 60, what: "days", remedy: SHORTER };
pub const THREADS: Limit = Limit { most: 1_000_000, what: "threads and processes", remedy: SHORTER };
pub const SITES: Limit = Limit { most: 20_000_000, what: "distinct addresses and call stacks", remedy: SHORTER };
pub const RECORDERS: Limit =
    Limit { most: 16_384, what: "folders in hosts/", remedy: "Move some of them away to see the others" };
pub const FRAME_MIB: Limit = Limit { most: 1024, what: "MiB in one piece", remedy: "It is probably damaged" };

impl Limit {
    pub fn check(&'static self, amount: usize) -> Result<(), &'static Self> {
        if amount > self.most { Err(self) } else { Ok(()) }
    }
}
