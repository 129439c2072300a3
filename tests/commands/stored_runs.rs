//! A run that a release stored opens, whole, in every later one. Never record these again: add one for a new format.

use crate::support::{Bench, hottest_loop};

pub const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored");

#[test]
fn format_1_opens_with_its_samples_code_and_source_from_either_architecture() {
    let bench = Bench::new();
    for (architecture, instruction) in [("x86-64", "addps"), ("aarch64", "ld1w")] {
        let folder = format!("'{STORED}/1-{architecture}'");
        let run = bench.report(&folder);
        assert_eq!((&run.0["complete"], run.list("threads").len()), (&true.into(), 2));
        let stencil = hottest_loop(run.function("diffuse"));
        assert!(
            stencil["first_line"] == 14 && stencil["threads"] == 2 && stencil["vectorized_pct"] == 100.0,
            "{stencil}"
        );
        assert!(run.function("diffuse")["compilation_options"].as_str().unwrap().contains("-O3"));
        let page = bench.shell(&format!("\"$LOOPSCOPE\" report {folder} --format html")).stdout;
        assert!(page.contains(instruction) && page.contains("next[row][col] = 0.25f"));
        insta::assert_snapshot!(
            format!("format-1-{architecture}"),
            format!(
                "{} s, {} samples, {} in diffuse",
                run.0["wall_s"],
                run.0["samples"],
                run.function("diffuse")["samples"]
            )
        );
    }
}

#[test]
fn format_1_opens_with_its_counts_subnormals_and_peaks() {
    let run = Bench::new().report(&format!("'{STORED}/1-counted'"));
    // `wave 301 1000`: 299 rows of 299 cells in each step, with 5 FLOPs and 24 bytes for a cell.
    let inner = hottest_loop(run.function("step_velocity"));
    let figures = ["flops", "iterations", "entries", "loaded_bytes", "stored_bytes"].map(|key| inner[key].as_u64());
    let cells = 299 * 299 * 1000;
    assert_eq!(figures, [5 * cells, cells, 299 * 1000, 20 * cells, 4 * cells].map(Some));
    assert!(inner["partial"] == false && inner["subnormals"] == true, "{inner}");
    let peaks = &run.0["hosts"][0]["peaks"];
    insta::assert_snapshot!(
        "format-1-counted",
        format!(
            "{} GFLOP/s, {} % of a roof; {} GFLOP/s with {}",
            inner["gflops"], inner["roof_pct"], peaks["measured"][0]["double_gflops"], peaks["instructions"]
        )
    );
}

#[test]
fn format_1_opens_with_a_job_s_hosts_ranks_and_stacks() {
    let bench = Bench::new();
    let run = bench.report(&format!("'{STORED}/1-job'"));
    let ranks = run.0["job"]["ranks"].as_array().unwrap();
    assert_eq!(Vec::from_iter(ranks.iter().map(|own| &own["host"])), ["first", "second", "second"]);
    assert!(run.0["complete"] == true && run.function("work")["callers"][0]["function"] == "main");
    insta::assert_snapshot!(
        "format-1-job",
        format!(
            "{} s, {} samples, {} stacks, imbalance {}, offset {} s",
            run.0["wall_s"],
            run.0["samples"],
            run.0["stacks"],
            run.0["job"]["rank_imbalance"],
            run.0["hosts"][1]["clock_offset_s"]
        )
    );
}

#[test]
fn set_format_1_opens_with_its_variants_repeats_and_failure() {
    let bench = Bench::new();
    let set = bench.report(&format!("'{STORED}/set-1'"));
    assert_eq!((set.of_runs("name"), set.of_runs("threads")), ("team, 1 thread|team, 2 threads".into(), "1|2".into()));
    assert!(set.warns("broken failed: its build exited with status 1") && !set.warns("unfinished"));
    insta::assert_snapshot!("set-format-1", format!("{} s, {} repeats", set.of_runs("wall_s"), set.of_runs("repeats")));
}
