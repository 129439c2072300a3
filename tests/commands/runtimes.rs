//! OpenMP runtimes, other languages and interpreters.

use crate::support::{Bench, Run, assert_at, hottest_loop};

#[test]
#[ignore = "needs g++, clang-19 and libomp"]
fn spinning_is_openmps_time_under_either_runtime() {
    let bench = Bench::new();
    for compiler in ["g++", "g++ -static", "clang++-19"] {
        bench.shell(&format!("{compiler} -g -O2 -fopenmp $PROGRAMS/clusters.cpp -o clusters"));
        bench.shell(
            "OMP_NUM_THREADS=2 OMP_WAIT_POLICY=active \"$LOOPSCOPE\" run -o run --replace -- ./clusters 400000 32 10",
        );
        let run = bench.report("run");
        assert_at(hottest_loop(run.function("update")), "clusters.cpp", "update");
        assert_at(hottest_loop(run.function("assign")), "clusters.cpp", "assign");
        assert_eq!((run.number("workers"), run.of("update", "threads"), run.of("assign", "threads")), (2.0, 1.0, 2.0));
        let mut in_runtime =
            run.list("functions").iter().filter(|f| f["module"].as_str().is_some_and(|m| m.contains("omp.so")));
        assert!(in_runtime.all(|function| function["categories"]["OMP"] == 100.0), "{compiler}");
        assert!(run.0["categories"]["OMP"].as_f64().unwrap() > 0.0, "{compiler}: {}", run.0["categories"]);
        let guessed =
            |function: &serde_json::Value| function["name"].as_str().unwrap().starts_with("omp_get_num_procs");
        assert!(!run.list("functions").iter().any(guessed));
    }
}

#[test]
#[ignore = "needs gfortran and Open MPI"]
fn the_ranks_of_a_fortran_mpi_job_on_one_node_are_profiled() {
    let bench = Bench::new();
    bench.shell(
        "sed 's/sweeps = 1500/sweeps = 100/' $PROGRAMS/heat.f90 >heat.f90; mpif90 -g -O2 -fno-inline heat.f90 -o heat",
    );
    let (run, _) = bench.profile("-- mpirun --allow-run-as-root --oversubscribe -n 2 ./heat");
    let relax = run.function("heat::relax");
    assert_at(hottest_loop(relax), "heat.f90", "relax");
    assert!(relax["threads"] == 2 && run.0["categories"]["MPI"].as_f64().unwrap() > 0.0);
}

#[test]
#[ignore = "needs python3"]
fn a_library_that_python_calls_has_its_own_time() {
    let bench = Bench::new();
    bench.shell("cc -g -O2 -shared -fPIC -DPLUGIN=kernel $PROGRAMS/processes.c -o libkernel.so");
    let (run, _) =
        bench.profile("-- python3 -c 'import ctypes as c; c.CDLL(\"./libkernel.so\").plugin(c.c_double(0.3))'");
    assert_eq!(run.function("kernel")["module"], "libkernel.so");
    assert_at(hottest_loop(run.function("kernel")), "processes.c", "spin");
}

#[test]
fn a_statically_linked_c_library_is_not_the_users_code() {
    let bench = Bench::new();
    let source = "#include <stdlib.h>\nint v[1 << 20];\nint order(const void *a, const void *b) { return *(int *)a - *(int *)b; }\n\
        int main(void) { for (int i = 0; i < 1 << 20; i++) v[i] = rand(); qsort(v, 1 << 20, sizeof *v, order); }";
    std::fs::write(bench.path("sort.c"), source).unwrap();
    bench.shell("cc -O2 -static sort.c -o sort");
    let (run, _) = bench.profile("-- ./sort");
    let users = users_functions(&run);
    assert!(
        users.contains(&"order") && users.iter().all(|name| ["order", "main", "_start"].contains(name)),
        "{users:?}"
    );
    assert!(run.0["categories"]["System"].as_f64().unwrap() > 20.0);
    assert!(!bench.shell("$LOOPSCOPE loops sort").stdout.contains("decoder"));
}

#[test]
#[ignore = "needs gfortran"]
fn a_statically_linked_fortran_library_is_not_the_users_code() {
    let bench = Bench::new();
    let source = "program digits\ncharacter(30) text\nx = 0\ndo i = 1, 200000\nwrite (text, '(f20.6)') x\n\
        do j = 1, 200\nx = 0.5 * x + j\nend do\nend do\nprint *, text\nend";
    std::fs::write(bench.path("digits.f90"), source).unwrap();
    for linked in ["-static", "-static-libgfortran"] {
        bench.shell(&format!("gfortran -O2 {linked} digits.f90 -o digits"));
        let (run, _) = bench.profile("-- ./digits");
        let users = users_functions(&run);
        assert!(users.len() <= 2 && users.iter().any(|name| name.to_lowercase().contains("main")), "{users:?}");
    }
}

fn users_functions(run: &Run) -> Vec<&str> {
    let users = run.list("functions").iter().filter(|function| function["categories"]["Exe"].as_f64() > Some(0.0));
    users.map(|function| function["name"].as_str().unwrap()).filter(|name| !name.contains("plt")).collect()
}
