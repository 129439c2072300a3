/* Two sums. In the second, an iteration reads what the one before wrote. Fast-math gives other results. */
#include <stdio.h>

enum { N = 2000 };
static float a[N + 1], b[N];

__attribute__((noipa)) static float independent(const float *x, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += x[i]; /* independent */
    return sum;
}

__attribute__((noipa)) static float dependent(float *to, const float *from, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) {
        to[i] = from[i];
        sum += to[i];
    }
    return sum;
}

int main(void) {
    double total = 0;
    for (int i = 0; i < N; i++) a[i] = 1, b[i] = i % 3;
    for (int round = 0; round < 100000; round++) total += independent(b, N) + (round % 32 ? 0 : dependent(a + 1, a, N));
#ifdef __FINITE_MATH_ONLY__
    total += __FINITE_MATH_ONLY__;
#endif
#ifdef __ASSOCIATIVE_MATH__
    total++;
#endif
    printf("%.1f\n", total);
}
