//! The change that a finding proposes must fit the loop, its language and its flags.

use crate::loop_advice::build;
use crate::pairs::COMPILERS;
use crate::support::{Bench, hottest_loop};

#[test]
fn advice_fits_what_the_source_and_the_flags_have_already() {
    let bench = Bench::new();
    bench.shell(&build("cc", "-O2", "kernels"));
    let (run, _) = bench.profile("--rate 4000 ./kernels 0.1 sick_sum sick_ignored_simd sick_rounding fine_records");
    assert!(run.change("dependency-chain", "sick_sum").contains("put `#pragma omp simd reduction(+:…)`"));
    assert!(run.change("dependency-chain", "sick_ignored_simd").contains("-fopenmp-simd, without which"));
    assert_eq!(run.change("call-in-loop", "sick_rounding").contains("-ffast-math"), cfg!(target_arch = "x86_64"));
    run.assert_says("not-vectorized", "fine_records", false);
}

#[test]
#[ignore = "needs clang"]
fn the_flag_that_is_advised_takes_the_division_out_of_the_loop() {
    let bench = Bench::new();
    for compiler in COMPILERS {
        bench.shell(&build(compiler, "-O3", "kernels"));
        let (run, _) = bench.profile("--rate 4000 ./kernels 0.1 sick_divide");
        let mut words = run.findings("expensive-math")[0]["change"].as_str().unwrap().split([' ', '.']);
        let flag = words.find(|word| word.starts_with("-f")).unwrap();
        bench.shell(&build(compiler, &format!("-O3 {flag}"), "kernels"));
        bench.profile("--rate 4000 ./kernels 0.1 sick_divide").0.assert_says("expensive-math", "sick_divide", false);
    }
}

#[test]
#[ignore = "needs gfortran"]
fn fortran_and_rust_get_their_own_words() {
    let bench = Bench::new();
    let fortran = "real(8) :: a(400, 400) = 0; integer :: r, i, j, n\nn = 400 + command_argument_count()
                   do r = 1, 500\ndo i = 1, n\ndo j = 1, n\na(i, j) = a(i, j) + r\nend do\nend do\nend do\nprint *, a(n, n)\nend";
    let rust = "fn main() { let x = vec![1f64; 2000];
                for _ in 0..50000 { std::hint::black_box(std::hint::black_box(&x).iter().sum::<f64>()); } }";
    // With so small an angle `cos` returns at once, which leaves the loop samples of its own.
    let calls = "fn main() { let mut x = vec![1f64; 2000];
                 for _ in 0..20000 { std::hint::black_box(&mut x).iter_mut().for_each(|x| *x = (*x * 1e-9).cos()); } }";
    let checks = "fn main() { let a = vec![vec![1f64; 200]; 200]; let mut b = a.clone();
                  for _ in 0..2000 { let (a, n) = std::hint::black_box((&a, 198)); let b = std::hint::black_box(&mut b);
                  for i in 1..=n { for j in 1..=n { b[i][j] = a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]; } } } }";
    let whole = "real(8) :: a(2000) = 1, s = 0\ndo i = 1, 50000\na(1) = i\ns = s + sum(a)\nend do\nprint *, s\nend";
    std::fs::write(bench.path("checks.rs"), checks).unwrap();
    std::fs::write(bench.path("whole.f90"), whole).unwrap();
    std::fs::write(bench.path("calls.rs"), calls).unwrap();
    std::fs::write(bench.path("columns.f90"), fortran).unwrap();
    std::fs::write(bench.path("sum.rs"), rust).unwrap();
    bench.shell("gfortran -g -O2 columns.f90 -o columns; rustc -g -O sum.rs; rustc -g -O calls.rs");
    bench.shell("gfortran -g -O2 whole.f90 -o whole; rustc -g -O checks.rs");
    for (program, rule, words) in [
        ("./columns", "strided-access", "first index"),
        ("./whole", "dependency-chain", "write it as a `do` loop"),
        ("./checks", "not-vectorized", "as slices"),
        ("./sum", "dependency-chain", "chunks_exact"),
        ("./calls", "call-in-loop", "vector maths library"),
    ] {
        let (run, _) = bench.profile(&format!("--rate 4000 {program}"));
        let change = run.findings(rule).first().and_then(|finding| finding["change"].as_str());
        assert!(change.is_some_and(|change| change.contains(words)), "{program}: {}", run.0);
    }
}

#[test]
fn a_recurrence_is_taken_neither_for_a_sum_nor_for_independent_work() {
    let bench = Bench::new();
    bench.shell(&build("cc", "-O2 -DREAL=double", "kernels"));
    let kernels = ["sick_alternating", "sick_compensated", "sick_two_back", "sick_tridiagonal"];
    let (run, _) = bench.profile(&format!("--rate 4000 ./kernels 0.1 {}", kernels.join(" ")));
    for kernel in kernels {
        assert_eq!(hottest_loop(run.function(kernel))["analysis"]["chains"][0]["kind"], "recurrence", "{kernel}");
        assert_eq!(run.said_of(kernel), ["dependency-chain"], "{kernel}");
        assert!(!run.change("dependency-chain", kernel).contains("reduction"), "{kernel}");
    }
}

#[test]
#[ignore = "needs clang"]
fn retries_roots_and_helpers_each_get_their_own_change() {
    let bench = Bench::new();
    for compiler in COMPILERS {
        bench.shell(&build(compiler, "-O2", "kernels"));
        let (run, _) = bench.profile("--rate 4000 --count ./kernels -10000 sick_retries sick_root sick_remainder");
        assert_eq!(run.said_of("sick_retries"), ["atomic-updates"], "{compiler}");
        assert!(run.change("not-vectorized", "sick_root").contains("-fno-math-errno"), "{}", run.0["findings"]);
        assert!(compiler != "gcc" || run.change("expensive-math", "sick_root").contains("root before the loop"));
        assert!(run.change("call-in-loop", "sick_remainder").contains("floor(x / y)"), "{}", run.0["findings"]);
    }
}
