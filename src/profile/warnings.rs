//! Reasons to trust a profile less, or ways to get a better one. Each names its remedy.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::mem::discriminant;

use super::job_warnings::{self, JobWarning};
use super::metrics::percent;
use super::work::USUAL_UNSAMPLED_PCT;
use super::{Caveat, Function, Profile, libraries};
use crate::binary::{FunctionCode, Gap, SourcePath};
use crate::process::is_launcher;
use crate::store::{KeptModule, Miss, ModuleKind, ModuleRecord, Source};

/// With fewer, even the hottest row is uncertain by more than a tenth.
const ENOUGH_SAMPLES: u64 = 100;

/// Nothing is said of code with less of the CPU time.
const NOTABLE_PCT: f64 = 1.0;

#[derive(Debug)]
pub enum Warning {
    CutShort,
    Job(JobWarning),
    ShownWhole(Miss),
    TooManyMarks,
    Lost(u64),
    FewSamples(u64),
    Unsampled {
        pct: f64,
        rate_hz: u32,
    },
    HiddenKernel {
        pct: f64,
    },
    /// Under ptrace, in a run with much of either.
    TracedWaiting,
    TracedKernel,
    /// Under ptrace, on a kernel without `CONFIG_SCHED_INFO`.
    CoarseAccounts,
    UnseenCpuTime {
        seconds: f64,
    },
    Preempted {
        pct: f64,
    },
    Survivors(Vec<String>),
    Gpu(String),
    AnonymousCode {
        pct: f64,
    },
    ModuleGone(String),
    ModuleUnreadable(String, String),
    /// The first module that has this kind of gap, and the others.
    Gap(String, Gap, Vec<String>),
    UnknownInstructions(Vec<String>),
    /// Functions that have no lines because they were folded with others.
    Folded(Vec<String>),
    /// Functions of Cython that have no lines of their `.pyx` file.
    GeneratedLines(Vec<String>),
    SourceMissing(Vec<String>),
    SourceTooLarge(Vec<String>),
    SourceChanged(Vec<String>),
    SourceNewer(Vec<String>),
    /// Functions, and the reason.
    NotCounted(Vec<String>, String),
    PartialCounts(Vec<String>, String),
    UnknownWork(Vec<String>),
    /// Hot loops.
    Subnormals(Vec<String>),
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CutShort => {
                write!(f, "The recording is incomplete: it shows only what was stored before it stopped.")
            }
            Self::ShownWhole(miss) => write!(f, "The whole run is shown, because {miss}."),
            Self::TooManyMarks => write!(f, "Regions are left out: {}.", Miss::TooManyMarks),
            Self::Job(warning) => warning.fmt(f),
            Self::Lost(count) => write!(
                f,
                "{count} records were lost because a buffer overflowed. The time in those gaps is estimated, and \
                 shown as [unsampled]. To avoid this, lower --rate or leave a CPU free for loopscope."
            ),
            Self::FewSamples(count) => {
                write!(f, "Too few samples ({count}) for reliable percentages. Run a larger problem, or raise --rate.")
            }
            Self::Unsampled { pct, rate_hz } => write!(
                f,
                "{pct:.0} % of the CPU time has no sample and is shown as [unsampled]. This happens in context \
                 switches, and in threads that live for less than a sampling period. Try --rate {}.",
                rate_hz.saturating_mul(10).min(crate::store::MOST_RATE_HZ)
            ),
            Self::HiddenKernel { pct } => write!(
                f,
                "{pct:.0} % of the CPU time is in the kernel, which this user may not sample. [kernel] is estimated \
                 from the gaps between samples. To measure it, set kernel.perf_event_paranoid to 1."
            ),
            Self::TracedWaiting => write!(
                f,
                "ptrace stops the threads one by one, so they wait longer for each other than they would untraced. \
                 Work between frequent barriers can read 10 to 20 % low. `loopscope doctor` says how to allow perf events."
            ),
            Self::TracedKernel => write!(
                f,
                "Under ptrace, [kernel] is estimated from the kernel's clock ticks, and can be far off for threads \
                 that run only briefly. `loopscope doctor` says how to allow perf events."
            ),
            Self::CoarseAccounts => write!(
                f,
                "This kernel does not tell how long a thread waits for a CPU, so that time is shown as blocked, and CPU \
                 times are in steps of 10 ms. `loopscope doctor` says how to allow perf events."
            ),
            Self::UnseenCpuTime { seconds } => write!(
                f,
                "The program used {seconds:.2} s more CPU time than is shown. Sampling does not see set-uid programs, \
                 leak checks at exit, or the time that the kernel takes to free a process's memory. ptrace also leaves \
                 out 32-bit programs and processes whose memory it may not read."
            ),
            Self::Preempted { pct } => write!(
                f,
                "Threads waited for a CPU during {pct:.0} % of the time that they were ready to run, which makes \
                 wall times longer. Use fewer threads, or a quieter machine."
            ),
            Self::Survivors(names) => write!(
                f,
                "The program left processes running ({}), and the profile ends when the program does. To include \
                 them, make the program wait for them.",
                some(names)
            ),
            Self::Gpu(library) => write!(f, "The program loaded {library}, but time on a GPU is not measured."),
            Self::ModuleGone(module) => write!(
                f,
                "{module} was deleted or rebuilt before its code could be kept, so its time is not divided into \
                 functions and loops. Profile it again."
            ),
            Self::ModuleUnreadable(module, cause) => {
                write!(f, "The time in {module} is not divided into functions and loops: {cause}")
            }
            Self::Gap(module, gap, others) if others.is_empty() => write!(f, "{module}: {gap}."),
            Self::Gap(module, gap, others) => write!(f, "{module}: {gap}. The same goes for {}.", some(others)),
            Self::UnknownInstructions(functions) => write!(
                f,
                "The decoder does not know some instructions of {}. Loops there may be missed.",
                some(functions)
            ),
            Self::Folded(functions) => write!(
                f,
                "Functions with identical code share one copy of it: {}. It is not known which of them ran, so no \
                 source lines are shown. To keep them apart, turn off the linker's --icf or the compiler's merging of \
                 functions.",
                some(functions)
            ),
            Self::GeneratedLines(functions) => write!(
                f,
                "Cython's {} cannot be shown at the lines of the .pyx file. For that, pass `emit_linenums=True` to \
                 cythonize, or --line-directives to cython, and compile with debug information.",
                some(functions)
            ),
            Self::AnonymousCode { pct } => write!(
                f,
                "{pct:.0} % of the CPU time is in code that a JIT compiler did not name. To get names, run Julia with \
                 ENABLE_GDBLISTENER=1, Node with --perf-basic-prof, and PyTorch or oneDNN with ONEDNN_JIT_PROFILE=2. \
                 For a JVM, run `jcmd PID Compiler.perfmap` meanwhile."
            ),
            Self::SourceMissing(files) => {
                write!(f, "Source not found: {}. If it has moved, give --source-map OLD=NEW.", some(files))
            }
            Self::SourceTooLarge(files) => write!(f, "Source too large to keep (over 16 MiB): {}.", some(files)),
            Self::SourceChanged(files) => write!(
                f,
                "Source changed since it was compiled, so it is not shown: {}. Rebuild, or point to the old version \
                 with --source-map OLD=NEW.",
                some(files)
            ),
            Self::SourceNewer(files) => write!(
                f,
                "Source newer than its binary: {}. The line numbers may not match its text. Rebuild to be sure.",
                some(files)
            ),
            Self::NotCounted(functions, reason) => write!(f, "Not counted: {} ({reason}).", some(functions)),
            Self::PartialCounts(functions, doubt) => {
                write!(f, "The counts of {} may be partial: {doubt}.", some(functions))
            }
            Self::UnknownWork(functions) => write!(
                f,
                "No FLOPs are given for {}: loopscope cannot count the FLOPs of some instructions there, such as \
                 those of AMX and SME.",
                some(functions)
            ),
            Self::Subnormals(loops) => write!(
                f,
                "Subnormal operands occurred in {}. Some CPUs are many times slower with them. If such small values \
                 may become zero, turn on flush-to-zero.",
                some(loops)
            ),
        }
    }
}

