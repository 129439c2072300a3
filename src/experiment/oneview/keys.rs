//! The keys of ONE View's config files: their spellings, and which of them mean something here.

use anyhow::bail;

use super::flags::{Flags, node_of};
use super::words::Flag;
use crate::experiment::config::{self, ConfigError, Location, Node, Value};
use crate::session::Progress;

/// A run of `multiruns_params` may have these, and `envv_NAME`.
const OF_A_RUN: &str = "executable binary run_command run_directory dataset dataset_handler mpi_command \
    number_processes number_nodes number_processes_per_node pinning_command batch_script batch_command \
    environment_variables unset_envv script_variables omp_num_threads profile_start";

const OF_THE_EXPERIMENT: &str = "custom_categories source_code_location experiment_name comments base_run_name \
    scalability_reference multiruns_params repetitions delay lprof_params sampling_rate backtrace_mode \
    libraries_extra_categories";

/// These ask for what always happens here. The filters choose loops only for reports two and three.
const ALWAYS_SO: &str = "external_libraries library_debug_info include_kernel use_OS_timers filter filter_decan \
    keep_executable_location keep_binary_location";

/// Older names and short forms.
const ALIASES: [(&str, &str); 16] = [
    ("scalability_params", "multiruns_params"),
    ("number_tasks_nodes", "number_processes_per_node"),
    ("nb_tasks_nodes", "number_processes_per_node"),
    ("nb_processes", "number_processes"),
    ("nb_nodes", "number_nodes"),
    ("nb_threads", "omp_num_threads"),
    ("mc", "mpi_command"),
    ("bs", "batch_script"),
    ("bc", "batch_command"),
    ("ldi", "library_debug_info"),
    ("btm", "backtrace_mode"),
    ("lec", "libraries_extra_categories"),
    ("ug", "delay"),
    ("user_guided", "delay"),
    ("g", "sampling_rate"),
    ("granularity", "sampling_rate"),
];

/// What templates and saved copies hold for keys that have no meaning here. The user asked for none of it.
const DEFAULTS: [(&str, &str); 13] = [
    ("decan_multi_variant", "true"),
    ("decan_all_variants", "true"),
    ("decan_threshold", "500"),
    ("maximal_path_number", "4"),
    ("is_sudo_available", "false"),
    ("thread_filter_threshold", "0%"),
    ("thread_filter_threshold", "1%"),
    ("object_coverage_threshold", "0.01"),
    ("optimizer_loop_count", "10"),
    ("ranges_count", "20"),
    ("outliers_count", "0"),
    ("qplot_path", "nil"),
    ("job_submittion_threshold", "0s"),
];

/// What happens instead, where the figures depend on it.
const REMARKS: [(&str, &str); 5] = [
    ("uarch", "loops are analysed for the CPU that ran them"),
    ("thread_filter_threshold", "the figures include every thread"),
    ("object_coverage_threshold", "every sampled loop is listed"),
    ("excluded_areas", "the figures include every loop"),
    ("maximal_path_number", "a loop is analysed however many paths it has"),
];

fn lists(list: &str, key: &str) -> bool {
    list.split_whitespace().any(|listed| listed == key)
}

fn is_of_a_run(key: &str) -> bool {
    key.starts_with("envv_") || lists(OF_A_RUN, key)
}

fn is_known(key: &str) -> bool {
    let key = usual_name(key);
    is_of_a_run(key) || lists(OF_THE_EXPERIMENT, key) || lists(ALWAYS_SO, key)
}

pub fn usual_name(key: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, name)| name)
}

/// The file's keys, then the command line's, under their usual names.
pub fn read(flags: &Flags) -> anyhow::Result<Node> {
    let file = match &flags.config {
        None => Node { location: Location::of_flag(""), value: Value::Table(Vec::new()) },
        Some(path) => match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "json" | "json5" => {
                let whole = config::json(path)?;
                let (config, beside) =
                    (whole.need("config")?, whole.table()?.iter().filter(|field| field.0 != "config"));
                Node { value: Value::Table(config.table()?.iter().chain(beside).cloned().collect()), ..config.clone() }
            }
            "toml" => bail!("{} is for `loopscope experiment`: ONE View's files are JSON or Lua", path.display()),
            // A script may well call its own variable `g` or `bs`.
            _ => config::lua(path, |key| key.len() > 3 && is_known(key))?,
        },
    };
    let fields = [renamed(file.table()?)?, renamed(&flags.keys)?].concat();
    Ok(Node { value: Value::Table(fields), ..file })
}

