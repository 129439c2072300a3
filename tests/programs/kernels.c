/* Loops with an ailment (sick_), their cures (well_), and loops that only look ill (fine_).
   Link it with -rdynamic. Usage: kernels SECONDS NAME..., or kernels -CALLS NAME... */
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include "truth.h"

#ifndef REAL
#define REAL float
#endif
#define FAR (96 << 20) /* bytes */
typedef REAL real;
typedef real lanes __attribute__((vector_size(16), aligned(4), may_alias));

enum { N = 1024, SIDE = 384 };
#define KERNEL(name) __attribute__((noinline)) void name(int n, real k, real *restrict x, real *restrict y)
#define EACH for (int i = 0; i < n; i++)
#define OPAQUE __asm__ volatile("" ::: "memory")

real xs[4 * N] __attribute__((aligned(64))), ys[4 * N + 64] __attribute__((aligned(64))), grid[SIDE * SIDE], sink;
float singles[2][N + 16];
double doubles[N];
int order[N], whole[N], side = SIDE, three = 3;
struct particle { real mass, rest[31]; } particles[8 * N];
real masses[8 * N], *far;
struct link { struct link *next; real value; } links[N];

static inline real cubic(real x, real k) { return ((x * k + 2) * x + 3) * x + 4; }
KERNEL(plain) { EACH y[i] = cubic(x[i], k); }

KERNEL(sick_columns) {
    for (int c = 0, s = side; c < s; c++) {
        for (int r = 0; r < s; r++) grid[r * s + c] += k;
        OPAQUE;
    }
}
KERNEL(well_columns) {
    for (int r = 0, s = side; r < s; r++)
        for (int c = 0; c < s; c++) grid[r * s + c] += k;
}
KERNEL(sick_fields) { for (int i = 0; i < 8 * n; i++) particles[i].mass += k; }
KERNEL(well_fields) { for (int i = 0; i < 8 * n; i++) masses[i] += k; }

/* With wide vectors, compilers load all of x and shuffle the wanted elements together. */
KERNEL(sick_every_eighth) { for (int i = 0; i < n / 2; i++) y[i] = x[8 * i] * k; }
KERNEL(well_every_eighth) { for (int i = 0; i < n / 2; i++) y[i] = x[i] * k; }

KERNEL(sick_gather) { EACH y[i] = x[order[i]] * k; }
KERNEL(well_gather) { EACH y[i] = x[i] * k; }
KERNEL(sick_list) { for (struct link *at = links; at; at = at->next) at->value += k; }

KERNEL(sick_sum) {
    real s = 0;
    EACH s += x[i] * y[i];
    sink = s;
}
KERNEL(well_sum) {
    lanes s[8] = {0}, *a = (lanes *)x, *b = (lanes *)y;
#define ADD(j) s[j] += a[j] * b[j]
    for (; a < (lanes *)(x + n); a += 8, b += 8) ADD(0), ADD(1), ADD(2), ADD(3), ADD(4), ADD(5), ADD(6), ADD(7);
    *(lanes *)masses = s[0] + s[1] + (s[2] + s[3]) + (s[4] + s[5] + (s[6] + s[7]));
}
KERNEL(sick_ignored_simd) {
    real s = 0;
#pragma omp simd reduction(+ : s)
    EACH s += x[i] * y[i];
    sink = s;
}
KERNEL(sick_filter) { for (int i = 1; i < n; i++) y[i] = y[i - 1] / 2 + x[i] * k; }

/* Recurrences that look like sums, or like no chain at all. */
KERNEL(sick_alternating) {
    real s = 0;
    EACH s = x[i] - s;
    sink = s;
}
KERNEL(sick_compensated) {
    real s = 0, lost = 0;
    EACH {
        real term = x[i] - lost, next = s + term;
        lost = next - s - term, s = next;
    }
    sink = s;
}
KERNEL(sick_two_back) { for (int i = 2; i < n; i++) y[i] = (y[i - 2] * 0.5f + k) * 0.25f + k; }
KERNEL(sick_tridiagonal) { for (int i = 1; i < n; i++) y[i] = k / (x[i] + 4 - k * y[i - 1]); }