fn some(names: &[String]) -> String {
    match names {
        [first, second, rest @ ..] if rest.len() > 1 => format!("{first}, {second} and {} more", rest.len()),
        _ => names.join(", "),
    }
}

pub fn of(profile: &Profile) -> Vec<Warning> {
    let of_job = job_warnings::of(profile).into_iter().map(Warning::Job).collect();
    [of_job, of_recording(profile), of_modules(profile), of_hot_code(profile), of_work(profile)]
        .into_iter()
        .flatten()
        .collect()
}

fn of_recording(profile: &Profile) -> Vec<Warning> {
    let recording = &profile.run.recording;
    let sum = |time_s: fn(&super::Thread) -> f64| profile.threads.iter().map(time_s).sum::<f64>();
    let unsampled_pct = percent(sum(|thread| thread.unsampled_s), profile.cpu_s);
    let kernel_pct = percent(sum(|thread| thread.kernel_s), profile.cpu_s);
    let waiting_pct = percent(sum(|thread| thread.waiting_s), profile.cpu_s);
    let is_traced = recording.host.sampler == "ptrace" && profile.cpu_s > 0.1;
    let preempted_s = sum(|thread| if thread.worker { thread.preempted_s } else { 0.0 });
    let preempted_pct = profile.preempted_pct();
    let ending = recording.ending.unwrap_or_default();
    let unseen_s = ending.cpu_ns as f64 * 1e-9 - profile.cpu_s;
    let is_anonymous =
        |function: &&Function| function.module.is_some_and(|module| module.kind == ModuleKind::Anonymous);
    let anonymous_pct =
        profile.functions.iter().filter(is_anonymous).map(|function| function.metrics.coverage_pct).sum();
    let few = recording.samples < ENOUGH_SAMPLES;
    let gpu = libraries::gpu_runtime(&Vec::from_iter(recording.modules.iter().map(ModuleRecord::name))).cloned();
    let survivors = recording.threads.iter().filter(|thread| thread.ended_ns.is_none()).map(|thread| &thread.process);
    let survivors: BTreeSet<String> = survivors.filter(|name| !is_launcher(name)).cloned().collect();
    [
        (!profile.is_complete()).then_some(Warning::CutShort),
        profile.run.miss().map(Warning::ShownWhole).or(recording.has_too_many_marks.then_some(Warning::TooManyMarks)),
        (recording.lost > 0).then_some(Warning::Lost(recording.lost)),
        (few && !profile.only_waits() && (recording.samples > 0 || recording.ending.is_some()))
            .then_some(Warning::FewSamples(recording.samples)),
        (unsampled_pct > USUAL_UNSAMPLED_PCT && recording.lost == 0 && (!few || profile.cpu_s > 0.1))
            .then_some(Warning::Unsampled { pct: unsampled_pct, rate_hz: recording.host.rate_hz }),
        (kernel_pct > 10.0 && profile.cpu_s > 0.1 && !recording.host.kernel_sampled)
            .then_some(Warning::HiddenKernel { pct: kernel_pct }),
        (is_traced && profile.workers() > 1 && waiting_pct > 5.0).then_some(Warning::TracedWaiting),
        (is_traced && kernel_pct > 10.0).then_some(Warning::TracedKernel),
        // A thread that was blocked has had a switch.
        (is_traced
            && sum(|thread| thread.switches as f64) == 0.0
            && sum(|thread| thread.blocked_s) > 0.1 * profile.cpu_s)
            .then_some(Warning::CoarseAccounts),
        (unseen_s > (0.05 * profile.cpu_s).max(0.05)).then_some(Warning::UnseenCpuTime { seconds: unseen_s }),
        (preempted_pct > 10.0 && preempted_s > 0.1).then_some(Warning::Preempted { pct: preempted_pct }),
        (profile.is_complete() && recording.lost == 0 && !survivors.is_empty())
            .then_some(Warning::Survivors(Vec::from_iter(survivors))),
        gpu.map(Warning::Gpu),
        (anonymous_pct > 5.0 && !few).then_some(Warning::AnonymousCode { pct: anonymous_pct }),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn of_modules(profile: &Profile) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (&number, kept) in &profile.run.code.modules {
        let Some(record) = profile.run.recording.modules.get(number as usize) else { continue };
        let functions = || profile.functions.iter().filter(|function| function.module_id == Some(number));
        let is_notable = |wanted: &dyn Fn(&&Function) -> bool| {
            functions().filter(wanted).map(|function| function.metrics.coverage_pct).sum::<f64>() >= NOTABLE_PCT
        };
        match kept {
            KeptModule::Gone if is_notable(&|_| true) => warnings.push(Warning::ModuleGone(record.name())),
            KeptModule::Unreadable(cause) if is_notable(&|_| true) => {
                warnings.push(Warning::ModuleUnreadable(record.name(), cause.clone()));
            }
            // Nobody needs to be told that the system's libraries are stripped.
            KeptModule::Code(code)
                if record.kind != ModuleKind::Jit && is_notable(&|function| profile.can_change(function)) =>
            {
                // A debug file would bring the symbols too.
                let lacks_file = code.gaps.iter().any(|gap| matches!(gap, Gap::MissingDebugFile(_)));
                for gap in code.gaps.iter().filter(|gap| !(lacks_file && **gap == Gap::NoSymbols)) {
                    add_gap(&mut warnings, record.name(), gap);
                }
            }
            _ => {}
        }
    }
    warnings
}

/// One warning for each kind of gap: a program may load a dozen stripped libraries.
fn add_gap(warnings: &mut Vec<Warning>, module: String, gap: &Gap) {
    for warning in warnings.iter_mut() {
        if let Warning::Gap(first, known, others) = warning
            && *first != module
            && discriminant(known) == discriminant(gap)
            && known.without_debug_info() == gap.without_debug_info()
        {
            return others.extend((!others.contains(&module)).then_some(module));
        }
    }
    warnings.push(Warning::Gap(module, gap.clone(), Vec::new()));
}

fn of_hot_code(profile: &Profile) -> Vec<Warning> {
    let hot = || profile.functions.iter().filter(|function| function.metrics.coverage_pct >= NOTABLE_PCT);
    let undecoded = hot().filter(|f| f.structure.as_ref().is_some_and(|known| known.graph.unknown_instructions() > 0));
    let files: BTreeSet<&str> = hot()
        .filter(|function| profile.can_change(function))
        .filter_map(|function| Some((function.structure.as_ref()?, &function.instruction_times)))
        .flat_map(|(structure, times)| {
            let user_files: Vec<_> =
                structure.code.source_files().filter(|file| !file.is_system()).map(SourcePath::display).collect();
            let sampled = times.keys().filter_map(|&at| Some(&structure.line(at)?.file));
            sampled.filter(move |file| user_files.contains(file)).map(|file| &**file)
        })
        .collect();
    let sources = |wanted: fn(&Source) -> bool| -> Vec<String> {
        files
            .iter()
            .filter(|file| profile.run.code.sources.get(**file).is_some_and(wanted))
            .map(|&f| f.into())
            .collect()
    };
    let unless_empty =
        |warning: fn(Vec<String>) -> Warning, names: Vec<String>| (!names.is_empty()).then(|| warning(names));
    let named = |wanted: fn(&FunctionCode) -> bool| -> Vec<String> {
        let found = hot().filter(|f| f.user_code && f.structure.as_ref().is_some_and(|known| wanted(known.code)));
        found.map(|function| function.short_name.clone()).collect()
    };
    [
        unless_empty(Warning::Folded, named(|code| code.folded.as_ref().is_some_and(|folded| !folded.share_source))),
        unless_empty(Warning::GeneratedLines, named(FunctionCode::lacks_cython_lines)),
        unless_empty(Warning::UnknownInstructions, undecoded.map(|function| function.short_name.clone()).collect()),
        unless_empty(Warning::SourceMissing, sources(|source| matches!(source, Source::Missing))),
        unless_empty(Warning::SourceTooLarge, sources(|source| matches!(source, Source::TooLarge))),
        unless_empty(Warning::SourceChanged, sources(|source| matches!(source, Source::Changed))),
        unless_empty(
            Warning::SourceNewer,
            sources(|source| matches!(source, Source::Text(text) if text.newer_than_binary)),
        ),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn of_work(profile: &Profile) -> Vec<Warning> {
    let hot = || profile.functions.iter().filter(|f| f.metrics.coverage_pct >= NOTABLE_PCT && f.may_compute());
    let mut caveats: BTreeMap<&Caveat, Vec<String>> = BTreeMap::new();
    // Time without samples has a warning of its own.
    for function in hot().filter(|function| function.module.is_some()) {
        if let Some(caveat) = &function.caveat {
            caveats.entry(caveat).or_default().push(function.short_name.clone());
        }
    }
    let of_caveat = |(caveat, functions): (&Caveat, _)| match caveat.clone() {
        Caveat::NotCounted(reason) => Warning::NotCounted(functions, reason),
        Caveat::Partial(doubt) => Warning::PartialCounts(functions, doubt),
    };
    let unknown = hot().filter(|function| function.metrics.work.as_ref().is_some_and(|work| work.unknown_arithmetic));
    let unknown: Vec<String> = unknown.map(|function| function.short_name.clone()).collect();
    let with_subnormals = |(function, index): (usize, usize)| {
        let (function, found) = (&profile.functions[function], &profile.functions[function].loops[index]);
        let owner = found.shape.source.as_ref().map_or(&function.short_name, |source| &source.owner);
        let caught = found.metrics.exclusive_work.as_ref()?.subnormals?;
        (caught && found.metrics.exclusive_coverage_pct >= NOTABLE_PCT).then(|| format!("loop {} of {owner}", found.id))
    };
    let loops: Vec<String> = profile.hot_loops().into_iter().filter_map(with_subnormals).collect();
    let others = [
        (!unknown.is_empty()).then_some(Warning::UnknownWork(unknown)),
        (!loops.is_empty()).then_some(Warning::Subnormals(loops)),
    ];
    caveats.into_iter().map(of_caveat).chain(others.into_iter().flatten()).collect()
}
