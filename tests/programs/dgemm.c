/* Multiplies square matrices through the BLAS. Usage: dgemm side rounds */
#include <stdlib.h>
#include "truth.h"

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *, const double *,
            const int *, const double *, const int *, const double *, double *, const int *);

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    int n = atoi(argv[1]), rounds = atoi(argv[2]);
    size_t cells = (size_t)n * n;
    double *a = malloc(cells * sizeof *a), *b = malloc(cells * sizeof *b), *c = calloc(cells, sizeof *c);
    double one = 1;
    for (size_t i = 0; i < cells; i++) a[i] = 1, b[i] = 2;
    for (int r = 0; r < rounds; r++) dgemm_("N", "N", &n, &n, &n, &one, a, &n, b, &n, &one, c, &n);
    truth("flops", 2.0 * n * n * n * rounds), truth("checksum", c[cells / 2]);
    return 0;
}
