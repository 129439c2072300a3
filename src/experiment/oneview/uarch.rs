//! MAQAO's names of micro-architectures.

use crate::binary::Arch;
use crate::machine::Machine;

/// Its names, without `_` and `-`, and the features by which a CPU's model and vector width are chosen.
const X86: [(&str, &str); 13] = [
    ("SANDYBRIDGE IVYBRIDGE", "avx"),
    ("HASWELL HASWELLE", "avx avx2"),
    ("BROADWELL", "avx avx2 adx"),
    ("SKYLAKE KABYLAKE COFFEELAKE COMETLAKE", "avx avx2 adx clflushopt"),
    ("ALDERLAKE RAPTORLAKE", "avx avx2 adx clflushopt avx_vnni"),
    ("SKYLAKESP SKYLAKEX CASCADELAKE", "avx2 avx512f"),
    ("ICELAKE ICELAKESP TIGERLAKE", "avx2 avx512f avx512_vbmi2"),
    ("SAPPHIRERAPIDS EMERALDRAPIDS", "avx2 avx512f avx512_vbmi2 amx_tile"),
    ("ZEN ZENV1 ZENPLUS", "sse4a avx2 clzero"),
    ("ZENV2", "sse4a avx2 clzero clwb"),
    ("ZENV3", "sse4a avx2 clzero clwb vaes"),
    ("ZENV4", "sse4a avx2 avx512f"),
    ("ZENV5", "sse4a avx2 avx512f avx512_vp2intersect"),
];

/// Its name, its model, its features and the bits of its SVE registers.
const ARM: [(&str, &str, &str, Option<u32>); 5] = [
    ("NEOVERSEN1", "Arm Neoverse N1", "asimd", None),
    ("NEOVERSEN2", "Arm Neoverse N2", "asimd sve sve2", Some(128)),
    ("NEOVERSEV1", "Arm Neoverse V1", "asimd sve", Some(256)),
    ("NEOVERSEV2", "Arm Neoverse V2", "asimd sve sve2", Some(128)),
    ("A64FX", "A64FX", "asimd sve", Some(512)),
];

pub fn machine(name: &str) -> Option<(Arch, Machine)> {
    let name = name.to_uppercase().replace(['_', '-', ' '], "");
    let with = |features: &str| Machine {
        cpu_features: features.split(' ').map(str::to_owned).collect(),
        ..Machine::default()
    };
    if let Some((_, features)) = X86.iter().find(|(names, _)| names.split(' ').any(|known| known == name)) {
        return Some((Arch::X86_64, with(features)));
    }
    let &(_, model, features, sve_bits) = ARM.iter().find(|(known, ..)| name.ends_with(known))?;
    Some((Arch::Aarch64, Machine { cpu_model: Some(model.to_owned()), sve_bits, ..with(features) }))
}
