//! The rules for a loop, on what compilers make of `kernels.c` and `ailments.c` and on real samples.
//!
//! Each rule's own cases, for both instruction sets, are in `tests/programs/listings/`.

use serde_json::{Value, json};

use crate::pairs::COMPILERS;
use crate::support::{Bench, Run, hottest_loop};

/// Each rule with a kernel that has `sick_` and `well_` versions.
const PAIRS: [(&str, &str); 10] = [
    ("strided-access", "columns"),
    ("strided-access", "fields"),
    ("indirect-access", "gather"),
    ("dependency-chain", "sum"),
    ("expensive-math", "divide"),
    ("expensive-math", "modulo"),
    ("conversions", "convert"),
    ("call-in-loop", "call"),
    ("register-spills", "spills"),
    ("atomic-updates", "atomics"),
];
const WITHOUT_A_CURE: [(&str, &str); 3] =
    [("indirect-access", "sick_list"), ("dependency-chain", "sick_filter"), ("dependency-chain", "sick_alternating")];
const FINE: [&str; 5] = ["fine_search", "fine_rare_call", "fine_hash", "fine_widen", "fine_pairs"];

/// These two depend on the flags, and so may be said of any kernel.
const OF_THE_BUILD: [&str; 2] = ["not-vectorized", "narrow-vectors"];

fn all_kernels() -> String {
    let pairs = PAIRS.map(|(_, name)| format!("sick_{name} well_{name}"));
    [pairs.join(" "), WITHOUT_A_CURE.map(|own| own.1).join(" "), FINE.join(" ")].join(" ")
}

pub fn build(compiler: &str, flags: &str, name: &str) -> String {
    format!("{compiler} -g {flags} -rdynamic $PROGRAMS/kernels.c -o {name} -lm -ldl\n")
}

impl Run {
    /// The rules said of a function's loops. It must have run, and has no row if its callee got all the samples.
    pub fn said_of(&self, function: &str) -> Vec<&str> {
        let own = self
            .list("findings")
            .iter()
            .filter(|own| own["function"] == function && own["rule"] != "compiler-flags" && own["loop_id"].is_u64());
        let said = Vec::from_iter(own.map(|own| own["rule"].as_str().unwrap()));
        if said.is_empty() {
            self.function(function);
        }
        said
    }

    /// What a rule says to change in a function, or nothing.
    pub fn change(&self, rule: &str, function: &str) -> &str {
        let own = self.findings(rule).into_iter().find(|own| own["function"] == function);
        own.map_or("", |own| own["change"].as_str().unwrap())
    }

    #[track_caller]
    pub fn assert_says(&self, rule: &str, function: &str, is_said: bool) {
        assert_eq!(
            self.said_of(function).contains(&rule),
            is_said,
            "{rule}, {function}, {}: {}",
            self.0["command"],
            hottest_loop(self.function(function))["analysis"]
        );
    }

    #[track_caller]
    fn assert_kernel_pair(&self, rule: &str, name: &str) {
        self.assert_says(rule, &format!("sick_{name}"), true);
        self.assert_says(rule, &format!("well_{name}"), false);
    }

    fn assert_all_kernels(&self) {
        PAIRS.iter().for_each(|(rule, name)| self.assert_kernel_pair(rule, name));
        WITHOUT_A_CURE.iter().for_each(|(rule, function)| self.assert_says(rule, function, true));
        let cures = PAIRS.map(|(_, name)| format!("well_{name}"));
        for function in cures.iter().map(String::as_str).chain(FINE) {
            let said = self.said_of(function);
            assert!(said.iter().all(|rule| OF_THE_BUILD.contains(rule)), "{function}, {}: {said:?}", self.0["command"]);
        }
        assert_eq!(self.said_of("sick_atomics"), ["atomic-updates"]);
        assert!(self.change("dependency-chain", "sick_alternating").contains("independent sequences"));
        FINE[..3].iter().for_each(|function| self.assert_says("not-vectorized", function, false));
    }
}

/// Roofs that were measured beside other tests say nothing, so this puts memory's at the pace of a kernel.
fn with_memory_at_the_pace_of(kernel: &str, bench: &Bench, folder: &str) -> Run {
    let gb_s = hottest_loop(bench.report(folder).function(kernel))["analysis"]["pace"]["stream_gb_s"].as_f64().unwrap();
    let path = bench.path(format!("{folder}/hosts/0/peaks.json"));
    let mut peaks: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    for roofs in peaks["measured"].as_array_mut().unwrap() {
        roofs["bandwidths"] = json!([{"cache": 1, "gb_s": 20.0 * gb_s}, {"cache": null, "gb_s": gb_s}]);
    }
    // At this clock no load on the machine makes a loop look stalled.
    peaks["ghz"] = json!(1.0);
    std::fs::write(path, peaks.to_string()).unwrap();
    bench.report(folder)
}

#[test]
#[ignore = "needs clang"]
fn ailments_are_named_and_their_cures_left_alone() {
    let bench = Bench::new();
    for compiler in COMPILERS {
        bench.shell(&format!("{compiler} -g -O3 -march=native $PROGRAMS/ailments.c -o ailments"));
        let (run, _) = bench.profile("--rate 4000 ./ailments 0.5");
        for rule in
            ["dependency-chain", "strided-access", "indirect-access", "expensive-math", "conversions", "call-in-loop"]
        {
            run.assert_marked_pair(rule, "ailments.c");
        }
    }
}

