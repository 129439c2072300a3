"""Runs and times commands for the benchmark's sections."""

import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests/programs"
ENVIRONMENT = {**os.environ, "OMP_NUM_THREADS": "2", "OMP_PROC_BIND": "true", "OMP_WAIT_POLICY": "active"}

Words = list[str | Path]


@dataclass
class Measurement:
    seconds: float
    peak_mb: float
    output: str

    def own_seconds(self) -> float:
        """What the program says that it took, which leaves out a profiler's start and end."""
        return sum(map(float, re.findall(r"^truth \S+_s (\S+)$", self.output, re.M)))


def measure(words: Words, keep_output: bool = True, variables: dict[str, str] | None = None) -> Measurement:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        stdout = output if keep_output else subprocess.DEVNULL
        process = subprocess.Popen(words, env=ENVIRONMENT | (variables or {}), stdout=stdout, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise SystemExit(f"failed: {' '.join(map(str, words))}")
        output.seek(0)
        return Measurement(seconds, usage.ru_maxrss / 1024, output.read())


@dataclass
class Bench:
    loopscope: Path
    scratch: Path
    rounds: int

    def build(self, source: Path) -> Path:
        program = self.scratch / source.stem
        subprocess.run(["cc", "-g", "-O2", "-fopenmp", f"-I{PROGRAMS}", source, "-o", program], check=True)
        return program

    def ours(self, *flags: str) -> Words:
        return [self.loopscope, "run", "-o", self.scratch / "run", "--replace", *flags, "--"]

    def report(self, run: str = "run") -> Any:
        return json.loads(measure([self.loopscope, "report", self.scratch / run, "--format", "json"]).output)

    def perf_record(self, *flags: str) -> Words:
        return ["perf", "record", "-F", "1000", "-e", "task-clock", *flags, "-o", self.scratch / "perf.data", "--"]

    def perf_report(self, keys: str) -> Words:
        return ["perf", "report", "-i", self.scratch / "perf.data", "--stdio", "--sort", keys]

    def interleaved(self, *commands: Words) -> list[list[Measurement]]:
        """For each command, its measurements. Taking turns spreads the machine's moods over all of them."""
        rounds = [[measure(command) for command in commands] for _ in range(self.rounds)]
        return [list(column) for column in zip(*rounds, strict=True)]


def fastest(measurements: list[Measurement]) -> float:
    return min(measurement.seconds for measurement in measurements)
