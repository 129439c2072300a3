//! Which source function each machine function, and each function that was inlined with a loop, belongs to.

use rustc_hash::{FxHashMap, FxHashSet};

use super::classes::Classes;
use super::files::{Files, Position};
use super::modules::Identity;
use crate::binary::{LoopSource, SourceLine};
use crate::profile::{Function, Profile};

/// Compilers disagree by this many lines on where a declaration stands that spans several.
const NEAR_LINES: u64 = 5;

/// What one run says of one function.
pub struct Claim<'a> {
    pub run: usize,
    /// The qualified name in the source. Empty without one.
    pub name: &'a str,
    /// With parameters and without the marks of a clone. `None` if it was inlined or has no name.
    pub signature: Option<&'a str>,
    /// `None` if it was inlined or has no code.
    pub entry: Option<u64>,
    pub is_clone: bool,
    pub declaration: Option<SourceLine>,
    pub module: Identity,
}

/// One run's claims: first those of its machine functions, in their order.
pub struct Claims<'a> {
    pub claims: Vec<Claim<'a>>,
    /// For each machine function, for each of its loops, the claim of its owner.
    pub owners: Vec<Vec<u32>>,
}

/// Callables by their name and the last part of their file's path.
pub type Callables<'a> = FxHashSet<(&'a str, &'a str)>;

fn callable<'a>(name: &'a str, file: &'a str) -> (&'a str, &'a str) {
    (name, file.rsplit('/').next().unwrap_or(file))
}

/// A library's loop is owned by its callable, or where it was inlined by the function that passes it. So that builds
/// agree, a callable that owns such a loop in any run owns it in all.
pub fn owning_callables<'a>(profiles: &[&'a Profile]) -> Callables<'a> {
    let functions = profiles.iter().flat_map(|profile| &profile.functions);
    let sources = functions.flat_map(|function| &function.loops).filter_map(|found| found.shape.source.as_ref());
    let owning = sources.filter(|source| source.is_owned_by_callable());
    owning.map(|source| callable(&source.owner, &source.file)).collect()
}

/// The name and the declaration of the callable that a loop is moved to for this comparison.
pub fn moved_to<'a>(source: &'a LoopSource, owning: &Callables) -> Option<(&'a str, &'a SourceLine)> {
    source.callable().filter(|(name, declaration)| owning.contains(&callable(name, &declaration.file)))
}

impl<'a> Claims<'a> {
    pub fn of(run: usize, profile: &'a Profile, modules: &[Identity], owning: &Callables) -> Self {
        let claim = |(index, function): (usize, &'a Function)| Claim {
            run,
            name: &function.base_name,
            signature: signature(function),
            entry: function.structure.as_ref().map(|structure| structure.code.code.entry.0),
            is_clone: function.short_name != function.base_name,
            declaration: function.declaration(),
            module: modules[index],
        };
        let mut claims: Vec<Claim> = profile.functions.iter().enumerate().map(claim).collect();
        let mut inlined: FxHashMap<(&str, Option<&SourceLine>, u32), u32> = FxHashMap::default();
        let mut all_owners = Vec::with_capacity(claims.len());
        for (index, function) in profile.functions.iter().enumerate() {
            let mut owners: Vec<u32> = Vec::with_capacity(function.loops.len());
            for shape in function.loops.iter().map(|found| &found.shape) {
                let Some(source) = &shape.source else {
                    owners.push(shape.parent.map_or(index as u32, |parent| owners[parent]));
                    continue;
                };
                let (name, declaration) = match moved_to(source, owning) {
                    Some((name, declaration)) => (name, Some(declaration)),
                    None => (&*source.owner, source.owner_declaration.as_ref()),
                };
                let module = modules[index];
                if declaration.is_none()
                    || (name == claims[index].name && declaration == claims[index].declaration.as_ref())
                {
                    owners.push(index as u32);
                    continue;
                }
                owners.push(*inlined.entry((name, declaration, module.library)).or_insert_with(|| {
                    let declaration = declaration.cloned();
                    claims.push(Claim {
                        run,
                        name,
                        signature: None,
                        entry: None,
                        is_clone: false,
                        declaration,
                        module,
                    });
                    claims.len() as u32 - 1
                }));
            }
            all_owners.push(owners);
        }
        Self { claims, owners: all_owners }
    }
}

