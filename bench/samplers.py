"""The ptrace sampler's cost."""

import json
import statistics

from harness import ROOT, Bench, Words, measure


def ptrace(bench: Bench) -> None:
    crowd = bench.build(ROOT / "bench/crowd.c")
    programs: dict[str, Words] = {
        "1 thread": [crowd, "1"],
        "2 threads": [crowd, "2"],
        "16 threads": [crowd, "16"],
        "256 threads": [crowd, "256"],
        "barriers": [bench.build(ROOT / "bench/barriers.c")],
        "context switches": [bench.build(ROOT / "bench/switches.c")],
    }
    for name, program in programs.items():
        results = bench.interleaved(program, bench.ours("--sampler", "ptrace") + program)
        bare, ours = (statistics.median(run.own_seconds() for run in runs) for runs in results)
        report = json.loads(measure([bench.loopscope, "report", bench.scratch / "run", "--format", "json"]).output)
        rate = report["samples"] / report["cpu_s"]
        print(f"ptrace overhead on {name}: {ours / bare - 1:+.1%}, at {rate:.0f} samples a CPU second")
