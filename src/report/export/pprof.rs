//! pprof's gzipped protocol buffer, with the fields of its `profile.proto` that we fill.

use std::collections::BTreeMap;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use rustc_hash::FxHashMap;

use crate::binary::SourceLine;
use crate::profile::{Frame, Profile, RowId};
use crate::report::calls;
use crate::store::{ModuleKind, ModuleRecord};

#[derive(Message)]
struct Document {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, tag = "9")]
    time_ns: i64,
    #[prost(int64, tag = "10")]
    duration_ns: i64,
    #[prost(int64, repeated, tag = "13")]
    comments: Vec<i64>,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    kind: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

/// One for the whole run. It tells a reader not to look for the binary.
#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "5")]
    file: i64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
    /// Where it equals `name`, pprof drops the arguments of a C++ name unless it is asked to keep them.
    #[prost(int64, tag = "3")]
    system_name: i64,
    #[prost(int64, tag = "4")]
    file: i64,
    #[prost(int64, tag = "5")]
    start_line: i64,
}

struct Writer<'a> {
    profile: &'a Profile<'a>,
    document: Document,
    strings: FxHashMap<String, i64>,
    functions: FxHashMap<(Option<usize>, i64), u64>,
    locations: FxHashMap<(u64, i64), u64>,
}

pub fn pprof<'a>(profile: &'a Profile<'a>) -> std::io::Result<Vec<u8>> {
    let recording = &profile.run.recording;
    let document = Document {
        time_ns: super::started_ns(profile) as i64,
        duration_ns: recording.end_ns as i64,
        ..Default::default()
    };
    let (strings, functions, locations) = Default::default();
    let mut writer = Writer { profile, document, strings, functions, locations };
    let note = format!("Call stacks: {}", calls::note(profile));
    let mut modules = profile.functions.iter().filter_map(|function| function.module);
    let program = modules.find(|module| module.kind == ModuleKind::Executable).map(ModuleRecord::name);
    let program = program.as_ref().unwrap_or(&profile.run.manifest.name);
    let [_, kind, unit, file, note] = ["", "cpu", "nanoseconds", program, &note].map(|text| writer.string(text));
    writer.document.sample_types.push(ValueType { kind, unit });
    writer.document.mappings.push(Mapping { id: 1, file, has_functions: true });
    writer.document.comments.push(note);

    let frames = &profile.calls.frames;
    let calls: Vec<u64> = frames.iter().map(|frame| writer.call(frame)).collect();
    let mut lines: FxHashMap<Option<RowId>, Vec<(u64, f64)>> = FxHashMap::default();
    for (frame, &itself) in frames.iter().zip(&calls).filter(|(frame, _)| frame.own_s > 0.0) {
        let callers = std::iter::successors(frame.parent, |&index| frames[index].parent).map(|index| calls[index]);
        let shares = lines.entry(frame.code).or_insert_with(|| writer.lines(frame.code).unwrap_or(vec![(itself, 1.0)]));
        writer.document.samples.extend(shares.iter().map(|&(location, share)| Sample {
            locations: [location].into_iter().chain(callers.clone()).collect(),
            values: vec![(frame.own_s * share * 1e9).round() as i64],
        }));
    }
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed.write_all(&writer.document.encode_to_vec())?;
    packed.finish()
}

impl Writer<'_> {
    fn string(&mut self, text: &str) -> i64 {
        *self.strings.entry(text.to_owned()).or_insert_with(|| {
            self.document.strings.push(text.to_owned());
            self.document.strings.len() as i64 - 1
        })
    }

    fn call(&mut self, frame: &Frame) -> u64 {
        let function = frame.code.map(|(function, _)| function);
        self.location(function, function.and_then(|index| self.profile.function(index).line_of(frame.call)))
    }

    /// How a loop's or function's own time divides among its lines. It is taken to do so alike for all callers.
    fn lines(&mut self, code: Option<RowId>) -> Option<Vec<(u64, f64)>> {
        let (index, innermost) = code?;
        let function = self.profile.function(index);
        let mut shares: BTreeMap<u64, f64> = BTreeMap::new();
        for (at, share) in function.instruction_shares(innermost) {
            *shares.entry(self.location(Some(index), function.line_of(Some(at)))).or_default() += share;
        }
        (!shares.is_empty()).then(|| shares.into_iter().collect())
    }

    fn location(&mut self, index: Option<usize>, at: Option<SourceLine>) -> u64 {
        let line = at.as_ref().map_or(0, |at| at.line.into());
        // Without a line it gets no file either, or pprof would list the function from that file's first line.
        let file = at.as_ref().map_or(0, |at| self.string(&at.file));
        let declared = index.and_then(|index| self.profile.function(index).declaration()).zip(at);
        let start_line = declared.filter(|(start, at)| start.file == at.file).map_or(0, |(start, _)| start.line.into());
        let name = self.string(super::name(self.profile, index));
        let Document { functions, locations, .. } = &mut self.document;
        let function = *self.functions.entry((index, file)).or_insert_with(|| {
            functions.push(Function { id: functions.len() as u64 + 1, name, system_name: name, file, start_line });
            functions.len() as u64
        });
        *self.locations.entry((function, line)).or_insert_with(|| {
            locations.push(Location {
                id: locations.len() as u64 + 1,
                mapping: 1,
                lines: vec![Line { function, line }],
            });
            locations.len() as u64
        })
    }
}
