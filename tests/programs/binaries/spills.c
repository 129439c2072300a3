/* Around the call that sets errno, gcc spills many registers and gives those stores no line.
   The marks are those of loops.c. */
static inline __attribute__((always_inline)) void roots(double *a, double *b, double *c, const double *k, int n) {
    double p = k[0], q = k[1], r = k[2], s = k[3], t = k[4], u = k[5];
    for (int i = 0; i < n; i++) {                                         /* [roots ?roots */
        double x = a[i] * p + b[i] * q;
        if (x > r) x = __builtin_sqrt(x);
        c[i] = x * s + a[i] * t + b[i] * u;                               /* @roots */
    }                                                                     /* roots] */
}

double after_roots(double *a, double *b, double *c, const double *k, int n) {
    roots(a, b, c, k, n);
    return a[0] + k[0];
}
