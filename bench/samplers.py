"""The samplers' cost: that of ptrace, and that of perf events on a large node."""

import re
import statistics
import subprocess

from harness import ROOT, Bench, Words


def ptrace(bench: Bench) -> None:
    crowd = bench.build(ROOT / "bench/crowd.c")
    programs: dict[str, Words] = {
        "1 thread": [crowd, "1"],
        "2 threads": [crowd, "2"],
        "16 threads": [crowd, "16"],
        "256 threads": [crowd, "256", "4"],
        "barriers": [bench.build(ROOT / "bench/barriers.c")],
        "context switches": [bench.build(ROOT / "bench/switches.c")],
    }
    for name, program in programs.items():
        results = bench.interleaved(program, bench.ours("--sampler", "ptrace") + program)
        bare, ours = (statistics.median(run.own_seconds() for run in runs) for runs in results)
        report = bench.report()
        rate = report["samples"] / report["cpu_s"]
        print(f"ptrace overhead on {name}: {ours / bare - 1:+.1%}, at {rate:.0f} samples a CPU second")

    starts = bench.interleaved([crowd, "256", "0"], [*bench.ours("--sampler", "ptrace"), crowd, "256", "0"])
    bare, ours = (min(float(re.findall(r"start (\S+)", run.output)[0]) for run in runs) for runs in starts)
    print(f"ptrace adds {(ours - bare) / 256 * 1e3:.2f} ms to a thread's start")


def many_cpus(bench: Bench) -> None:
    mock = bench.scratch / "many_cpus.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", ROOT / "bench/many_cpus.c", "-o", mock], check=True)
    few: Words = ["env", f"LD_PRELOAD={mock}"]
    many: Words = [*few, "ALL_CPUS=1"]
    prefixes: dict[str, Words] = {
        "bare": [],
        "on this node": bench.ours(),
        "with this node's CPUs of 256": few + bench.ours(),
        "with all 256": many + bench.ours(),
        "perf record with all 256": many + bench.perf_record(),
        "with --switch-events": many + bench.perf_record("--switch-events"),
    }
    for name, source in {"a context switch": "switches.c", "a thread's start and end": "starts.c"}.items():
        program: Words = ["taskset", "-c", "0", bench.build(ROOT / "bench" / source)]
        results = bench.interleaved(*(prefix + program for prefix in prefixes.values()))
        times = (statistics.median(run.own_seconds() for run in runs) for runs in results)
        figures = (f"{how} {seconds * 1e6:.1f} µs" for how, seconds in zip(prefixes, times, strict=True))
        print(f"{name}: {'; '.join(figures)}")
