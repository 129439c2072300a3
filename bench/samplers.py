"""The ptrace sampler's cost. benchmark.py runs it as its section `ptrace`."""

import json
import re
import statistics
import subprocess
import time
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchmark import Bench, Words

HERE = Path(__file__).resolve().parent


def ptrace(bench: "Bench") -> None:
    run = bench.scratch / "run"
    traced: Words = [bench.loopscope, "run", "--sampler", "ptrace", "-o", run, "--replace", "--"]
    crowd = bench.build(HERE / "crowd.c")
    programs: dict[str, Words] = {
        "1 thread": [crowd, "1"],
        "barriers": [bench.build(HERE / "barriers.c")],
        "context switches": [bench.build(HERE / "switches.c")],
        "16 threads": [crowd, "16"],
        "256 threads": [crowd, "256"],
    }
    for name, program in programs.items():
        results = bench.interleaved(program, traced + program)
        bare, ours = (statistics.median(run.own_seconds() for run in runs) for runs in results)
        report = json.loads(subprocess.check_output([bench.loopscope, "report", run, "--format", "json"]))
        rate = report["samples"] / report["cpu_s"]
        print(f"ptrace overhead on {name}: {ours / bare - 1:+.1%}, at {rate:.0f} samples a CPU second")

    with subprocess.Popen([*traced, crowd, "16", "20"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        early, late = resident_mb(job.pid, after_s=2), resident_mb(job.pid, after_s=15)
        job.terminate()
    print(f"ptrace recorder's memory: {early:.1f} MB after 2 s, {late:.1f} MB after 17 s")


def resident_mb(pid: int, after_s: float) -> float:
    time.sleep(after_s)
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024