#[test]
#[ignore = "needs clang"]
fn kernels_are_judged_alike_under_two_compilers_levels_and_element_types() {
    let bench = Bench::new();
    for compiler in COMPILERS {
        for flags in ["-O3 -march=native", "-O2 -DREAL=double"] {
            bench.shell(&build(compiler, flags, compiler));
            bench
                .profile(&format!("--rate 4000 --stack-rate 1000 ./{compiler} 0.03 {}", all_kernels()))
                .0
                .assert_all_kernels();
        }
    }
}

#[test]
#[ignore = "needs clang"]
fn vectors_that_are_missing_or_narrow_are_named_with_the_flag_that_cures_them() {
    let bench = Bench::new();
    for compiler in COMPILERS {
        bench.shell(
            &[("-O1", "scalar"), ("-O3", "narrow"), ("-O3 -march=native", "wide")]
                .map(|(flags, name)| build(compiler, flags, name))
                .concat(),
        );
        let finding = bench.assert_pair("not-vectorized", "./scalar 0.1 plain", "./narrow 0.1 plain");
        assert!(finding["change"].as_str().unwrap().contains("-O3"), "{finding}");
        if bench.report("run").0["hosts"][0]["cpu_features"].as_array().unwrap().contains(&json!("avx2")) {
            let finding = bench.assert_pair("narrow-vectors", "./narrow 0.1 plain", "./wide 0.1 plain");
            assert!(finding["change"].as_str().unwrap().contains("-march=native"), "{finding}");
        }
    }
}

#[test]
fn a_loop_gets_advice_though_its_callee_has_all_its_samples() {
    let bench = Bench::new();
    bench.shell(&build("cc", "-O2", "kernels"));
    // One sample in 10 ms seldom hits the loop.
    let (run, _) = bench.profile("--rate 100 --stack-rate 100 ./kernels 0.3 sick_long_call");
    let [finding] = run.findings("call-in-loop")[..] else { panic!("{}", run.0["findings"]) };
    assert_eq!(finding["function"], "sick_long_call");
    let share = finding["gain_s"].as_f64().unwrap() / run.of("divided", "wall_s");
    assert!((0.2..0.9).contains(&share), "{finding}");
}

#[test]
fn a_call_is_weighed_with_the_time_of_its_callee() {
    let bench = Bench::new();
    bench.shell(&build("cc", "-O2", "kernels"));
    let (run, _) = bench.profile("--rate 4000 ./kernels 0.2 sick_maths sick_call");
    for function in ["sick_maths", "sick_call"] {
        let findings = run.findings("call-in-loop");
        let finding = findings.iter().find(|own| own["function"] == function).unwrap();
        assert!(finding["instructions"].as_array().unwrap().len() == 1, "{finding}");
        assert!(
            function == "sick_call" || finding["gain_s"].as_f64().unwrap() > run.of(function, "wall_s"),
            "{finding}"
        );
    }
    assert_eq!(run.findings("call-in-loop").len(), 2);

    // Two functions of one library, each with its loop for 0.1 s of CPU time.
    let (run, _) = bench.profile("--rate 4000 ./kernels 0.1 sick_maths sick_rounding");
    let mut gains = run.findings("call-in-loop").into_iter().filter_map(|own| own["gain_s"].as_f64());
    assert!(gains.all(|gain_s| gain_s < 0.6 * run.number("wall_s")), "{:#}", run.0["findings"]);
}

#[test]
fn a_stride_is_seen_behind_whole_loads_and_shuffles() {
    let bench = Bench::new();
    for narrower in if cfg!(target_arch = "x86_64") { &["", "-mno-avx512f"][..] } else { &[""] } {
        bench.shell(&build("cc", &format!("-O3 -march=native {narrower}"), "kernels"));
        let (run, _) = bench.profile("--rate 4000 ./kernels 0.1 sick_every_eighth well_every_eighth fine_pairs");
        run.assert_kernel_pair("strided-access", "every_eighth");
        run.assert_says("strided-access", "fine_pairs", false);
    }
}

#[test]
fn rows_that_are_passed_again_and_again_are_not_blamed_on_memory() {
    let bench = Bench::new();
    bench.shell(&build("cc", "-O2", "kernels"));
    bench.profile("--rate 4000 --count ./kernels -200 fine_elimination");
    let run = with_memory_at_the_pace_of("fine_elimination", &bench, "run");
    assert_eq!(run.said_of("fine_elimination"), ["not-vectorized"]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn sums_of_integer_products_have_a_use_for_a_newer_cpu_and_a_hash_has_none() {
    let bench = Bench::new();
    bench.shell(&build("cc", "-O1", "kernels"));
    for (kernel, has_use) in [("quantised", is_x86_feature_detected!("avx2")), ("fine_hash", false)] {
        let (run, _) = bench.profile(&format!("--rate 4000 ./kernels 0.1 {kernel}"));
        assert_eq!(run.findings("compiler-flags").len(), usize::from(has_use), "{}", run.0["findings"]);
    }
}
