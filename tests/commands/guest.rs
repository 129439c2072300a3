//! The AArch64 build, on an AArch64 kernel under emulation. Times there mean nothing, so only structure is checked.

use crate::support::{Bench, assert_at, hottest_loop};

#[test]
#[ignore = "needs QEMU, a cross compiler, and the AArch64 build of loopscope in LOOPSCOPE_AARCH64"]
fn an_ordinary_user_profiles_openmp_with_sve_and_this_build_opens_the_run() {
    let bench = Bench::new();
    bench.shell(
        "mkdir job; aarch64-linux-gnu-strip -o job/loopscope \"$LOOPSCOPE_AARCH64\"
         cp $PROGRAMS/bandwidth.c $PROGRAMS/truth.h job; cd job
         aarch64-linux-gnu-gcc -g -O3 -march=armv8.2-a+sve -fopenmp bandwidth.c -o bandwidth",
    );
    let host_folder = bench.path("job").canonicalize().unwrap();
    let in_guest = format!(
        "mkdir /etc; echo user:x:1000:1000::/tmp:/bin/sh >/etc/passwd; chmod 777 / . out; chmod -R a+rX /bin /lib .
         su user -c './loopscope run -o out/refused -- true'
         echo 2 >/proc/sys/kernel/perf_event_paranoid
         su user -c 'OMP_NUM_THREADS=2 ./loopscope run -o out/run --source-map {}=/job -- ./bandwidth 200003 40' &&
         ./loopscope report out/run --format csv -o out/there.csv",
        host_folder.display()
    );
    std::fs::write(bench.path("job/script"), in_guest).unwrap();
    let done = bench.shell("$PROGRAMS/../tools/arm64-vm job 'sh script'; rm job/bandwidth job/bandwidth.c");
    assert!(done.stdout.contains("perf_event_paranoid is 3"), "{}", done.stdout);

    let run = bench.report("job/out/run");
    let host = &run.0["hosts"][0];
    assert!(host["architecture"] == "aarch64" && host["sve_bits"].is_u64() && run.0["complete"] == true, "{host}");
    let regions =
        run.list("functions").iter().filter(|function| function["name"].as_str().unwrap().starts_with("main [omp"));
    let triad = regions.map(hottest_loop).max_by_key(|found| found["first_line"].as_u64()).unwrap();
    assert_at(triad, "bandwidth.c", "triad");
    assert!(triad["threads"] == 2 && triad["vectorized_pct"] == 100.0, "{triad}");

    let page = bench.shell("\"$LOOPSCOPE\" report job/out/run --format html").stdout;
    assert!(page.contains("ld1d") && page.contains("a[i] = b[i] + k * c[i]"));
    let places = |csv: &str| bench.shell(&format!("{csv} | cut -d, -f1-10")).stdout;
    assert_eq!(places("\"$LOOPSCOPE\" report job/out/run --format csv"), places("cat job/out/there.csv"));
}
