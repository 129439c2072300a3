/* Loops of many shapes. In each, `[name` marks the first line, `name]` the last, `?name` the controlling exit test
   and `@name` the line that does the work. Every function's name begins with that of its loops. */
#include <stdlib.h>
#define APART __attribute__((noinline))

APART void stencil(int n, float *restrict out, const float *restrict in) {
    for (int j = 1; j < n - 1; j++) {                                     /* [stencil_rows ?stencil_rows */
        float weight = 1.0f / j;
        for (int i = 1; i < n - 1; i++) {                                 /* [stencil ?stencil */
            long at = (long)j * n + i;
            out[at] = weight * (in[at - 1] + in[at + 1] + in[at + n]);    /* @stencil */
        }                                                                 /* stencil] */
    }                                                                     /* stencil_rows] */
}

APART double pair(const double *a, double *b, long n,
                  double k) {
    double sum = 0;
    long i;
    for (i = 0; i < n; i++)                                               /* [pair_first ?pair_first */
        sum += a[i] * k;                                                  /* @pair_first pair_first] */
    for (i = 0; i < n; i++)                                               /* [pair_second ?pair_second */
        b[i] = a[i] * sum + k;                                            /* @pair_second pair_second] */
    return sum;
}

float fixed_in[4096], fixed_out[4096];
APART void fixed(float k) {
    int i;
    for (i = 0; i < 4096; i++)                                            /* [fixed ?fixed */
    {
        fixed_out[i] = fixed_in[i] * k + 1;                               /* @fixed */
    }                                                                     /* fixed] */
}

APART unsigned digits(unsigned long x) {
    unsigned total = 0;
    do {                                                                  /* [digits */
        total += x % 10;                                                  /* @digits */
        x /= 10;
    } while (x);                                                          /* ?digits digits] */
    return total;
}

APART long search(const long *items, long n, long wanted) {
    long at = 0;
    while (at < n) {                                                      /* [search ?search */
        if (items[at] < 0) abort();
        if (items[at] * 3 == wanted) break;                               /* @search */
        at += items[at] + 1;
    }                                                                     /* search] */
    return at;
}

static inline double inlined(const double *a, int n) {
    double product = 1;
    for (int i = 0; i < n; i++)                                           /* [inlined ?inlined */
        product *= a[i] + 1;                                              /* @inlined inlined] */
    return product;
}

static inline double polynomial(double x) {
    double y = ((x * 0.5 + 1) * x + 2) * x + 3;
    y = ((y * 0.25 + 1) * y + 2) * y + 3;
    return ((y * 0.125 + 1) * y + 2) * y + 3;
}

APART double caller(double *a, int n) {
    double first = inlined(a, n);
    for (int i = 0; i < n; i++)                                           /* [caller ?caller */
        a[i] = polynomial(a[i]);                                          /* @caller caller] */
    return first;
}

APART void shared(long n, double *restrict a, const double *restrict b) {
#pragma omp parallel for
    for (long i = 0; i < n; i++) {                                        /* [shared ?shared */
        double x = b[i] * 2;
        a[i] = x * x + 1;                                                 /* @shared */
    }                                                                     /* shared] */
}

APART double team(int n, double *restrict a, double *restrict b) {
    double sum = 0;
    int i;
#pragma omp parallel
    {
        double scale = b[0] + 2;
#pragma omp for
        for (i = 1; i < n; i++)                                           /* [team_first ?team_first */
            a[i] = b[i] * scale;                                          /* @team_first team_first] */
#pragma omp for reduction(+ : sum) \
    schedule(static)
        for (int j = 1; j < n; j++)                                       /* [team_second ?team_second */
            sum += a[j] * a[j - 1];                                       /* @team_second team_second] */
    }
    return sum;
}

APART void chunks(int n, double *restrict a) {
#pragma omp parallel for schedule(dynamic, 64)
    for (int i = 0; i < n; i++)                                           /* [chunks ?chunks */
        a[i] = a[i] * 3 + 1;                                              /* @chunks chunks] */
}

APART void nest(int n, double (*restrict a)[512], const double (*restrict b)[512]) {
#pragma omp parallel for
    for (int i = 1; i < n; i++)                                           /* [nest ?nest */
        for (int j = 1; j < 512; j++) {                                   /* [nest_inner ?nest_inner */
            double x = b[i - 1][j] + b[i][j - 1];
            a[i][j] = x * 0.25;                                           /* @nest @nest_inner */
        }                                                                 /* nest] nest_inner] */
}

int main(void) { return 0; }
