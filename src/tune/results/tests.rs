use super::*;

fn printed(text: &str) -> Results {
    [("the output".to_owned(), Content::Text(text.to_owned()))].into()
}

/// Four times as fast, with one thread for two.
const RUN: Run = Run { pace: Pace { wall_s: [1.3, 0.32], cpu_s: 1.3 }, threads: Some([2, 1]) };

fn needed(baseline: &[&str], candidate: &str) -> Option<Option<f64>> {
    let baseline = Baseline::of(&Vec::from_iter(baseline.iter().map(|text| printed(text))));
    baseline.difference(&printed(candidate), 1e-9, RUN).map(|found| found.needed_tolerance)
}

#[test]
fn numbers_must_agree_within_the_tolerance_and_all_else_exactly() {
    let baseline = ["energy=1.0000000000D+00, steps 12"; 2];
    assert_eq!(needed(&baseline, "energy=1.0000000001D+00,   steps 12"), None);
    assert!(
        needed(&baseline, "energy=1.001D+00, steps 12").flatten().is_some_and(|needed| (needed - 1e-3).abs() < 1e-5)
    );
    for wrong in
        ["energy=nan, steps 12", "energy=1.0D+00, steps 13", "energy=1.0D+00", "energy=1.0D+00, steps 12\nmore"]
    {
        assert_eq!(needed(&baseline, wrong), Some(None), "{wrong}");
    }
    assert_eq!(needed(&["18446744073709551614"; 2], "18446744073709551615"), Some(None));
}

#[test]
fn a_faster_run_may_print_other_times_even_where_the_baselines_agreed_by_chance() {
    let baseline =
        ["12:00:01 sum 0.123456789 5.31 (20 %)\ntook 1.2 s", "12:00:03 sum 0.123456789 5.47 (20 %)\ntook 1.2 s"];
    assert_eq!(needed(&baseline, "12:01:09 sum 0.123456789 1.02 (4 %)\ntook 0.3 s"), None);
    assert!(needed(&baseline, "12:01:09 sum 0.123457 1.02 (4 %)\ntook 0.3 s").is_some());
    assert_eq!(needed(&["Thu 02:07:41 sum 3"; 2], "Thu 02:08:05 sum 3"), None);
    assert!(needed(&["time 0.123456789"; 2], "time 0.123457").is_some());
}

#[test]
fn times_alone_are_nothing_to_compare() {
    let has = |runs: [&str; 2]| Baseline::of(&runs.map(printed)).has_anything_to_compare();
    assert_eq!(
        [has(["", ""]), has(["done in 1.2 s"; 2]), has(["0.51", "0.53"]), has(["sum 3.5"; 2])],
        [false, false, false, true]
    );
}

#[test]
fn a_figure_is_a_time_if_another_in_its_column_or_under_its_label_varies() {
    let text = |force: f64, share: f64, calls: u32| {
        format!("force 101 {force} {force}\nreduce {calls} 0.0000 {share}\nShare: {force}\nShare: {share}")
    };
    let (first, second) = (text(1.31, 0.01, 39), text(1.35, 0.01, 39));
    assert_eq!(needed(&[&first, &second], &text(0.4, 0.03, 39)), None);
    assert_eq!(needed(&[&first, &second], &text(0.4, 0.03, 38)), Some(None));
}

#[test]
fn a_short_result_beside_a_time_is_still_compared() {
    let baseline =
        ["Time step 5: residual 1.25e-5 time 0.31 s error 0.5", "Time step 5: residual 1.25e-5 time 0.33 s error 0.5"];
    assert_eq!(needed(&baseline, "Time step 5: residual 1.25e-5 time 0.1 s error 0.5"), None);
    assert!(needed(&baseline, "Time step 5: residual 1.26e-5 time 0.1 s error 0.5").is_some());
    assert!(needed(&baseline, "Time step 5: residual 1.25e-5 time 0.1 s error 0.6").is_some());
    assert!(needed(&["sum 1.25\ntime 0.31", "sum 1.25\ntime 0.33"], "sum 1.26\ntime 0.1").is_some());
}

#[test]
fn a_result_whose_last_digits_vary_is_held_to_that_much() {
    let baseline = ["sum 1.00000010", "sum 1.00000020"];
    assert_eq!(needed(&baseline, "sum 1.00000050"), None);
    assert!(needed(&baseline, "sum 1.00100000").is_some());
}