KERNEL(sick_atomics) { EACH __atomic_fetch_add(whole, order[i] & 1, __ATOMIC_RELAXED); }
KERNEL(well_atomics) {
    int own = 0;
    EACH own += order[i] & 1;
    __atomic_fetch_add(whole, own, __ATOMIC_RELAXED);
}
KERNEL(sick_retries) {
    EACH {
        real old = sink, next;
        do next = old + x[i];
        while (!__atomic_compare_exchange(&sink, &old, &next, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    }
}

KERNEL(sick_root) { EACH singles[1][i] = singles[0][i] / sqrtf(k + 1); }
KERNEL(sick_divide) { EACH y[i] = x[i] / k; }
KERNEL(well_divide) {
    real inverse = 1 / k;
    EACH y[i] = x[i] * inverse;
}
KERNEL(sick_modulo) { for (int i = 0, by = side + 128; i < n; i++) whole[i] = order[i] % by; }
KERNEL(well_modulo) { EACH whole[i] = (unsigned)order[i] % 512; }

KERNEL(sick_convert) { EACH singles[1][i] = singles[0][i] * 0.3 + 1.7; }
KERNEL(well_convert) { EACH singles[1][i] = singles[0][i] * 0.3f + 1.7f; }

__attribute__((noinline)) real outlined(real x, real k) { return cubic(x, k); }
KERNEL(sick_call) { EACH y[i] = outlined(x[i], k); }
KERNEL(well_call) { EACH y[i] = cubic(x[i], k); }
__attribute__((noinline)) real divided(real x, real k) { return k / (k / (k / (k / (k / (k / (k / (k / x + 1) + 1) + 1) + 1) + 1) + 1) + 1); }
KERNEL(sick_long_call) { real last = 1; EACH last = divided(last, k); sink = last; }
KERNEL(sick_maths) { EACH y[i] = exp(x[i]); }
KERNEL(sick_remainder) { EACH y[i] = fmod(x[i], k); }
KERNEL(sick_rounding) { EACH y[i] = round(x[i] * k); }

/* 72 sums, where no CPU has more than 32 vector registers. */
#define TWELVE(F, j) F(j##0) F(j##1) F(j##2) F(j##3) F(j##4) F(j##5) F(j##6) F(j##7) F(j##8) F(j##9) F(j##a) F(j##b)
#define SOME(F) TWELVE(F, 0x0)
#define ALL(F) SOME(F) TWELVE(F, 0x1) TWELVE(F, 0x2) TWELVE(F, 0x3) TWELVE(F, 0x4) TWELVE(F, 0x5)
#define START(j) lanes s##j = ((lanes *)x)[j];
#define UPDATE(j) s##j += v;
#define KEEP(j) ((lanes *)y)[j] = s##j;
#define RUN(LIST)                                                                                                      \
    LIST(START)                                                                                                        \
    for (lanes *at = (lanes *)x; at < (lanes *)(x + n); at++) {                                                        \
        lanes v = *at;                                                                                                 \
        LIST(UPDATE)                                                                                                   \
    }                                                                                                                  \
    LIST(KEEP)
KERNEL(sick_spills) { RUN(ALL) }
KERNEL(well_spills) {
    for (int part = 0; part < 6; part++, x += 64, y += 64) { RUN(SOME) }
}

KERNEL(sick_trips) {
    for (int i = 0, m = three; i < n; i++)
        for (int j = 0; j < m; j++) y[i * m + j] += x[i * m + j] * k;
}
KERNEL(well_trips) { for (int i = 0, m = three; i < n * m; i++) y[i] += x[i] * k; }

/* Blocks of small integers, as quantised weights are. */
KERNEL(quantised) {
    const signed char *a = (signed char *)x, *b = (signed char *)y;
    EACH {
        int sum = 0;
#pragma GCC unroll 16
        for (int j = 0; j < 16; j++) sum += a[16 * i + j] * b[16 * i + j];
        whole[i] = sum;
    }
}

/* Four passes, over all of a large array or over one block after another. */
static inline void passes(real k, long block) {
    if (!far) far = calloc(FAR, 1);
    for (real *at = far; at < far + FAR / sizeof *far; at += block)
        for (int pass = 0; pass <= three; pass++) {
            for (long i = 0; i < block; i++) at[i] += k;
            OPAQUE;
        }
}
KERNEL(sick_memory) { passes(k, FAR / sizeof *far); }
KERNEL(well_memory) { passes(k, 2 * N); }

/* It passes far more than a cache holds, but over the same few rows. */
KERNEL(fine_elimination) {
    for (int p = 0, s = side / 5; p < s; p++)
        for (int r = p + 1; r < s; r++)
            for (int c = p + 1; c < s; c++) grid[r * s + c] -= k * grid[p * s + c];
}

KERNEL(fine_records) {
    static struct { int id; float value, weight; } records[N];
    EACH {
        records[i].id = i, records[i].value = singles[0][i], records[i].weight = 0;
        OPAQUE;
    }
    sink = records[three].id + records[three].value + records[three].weight;
}
KERNEL(fine_search) {
    int i = 0;
    while (i < n && x[i] != -k) i++;
    sink = i;
}
KERNEL(fine_rare_call) {
    for (int i = 0; i < n; i++)
        if (__builtin_expect(x[i] < 0, 0)) y[i] = outlined(x[i], k) / k;
}
KERNEL(fine_hash) {
    unsigned long hash = 5381;
    EACH hash = (hash ^ order[i]) * 1099511628211u;
    sink = hash;
}
KERNEL(fine_widen) { EACH doubles[i] = singles[0][i]; }
KERNEL(fine_pairs) { EACH y[2 * i] = x[2 * i] * k - x[2 * i + 1], y[2 * i + 1] = x[2 * i + 1] * k + x[2 * i]; }

int main(int argc, char **argv) {
    for (int i = 0; i < 4 * N; i++) xs[i] = i % 7 + 1;
    for (int i = 0; i < N; i++) order[i] = i * 37 % N, singles[0][i] = i;
    for (int i = 0; i < 8 * N; i++) particles[i].mass = i;
    for (int i = 1; i < N; i++) links[order[i - 1]].next = links + order[i];
    for (int at = 2; at < argc; at++) {
        void (*kernel)(int, real, real *, real *) = dlsym(dlopen(0, RTLD_NOW), argv[at]);
        if (!kernel) return 2;
        double amount = atof(argv[1]), start = thread_now();
        long calls = amount < 0 ? -amount : 1;
        do {
            for (long call = 0; call < calls; call++) kernel(N, 1.5, xs, ys + 64);
            calls += calls / 8 + 1;
        } while (thread_now() - start < amount);
        truth("kernel_s", thread_now() - start);
    }
    return 0;
}
