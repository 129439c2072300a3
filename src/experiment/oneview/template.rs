//! A config file to start from.

use std::io::Write;
use std::path::Path;

use anyhow::Context;

/// A part of the name of the kinds that have the key, then the key, its value in JSON, and what it is for.
const KEYS: [(&str, &str, &str, &str); 13] = [
    ("", "experiment_name", r#""""#, "The title of the report"),
    ("", "executable", r#""""#, "The program to profile"),
    ("", "run_command", r#""<executable>""#, "Add the program's arguments"),
    ("", "run_directory", r#"".""#, "Where it runs; <dataset> is the folder below"),
    ("", "dataset", r#""""#, "The folder of its input"),
    ("omp", "envv_OMP_NUM_THREADS", "1", "Any variable is set in this way"),
    ("mpi", "mpi_command", r#""mpirun -n <number_processes>""#, "The launcher"),
    ("mpi", "number_processes", "1", "MPI ranks"),
    ("script", "batch_script", r#""""#, "A job script with <mpi_command> <run_command> in place of the program"),
    ("script", "batch_command", r#""sbatch <batch_script>""#, "How to submit it"),
    ("script", "number_nodes", "1", "Fills <number_nodes> in the script"),
    ("", "comments", r#""""#, "Kept with the runs"),
    ("", "multiruns_params", "[]", "Runs that -WS adds, each with a name and the keys that differ"),
];

/// Lua if the name says so, else JSON. An empty `kind` has every key, with no launcher set.
pub fn write(path: &Path, kind: &str) -> anyhow::Result<()> {
    let kind = kind.replace("hybrid", "mpi omp").replace("openmp", "omp").replace("slurm", "script").replace("all", "");
    let is_lua = path.extension().is_some_and(|ending| ending == "lua");
    let line = |&(_, key, value, meaning): &(&str, &str, &str, &str)| {
        let is_unset = kind.is_empty() && ["mpi_command", "batch_command"].contains(&key);
        let value = if is_unset { r#""""# } else { value };
        match is_lua {
            true => format!("-- {meaning}\n{key} = {}\n", value.replace("[]", "{}")),
            false => format!("    \"#{key}\": \"{meaning}\",\n    \"{key}\": {value}"),
        }
    };
    let is_wanted = |of: &str, key: &str| kind.contains(of) || kind.is_empty() && !key.starts_with("envv_");
    let lines = Vec::from_iter(KEYS.iter().filter(|(of, key, ..)| is_wanted(of, key)).map(line));
    let text =
        if is_lua { lines.join("\n") } else { format!("{{\n  \"config\": {{\n{}\n  }}\n}}\n", lines.join(",\n\n")) };
    let written = std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot create {}", path.display()))
}
