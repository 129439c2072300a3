// Stands for a template library: loops over callables, and vectors with expression templates.
// With -DPLACED=noinline its loops stay in functions of their own.
#ifndef PLACED
#define PLACED always_inline
#endif
#define LOOP __attribute__((PLACED)) inline

namespace library {
namespace detail {
template <class Body> struct Wrapper {
    const Body &body;
    void operator()(long i) const { body(i); }
};

template <class Body> LOOP void run(long count, const Body &body) {
#pragma omp parallel for
    for (long i = 0; i < count; i++) body(i);
}

template <class Kernel> LOOP void assign(long count, Kernel kernel) {
    for (long i = 0; i < count; i++) kernel.step(i);
}

template <class To, class From> struct Assignment {
    To to;
    From from;
    void step(long i) { to.data[i] = from.at(i); }
};
}

template <class Body> inline void for_each(long count, Body body) { detail::run(count, detail::Wrapper<Body>{body}); }

template <class Term> LOOP double sum(long count, Term term) {
    double total = 0;
    for (long i = 0; i < count; i++) total += term(i);
    return total;
}

template <class Term> LOOP long count(long size, Term term) {
    long total = 0;
    for (long i = 0; i < size; i++) total += term(i);
    return total;
}

template <class Body> __attribute__((always_inline)) inline void each(long count, Body body) {
    for (long i = 0; i < count; i++) body(i);
}

template <void (*Body)(long)> LOOP void each_by(long count) {
    for (long i = 0; i < count; i++) Body(i);
}

struct Plus { static double of(double a, double b) { return a + b; } };
struct Over { static double of(double a, double b) { return a / b; } };

template <class Operation, class Left, class Right> struct Node {
    Left left;
    Right right;
    double at(long i) const { return Operation::of(left.at(i), right.at(i)); }
};

struct Vector {
    double *data;
    long size;
    double at(long i) const { return data[i]; }
    template <class From> LOOP void set(From from) { detail::assign(size, detail::Assignment<Vector, From>{*this, from}); }
};

template <class Left> Node<Plus, Left, Vector> operator+(Left left, Vector right) { return {left, right}; }
template <class Left> Node<Over, Left, Vector> operator/(Left left, Vector right) { return {left, right}; }

template <class V> LOOP void product(V out, V a, V b) {
    for (long i = 0; i < out.size; i++)                                   // loop
        out.data[i] += a.at(i) * b.at(i) * a.at(i);
}
}
