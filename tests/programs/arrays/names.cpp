// As names.c, with the containers of C++.
#include <ctime>
#include <memory>
#include <vector>

namespace sea {
double depths[1024]; // =depths
}

template <class T> T *allocate(std::size_t count) { return new T[count](); }

__attribute__((noinline)) double read_all(const volatile double *a, const volatile double *b, const volatile double *c,
                                          const volatile double *d, const volatile double *e) {
    double sum = 0;
    for (auto end = std::clock() + CLOCKS_PER_SEC / 5; std::clock() < end;)
        for (int round = 0; round < 1000; round++)
            for (int i = 0; i < 1024; i++) sum += a[i] + b[i] + c[i] + d[i] + e[i] + sea::depths[i];
    return sum;
}

// Its callers never see the array, so their lines do not name it.
__attribute__((noinline)) double with_temporary(double *a, double *b, double *c, double *d) {
    std::vector<double> temporary(1024); // @
    return read_all(a, b, c, d, temporary.data());
}

int main() {
    std::vector<double> grown;
    while (grown.size() < 1024) grown.push_back(0); // @
    auto owned = std::make_unique<double[]>(1024);  // @
    double *first = allocate<double>(1024);         // @
    double *second = allocate<double>(1024);        // @
    try {
        grown.reserve(grown.max_size());
        return 1;
    } catch (const std::bad_alloc &) {
    }
    sea::depths[0] = with_temporary(grown.data(), owned.get(), first, second);
    return with_temporary(grown.data(), owned.get(), first, second) != 0;
}