#[test]
fn a_program_may_print_the_number_of_threads_that_it_was_given() {
    assert_eq!(needed(&["Threads: 2"; 2], "Threads: 1"), None);
    assert_eq!(needed(&["Roots: 2"; 2], "Roots: 1"), Some(None));
}

#[test]
fn a_steady_number_is_a_time_only_if_it_follows_the_speed() {
    for (old, new) in [
        ("Duration: 1.3", "Duration: 0.3"),
        ("kernel 900 ms", "kernel 110 ms"),
        ("2.5 GB/s", "9.75 GB/s"),
        ("0.46 atoms/us", "1.80 atoms/us"),
        ("Time of setup=0", "Time of setup=1e-06"),
    ] {
        assert_eq!(needed(&[old; 2], new), None, "{new}");
    }
    for (old, new) in [
        ("Energy at final time: 1.234e+00", "Energy at final time: 1.233e+00"),
        ("Energy at final time: 1.2", "Energy at final time: -1.2"),
        ("error at this time: 0.12", "error at this time: 0.9"),
        ("wall temperature 30.5", "wall temperature 29.5"),
        ("velocity 12.5 m/s", "velocity 14.5 m/s"),
        ("took 1 iterations", "took 0 iterations"),
        ("rank0:12.34567890", "rank0:99.87654321"),
        ("residual 0.8", "residual 0.2"),
        ("residual=0", "residual=1e-06"),
        ("error at this time: 0", "error at this time: 0.1"),
    ] {
        assert!(needed(&[old; 2], new).is_some(), "{new}");
    }
}

#[test]
fn a_number_that_varies_must_stay_finite_and_no_other_file_may_appear() {
    assert_eq!(needed(&["mean 0.51", "mean 0.58"], "mean -nan"), Some(None));
    let mut with_log = printed("sum 3.5");
    with_log.insert("error.log".to_owned(), Content::Text(String::new()));
    let found = Baseline::of(&[printed("sum 3.5"), printed("sum 3.5")]).difference(&with_log, 1e-9, RUN);
    assert_eq!(found.unwrap().description, "it also wrote error.log");
}

#[test]
fn a_version_or_a_parameter_beside_an_output_that_is_left_out_is_nothing_to_compare() {
    let has = |errors: &str| {
        let mut runs = ["sum 1.0", "step\nsum 1.0"].map(printed);
        runs.iter_mut().for_each(|run| _ = run.insert("errors".to_owned(), Content::Text(errors.to_owned())));
        Baseline::of(&runs).has_anything_to_compare()
    };
    let texts = ["solver v2.1", "size 100000", "dt = 0.01", "dt = 1.250000e-02", "norm=0.251873"];
    assert_eq!(texts.map(has), [false, false, false, false, true]);
}

#[test]
fn a_number_with_commas_between_its_thousands_varies_as_a_whole() {
    let baseline = ["Lookups/s: 1,187,034\nLookups: 1,700,000", "Lookups/s: 1,187,911\nLookups: 1,700,000"];
    assert_eq!(needed(&baseline, "Lookups/s: 987,002\nLookups: 1,700,000"), None);
    assert_eq!(needed(&baseline, "Lookups/s: 1,187,034\nLookups: 1,700,001"), Some(None));
    assert_eq!(needed(&["1,187,034", "1,187,911"], "1,188,500"), Some(None));
}

#[test]
fn a_result_in_one_word_with_a_time_is_still_compared() {
    for form in ["energy=E(Ts)", "energy=E:time=T", "E/T", "<e>E</e><t>T</t>", "E@12:00:0T"] {
        let line = |energy: &str, time: &str| form.replace('E', energy).replace('T', time);
        let (first, second) = (line("12476826.4428", "1.31"), line("12476826.4428", "1.35"));
        assert_eq!(needed(&[&first, &second], &line("12476826.4428", "0.32")), None, "{form}");
        assert!(needed(&[&first, &second], &line("12476825.9806", "0.32")).flatten().is_some(), "{form}");
    }
    assert_eq!(needed(&["log_20261231-220501", "log_20261231-220503"], "log_20261231-221000"), None);
}
