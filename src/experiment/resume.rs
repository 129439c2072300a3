//! The set that a plan writes to: a new one, or the one that an earlier start of the same experiment left.

use anyhow::ensure;

use super::plan::Plan;
use super::variant::Variant;
use super::{binaries, listing};
use crate::machine::Machine;
use crate::process::Program;
use crate::record::kept_environment;
use crate::secrets::mask_text;
use crate::session::{Progress, undo};
use crate::store::{Claim, SetDirectory, SetManifest, SetWriter, Settings, StoredVariant};

/// Its variants are the plan's, in the plan's order.
pub fn open(plan: &Plan, machine: &Machine, progress: Progress) -> anyhow::Result<SetWriter> {
    let path = plan.destination.path(&plan.name);
    undo::recover(&path, progress);
    let mut set = if plan.resumes && !plan.destination.replace && SetDirectory::is_at(&path) {
        let set = SetWriter::resume(&path)?;
        ensure!(
            set.manifest.resumable && set.manifest.name == plan.name,
            "{} holds other runs than this experiment's; choose another folder with -o, or add --replace",
            path.display()
        );
        set
    } else if plan.resumes {
        // Not a numbered folder, which the next start would not find.
        SetWriter::new(Claim::new(&path, plan.destination.replace)?, SetManifest::default())?
    } else {
        SetWriter::new(plan.destination.claim(&plan.name, progress)?, SetManifest::default())?
    };

    let earlier = std::mem::take(&mut set.manifest);
    let shown_before: Vec<String> =
        earlier.variants.iter().filter(|v| v.finished > 0).map(|v| v.name.clone()).collect();
    let manifest = &mut set.manifest;
    *manifest = SetManifest {
        resumable: plan.resumes,
        weak: plan.weak,
        set_aside: [earlier.variants, earlier.set_aside].concat(),
        exports: earlier.exports,
        ..SetManifest::new(&plan.name, plan.repeats)
    };
    for variant in &plan.variants {
        let launch = binaries::digest(describe_launch(variant, plan, machine).as_bytes());
        let definition = binaries::digest(format!("{launch}{:?}", variant.build.as_ref().map(describe)).as_bytes());
        let same = manifest.set_aside.iter().enumerate();
        let same = same.filter(|(_, old)| old.name == variant.name && old.definition == definition);
        let same = same.max_by_key(|(_, old)| old.finished).map(|(index, _)| index);
        if same.is_none() && shown_before.contains(&variant.name) {
            progress
                .step(&format!("{} or its surroundings have changed: its earlier runs are set aside.", variant.name));
        }
        let stored = match same {
            Some(index) => StoredVariant { failure: None, ..manifest.set_aside.remove(index) },
            None => StoredVariant {
                name: variant.name.clone(),
                folder: manifest.free_folder(&variant.name),
                asked_workers: variant.asked_workers(),
                definition,
                launch,
                ..StoredVariant::default()
            },
        };
        let build = variant.build.as_ref().map(|build| mask_text(&listing::typed(build)));
        manifest.variants.push(StoredVariant { build, ..stored });
    }
    Ok(set)
}

/// Starts a variant anew. With `may_return`, a later start looks at its earlier runs again.
pub fn set_aside(manifest: &mut SetManifest, index: usize, may_return: bool) {
    let mut old = manifest.variants[index].clone();
    let folder = manifest.free_folder(&old.name);
    let new = &mut manifest.variants[index];
    (new.folder, new.finished, new.binaries, new.notes) = (folder, 0, Default::default(), Default::default());
    if !may_return {
        old.definition.clear();
    }
    manifest.set_aside.push(old);
}

/// The kind of machine counts, and not its name: the job that carries on may get another node of the cluster.
fn describe_launch(variant: &Variant, plan: &Plan, machine: &Machine) -> String {
    let surroundings = (kept_environment(&variant.program), &machine.cpu_model, machine.affinity.len());
    let sampling =
        (plan.sampling.rate_hz(), plan.sampling.count, plan.sampling.analysis.settings(&Settings::default()));
    let launch =
        serde_json::json!([describe(&variant.program), variant.asked_workers(), variant.binds, surroundings, sampling]);
    format!("{launch}{}", if plan.sampling.explain { " --explain" } else { "" })
}

/// Equal for two programs that do the same.
pub fn describe(program: &Program) -> String {
    serde_json::json!([program.words(), program.environment, program.working_directory().to_string_lossy()]).to_string()
}
