//! The rules for a loop, held against the listings in `tests/programs/listings/`.
//!
//! Each comment that starts with `// case` is a test of the function that follows it, with these settings:
//!
//! | Setting | Meaning |
//! |---|---|
//! | `gets=a,b` | Exactly these rules report it. Without this setting, none does |
//! | `not=a,b` | The case is a near miss of these rules. Every rule needs one, as well as a case that gets it |
//! | `says=text` | One of its findings has this text |
//! | `trips=N cycles=C` | The run is counted: each loop makes N trips, and an innermost iteration takes C cycles |
//! | `trace=a,b` | A counted run is traced too. `loop_trace.rs` has the words |
//! | `compiler=text` | The producer with its flags, in place of gcc at `-O3` |
//! | `cpu=a,b` | The CPU's features, in place of AVX2 or 256-bit SVE |

use std::collections::{BTreeMap, BTreeSet};

use super::listing::{Listing, depth};
use crate::advise::{self, Advice};
use crate::machine::{Bandwidth, Cache, Peaks, Roofs};
use crate::profile::{Profile, Rules};
use crate::store::{Counts, Executions, FunctionCounts, KeptModule, Run};

const GHZ: f64 = 3.0;
const RUN_US: f64 = 1e6;

struct Case<'a> {
    function: &'a str,
    line: usize,
    settings: BTreeMap<String, String>,
}

impl Case<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    fn list(&self, key: &str) -> BTreeSet<&str> {
        self.get(key).into_iter().flat_map(|list| list.split(',')).collect()
    }
}

fn cases(source: &str) -> Vec<Case<'_>> {
    let setting = |word: &String| {
        let (key, value) = word.split_once('=').unwrap_or_else(|| panic!("{word} is not KEY=VALUE"));
        assert!(
            ["gets", "not", "says", "trips", "cycles", "trace", "compiler", "cpu"].contains(&key),
            "unknown setting {key}"
        );
        (key.to_owned(), value.to_owned())
    };
    let mut all = Vec::new();
    for (index, line) in source.lines().enumerate() {
        let Some(settings) = line.strip_prefix("// case ") else { continue };
        let function = source.lines().skip(index).find_map(|line| line.trim().strip_prefix("function ")).unwrap();
        let settings = shlex::split(settings).unwrap().iter().map(setting).collect();
        all.push(Case { function, line: index + 1, settings });
    }
    all
}

fn simulate(listing: &Listing, arch: &str, case: &Case) -> Run {
    let mut simulation = listing.simulation(1);
    let machine = &mut simulation.nodes[0].0.machine;
    let features = case.get("cpu").unwrap_or(if arch == "aarch64" { "asimd,sve" } else { "avx2,fma" });
    machine.cpu_features = features.split(',').map(str::to_owned).collect();
    machine.sve_bits = features.contains("sve").then_some(256);
    machine.caches = [(1, 32 << 10), (2, 1 << 20)]
        .map(|(level, bytes)| Cache { level, bytes, shared_by: 1, ..Cache::default() })
        .into();
    let trips = case.get("trips").map(|trips| trips.parse().unwrap());
    simulation.phase(|_, _| listing.steps(case.function, trips.unwrap_or(1000), RUN_US));
    let seconds = simulation.seconds();

    let mut run = listing.run(simulation);
    let (&module, KeptModule::Code(code)) = run.code.modules.iter_mut().next().unwrap() else { panic!("no code") };
    let compiler = case.get("compiler").unwrap_or("GNU C17 12.2.0 -O3");
    code.functions.iter_mut().for_each(|function| function.module_compiler = Some(compiler.into()));
    if let Some(trips) = trips {
        let cycles: f64 = case.get("cycles").expect("trips needs cycles").parse().unwrap();
        let counted = FunctionCounts::Counted(count(listing, case.function, trips, seconds * GHZ * 1e9 / cycles));
        let functions = BTreeMap::from([(listing.function(case.function).0.code.entry, counted)]);
        let sve_bytes = features.contains("sve").then_some(32);
        let trace =
            case.get("trace").map(|setting| super::loop_trace::trace(module, listing.function(case.function), setting));
        run.counts =
            Some(Counts { modules: BTreeMap::from([(module, functions)]), sve_bytes, trace, ..Counts::default() });
        let bandwidths =
            [(Some(1), 200.0), (Some(2), 80.0), (None, 10.0)].map(|(cache, gb_s)| Bandwidth { cache, gb_s });
        let roofs = Roofs { cores: 1, double_gflops: 50.0, bandwidths: bandwidths.into() };
        run.peaks = Some(Peaks { ghz: Some(GHZ), measured: vec![roofs], ..Peaks::default() });
    }
    run
}

