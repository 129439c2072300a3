//! A vectorised loop that uses half of the CPU's registers or less.

use super::case::{Case, Diagnosis};
use crate::advise::model::{ChainKind, Limit, Stride};
use crate::advise::toolchain::Language;
use crate::binary::Arch;

/// Wider vectors than this often lower the clock or are split in two, and compilers avoid them by choice.
const SURELY_FASTER_BITS: u32 = 256;

pub fn judge(case: &Case) -> Option<Diagnosis> {
    let (found, toolchain) = (case.found, case.toolchain());
    let (bits, offered) = (found.anatomy.vector_bits?, 8 * case.target.vector_bytes?);
    let wanted = if case.target.arch == Arch::X86_64 { offered.min(SURELY_FASTER_BITS) } else { offered };
    let steps = case.usual(|step| step.is_packed() && step.is_data());
    let is_plain = found.moving().count() > 0
        && found.moving().all(|flow| flow.stream.stride == Stride::Unit && !flow.feeds_back)
        && found.cycles.iter().all(|cycle| cycle.chain.kind == ChainKind::Reduction)
        && case.body().count(|step| step.is_packed()) >= 0.7 * case.body().count(|step| step.is_data());
    let is_held_back = case.limit() == Some(Limit::Memory) || case.calls() || found.main.is_some();
    if !found.is_vectorized || !is_plain || is_held_back || 2 * bits > wanted || super::short_trip_count::applies(case)
    {
        return None;
    }
    let is_old = steps.iter().all(|&step| case.body().steps[step].operation.fixed_width);
    let preference = toolchain.flags().find(|flag| *flag == "-mprefer-vector-width=128");
    let native = toolchain.for_this_cpu(case.target.arch);
    let (cause, change) = match (case.target.arch, preference) {
        (_, Some(flag)) => ("", format!("Build without {flag}.")),
        (Arch::X86_64, None) if is_old => (
            " They are SSE instructions.",
            match toolchain.language {
                Language::Fortran => format!("Build with {native}."),
                _ => format!("Build with {native}. If it is written in intrinsics, port them to AVX2."),
            },
        ),
        (Arch::Aarch64, None) if is_old && bits == 128 => (
            " They are NEON instructions, and the CPU has SVE.",
            format!("Build with {native}, so that the compiler may use SVE."),
        ),
        // Without a scalar version it may just be a pair of values, as x and y, that share a register.
        _ if case.family().count() > 1 && case.target.arch == Arch::X86_64 => {
            ("", "Build with -mprefer-vector-width=256, and with AVX2 for integers.".to_owned())
        }
        _ => return None,
    };
    let widening = f64::from(wanted / bits);
    let (saves, caveat) = case.saving_by_vectors(widening);
    // It has four units for NEON, and joins them in pairs for SVE.
    let is_split = case.profile.run.recording.host.machine.cpu_model.as_deref() == Some("Arm Neoverse V1");
    (!is_split && !case.is_too_short_for(widening)).then(|| Diagnosis {
        message: format!("The loop's vectors have {bits} bits, and this CPU's have {offered}."),
        evidence: format!(
            "None of its {} vector instructions is wider, and all its streams have unit stride.{cause}{caveat}",
            steps.len()
        ),
        change,
        saves,
        steps,
    })
}
