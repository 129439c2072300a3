//! The Firefox Profiler's processed format: a track for each thread, with each sample at its own time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fxprof_processed_profile::{self as fx, CategoryColor, Frame, FrameFlags, FrameInfo, Timestamp};

use crate::profile::{Category, Profile, Thread};

/// A longer run gets a longer interval, or a browser could not open it.
const MOST_SAMPLES: f64 = 1e6;

pub fn firefox(profile: &Profile) -> serde_json::Result<Vec<u8>> {
    let recording = &profile.run.recording;
    let interval_s = (1.0 / f64::from(recording.host.rate_hz.max(1))).max(profile.cpu_s / MOST_SAMPLES);
    let mut out = fx::Profile::new(
        &profile.run.manifest.name,
        fx::ReferenceTimestamp::from_duration_since_unix_epoch(Duration::from_nanos(super::started_ns(profile))),
        fx::SamplingInterval::from_nanos((interval_s * 1e9) as u64),
    );
    out.set_symbolicated(true);

    let mut processes = BTreeMap::new();
    let mut threads = Vec::new();
    for (index, record) in profile.threads.iter().map(|thread| thread.record).enumerate() {
        let started = Timestamp::from_nanos_since_reference(record.started_ns);
        let host = &recording.host_of(index).machine.host;
        let process = *processes.entry((host, record.pid)).or_insert_with(|| {
            let name = record.rank.map_or(record.process.clone(), |rank| format!("{} rank {rank}", record.process));
            out.add_process(&name, record.pid, started)
        });
        let thread = out.add_thread(process, record.tid, started, record.tid == record.pid);
        out.set_thread_name(thread, &record.name);
        if let Some(ended_ns) = record.ended_ns {
            out.set_thread_end_time(thread, Timestamp::from_nanos_since_reference(ended_ns));
        }
        // With its CPU time since its last sample, and the intervals that its samples have not yet stood for.
        threads.push((thread, 0.0, 0.0));
    }

    let in_libraries = add_libraries(&mut out, profile);
    let (mut categories, mut frames) = (BTreeMap::new(), BTreeMap::new());
    let sampled = profile.moments().map(|sample| (sample.thread, sample.time_us, sample.cpu_s, Some(sample)));
    // Time without samples has no moment, and stands at its thread's end.
    let end_us = |thread: &Thread| (thread.life_s(profile.wall_s).end * 1e6) as u64;
    let rest =
        profile.threads.iter().enumerate().map(|(index, thread)| (index, end_us(thread), thread.unsampled_s, None));
    let unsampled = profile.functions.iter().position(|function| *function.category() == Category::Unsampled);
    for (index, time_us, spent_s, moment) in sampled.chain(rest) {
        let (thread, cpu_s, owed) = &mut threads[index];
        (*cpu_s, *owed) = (*cpu_s + spent_s, *owed + spent_s / interval_s);
        let weight = f64::round(*owed);
        if weight < 1.0 {
            continue;
        }
        let mut stack = None;
        for function in moment.map_or_else(|| vec![unsampled], |moment| profile.functions_of(&moment)) {
            let frame = frames.entry(function).or_insert_with(|| {
                let category = function.map_or(&Category::Others, |index| profile.function(index).category());
                let handle = categories
                    .entry(category)
                    .or_insert_with(|| out.add_category(&category.to_string(), colour(category)));
                let known = function.and_then(|index| in_libraries.get(&index).cloned());
                let frame = known.unwrap_or_else(|| Frame::Label(out.intern_string(super::name(profile, function))));
                FrameInfo { frame, category_pair: (*handle).into(), flags: FrameFlags::empty() }
            });
            let frame = out.intern_frame(*thread, frame.clone());
            stack = Some(out.intern_stack(*thread, stack, frame));
        }
        let time = Timestamp::from_nanos_since_reference(time_us.saturating_mul(1000));
        out.add_sample(*thread, time, stack, fx::CpuDelta::from_millis(*cpu_s * 1e3), weight as i32);
        (*cpu_s, *owed) = (0.0, *owed - weight);
    }
    serde_json::to_vec(&out)
}

/// The frame of each function in a module. With only its name, the profiler would show no library for it, and take it
/// for its namesake in another. The format finds a library's function by an address, for which its index stands.
fn add_libraries(out: &mut fx::Profile, profile: &Profile) -> BTreeMap<usize, Frame> {
    let mut modules: BTreeMap<_, Vec<fx::Symbol>> = BTreeMap::new();
    for (address, function) in (0..).zip(profile.functions.iter().chain(&profile.calls.bare)) {
        if let Some(module) = function.module {
            let symbol = fx::Symbol { address, size: Some(1), name: function.name.clone() };
            modules.entry((module.name(), &module.path)).or_default().push(symbol);
        }
    }
    let mut frames = BTreeMap::new();
    for ((name, path), symbols) in modules {
        let path = String::from_utf8_lossy(path).into_owned();
        let library = out.add_lib(fx::LibraryInfo {
            debug_name: name.clone(),
            name,
            debug_path: path.clone(),
            path,
            debug_id: fx::debugid::DebugId::nil(),
            code_id: None,
            arch: None,
            symbol_table: Some(Arc::new(fx::SymbolTable::new(symbols.clone()))),
        });
        let frame = |symbol: &fx::Symbol| Frame::RelativeAddressFromInstructionPointer(library, symbol.address);
        frames.extend(symbols.iter().map(|symbol| (symbol.address as usize, frame(symbol))));
    }
    frames
}

fn colour(category: &Category) -> CategoryColor {
    match category {
        Category::Exe | Category::UserLibrary(_) | Category::Custom(_) => CategoryColor::Blue,
        Category::Math => CategoryColor::Green,
        Category::Others | Category::Unsampled => CategoryColor::Gray,
        _ if category.is_runtime() => CategoryColor::Purple,
        _ => CategoryColor::Orange,
    }
}
