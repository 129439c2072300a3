"""What long runs and large jobs cost: the recorder's memory, the bytes stored, and the time to a report."""

import os
import re
import subprocess
import time
from pathlib import Path

from harness import PROGRAMS, ROOT, Bench, fastest, measure

# Nodes, threads on each, and seconds: a thread gives 1,000 samples a second.
JOBS = {"all": "32,128,24.5", "a tenth of the time": "32,128,2.45", "a tenth of the threads": "4,102,24.6"}


def recorder(bench: Bench) -> None:
    program = bench.build(PROGRAMS / "shares.c")
    ways = {"by default": [], "without stacks": ["--stack-rate", "0"], "by ptrace": ["--sampler", "ptrace"]}
    for name, flags in ways.items():
        words = [*bench.ours("--rate", "10000", *flags), program, "1000000"]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            sizes = []
            for _ in range(4):
                time.sleep(4)
                sizes += re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            process.terminate()
        run = bench.scratch / "run"
        samples = bench.report()["samples"]
        print(f"recorder {name}, every 4 s: {', '.join(f'{int(kb) / 1024:.1f}' for kb in sizes)} MB; "
              f"{(run / 'hosts/0/events.bin').stat().st_size / samples:.1f} bytes for each of {samples} samples")
    measure([*bench.perf_record(), program, "100"])
    samples = len(measure(["perf", "script", "-i", bench.scratch / "perf.data", "-F", "ip"]).output.splitlines())
    print(f"perf record: {(bench.scratch / 'perf.data').stat().st_size / samples:.0f} bytes for each sample")


def shown(bench: Bench, address: str) -> float:
    """The seconds from Chromium's start to a picture of the page."""
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking",
             "--disable-component-update", "--window-size=1400,900", *["--no-sandbox"] * (os.geteuid() == 0),
             f"--user-data-dir={bench.scratch / 'browser'}", f"--screenshot={bench.scratch / 'page.png'}"]
    return fastest([measure(["chromium", *flags, address]) for _ in range(3)])


def large_job(bench: Bench) -> None:
    for number, (name, size) in enumerate(JOBS.items()):
        run, page = bench.scratch / f"job{number}", bench.scratch / "page.html"
        write = ["cargo", "test", "--bin", "loopscope", "write_a_synthetic_job"]
        environment = {**os.environ, "LOOPSCOPE_JOB": size, "LOOPSCOPE_SYNTHETIC": str(run)}
        subprocess.run(write, cwd=ROOT, env=environment, check=True, capture_output=True)
        report = measure([bench.loopscope, "report", run, "-o", page])
        headline = measure([bench.loopscope, "report", run]).output.splitlines()[0]
        opening = shown(bench, page.as_uri()) - shown(bench, "about:blank")
        stored = sum(path.stat().st_size for path in run.glob("hosts/*/events.bin"))
        print(f"{name} ({headline}): {stored / 1e6:.0f} MB stored, reported in {report.seconds:.1f} s and "
              f"{report.peak_mb:.0f} MB, as a page of {page.stat().st_size / 1e6:.1f} MB that opens in {opening:.2f} s")
