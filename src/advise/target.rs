//! What the CPU of a run offers, or what is assumed without a run.

use super::anatomy::{Body, Step};
use crate::binary::Arch;
use crate::store::Run;

const NEON_BYTES: u32 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub arch: Arch,
    /// The widest vector register. `None` without a run.
    pub vector_bytes: Option<u32>,
    sve_bytes: Option<u32>,
}

impl Target {
    pub fn unknown(arch: Arch) -> Self {
        Self { arch, vector_bytes: None, sve_bytes: None }
    }

    pub fn of(arch: Arch, run: &Run) -> Self {
        let machine = &run.recording.host.machine;
        let has = |feature: &str| machine.cpu_features.iter().any(|own| own == feature);
        // A damaged run may hold any number.
        let sve_bytes = machine.sve_bits.map(|bits| bits / 8).filter(|bytes| (16..=256).contains(bytes));
        let vector_bytes = match arch {
            Arch::X86_64 if has("avx512f") => 64,
            Arch::X86_64 if has("avx2") => 32,
            Arch::X86_64 => 16,
            Arch::Aarch64 => sve_bytes.unwrap_or(NEON_BYTES),
        };
        Self { arch, vector_bytes: (!machine.cpu_features.is_empty()).then_some(vector_bytes), sve_bytes }
    }

    /// The least that it can be, where it is not known.
    pub fn sve_bytes(&self) -> u32 {
        self.sve_bytes.unwrap_or(NEON_BYTES)
    }

    pub fn is_sve_length_unknown(&self) -> bool {
        self.sve_bytes.is_none()
    }

    /// In bytes. Without a run, it is the widest register of the instruction set that the loop uses.
    pub fn widest(&self, body: &Body) -> f64 {
        let offered = |step: &Step| match self.arch {
            Arch::X86_64 if step.is_data() && !step.operation.fixed_width => step.operation.bytes.max(32),
            _ => NEON_BYTES,
        };
        f64::from(self.vector_bytes.or_else(|| body.steps.iter().map(offered).max()).unwrap_or(NEON_BYTES))
    }
}
