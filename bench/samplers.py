"""The ptrace sampler's cost."""

import re
import statistics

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
