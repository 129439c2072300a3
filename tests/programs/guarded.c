/* An OpenMP loop whose body is one `if`. gcc gives its test the line of the `for` or that of the body, by the level. */
#include <math.h>

double in[40000], out[40000];
int order[40000];

__attribute__((noipa)) void update(int count, const int *restrict index, const double *from, double *to) {
#pragma omp parallel for firstprivate(count)
    for (int i = 0; i < count; ++i) {
        int at = index[i];

        if (from[i] <= 0.5) {
            double value = from[at] * 3 + 1; /* @guarded */
            to[i] = value <= 1e-30 ? 1e-15 : sqrt(value);
        }
    }
}

int main(void) {
    for (int round = 0; round < 3000; round++) update(40000, order, in, out);
    return 0;
}
