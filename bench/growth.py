"""How loopscope's cost grows with the size of a loop, the depth of a nest and the number of libraries."""

import shutil
import subprocess
from pathlib import Path

from harness import Bench, Words, fastest, measure

BODY = """double a[4096];
int main(void) {{
  for (int round = 0; round < {rounds}; round++)
    __asm__ volatile(".rept {size} / 4; movsd 8(%0), %%xmm0; mulsd %%xmm1, %%xmm0; addsd %%xmm0, %%xmm2; "
                     "movsd %%xmm2, 16(%0); .endr" : : "r"(a + round % 4000) : "xmm0", "xmm2", "memory");
}}
"""

LIBRARY = "double work(double x) { for (int i = 0; i < 1000000; i++) x = x * 0.5 + i; return x; }\n"

LOADER = """#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
  for (int number = 0; number < atoi(words[2]); number++) {
    char path[4096];
    sprintf(path, "%s/lib%d.so", words[1], number);
    ((double (*)(double))dlsym(dlopen(path, RTLD_NOW), "work"))(number);
  }
}
"""


def compiled(bench: Bench, name: str, text: str, *flags: str) -> Path:
    subprocess.run(["cc", "-O1", *flags, "-xc", "-", "-o", bench.scratch / name], input=text, text=True, check=True)
    return bench.scratch / name


def nest(depth: int) -> str:
    opening = "".join(f'"{level}: nop;"\n' for level in range(1, depth + 1))
    closing = "".join(f'"test %0, %0; jnz {level}b;"\n' for level in range(depth, 0, -1))
    rounds = f"for (int i = 0; i < {200_000_000 // depth}; i++)"
    return f'int main(void) {{ {rounds} __asm__ volatile({opening}{closing} : : "r"(0)); }}'


def large_loops(bench: Bench) -> None:
    """The bodies are x86-64 assembly, so that no compiler shrinks them."""
    bodies = {f"a body of {size} instructions": BODY.format(size=size, rounds=10**9 // size) for size in (2000, 20000)}
    nests = {f"a nest {depth} deep": nest(depth) for depth in (200, 2000)}
    for name, text in (bodies | nests).items():
        program = compiled(bench, "large", text, "-g")
        measure([*bench.ours(), program])
        measure([*bench.perf_record(), program])
        ours: Words = [bench.loopscope, "report", bench.scratch / "run", "--format", "html"]
        peer: Words = ["perf", "annotate", "-i", bench.scratch / "perf.data", "--stdio", "main"]
        times = [min(measure(words, False).seconds for _ in range(3)) for words in (ours, peer)]
        print(f"a page on {name}: {times[0]:.2f} s; perf annotate {times[1]:.2f} s")


def libraries(bench: Bench) -> None:
    library = compiled(bench, "lib.so", LIBRARY, "-shared", "-Wl,--build-id=none")
    loader = compiled(bench, "load", LOADER)
    for number in range(1000):
        shutil.copy(library, bench.scratch / f"lib{number}.so")
    for count in (200, 1000):
        program: Words = [loader, bench.scratch, str(count)]
        measure(bench.ours() + program)
        counting: Words = [bench.loopscope, "count", bench.scratch / "run", "--", *program]
        bare, ours = (fastest([measure(words) for _ in range(2)]) for words in (program, counting))
        print(f"counting {count} libraries: {ours:.2f} s with its report; the program alone {bare:.2f} s")
