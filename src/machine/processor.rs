//! The processor's name and features, from `/proc/cpuinfo`.

/// AArch64 gives only the implementer and part numbers of its MIDR register.
const ARM_PARTS: [(&str, &str, &str); 19] = [
    ("0x41", "0xd03", "Arm Cortex-A53"),
    ("0x41", "0xd05", "Arm Cortex-A55"),
    ("0x41", "0xd07", "Arm Cortex-A57"),
    ("0x41", "0xd08", "Arm Cortex-A72"),
    ("0x41", "0xd0b", "Arm Cortex-A76"),
    ("0x41", "0xd41", "Arm Cortex-A78"),
    ("0x41", "0xd0c", "Arm Neoverse N1"),
    ("0x41", "0xd49", "Arm Neoverse N2"),
    ("0x41", "0xd8e", "Arm Neoverse N3"),
    ("0x41", "0xd40", "Arm Neoverse V1"),
    ("0x41", "0xd4f", "Arm Neoverse V2"),
    ("0x41", "0xd84", "Arm Neoverse V3"),
    ("0x43", "0x0af", "Marvell ThunderX2"),
    ("0x46", "0x001", "Fujitsu A64FX"),
    ("0x48", "0xd01", "HiSilicon TSV110"),
    ("0x6d", "0xd49", "Microsoft Azure Cobalt 100"),
    ("0xc0", "0xac3", "AmpereOne"),
    ("0xc0", "0xac4", "AmpereOne A"),
    ("0x00", "0x051", "QEMU"),
];

fn field<'a>(cpuinfo: &'a str, name: &str) -> Option<&'a str> {
    cpuinfo.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name).map(|(_, v)| v.trim())
}

pub fn model(cpuinfo: &str) -> Option<String> {
    let Some((implementer, part)) = field(cpuinfo, "CPU implementer").zip(field(cpuinfo, "CPU part")) else {
        return field(cpuinfo, "model name").map(str::to_owned);
    };
    let known = ARM_PARTS.iter().find(|known| (known.0, known.1) == (implementer, part));
    Some(known.map_or_else(|| format!("implementer {implementer}, part {part}"), |known| known.2.to_owned()))
}

pub fn features(cpuinfo: &str) -> Vec<String> {
    let listed = field(cpuinfo, "flags").or_else(|| field(cpuinfo, "Features")).unwrap_or_default();
    listed.split_whitespace().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arm_core_is_named_by_its_part_number_and_never_guessed() {
        let cpuinfo = "processor\t: 0\nFeatures\t: fp asimd sve\nCPU implementer\t: 0x41\nCPU part\t: 0xd40\n";
        assert_eq!(model(cpuinfo).unwrap(), "Arm Neoverse V1");
        assert_eq!(features(cpuinfo), ["fp", "asimd", "sve"]);
        assert_eq!(model(&cpuinfo.replace("0xd40", "0xfff")).unwrap(), "implementer 0x41, part 0xfff");
    }
}