fn signature<'a>(function: &'a Function) -> Option<&'a str> {
    if function.base_name.is_empty() {
        return function.structure.is_none().then_some(&function.name);
    }
    Some(match function.short_name.strip_prefix(&function.base_name) {
        Some(marks) if marks.starts_with(" [") => function.name.strip_suffix(marks).unwrap_or(&function.name),
        Some(_) => &function.name,
        // Each processor picks its own variant of an ifunc.
        None => &function.base_name,
    })
}

pub struct Matched {
    pub classes: Classes,
    /// For each claim: whether it has debug information that another run's copy of it lacks.
    pub by_symbol: Vec<bool>,
}

/// The surest evidence comes first. `claims` is in the order of the runs.
pub fn unite(claims: &[&Claim], files: &Files) -> Matched {
    let position = |claim: &&Claim| files.position(claim.run, claim.declaration.as_ref()?);
    let positions: Vec<Option<Position>> = claims.iter().map(position).collect();
    let (run_of, file_of) = (|at: usize| claims[at].run, |at: usize| positions[at].map(|(file, _)| file));
    let mut classes = Classes::new(claims.len());

    classes.join_by(|at| Some((claims[at].module.build, claims[at].entry?)));
    // One line can declare several functions, through a macro. Their scopes are spelled differently by each compiler.
    classes.join_by(|at| Some((positions[at]?, claims[at].name.rsplit("::").next())));
    // Lambdas are numbered in the order of the text, so an edit renames them.
    classes.join_by(|at| Some((file_of(at)?, claims[at].signature.filter(|_| !claims[at].name.contains('{'))?)));

    for members in classes.undecided(|at| Some((file_of(at)?, claims[at].name))) {
        // A run that sampled only one overload, and another only the other, are not ambiguous and must not match.
        let are_alike = |a: usize, b: usize| match positions[a].zip(positions[b]) {
            Some(((file, a), (_, b))) if files.is_aligned(file) => a.abs_diff(b) <= NEAR_LINES,
            _ => claims[a].signature.zip(claims[b].signature).is_none() || claims[a].name.contains('{'),
        };
        if !classes.is_ambiguous(&members, run_of) {
            members.iter().filter(|&&at| are_alike(members[0], at)).for_each(|&at| classes.join(members[0], at));
        }
    }

    let is_bare = |at: usize| positions[at].is_none();
    let symbol = |at: usize| Some((claims[at].module.library, claims[at].signature?));
    let bare_symbols: FxHashSet<_> = (0..claims.len()).filter(|&at| is_bare(at)).filter_map(symbol).collect();
    for members in classes.undecided(|at| symbol(at).filter(|symbol| bare_symbols.contains(symbol))) {
        let (bare, declared): (Vec<usize>, Vec<usize>) = members.into_iter().partition(|&at| is_bare(at));
        // Two static functions of one name, which nothing but their addresses tells apart.
        let originals: Vec<usize> =
            bare.iter().copied().filter(|&at| !claims[at].is_clone && claims[at].entry.is_some()).collect();
        if classes.is_ambiguous(&originals, run_of) {
            continue;
        }
        let is_one = declared.iter().all(|&at| classes.find(at) == classes.find(declared[0]));
        bare.iter().chain(declared.first().filter(|_| is_one)).for_each(|&at| classes.join(bare[0], at));
    }

    let bare_classes: FxHashSet<usize> =
        (0..claims.len()).filter(|&at| is_bare(at)).map(|at| classes.find(at)).collect();
    let by_symbol = (0..claims.len()).map(|at| !is_bare(at) && bare_classes.contains(&classes.find(at))).collect();
    Matched { classes, by_symbol }
}
