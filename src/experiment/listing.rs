//! A plan as `--dry-run` prints it.

use super::binding::Binding;
use super::plan::Plan;

use crate::machine::Machine;
use crate::process::Program;
use crate::report::{command_line, counted, printable};
use crate::store::SetManifest;

pub fn list(plan: &Plan) -> anyhow::Result<String> {
    plan.check()?;
    let machine = Machine::describe();
    let (variants, repeats) = (counted(plan.variants.len(), "variant"), counted(plan.repeats, "run"));
    let weak = if plan.weak { ", weak scaling" } else { "" };
    let mut lines = vec![format!("{}: {variants}, {repeats} of each{weak}", plan.name)];
    for variant in &plan.variants {
        let mut environment = variant.program.environment.clone();
        environment.extend(Binding::of(variant, &machine).environment());
        lines.extend([String::new(), variant.name.clone()]);
        lines.extend(variant.program.directory.iter().map(|folder| format!("  in     {}", folder.display())));
        lines.extend(environment.into_iter().map(|(name, value)| match value {
            Some(value) => format!("  set    {name}={}", command_line(&[value])),
            None => format!("  unset  {name}"),
        }));
        lines.extend(variant.build.iter().map(|build| format!("  build  {}", typed(build))));
        let Some(job) = &variant.job else {
            lines.push(format!("  run    {}", typed(&variant.program)));
            continue;
        };
        let set = plan.destination.path(&plan.name);
        let run = set.join("runs").join(SetManifest::default().free_folder(&variant.name)).join("1");
        lines.extend([format!("  submit {}", job.submit), "  script".to_owned()]);
        lines.extend(job.script_for(&run, false)?.lines().map(|line| format!("    {}", line.replace('\t', "    "))));
    }
    Ok(lines.iter().map(|line| format!("{}\n", printable(line))).collect())
}

/// As the user wrote it.
pub fn typed(program: &Program) -> String {
    match &program.words()[..] {
        [shell, flag, script] if shell == "sh" && flag.ends_with('c') => script.trim().to_owned(),
        words => command_line(words),
    }
}
