/* Reads MXCSR after a subnormal operand, and fails if it is ever not as the program left it. */
#include <stdio.h>
#include <time.h>
#include <xmmintrin.h>

static volatile double tiny = 1e-310, plain = 1;

__attribute__((noinline)) void compute(void) {
    for (long i = 0; i < 100000; i++) plain = plain * 0.5 + 1;
}

int main(void) {
    tiny = tiny * 1.5, compute();
    for (unsigned own = _mm_getcsr(); clock() < CLOCKS_PER_SEC / 4; compute())
        if (_mm_getcsr() != own) return printf("MXCSR is %x, not %x\n", _mm_getcsr(), own), 1;
    puts("kept");
}
