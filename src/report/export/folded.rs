//! Folded stacks: a line for each chain of functions, with its own CPU time in microseconds.

use std::collections::BTreeMap;

use crate::profile::Profile;
use crate::report::printable;

pub fn folded(profile: &Profile) -> String {
    let branches = profile.branches(false);
    // The format has no way to escape its separator, which a Rust array type has.
    let name =
        |&index: &usize| printable(super::name(profile, branches[index].code.map(|code| code.0))).replace(';', ",");
    let mut lines: BTreeMap<String, f64> = BTreeMap::new();
    for (index, branch) in branches.iter().enumerate().filter(|(_, branch)| branch.own_s >= 0.5e-6) {
        let chain: Vec<usize> = std::iter::successors(Some(index), |&index| branches[index].parent).collect();
        *lines.entry(chain.iter().rev().map(name).collect::<Vec<_>>().join(";")).or_default() += branch.own_s;
    }
    lines.into_iter().map(|(chain, own_s)| format!("{chain} {:.0}\n", own_s * 1e6)).collect()
}
