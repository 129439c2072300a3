/* Loops that compilers reshape, one for each first argument. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#ifndef HELPER
#define HELPER inline __attribute__((always_inline))
#endif

enum { CELLS = 1 << 16 };
double from[CELLS], to[CELLS];
volatile double seed = 0.5;

APART void copy(double *restrict target, const double *restrict source, long count) {
    double x = seed;
    for (long i = 0; i < count / 16; i++) x = x * 0.5 + 1; /* @steady */
    seed = x;
    for (long i = 0; i < count; i++) target[i] = source[i]; /* @copy */
}

APART double nest(long rounds) {
    double x = seed;
    for (long round = 0; round < rounds; round++) { /* @outer */
#ifdef UNROLL
#pragma GCC unroll 4
#endif
        for (int i = 0; i < 4; i++) /* @inner */
            x = x / 3 + from[i];
    }
    return x;
}

static HELPER double step(double x) { return ((x / 3 + 1) / 5 + 2) / 7; }

APART double steps(long count) {
    double x = seed;
    for (long i = 0; i < count; i++) x = step(x) / 3 + 1; /* @steps */
    return x;
}

static inline __attribute__((always_inline)) double spin(double x, long count) {
    for (long i = 0; i < count; i++) x = x / 3 + 1; /* @spin */
    return x;
}

APART void *left(void *count) { return to[0] = spin(seed, (long)count), NULL; }
APART void *right(void *count) { return to[1] = spin(seed + 1, (long)count + 1), NULL; }

int main(int argc, char **argv) {
    long count = atol(argv[2]) * 1000000;
    if (!strcmp(argv[1], "copy"))
        for (long done = 0; done < count; done += CELLS) copy(to, from, CELLS + 2 - argc);
    if (!strcmp(argv[1], "nest")) seed = nest(count);
    if (!strcmp(argv[1], "steps")) seed = steps(count);
    if (!strcmp(argv[1], "threads")) {
        pthread_t other;
        pthread_create(&other, NULL, left, (void *)count);
        right((void *)(2 * count));
        pthread_join(other, NULL);
    }
    return 0;
}
