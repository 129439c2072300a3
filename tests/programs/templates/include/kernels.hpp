// The user's own templates, whose loops stay where they are.
namespace app {
struct Pair {
    double x, y;
    Pair operator+(Pair other) const { return {x + other.x, y + other.y}; }
};

template <class Cell> struct Grid {
    Cell *cells;
    Cell &operator()(long i) const { return cells[i]; }
    void relax(long i) const { cells[i] = cells[i] + cells[i + 7]; }
};

template <class G> void add(G out, G a, G b, long count) {
    for (long i = 0; i < count; i++)                                      // loop
        out(i) = a(i) + b(i);
}

template <class G> void sweep(G grid, long count) {
    for (long i = 0; i < count; i++)                                      // loop
        grid.relax(i);
}

template <class F> double integrate(F f, const double *weights, double step, long count) {
    double total = 0;
    for (long i = 0; i < count; i++)                                      // loop
        total += weights[i] * f(step * i) * step;
    return total;
}

template <class Key> unsigned hash(Key key, const unsigned *words, long count) {
    unsigned state = 1;
    for (long i = 0; i < count; i++)                                      // loop
        state = (state ^ key(words[i])) * 16777619;
    return state;
}

template <class Key> void histogram(Key key, const unsigned *words, unsigned *bins, long count) {
    for (long i = 0; i < count; i++)                                      // loop
        bins[key(words[i])]++;
}

template <class Less> long insert(Less less, unsigned *words, unsigned word, long at) {
    for (; at > 0 && less(word, words[at - 1]); at--)                     // loop
        words[at] = words[at - 1];
    return at;
}

template <class V> void halve(V v) {
    library::for_each(v.size, [=](long i) {                               // loop
        v.data[i] *= 0.5;
    });
}
}
