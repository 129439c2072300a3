"""The gain that each finding predicts, beside the gain that its cure gives. benchmark.py calls it."""

import json
import os
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests/programs"
COMPILERS = ("gcc", "clang-19")
NATIVE = "-O3 -march=native"


@dataclass(frozen=True)
class Side:
    """A program that does a fixed amount of work."""

    source: Path
    flags: str
    arguments: str
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Pair:
    rule: str
    sick: Side
    well: Side
    options: str = "--count"


def kernels(rule: str, source: Path, name: str, calls: int) -> Pair:
    return Pair(rule, Side(source, NATIVE, f"-{calls} sick_{name}"), Side(source, NATIVE, f"-{calls} well_{name}"))


def rebuilt(rule: str, source: Path, flags: str, arguments: str) -> Pair:
    return Pair(rule, Side(source, flags, arguments), Side(source, NATIVE, arguments))


AILMENTS, KERNELS = ROOT / "bench/ailment.c", PROGRAMS / "kernels.c"
PAIRS = [
    rebuilt("not-vectorized", KERNELS, "-O1", "-100000 cubic"),
    rebuilt("not-vectorized", PROGRAMS / "wave.c", "-O1", "301 1000 ftz"),
    rebuilt("narrow-vectors", KERNELS, "-O3", "-400000 cubic"),
    kernels("strided-access", AILMENTS, "stride", 200),
    kernels("indirect-access", AILMENTS, "indirect", 200_000),
    kernels("dependency-chain", AILMENTS, "reduction", 100_000),
    kernels("expensive-math", AILMENTS, "divide", 600_000),
    kernels("conversions", AILMENTS, "convert", 500_000),
    kernels("call-in-loop", AILMENTS, "call", 50_000),
    kernels("register-spills", KERNELS, "spills", 20_000),
    kernels("short-trip-count", KERNELS, "trips", 100_000),
    kernels("memory-bound", KERNELS, "memory", 15),
]


def run(words: list[str | Path], environment: dict[str, str]) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(words, env={**os.environ, **environment}, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, done.stdout


def command(side: Side, compiler: str, scratch: Path) -> list[str | Path]:
    program = scratch / "".join([side.source.stem, compiler, *side.flags.split()])
    if not program.exists():
        run([compiler, "-g", *side.flags.split(), "-rdynamic", f"-I{PROGRAMS}", side.source, "-o", program, "-lm"], {})
    return [program, *side.arguments.split()]


def gains(loopscope: Path, scratch: Path) -> None:
    ratios = []
    for pair, compiler in ((pair, compiler) for pair in PAIRS for compiler in COMPILERS):
        commands = [(command(side, compiler, scratch), side.environment) for side in (pair.sick, pair.well)]
        sick_s, well_s = (min(run(*own)[0] for _ in range(3)) for own in commands)
        words, environment = commands[0]
        run([loopscope, "run", "-o", scratch / "run", "--replace", *pair.options.split(), "--", *words], environment)
        report = json.loads(run([loopscope, "report", scratch / "run", "--format", "json"], {})[1])
        said = [finding["gain_s"] for finding in report["findings"] if finding["rule"] == pair.rule]
        predicted_s = sum(gain_s for gain_s in said if gain_s)
        prediction = f"{predicted_s:.3f} s" if predicted_s else "no figure" if said else "MISSED"
        print(f"{pair.rule}, {compiler}: the cure gains {sick_s - well_s:.3f} s of {sick_s:.3f}; predicted {prediction}")
        if predicted_s:
            ratios.append((sick_s - well_s) / predicted_s)
    print(f"predicted gains within a factor of 2: {sum(0.5 <= ratio <= 2 for ratio in ratios)} of {len(ratios)}")


def delay(loopscope: Path, scratch: Path) -> None:
    """The whole report's time is an upper bound on what its findings add."""
    terms = " + ".join(f"a[i + {n}] * {n}.5f" for n in range(12))
    functions = (f"__attribute__((noinline)) void f{n}(void) {{\n  for (int i = 0; i < 2000; i++)\n"
                 f"    b[i] = ({terms}) / (b[i] + {n + 1});\n}}\n" for n in range(50))
    calls = "".join(f"  for (int r = 0; r < 2500; r++) f{n}();\n" for n in range(50))
    source = scratch / "fifty.c"
    source.write_text(f"float a[2048], b[2048];\n{''.join(functions)}int main(void) {{\n{calls}}}\n")
    run([loopscope, "run", "-o", scratch / "fifty", "--", *command(Side(source, "-O1", ""), "gcc", scratch)], {})
    report: list[str | Path] = [loopscope, "report", scratch / "fifty", "--format", "json"]
    with_mca, without = (min(run(report, own) for _ in range(5)) for own in ({}, {"LOOPSCOPE_MCA": ""}))
    bounded = with_mca[1].count('"what_if"')
    print(f"a report with findings on {bounded} hot loops: {with_mca[0]:.2f} s; without llvm-mca {without[0]:.2f} s")
