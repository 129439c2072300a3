//! What is said of a loop's instructions, and the bound that `llvm-mca` gives.

use serde_json::Value;

use crate::stored_runs::STORED;
use crate::support::{Bench, PROGRAMS, Run, hottest_loop};

/// In the words of the assembly files' comments.
fn summary(analysis: &Value) -> String {
    let word = |value: &Value| match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.clone(),
        number => number.as_f64().unwrap().to_string(),
    };
    let mut text = word(&analysis["role"]);
    let names = [("lanes", "lanes"), ("unroll", "unroll"), ("width", "vector_length_pct"), ("fma", "fma_pct")];
    for (name, key) in names.into_iter().chain([("paths", "paths")]) {
        text += &format!(" {name} {}", word(&analysis[key]));
    }
    for (list, kind, size) in [("streams", "stride", "step_bytes"), ("chains", "kind", "cycles")] {
        let item = |own: &Value| format!(" {}:{}", word(&own[kind]), word(&own[size]));
        let mut items: Vec<String> = analysis[list].as_array().unwrap().iter().map(item).collect();
        items.sort();
        if !items.is_empty() {
            text += &format!(" {list}{}", items.iter().map(|own| own.trim_end_matches(":-")).collect::<String>());
        }
    }
    let mix = |key: &str| analysis["mix"][key].as_f64().unwrap();
    let counts = [
        ("spills", mix("spill_loads") + mix("spill_stores")),
        ("divisions", mix("divisions")),
        ("calls", mix("calls")),
    ];
    counts.into_iter().filter(|own| own.1 > 0.0).fold(text, |text, (name, count)| format!("{text} {name} {count}"))
}

fn assert_anatomy(compiler: &str, arch: &str) -> Bench {
    let (bench, source) = (Bench::new(), format!("{PROGRAMS}/binaries/anatomy-{arch}.s"));
    let done = bench
        .shell(&format!("{compiler} -shared -nostdlib '{source}' -o loops; \"$LOOPSCOPE\" loops loops --format json"));
    let binary = Run(serde_json::from_str(&done.stdout).unwrap());
    let loops = binary.list("functions").iter().flat_map(|function| function["loops"].as_array().unwrap());
    let text = std::fs::read_to_string(source).unwrap();
    let expected = text.lines().filter_map(|line| line.trim_start_matches(['#', '/']).strip_prefix(" is "));
    let said = Vec::from_iter(loops.map(|found| summary(&found["analysis"])));
    assert_eq!(said.join("\n"), Vec::from_iter(expected).join("\n"), "\n{}", said.join("\n"));
    bench
}

#[test]
#[cfg(target_arch = "x86_64")]
fn loops_from_sse_to_avx512_are_taken_apart_in_every_format() {
    let bench = assert_anatomy("cc", "x86_64");
    let text = bench.shell("COLUMNS=160 \"$LOOPSCOPE\" loops loops").stdout;
    assert!(text.contains("remainder") && text.contains("pointer chase, 1 indirect stream, 2 spills"), "{text}");
    let csv = bench.shell("\"$LOOPSCOPE\" loops loops --function dot --format csv | cut -d, -f14-19").stdout;
    assert_eq!(csv, "role,lanes,unroll,vector_bits,vector_length_pct,fma_pct\n,,,,,\nmain,16,1,512,100,100\n");
}

#[test]
#[ignore = "needs a cross compiler"]
fn loops_of_neon_and_sve_are_taken_apart() {
    assert_anatomy("aarch64-linux-gnu-gcc", "aarch64");
}

/// A stored run's report, with `script` as the only llvm-mca on the path.
fn report_with(script: &str, stored: &str, format: &str) -> String {
    let bench = Bench::new();
    std::fs::write(
        bench.path("llvm-mca-99"),
        format!("#!/bin/sh\nPATH='{}'\n{script}\n", std::env::var("PATH").unwrap()),
    )
    .unwrap();
    let done = bench.shell(&format!(
        "chmod +x llvm-mca-99; unset LOOPSCOPE_MCA; PATH=$PWD \"$LOOPSCOPE\" report '{STORED}/{stored}' --format {format}"
    ));
    done.stdout
}

/// Of its hottest loop.
fn analysis_with(script: &str, stored: &str) -> Value {
    let run = Run(serde_json::from_str(&report_with(script, stored, "json")).unwrap());
    let function = run.list("functions").iter().find(|function| function["loops"] != serde_json::json!([]));
    hottest_loop(function.unwrap())["analysis"].clone()
}

#[test]
fn an_llvm_mca_that_hangs_crashes_or_babbles_costs_only_the_bound() {
    for (script, cause) in [
        ("exec sleep 600", "took more than 5 s"),
        ("kill -SEGV $$", "SIGSEGV"),
        ("echo libLLVM.so is gone >&2; exit 127", "said: libLLVM.so is gone"),
        ("printf '[0] Code Region - 0\\n\\nIterations: 0\\n\\377'", "no result"),
    ] {
        let text = report_with(script, "1-x86-64", "text").split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(text.contains(cause) && text.contains("An iteration") && !text.contains("Core's bound"), "{text}");
    }
}

#[test]
#[ignore = "needs llvm-mca 19"]
fn llvm_mca_bounds_loops_of_both_instruction_sets_even_if_it_lacks_an_option_and_a_model() {
    let old = "case $* in *--skip*) echo 'Unknown command line argument' >&2; exit 1;; esac
               [ -e asked ] || { touch asked; echo 'is not a recognized processor' >&2; exit 1; }";
    for stored in ["1-x86-64", "1-aarch64"] {
        let [new, old] = ["", old].map(|first| analysis_with(&format!("{first}\nexec llvm-mca-19 \"$@\""), stored));
        assert!(old["bound"]["stand_in"] == true && old["bound"]["cpu"] != new["bound"]["cpu"], "{old}\n{new}");
        for analysis in [new, old] {
            // No core of these does more than eight instructions in a cycle.
            let (cycles, length) =
                (analysis["bound"]["cycles"].as_f64().unwrap(), analysis["mix"]["instructions"].as_f64().unwrap());
            assert!((length / 8.0..8.0 * length).contains(&cycles), "{analysis}");
        }
    }
}

#[test]
fn the_only_way_past_a_call_without_samples_runs_in_each_iteration() {
    let run = Bench::new().report(&format!("'{STORED}/1-x86-64'"));
    let mix = &hottest_loop(run.function("energy"))["analysis"]["mix"];
    assert!(mix["divisions"] == 1.0 && mix["calls"] == 0.0, "{mix}");
}
