//! `LOOPSCOPE_LOG`.

use crate::support::Bench;

/// The names of the stages that were logged, each of which must have its time.
fn stages(stderr: &str) -> Vec<&str> {
    let lines = stderr.lines().filter_map(|line| line.strip_prefix("loopscope[")?.split_once("]: "));
    let timed = lines.filter_map(|(_, text)| text.strip_suffix(" s")?.rsplit_once(": "));
    timed.filter(|(_, seconds)| seconds.parse::<f64>().is_ok()).map(|(name, _)| name).collect()
}

#[test]
fn the_debug_log_times_each_stage_and_holds_no_secret() {
    let done = Bench::new()
        .shell("API_TOKEN=hunter2 LOOPSCOPE_LOG=debug \"$LOOPSCOPE\" run -o run -- true --password=hunter2");
    let logged = stages(&done.stderr);
    for stage in ["start the sampler", "record", "read the sampled code", "compute the profile", "render the page"] {
        assert!(logged.contains(&stage), "no {stage:?} in {}", done.stderr);
    }
    assert!(!done.stderr.contains("hunter2") && done.stdout.is_empty(), "{done:?}");
}

#[test]
fn nothing_is_logged_unless_it_is_asked_for() {
    let done = Bench::new().shell("unset LOOPSCOPE_LOG; RUST_LOG=debug \"$LOOPSCOPE\" run -o run -- true");
    assert!(!done.stderr.contains("loopscope["), "{}", done.stderr);
}
