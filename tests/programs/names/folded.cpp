// Functions with identical code, for a linker to fold, beside names that are only aliases.
#define KEEP __attribute__((noinline, used))

extern "C" {
KEEP double density(double s, long n) {
    while (n--) s = s * s - s;
    return s;
}

KEEP double pressure(double s, long n) {
    while (n--) s = s * s - s;
    return s;
}

KEEP long allocate(long n) { return n * n * 7; }
long __lib_allocate(long) __attribute__((alias("allocate")));
long allocate_(long) __attribute__((alias("allocate")));

KEEP double smooth(double s, long n) {
    while (n--) s = s * s + 3; // @smooth
    return s;
}
double old_name_of_smooth(double, long) __attribute__((alias("smooth")));
double blur(double, long) __attribute__((alias("smooth")));
}

struct Grid {
    KEEP Grid(long n);
    long cells;
};
Grid::Grid(long n) : cells(n * 13) {}

template <int N> KEEP double halve(double s, long n) {
    while (n--) s = s / 2 + 1; // @halve
    return s;
}

template <int N> double all(long n) {
    if constexpr (N == 0) return 0;
    else return halve<N>(N, n) + all<N - 1>(n);
}

int main(int count, char **) { return density(count, 2) + pressure(count, 3) + all<100>(count) + Grid(count).cells > 1e9; }
