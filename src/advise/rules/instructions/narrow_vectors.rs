//! A vectorised loop that uses half of the CPU's registers or less.

use super::hot_loop::{Diagnosis, HotLoop};
use crate::advise::architectures::{Practice, WideVectors};
use crate::advise::rules::so_many;
use crate::advise::toolchain::{Language, Purpose};
use crate::anatomy::{ChainKind, Stride};

/// Of the loop's instructions on data.
const MOSTLY_PACKED: f64 = 0.7;

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    let (code, toolchain) = (hot.code, hot.toolchain());
    let (bits, offered) = (code.anatomy.vector_bits?, 8 * hot.target.vector_bytes?);
    let practice = Practice::on(hot.target.arch);
    let wanted = practice.surely_faster_bits.map_or(offered, |most| offered.min(most));
    let instructions = hot.usual(|instruction| instruction.is_packed() && instruction.is_data());
    let is_plain = code.moving().count() > 0
        && code.moving().all(|stream| stream.summary.stride == Stride::Unit && !stream.feeds_back)
        && code.chains.iter().all(|chain| chain.summary.kind == ChainKind::Reduction)
        && hot.body().count(|instruction| instruction.is_packed())
            >= MOSTLY_PACKED * hot.body().count(|instruction| instruction.is_data());
    if !code.is_vectorized || !is_plain || code.main.is_some() || 2 * bits > wanted {
        return None;
    }
    let is_old = instructions.iter().all(|&index| hot.body().instructions[index].operation.fixed_width);
    let preference = toolchain.flags().find(|flag| *flag == "-mprefer-vector-width=128");
    let native = toolchain.for_this_cpu();
    let (cause, change) = match (practice.wide_vectors, preference) {
        (_, Some(flag)) => ("", format!("Build without {flag}.")),
        (WideVectors::Avx, None) if is_old => (
            " They are SSE instructions.",
            match toolchain.language {
                Language::Fortran => format!("Build {native}."),
                _ => format!("Build {native}. If it is written in intrinsics, port them to AVX2."),
            },
        ),
        (WideVectors::Sve, None) if is_old && bits == 128 => (
            " They are NEON instructions, and the CPU has SVE.",
            format!("Build {native}, so that the compiler may use SVE."),
        ),
        // Without a scalar version it may just be a pair of values, as x and y, that share a register.
        _ if hot.versions().count() > 1 && practice.wide_vectors == WideVectors::Avx => {
            let flag = toolchain.flag(Purpose::WideVectors).unwrap_or("a preferred vector width of 256 bits");
            ("", format!("Build with {flag}, and with AVX2 for integers."))
        }
        _ => return None,
    };
    let widening = f64::from(wanted / bits);
    let (saves, caveat) = hot.saving_by_vectors(widening)?;
    // It has four units for NEON, and joins them in pairs for SVE.
    let is_split = hot.profile.run.recording.host.machine.cpu_model.as_deref() == Some("Arm Neoverse V1");
    (!is_split && !hot.is_too_short_for(widening)).then(|| Diagnosis {
        message: format!("The loop's vectors have {bits} bits, and this CPU's have {offered}."),
        evidence: format!(
            "It has {} and no wider one, and all its streams have unit stride.{cause}{caveat}",
            so_many(instructions.len() as f64, "vector instruction")
        ),
        change,
        saves,
        instructions,
    })
}
