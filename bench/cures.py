"""The gain that each finding predicts, beside the gain that its cure gives, and the time that findings take."""

from dataclasses import dataclass, field
from pathlib import Path

from harness import PROGRAMS, Bench, Words, fastest, measure

COMPILERS = ("gcc", "clang-19")
NATIVE = "-O3 -march=native"
KERNELS = PROGRAMS / "kernels.c"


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


def kernels(rule: str, name: str, calls: int, flags: str = NATIVE, options: str = "") -> Pair:
    sick, well = (Side(KERNELS, flags, f"-{calls} {state}_{name}") for state in ("sick", "well"))
    return Pair(rule, sick, well, options)


def rebuilt(rule: str, source: Path, flags: str, arguments: str, cure: str = NATIVE) -> Pair:
    return Pair(rule, Side(source, flags, arguments), Side(source, cure, arguments))


def threads(rule: str, sick: str, well: str, options: str = "", **misplaced: str) -> Pair:
    source, flags = PROGRAMS / "sharing.c", "-O2 -march=native -fopenmp"
    return Pair(rule, Side(source, flags, sick, misplaced), Side(source, flags, well), options)


DOUBLES = "-O2 -DREAL=double"
PAIRS = [
    rebuilt("not-vectorized", KERNELS, "-O1", "-150000 plain"),
    rebuilt("not-vectorized", PROGRAMS / "wave.c", "-O1", "301 600 ftz"),
    rebuilt("narrow-vectors", KERNELS, "-O3", "-500000 plain"),
    kernels("strided-access", "columns", 600),
    kernels("strided-access", "fields", 10_000, DOUBLES),
    kernels("indirect-access", "gather", 200_000),
    kernels("dependency-chain", "sum", 100_000),
    kernels("dependency-chain", "sum", 100_000, DOUBLES),
    kernels("expensive-math", "divide", 1_000_000),
    kernels("expensive-math", "modulo", 60_000),
    kernels("conversions", "convert", 800_000),
    kernels("call-in-loop", "call", 60_000),
    kernels("register-spills", "spills", 25_000),
    kernels("atomic-updates", "atomics", 25_000),
    kernels("short-trip-count", "trips", 60_000, DOUBLES, "--count"),
    kernels("memory-bound", "memory", 8, NATIVE, "--count"),
    rebuilt("compiler-flags", PROGRAMS / "wave.c", "-O0", "301 400 ftz"),
    threads("serial-code", "serial 150", "shared 150"),
    threads("imbalance", "triangle 200", "dealt 200"),
    threads("runtime-overhead", "crumbs 30", "loaves 30"),
    threads("thread-placement", "dealt 60", "dealt 60", OMP_PLACES="{0}"),
    threads("subnormals", "decay 600", "flushed 600", "--count"),
]


def command(side: Side, compiler: str, scratch: Path) -> Words:
    program = scratch / "".join([side.source.stem, compiler, *side.flags.split()])
    if not program.exists():
        measure([compiler, "-g", *side.flags.split(), "-rdynamic", f"-I{PROGRAMS}", side.source, "-o", program, "-lm"])
    return [program, *side.arguments.split()]


def cures(bench: Bench) -> None:
    """Both gains are shares of the ailing program's time, so that a slow moment in one run does not count."""
    ratios = []
    for pair, compiler in ((pair, compiler) for pair in PAIRS for compiler in COMPILERS):
        commands = [(command(side, compiler, bench.scratch), side.environment) for side in (pair.sick, pair.well)]
        sick_s, well_s = (fastest([measure(words, False, own) for _ in range(3)]) for words, own in commands)
        words, environment = commands[0]
        measure(bench.ours(*pair.options.split()) + words, False, environment)
        report = bench.report()
        said = [finding["gain_s"] for finding in report["findings"] if finding["rule"] == pair.rule]
        measured, predicted = 1 - well_s / sick_s, sum(gain_s for gain_s in said if gain_s) / report["wall_s"]
        prediction = f"{predicted:.0%}" if predicted else "no figure" if said else "MISSED"
        print(f"{pair.rule}, {compiler} {pair.sick.flags}, {pair.sick.source.name} {pair.sick.arguments}: "
              f"the cure gains {measured:.0%} of {sick_s:.2f} s; predicted {prediction}")
        if predicted:
            ratios.append(measured / predicted)
    print(f"predicted gains within a factor of 2: {sum(0.5 <= ratio <= 2 for ratio in ratios)} of {len(ratios)}")


def findings(bench: Bench) -> None:
    """The whole report's time is an upper bound on what its findings add."""
    terms = " + ".join(f"a[i + {n}] * {n}.5f" for n in range(12))
    functions = (f"__attribute__((noinline)) void f{n}(void) {{\n  for (int i = 0; i < 2000; i++)\n"
                 f"    b[i] = ({terms}) / (b[i] + {n + 1});\n}}\n" for n in range(50))
    calls = "".join(f"  for (int r = 0; r < 2500; r++) f{n}();\n" for n in range(50))
    source = bench.scratch / "fifty.c"
    source.write_text(f"float a[2048], b[2048];\n{''.join(functions)}int main(void) {{\n{calls}}}\n")
    measure(bench.ours() + command(Side(source, "-O1", ""), "gcc", bench.scratch))
    report: Words = [bench.loopscope, "report", bench.scratch / "run", "--format", "json"]
    with_mca, without = ([measure(report, True, own) for _ in range(5)] for own in ({}, {"LOOPSCOPE_MCA": ""}))
    bounded = with_mca[0].output.count('"what_if"')
    print(f"a report with findings on {bounded} hot loops: {fastest(with_mca):.2f} s; "
          f"without llvm-mca {fastest(without):.2f} s")
