// Loops that a library writes for the user. The marks are those of loops.c.
#include <algorithm>
#include <numeric>
#include <vector>
#ifdef __x86_64__
#include <emmintrin.h>
#else
#include <arm_neon.h>
#endif
#include "pragma.h"
#define APART __attribute__((noinline))

APART double ranged(const std::vector<double> &values) {
    double sum = 0;
    for (double value : values)                                           // [ranged ?ranged
        sum += value * value;                                             // @ranged ranged]
    return sum;
}

APART double folded(const std::vector<double> &values) {
    double start = values.size();
    return std::accumulate(values.begin(), values.end(), start);          // [folded ?folded @folded folded]
}

APART void visited(std::vector<double> &values, double k) {
    std::for_each(values.begin(), values.end(), [k](double &value) {      // [visited ?visited
        value = value * k + 1;                                            // @visited
    });                                                                   // visited]
}

APART void lanes(float *a, long n) {
    for (long i = 0; i < n; i += 4) {                                     // [lanes ?lanes
#ifdef __x86_64__
        _mm_storeu_ps(a + i, _mm_sqrt_ps(_mm_loadu_ps(a + i)));
#else
        vst1q_f32(a + i, vsqrtq_f32(vld1q_f32(a + i)));
#endif
    }                                                                     // lanes]
}

namespace {
template <class T> struct Grid {
    std::vector<T> cells;
    T &operator[](long at) { return cells[at]; }
    void method(T k);
};

template <class T> void Grid<T>::method(T k) {
    for (long i = 0; i < (long)cells.size(); i++)                         // [method ?method
        (*this)[i] = (*this)[i] * k + 1;                                  // @method method]
}
}

APART float use_grid(std::vector<float> &cells, float k) {
    Grid<float> grid{std::move(cells)};
    grid.method(k);
    cells = std::move(grid.cells);
    return cells[0];
}

APART double with_lambda(const double *a, long n) {
    auto lambda = [a](long from, long to) {
        double sum = 0;
        for (long i = from; i < to; i++)                                  // [lambda ?lambda
            sum += a[i] * a[i];                                           // @lambda lambda]
        return sum;
    };
    return lambda(1, n);
}

APART void use_header(std::vector<double> &values) { in_header(values.data(), values.size()); }

int main() {}
