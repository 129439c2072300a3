#!/usr/bin/env python3
"""Measures loopscope side by side with its peers. Run it on a machine that does nothing else.

Needs Debian's linux-perf, llvm-19, clang-19, chromium and libopenblas0-pthread.
docs/performance.md has the results.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from cures import cures, findings
from growth import large_loops, libraries
from harness import ENVIRONMENT, PROGRAMS, ROOT, Bench, Measurement, Words, fastest, measure
from samplers import many_cpus, ptrace
from size import large_job, recorder


def overhead(bench: Bench) -> None:
    programs: dict[str, Words] = {
        "arithmetic": [bench.build(PROGRAMS / "shares.c"), "40"],
        "barriers": [bench.build(ROOT / "bench/barriers.c")],
        "context switches on one CPU": [bench.build(ROOT / "bench/switches.c")],
        # With that variable the OpenMP runtime binds the first thread, which leaves no other CPU to choose.
        "context switches on two CPUs": ["env", "-u", "OMP_PROC_BIND", bench.scratch / "switches", "apart"],
    }
    for name, program in programs.items():
        peers = bench.perf_record(), bench.perf_record("--switch-events")
        results = bench.interleaved(program, *(prefix + program for prefix in (bench.ours(), *peers)))
        bare, ours, perf, switches = (statistics.median(run.own_seconds() for run in runs) for runs in results)
        print(f"overhead on {name}: {ours / bare - 1:+.1%}; perf record {perf / bare - 1:+.1%}, "
              f"with --switch-events {switches / bare - 1:+.1%}")


def delay(bench: Bench) -> None:
    program: Words = [bench.build(PROGRAMS / "shares.c"), "20"]
    commands = program, bench.ours() + program, bench.perf_record() + program, bench.perf_report("sym,srcline")
    bare, ours, record, report = map(fastest, bench.interleaved(*commands))
    print(f"delay to a report: {ours - bare:.3f} s; perf record and report {record + report - bare:.3f} s")


def library(bench: Bench) -> None:
    path = next(Path("/usr/lib").glob("*/openblas-pthread/libopenblas.so.0"))
    ours = min(measure([bench.loopscope, "loops", path, "--format", "json"], False).seconds for _ in range(3))
    peer = measure(["llvm-objdump-19", "-d", path], False).seconds
    print(f"all loops of OpenBLAS: {ours:.2f} s; llvm-objdump -d {peer:.2f} s")


def large_program(bench: Bench) -> None:
    source = bench.scratch / "large.cpp"
    uses = (f'bool f{n}(std::basic_string<{c}> s) {{ return std::regex_match(s, std::basic_regex<{c}>(s)); }}'
            for n, c in enumerate(["char", "wchar_t"]))
    source.write_text("#include <bits/stdc++.h>\n" + "\n".join(uses))
    program: Words = ["clang++-19", "-g", "-O3", "-c", source, "-o", os.devnull]
    analyses = [analysis(bench, program) for _ in range(2)]
    measure(bench.perf_record() + program)
    peer = measure(bench.perf_report("sym"))
    print(f"analysis of clang: {fastest(analyses):.2f} s, {analyses[0].peak_mb:.0f} MB; "
          f"perf report, functions only, {peer.seconds:.2f} s, {peer.peak_mb:.0f} MB")


def analysis(bench: Bench, program: Words) -> Measurement:
    """From the program's end to loopscope's, with loopscope's own memory: `wait4` would give the program's."""
    words = bench.ours() + ["sh", "-c", '"$@" && echo', "sh"] + program
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        if not (process.stdout and process.stdout.readline()):
            raise SystemExit(f"failed: {program[0]}")
        start, peak_kb = time.perf_counter(), 0
        while found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peak_kb = int(found[1])
            time.sleep(0.01)
        process.wait()
        return Measurement(time.perf_counter() - start, peak_kb / 1024, "")


def counting(bench: Bench) -> None:
    builds = {
        "wave.c": "cc -O3 -march=native",
        "clusters.cpp": "c++ -O3 -march=native -fopenmp",
        "tangle.cpp": "c++ -O2 -pthread",
    }
    program = bench.scratch / "program"
    for name, compiler in builds.items():
        measure([*compiler.split(), "-g", PROGRAMS / name, "-o", program, "-lm"])
        runs = [stages([*bench.ours("--count"), program]) for _ in range(bench.rounds)]
        ratios = sorted(run["count"] / run["record"] for run in runs)
        print(f"the counting run of {name}: {statistics.median(ratios):.2f} times the {runs[0]['record']:.1f} s "
              f"of the timed run, from {ratios[0]:.2f} to {ratios[-1]:.2f}")


def stages(words: Words) -> dict[str, float]:
    """The seconds that loopscope logs for each."""
    variables = ENVIRONMENT | {"LOOPSCOPE_LOG": "debug"}
    done = subprocess.run(words, env=variables, capture_output=True, text=True, check=True)
    return {name: float(seconds) for name, seconds in re.findall(r"\]: (.+): (\S+) s$", done.stderr, re.M)}


def first_build(bench: Bench) -> None:
    places: Words = ["--manifest-path", ROOT / "Cargo.toml", "--target-dir", bench.scratch]
    built = measure(["cargo", "build", "--release", *places])
    size = (bench.scratch / "release/loopscope").stat().st_size
    print(f"a release build from nothing: {built.seconds:.0f} s, for a binary of {size / 1e6:.1f} MB")


def comparison(bench: Bench) -> None:
    source = bench.scratch / "many.c"
    functions = (f"__attribute__((noinline)) void f{n}(int n) {{\n  for (int i = 0; i < n; i++)\n"
                 f"    sink = sink * 0.5 + {n};\n}}\n" for n in range(5000))
    calls = "".join(f"  f{n}(80000);\n" for n in range(5000))
    source.write_text(f"volatile double sink;\n{''.join(functions)}int main(void) {{\n{calls}}}\n")
    program = bench.build(source)
    runs = [bench.scratch / f"run{number}" for number in range(9)]
    profiles = [bench.scratch / f"perf{number}" for number in range(9)]
    measure([bench.loopscope, "run", "--rate", "8000", "-o", runs[0], "--", program])
    measure(["perf", "record", "-F", "8000", "-e", "task-clock", "-o", profiles[0], "--", program])
    for run, profile in zip(runs[1:], profiles[1:], strict=True):
        shutil.copytree(runs[0], run)
        shutil.copy(profiles[0], profile)
    sampled = len(bench.report(runs[0].name)["functions"])
    ours = {form: min(measure([bench.loopscope, "compare", *runs, "--format", form], False).seconds for _ in range(3))
            for form in ("text", "json", "html")}
    peer = measure(["perf", "diff", *profiles], False).seconds
    times = ", ".join(f"{seconds:.2f} s as {form}" for form, seconds in ours.items())
    print(f"comparing 9 runs of {sampled} functions: {times}; perf diff, functions only, {peer:.2f} s")


SECTIONS: dict[str, Callable[[Bench], None]] = {
    section.__name__: section
    for section in (overhead, many_cpus, ptrace, delay, library, large_program, large_loops, libraries, comparison,
                    counting, recorder, large_job, cures, findings, first_build)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=ROOT / "target/release/loopscope")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; all by default")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}")
    if not shutil.which(options.bin):
        parser.error(f"{options.bin} is not built: cargo build --release")
    for name in options.sections or SECTIONS:
        with tempfile.TemporaryDirectory() as scratch:
            SECTIONS[name](Bench(options.bin.resolve(), Path(scratch), options.rounds))


if __name__ == "__main__":
    main()