/// The options in `lprof_params` become keys. A key that begins with `_` is one that was commented out.
fn renamed(fields: &[(String, Node)]) -> Result<Vec<(String, Node)>, ConfigError> {
    let mut all = Vec::new();
    for (key, node) in fields.iter().filter(|(key, _)| !key.starts_with('_')) {
        match (usual_name(key), &node.value) {
            ("lprof_params", Value::Text(line)) => {
                for word in shlex::split(line).ok_or_else(|| node.error("a quote is not closed"))? {
                    let flag = Flag::of(&word);
                    all.push((
                        usual_name(&flag.name).to_owned(),
                        node_of(&flag, node.location.field(&flag.name, None))?,
                    ));
                }
            }
            ("lprof_params", _) if !node.is_blank() => drop(node.text()?),
            ("multiruns_params", Value::List(runs)) => {
                let run = |run: &Node| Ok(Node { value: Value::Table(renamed(run.table()?)?), ..run.clone() });
                let value = Value::List(runs.iter().map(run).collect::<Result<_, ConfigError>>()?);
                all.push(("multiruns_params".to_owned(), Node { value, ..node.clone() }));
            }
            (key, _) => all.push((key.to_owned(), node.clone())),
        }
    }
    Ok(all)
}

/// One warning for each name, however many runs have it.
pub fn warn_of_ignored_keys(base: &Node, runs: &[Node], progress: Progress) -> Result<(), ConfigError> {
    let mut ignored: Vec<&(String, Node)> = base.table()?.iter().filter(|(key, _)| !is_known(key)).collect();
    for run in runs {
        let counts = |key: &str| key == "name" || is_of_a_run(key) || lists(ALWAYS_SO, key);
        ignored.extend(run.table()?.iter().filter(|(key, _)| !counts(key)));
    }
    let mut warned = Vec::new();
    for (key, node) in ignored {
        let is_default = DEFAULTS.iter().any(|(name, default)| match &node.value {
            Value::Flag(flag) => name == key && flag.to_string() == *default,
            _ => name == key && node.text().is_ok_and(|text| text.trim() == *default),
        });
        if !node.is_blank() && !is_default && !warned.contains(&key) {
            warn_ignored(
                &node.location,
                REMARKS.iter().find(|(name, _)| name == key).map(|(_, remark)| *remark),
                progress,
            );
            warned.push(key);
        }
    }
    Ok(())
}

pub fn warn_ignored(location: &Location, remark: Option<&str>, progress: Progress) {
    let remark = remark.map(|remark| format!(": {remark}")).unwrap_or_default();
    progress.warn(&format!("{location}has no meaning here, and is ignored{remark}."));
}

/// ONE View's own files write `""`, `[]` or `{}` for a key that is not set.
pub fn get<'a>(table: &'a Node, key: &str) -> Option<&'a Node> {
    table.get(key).filter(|node| !node.is_blank())
}

pub fn text<'a>(table: &'a Node, key: &str) -> Result<Option<&'a str>, ConfigError> {
    Ok(get(table, key).map(Node::text).transpose()?.map(str::trim))
}

pub fn list<'a>(table: &'a Node, key: &str) -> Result<&'a [Node], ConfigError> {
    Ok(get(table, key).map(Node::list).transpose()?.unwrap_or_default())
}

/// What chooses the run that the others are held against.
pub enum Reference {
    Run(usize),
    /// The run with the least of this, given its wall time and its workers.
    Least(fn(f64, f64) -> f64),
}

/// `listed` is the length of `multiruns_params`.
pub fn reference(base: &Node, listed: usize) -> Result<Reference, ConfigError> {
    let Some(node) = get(base, "scalability_reference") else { return Ok(Reference::Run(0)) };
    Ok(match node.text()? {
        "main" => Reference::Run(0),
        "lowest-time" => Reference::Least(|wall_s, _| wall_s),
        "highest-time" => Reference::Least(|wall_s, _| -wall_s),
        "lowest-threads" => Reference::Least(|_, workers| workers),
        "highest-threads" => Reference::Least(|_, workers| -workers),
        "highest-efficiency" => Reference::Least(|wall_s, workers| wall_s * workers),
        "lowest-efficiency" => Reference::Least(|wall_s, workers| -wall_s * workers),
        other => Reference::Run(other.parse().ok().filter(|&number| number <= listed).ok_or_else(|| {
            node.error(format!(
                "expected main, lowest- or highest- with time, threads or efficiency, or the number of one of the \
                 {listed} runs of multiruns_params, not {other:?}"
            ))
        })?),
    })
}
