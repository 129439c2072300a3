//! The causes among which a loop's time is divided.

use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    Compute,
    DependencyChain,
    CacheBandwidth,
    MemoryBandwidth,
    MemoryLatency,
    CacheConflicts,
    Branches,
    FalseSharing,
    Calls,
    Subnormals,
    Unknown,
}

impl Cause {
    pub const ALL: [Self; 11] = [
        Self::Compute,
        Self::DependencyChain,
        Self::CacheBandwidth,
        Self::MemoryBandwidth,
        Self::MemoryLatency,
        Self::CacheConflicts,
        Self::Branches,
        Self::FalseSharing,
        Self::Calls,
        Self::Subnormals,
        Self::Unknown,
    ];

    /// What a faster core, or less work for it, would shorten.
    pub const CORE: [Self; 3] = [Self::Compute, Self::DependencyChain, Self::Calls];
    pub const BANDWIDTH: [Self; 2] = [Self::CacheBandwidth, Self::MemoryBandwidth];
    /// What fewer cache misses would shorten, conflicts apart.
    pub const MISSES: [Self; 3] = [Self::CacheBandwidth, Self::MemoryBandwidth, Self::MemoryLatency];

    /// Time that the loop need not take, whatever its instructions and the amount of its data.
    pub const STALLS: [Self; 5] =
        [Self::MemoryLatency, Self::CacheConflicts, Self::Branches, Self::FalseSharing, Self::Subnormals];

    /// As in JSON and CSV.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::DependencyChain => "dependency-chain",
            Self::CacheBandwidth => "cache-bandwidth",
            Self::MemoryBandwidth => "memory-bandwidth",
            Self::MemoryLatency => "memory-latency",
            Self::CacheConflicts => "cache-conflicts",
            Self::Branches => "branches",
            Self::FalseSharing => "false-sharing",
            Self::Calls => "calls",
            Self::Subnormals => "subnormals",
            Self::Unknown => "unknown",
        }
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