/// The counts of a function that is called as often as it takes for the whole run to last so many `iterations`.
fn count(listing: &Listing, function: &str, trips: u64, iterations: f64) -> Executions {
    let graph = &listing.function(function).1;
    let depths = Vec::from_iter((0..graph.instructions.len()).map(|at| depth(graph, at)));
    let innermost = depths.iter().filter(|&depth| Some(depth) == depths.iter().max()).count();
    let in_a_call: u64 = listing.executions(function, trips).iter().map(|(_, count)| count).sum();
    let calls = (iterations * innermost as f64 / in_a_call as f64).round().max(1.0) as u64;
    let times = |at: usize| calls * trips.pow(depths[at]);
    let mut edges = Vec::new();
    for (index, found) in graph.loops.iter().enumerate() {
        let mut blocks = found.blocks.iter().map(|&block| &graph.blocks[block]);
        let last = blocks.find(|block| block.successors.contains(&found.header)).unwrap().instructions.end - 1;
        edges.push((graph.instructions[last].address, graph.header_address(index), times(last) / trips * (trips - 1)));
    }
    edges.sort_unstable();
    let steps = graph.instructions.iter().enumerate().map(|(at, instruction)| (instruction.address, times(at)));
    Executions { steps: steps.collect(), edges, ..Executions::default() }
}

fn hold(arch: &str) {
    let (listing, rules) = (Listing::of(arch), BTreeSet::from_iter(advise::loop_rules()));
    let (cases, mut failures) = (cases(&listing.source), Vec::new());
    for case in &cases {
        let run = simulate(&listing, arch, case);
        let advice = Advice::with_llvm_mca(&Profile::of(&run, &Rules::default()), None);
        let findings = Vec::from_iter(advice.findings.iter().filter(|finding| rules.contains(finding.rule)));
        let said = BTreeSet::from_iter(findings.iter().map(|finding| finding.rule));
        let texts =
            findings.iter().map(|finding| format!("{} {} {}\n", finding.message, finding.evidence, finding.change));
        let text: String = texts.collect();
        let is_right = said == case.list("gets")
            && case.list("not").iter().all(|rule| rules.contains(rule) && !said.contains(rule))
            && text.contains(case.get("says").unwrap_or_default());
        if !is_right || advice.loops.is_empty() {
            failures.push(format!("{arch}.S:{}: {} gets {said:?}\n{text}{:?}", case.line, case.function, advice.loops));
        }
    }
    for (rule, key) in rules.iter().flat_map(|rule| [(rule, "gets"), (rule, "not")]) {
        if !cases.iter().any(|case| case.list(key).contains(rule)) {
            failures.push(format!("{arch}.S has no case with {key}={rule}"));
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs a cross compiler")]
fn every_rule_has_its_case_and_its_near_miss_on_x86_64() {
    hold("x86_64");
}

#[test]
#[cfg_attr(not(target_arch = "aarch64"), ignore = "needs a cross compiler")]
fn every_rule_has_its_case_and_its_near_miss_on_aarch64() {
    hold("aarch64");
}
