/* Ways to waste two OpenMP threads, and their cures. Usage: sharing CASE ROUNDS */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline)) static void
#define SETTLE(x, steps) for (int step = 0; step < (steps); step++) x = x * 0.999 + 0.5

enum { N = 1000 };
double cells[N], tiny[N];

KERNEL even(void) {
#pragma omp parallel for
    for (int i = 0; i < N; i++) SETTLE(cells[i], 1000 + i % 8); /* @well_serial-code */
}

KERNEL alone(void) {
    for (int i = 0; i < N; i++) SETTLE(cells[i], 1000 + i % 8); /* @sick_serial-code */
}

KERNEL sines(void) {
    for (int i = 0; i < 200 * N; i++) cells[i % N] = sin(cells[i % N] + i); /* @sines */
}

KERNEL triangle(void) {
#pragma omp parallel for schedule(static)
    for (int i = 0; i < N; i++) SETTLE(cells[i], 300 + i * i / 200); /* @sick_imbalance */
}

KERNEL dealt(void) {
#pragma omp parallel for schedule(dynamic, 8)
    for (int i = 0; i < N; i++) SETTLE(cells[i], 300 + i * i / 200); /* @well_imbalance */
}

KERNEL crumbs(void) {
    for (int pass = 0; pass < 10000; pass++)
#pragma omp parallel for /* @crumbs */
        for (int i = 0; i < 16; i++) SETTLE(cells[i * 32], 4);
}

KERNEL loaves(void) {
#pragma omp parallel for
    for (int i = 0; i < 16; i++) SETTLE(cells[i * 32], 40000);
}

KERNEL decay(void) {
    for (int i = 0; i < N; i++) tiny[i] = 1e-310;
    for (volatile int pass = 0; pass < 2000; pass++)
        for (int i = 0; i < N; i++) tiny[i] *= 0.9999; /* @decay */
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
#ifdef __x86_64__
    if (!strcmp(argv[1], "flushed")) __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#endif
    for (int round = atoi(argv[2]); round > 0; round--) {
        if (!strcmp(argv[1], "serial")) even(), alone();
        if (!strcmp(argv[1], "shared")) even(), even();
        if (!strcmp(argv[1], "sines")) even(), sines();
        if (!strcmp(argv[1], "triangle")) triangle();
        if (!strcmp(argv[1], "dealt")) dealt();
        if (!strcmp(argv[1], "crumbs")) crumbs();
        if (!strcmp(argv[1], "loaves")) loaves();
        if (!strcmp(argv[1], "decay") || !strcmp(argv[1], "flushed")) decay();
    }
}
