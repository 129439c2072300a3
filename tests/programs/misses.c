/* Loops that miss the first cache in five ways. Usage: misses ROUNDS */
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noipa))
enum { N = 700, SMALL = 120 };
static double a[N][N], b[N][N], c[N][N];
static int places[N * N];

KERNEL void triad(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) a[i][j] = b[i][j] + 0.5 * c[i][j];
}
KERNEL void stencil(void) {
    for (int i = 1; i < N - 1; i++)
        for (int j = 1; j < N - 1; j++) b[i][j] = 0.25 * (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]);
}
KERNEL void transpose(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) c[i][j] = b[j][i];
}
KERNEL void product(void) {
    for (int i = 0; i < SMALL; i++)
        for (int k = 0; k < SMALL; k++)
            for (int j = 0; j < SMALL; j++) a[i][j] += 1e-3 * b[i][k] * c[k][j];
}
KERNEL void scatter(double *to) {
    for (int i = 0; i < N * N; i++) to[places[i]] += 1;
}

int main(int argc, char **argv) {
    for (int i = 0; i < N * N; i++) places[i] = rand() % 20000;
    for (long round = atol(argv[argc - 1]); round > 0; round--) triad(), stencil(), transpose(), product(), scatter(b[0]);
    printf("%g\n", a[5][5]);
}
