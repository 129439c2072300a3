//! A function of Python whose time goes into the interpreter itself.

use std::collections::BTreeMap;

use super::{matters, of_the_run};
use crate::advise::Finding;
use crate::advise::finding::Lines;
use crate::profile::{Profile, PythonRow};

/// Of the wall time.
const LEAST_SHARE: f64 = 0.05;

pub fn judge(profile: &Profile) -> Vec<Finding> {
    let mut functions = BTreeMap::<_, Vec<&PythonRow>>::new();
    // The time of an import is mostly that of reading and running other modules once.
    for row in profile.python.iter().filter(|row| !row.at.is_installed() && row.at.function != "<module>") {
        functions.entry((&row.at.file, &row.at.function)).or_default().push(row);
    }
    let finding = |rows: Vec<&PythonRow>| {
        let hottest = rows.iter().max_by(|a, b| a.own_interpreter_s.total_cmp(&b.own_interpreter_s))?.at;
        let wall_s: f64 = rows.iter().map(|row| row.own_interpreter_s).sum();
        matters(profile, wall_s, LEAST_SHARE).then(|| Finding {
            message: format!("The time of {} goes into the interpreter, and not into native code.", hottest.function),
            evidence: format!("Interpreting its own lines takes {}.", of_the_run(profile, wall_s)),
            change: "Do the work on whole arrays with NumPy, or compile the function with Numba or Cython.".to_owned(),
            lines: Some(Lines { file: hottest.file.as_str().into(), first: hottest.line, last: hottest.line }),
            stake_s: Some(wall_s),
            ..Finding::default()
        })
    };
    functions.into_values().filter_map(finding).collect()
}
