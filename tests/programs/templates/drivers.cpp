// Every loop of this program stands at a line that is marked as one, here or in the headers.
#include <library.hpp>
#include "kernels.hpp"
#define APART __attribute__((noinline))
using library::Vector;

struct Shift {
    Vector v;
    void operator()(long i) const {                                       // loop
        v.data[i] = v.data[i] * 3 + 1;
    }
};

APART double callables(Vector a, Vector b) {
    library::for_each(a.size, [=](long i) {                               // loop
        a.data[i] = a.data[i] * 0.5 + b.data[i];
    });
    library::for_each(a.size, [=](long i) { b.data[i] = 3 / (a.data[i] + 1); }); // loop
    library::for_each(a.size, Shift{a});
    library::for_each(a.size, [=](long i) {                               // loop
        for (long j = 0; j < b.size; j++)                                 // loop
            a.data[i] += b.data[j] * i;
    });
    return library::sum(a.size, [=](long i) { return a.data[i] * b.data[i]; }); // loop
}

static double table[4096];
static void damp(long i) { table[i] = table[i] * 0.25 + 1; }              // loop
static void grow(long i) { table[i] = table[i] * 1.25 + 1; }              // loop

APART long integers(const int *counts, long size) {
    library::each(size, damp);
    library::each_by<grow>(size);
    long total = library::count(size, [=](long i) { return counts[i] * 3; }); // loop
    return total + library::sum(size, [](long i) { return table[i]; });   // loop
}

APART void expressions(Vector a, Vector b, Vector c) {
    a.set(b + c);                                                         // loop
    b.set((a + c) / c);                                                   // loop
    library::product(c, a, b);
}

APART double kernels(Vector v, app::Grid<app::Pair> a, app::Grid<app::Pair> b) {
    app::add(a, a, b, v.size);
    app::sweep(a, v.size);
    app::halve(v);
    return app::integrate([](double x) { return 1 / (x + 2); }, v.data, v.data[0], v.size);
}

APART long integer_kernels(unsigned *words, unsigned *bins, long size) {
    app::histogram([](unsigned word) { return word >> 24; }, words, bins, size);
    app::histogram([](unsigned word) { return word & 255; }, words, bins, size);
    unsigned last = app::hash([](unsigned word) { return word * 31; }, words, size);
    return app::insert([](unsigned a, unsigned b) { return a < b; }, words, last, size);
}

int main() {}
