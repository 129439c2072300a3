//! What the CPU of a run offers, or what is assumed without a run.

use super::{Body, LoopInstruction};
use crate::binary::Arch;
use crate::machine::Machine;
use crate::store::Run;

/// Of SSE and NEON.
const BASELINE_BYTES: u32 = 16;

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
        Self::on(arch, &run.recording.host.machine)
    }

    pub fn on(arch: Arch, machine: &Machine) -> Self {
        let has = |feature: &str| machine.cpu_features.iter().any(|offered| offered == feature);
        // A damaged run may hold any number.
        let sve_bytes = machine.sve_bits.map(|bits| bits / 8).filter(|bytes| (16..=256).contains(bytes));
        let properties = arch.properties();
        let extension = properties.vector_extensions.iter().find(|(feature, _)| has(feature)).map(|&(_, bytes)| bytes);
        let vector_bytes =
            extension.or(sve_bytes.filter(|_| properties.has_scalable_vectors)).unwrap_or(BASELINE_BYTES);
        Self { arch, vector_bytes: (!machine.cpu_features.is_empty()).then_some(vector_bytes), sve_bytes }
    }

    /// The least that it can be, where it is not known.
    pub fn sve_bytes(&self) -> u32 {
        self.sve_bytes.unwrap_or(BASELINE_BYTES)
    }

    pub fn is_sve_length_unknown(&self) -> bool {
        self.sve_bytes.is_none()
    }

    /// In bytes. Without a run, it is the widest register of the instruction set that the loop uses.
    pub fn widest(&self, body: &Body) -> f64 {
        let offered = |instruction: &LoopInstruction| match self.arch.properties().vector_extensions.last() {
            Some(&(_, least)) if instruction.is_data() && !instruction.operation.fixed_width => {
                instruction.operation.bytes.max(least)
            }
            _ => BASELINE_BYTES,
        };
        f64::from(self.vector_bytes.or_else(|| body.instructions.iter().map(offered).max()).unwrap_or(BASELINE_BYTES))
    }
}
