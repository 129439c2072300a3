//! The keys of ONE View's config files, and those that are not about launching a run.

use std::path::Path;

use anyhow::bail;

use super::flags::Flags;
use crate::capture::SourceMap;
use crate::cli::arguments::{Analysis, seconds};
use crate::cli::config::{self, Mistake, Node, Place, Value};
use crate::cli::output;

/// A run of `multiruns_params` may have these, and `envv_NAME`.
const OF_A_RUN: &str = "executable binary run_command run_directory dataset mpi_command number_processes number_nodes \
    number_processes_per_node pinning_command batch_script batch_command environment_variables unset_envv \
    script_variables";

const OF_THE_EXPERIMENT: &str = "external_libraries custom_categories filter source_code_location experiment_name \
    comments base_run_name scalability_reference multiruns_params repetitions profile_start";

/// Why a key does nothing, where that is not plain.
const REMARKS: [(&str, &str); 3] = [
    ("filter", "every loop is analysed"),
    ("dataset_handler", "the dataset is used where it is, and never copied"),
    ("omp_num_threads", "set envv_OMP_NUM_THREADS"),
];

fn is_of_a_run(key: &str) -> bool {
    key.starts_with("envv_") || OF_A_RUN.split_whitespace().any(|known| known == key)
}

fn is_known(key: &str) -> bool {
    is_of_a_run(key) || OF_THE_EXPERIMENT.split_whitespace().any(|known| known == key)
}

/// The file's keys, then the command line's.
pub fn read(flags: &Flags) -> anyhow::Result<Node> {
    let file = match &flags.config {
        None => Node { place: Place::of_flag(""), value: Value::Table(Vec::new()) },
        Some(path) => match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "json" | "json5" => config::json(path)?.need("config")?.clone(),
            "toml" => bail!("{} is for `loopscope experiment`: ONE View's files are JSON or Lua", path.display()),
            _ => config::lua(path, is_known)?,
        },
    };
    let value = Value::Table([file.table()?, &flags.keys].concat());
    Ok(Node { value, ..file })
}

/// One warning for each name, however many runs have it.
pub fn warn_of_the_meaningless(base: &Node, runs: &[Node]) -> Result<(), Mistake> {
    let mut fields: Vec<(&(String, Node), bool)> = base.table()?.iter().map(|f| (f, is_known(&f.0))).collect();
    for run in runs {
        fields.extend(run.table()?.iter().map(|field| (field, field.0 == "name" || is_of_a_run(&field.0))));
    }
    let mut warned = Vec::new();
    for ((key, node), is_known) in fields {
        let remark = match REMARKS.iter().find(|(name, _)| name == key) {
            Some((_, remark)) => format!(": {remark}"),
            None if key == "profile_start" && waits_for_probe(node) => ": the whole run is profiled".to_owned(),
            None if !is_known => String::new(),
            None => continue,
        };
        if !warned.contains(&key) {
            output::warn(&format!("{}has no meaning here, and is ignored{remark}.", node.place));
            warned.push(key);
        }
    }
    Ok(())
}

fn waits_for_probe(start: &Node) -> bool {
    start.get("unit").unwrap_or(start).text().is_ok_and(|unit| matches!(unit, "probe" | "p"))
}

/// In seconds.
fn delay(start: &Node) -> Result<Option<f64>, Mistake> {
    let (unit, value) = (start.get("unit"), start.get("value").unwrap_or(start));
    if waits_for_probe(start) || unit.unwrap_or(start).text()? == "none" {
        return Ok(None);
    } else if let Some(unit) = unit.filter(|unit| !matches!(unit.text(), Ok("s"))) {
        return Err(unit.mistake("expected s, none or probe"));
    }
    Ok(Some(seconds(value.text()?).map_err(|reason| value.mistake(reason))?).filter(|&delay_s| delay_s > 0.0))
}

/// The text of a key. ONE View's own files write `""` for one that is not set.
pub fn text<'a>(table: &'a Node, key: &str) -> Result<Option<&'a str>, Mistake> {
    Ok(table.get(key).map(Node::text).transpose()?.map(str::trim).filter(|text| !text.is_empty()))
}

/// Every library is analysed, and each of the user's has a category, so `external_libraries` asks for nothing more.
pub fn analysis(base: &Node) -> Result<Analysis, Mistake> {
    let from = base.get("profile_start").map(delay).transpose()?.flatten();
    let mut analysis = Analysis { from, ..Analysis::default() };
    for category in base.get("custom_categories").map(Node::list).transpose()?.unwrap_or_default() {
        let kind = category.need("type")?;
        let name = match kind.text()? {
            "all-external-libraries" => continue,
            "library" => base_name(category.need("value")?)?,
            "library_group" => category.need("name")?.name()?,
            _ => return Err(kind.mistake("expected library, library_group or all-external-libraries")),
        };
        for library in category.need("value")?.one_or_many() {
            analysis.category.push((name.clone(), format!("^{}", regex_lite::escape(&base_name(library)?))));
        }
    }
    if let Some((node, folder)) = base.get("source_code_location").zip(text(base, "source_code_location")?) {
        let missing = |_| node.mistake(format!("there is no folder {folder}"));
        analysis.source_map.push(SourceMap::by_last_name(Path::new(folder).canonicalize().map_err(missing)?));
    }
    Ok(analysis)
}

fn base_name(library: &Node) -> Result<String, Mistake> {
    let path = library.name()?;
    Ok(path.rsplit('/').next().unwrap_or(&path).to_owned())
}

/// What chooses the run that the others are held against.
pub enum Reference {
    Run(usize),
    /// The run with the least of this, given its wall time and its workers.
    Least(fn(f64, f64) -> f64),
}

/// `listed` is the length of `multiruns_params`.
pub fn reference(base: &Node, listed: usize) -> Result<Reference, Mistake> {
    let Some(node) = base.get("scalability_reference") else { return Ok(Reference::Run(0)) };
    Ok(match node.text()? {
        "" | "main" => Reference::Run(0),
        "lowest-time" => Reference::Least(|wall_s, _| wall_s),
        "highest-time" => Reference::Least(|wall_s, _| -wall_s),
        "lowest-threads" => Reference::Least(|_, workers| workers),
        "highest-threads" => Reference::Least(|_, workers| -workers),
        "highest-efficiency" => Reference::Least(|wall_s, workers| wall_s * workers),
        "lowest-efficiency" => Reference::Least(|wall_s, workers| -wall_s * workers),
        other => Reference::Run(other.parse().ok().filter(|&number| number <= listed).ok_or_else(|| {
            node.mistake(format!(
                "expected main, lowest- or highest- with time, threads or efficiency, or the number of one of the \
                 {listed} runs of multiruns_params, not {other:?}"
            ))
        })?),
    })
}
