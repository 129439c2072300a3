//! The parameters by which Open MPI places ranks. Version 4 and version 5, whose launcher is PRRTE, each ignore the
//! other's.

use std::path::Path;

use super::variant::Variant;

const MAPPING: [&str; 2] = ["OMPI_MCA_rmaps_base_mapping_policy", "PRTE_MCA_rmaps_default_mapping_policy"];
const BINDING: [&str; 2] = ["OMPI_MCA_hwloc_base_binding_policy", "PRTE_MCA_hwloc_default_binding_policy"];

/// The beginnings of the parameters with which a user places ranks, without `OMPI_MCA_` or `PRTE_MCA_`.
const PLACING: &str = "hwloc_base_bind hwloc_base_cpu_ hwloc_base_slot_list hwloc_base_use_hwthreads hwloc_default_bind \
    hwloc_default_cpu_list hwloc_use_hwthreads rmaps_base_mapping rmaps_default_mapping rmaps_base_cpus_per rmaps_ppr_ \
    rmaps_rank_file orte_rankfile mapby bindto";

/// In the home folder. A variable would override them.
const FILES: [&str; 2] = [".openmpi/mca-params.conf", ".prte/mca-params.conf"];

/// It is given as a mapping policy, though it only allows more ranks than slots.
const OVERSUBSCRIBE: &str = ":oversubscribe";

/// What the user has set, by variable, option or file.
pub struct Choices {
    pub places_ranks: bool,
    /// The user maps ranks to nodes, and says nothing of their cores. Open MPI would then give each one core.
    pub spreads_ranks: bool,
    pub oversubscribes: bool,
}

impl Choices {
    pub fn of(variant: &Variant) -> Self {
        let settings = variant.settings();
        let home = settings.iter().rfind(|(name, _)| name == "HOME").map(|(_, home)| Path::new(home));
        let files = FILES.map(|file| std::fs::read_to_string(home?.join(file)).ok());
        let of_files = files.iter().flatten().flat_map(|text| text.lines()).filter_map(|line| line.split_once('='));
        let all = settings.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(of_files);
        let launch = variant.launcher();
        let mut values = Vec::from_iter(all.filter(|(name, _)| is_placing(name.trim())).map(|(_, value)| value.trim()));

        let only_oversubscribes = |value: &&str| value.eq_ignore_ascii_case(OVERSUBSCRIBE);
        let oversubscribes = values.iter().any(only_oversubscribes);
        let options = launch.iter().flat_map(|launch| launch.placing_options());
        values.extend(options.map(|values| values.first().copied().unwrap_or_default()));
        values.retain(|value| !only_oversubscribes(value));
        Self {
            places_ranks: !values.iter().all(|policy| maps_to_nodes(policy)),
            spreads_ranks: !values.is_empty() || launch.as_ref().is_some_and(|launch| launch.spreads_ranks()),
            oversubscribes,
        }
    }
}

/// As `node`, `slot:oversubscribe` and `ppr:2:node` do, and neither `socket` nor `node:PE=4`.
fn maps_to_nodes(policy: &str) -> bool {
    let policy = policy.to_lowercase();
    let object = policy.split(':').nth(if policy.starts_with("ppr:") { 2 } else { 0 });
    matches!(object, Some("node" | "slot")) && !policy.contains("pe=") && !policy.contains("pe-list=")
}

fn is_placing(name: &str) -> bool {
    let name = name.split_once("_MCA_").map_or(name, |(_, name)| name);
    PLACING.split_whitespace().any(|beginning| name.starts_with(beginning))
}

pub fn cores_per_rank(cores: usize, oversubscribes: bool) -> Vec<(&'static str, String)> {
    // The two versions separate a policy's qualifiers differently.
    let endings = if oversubscribes { [",oversubscribe", OVERSUBSCRIBE] } else { [""; 2] };
    MAPPING.into_iter().zip(endings).map(|(name, ending)| (name, format!("slot:PE={cores}{ending}"))).collect()
}

pub fn no_binding() -> Vec<(&'static str, String)> {
    BINDING.map(|name| (name, "none".to_owned())).into()
}
