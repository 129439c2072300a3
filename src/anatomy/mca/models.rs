//! LLVM's name for a run's CPU. Virtual machines hide the model's name, so an x86-64 CPU goes by its features.

use crate::binary::Arch;
use crate::machine::Machine;

/// Newest first, each with the feature that it was the first to have.
const AMD: [(&str, &str); 5] = [
    ("avx512_vp2intersect", "znver5"),
    ("avx512f", "znver4"),
    ("vaes", "znver3"),
    ("clwb", "znver2"),
    ("clzero", "znver1"),
];
const INTEL_SERVERS: [(&str, &str); 4] = [
    ("amx_tile", "sapphirerapids"),
    ("avx512_vbmi2", "icelake-server"),
    ("avx512_vnni", "cascadelake"),
    ("avx512f", "skylake-avx512"),
];
const INTEL: [(&str, &str); 5] = [
    ("avx_vnni", "alderlake"),
    ("clflushopt", "skylake"),
    ("adx", "broadwell"),
    ("avx2", "haswell"),
    ("avx", "sandybridge"),
];
const ARM_STAND_INS: [(&str, &str); 4] =
    [("sve2", "neoverse-n2"), ("sve", "neoverse-v1"), ("asimd", "neoverse-n1"), ("asimd", "cortex-a72")];
const ARM_VENDORS: [(&str, &str); 6] = [
    ("ThunderX2", "thunderx2t99"),
    ("A64FX", "a64fx"),
    ("TSV110", "tsv110"),
    ("Cobalt 100", "neoverse-n2"),
    ("AmpereOne A", "ampere1a"),
    ("AmpereOne", "ampere1"),
];

pub struct Models {
    /// The best first, and then older ones for an LLVM that does not know it.
    pub names: Vec<String>,
    /// Whether the first is the CPU's own.
    pub is_known: bool,
}

pub fn of(arch: Arch, machine: &Machine) -> Models {
    let has = |feature: &str| machine.cpu_features.iter().any(|offered| offered == feature);
    let offered = |table: &[(&str, &str)]| -> Vec<String> {
        table.iter().filter(|(feature, _)| has(feature)).map(|(_, name)| (*name).to_owned()).collect()
    };
    let model = machine.cpu_model.as_deref().unwrap_or_default();
    let (exact, others) = match arch {
        // Zen 3's model has no AVX-512.
        Arch::X86_64 if has("sse4a") && has("avx512f") => (offered(&AMD[..2]), offered(&INTEL_SERVERS[1..])),
        Arch::X86_64 if has("sse4a") => (offered(&AMD), offered(&INTEL[3..])),
        Arch::X86_64 if has("avx512f") => (offered(&INTEL_SERVERS), Vec::new()),
        Arch::X86_64 => (offered(&INTEL), Vec::new()),
        Arch::Aarch64 => {
            let of_arm = model.strip_prefix("Arm ").map(|name| name.to_lowercase().replace(' ', "-"));
            let of_vendor =
                ARM_VENDORS.iter().find(|(name, _)| model.ends_with(name)).map(|vendor| vendor.1.to_owned());
            (Vec::from_iter(of_arm.or(of_vendor)), offered(&ARM_STAND_INS))
        }
    };
    Models { is_known: !exact.is_empty(), names: [exact, others].concat() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_goes_by_its_features_or_its_name_and_has_older_stand_ins() {
        let named = |arch, model: &str, features: &str| {
            let cpu_features = features.split_whitespace().map(str::to_owned).collect();
            let models = of(arch, &Machine { cpu_model: Some(model.to_owned()), cpu_features, ..Machine::default() });
            (models.names.join(" "), models.is_known)
        };
        assert_eq!(named(Arch::X86_64, "AMD EPYC", "sse4a clzero clwb"), ("znver2 znver1".into(), true));
        assert_eq!(named(Arch::X86_64, "", "sse4a avx512f vaes"), ("znver4 skylake-avx512".into(), true));
        assert_eq!(named(Arch::Aarch64, "Arm Neoverse V2", "sve2"), ("neoverse-v2 neoverse-n2".into(), true));
        assert_eq!(named(Arch::Aarch64, "QEMU", "sve"), ("neoverse-v1".into(), false));
        assert_eq!(named(Arch::X86_64, "", ""), (String::new(), false));
    }
}
