// Two lambdas and two expressions, each of which takes time.
#include <library.hpp>

static double first[1000], second[1000];

int main(int count, char **) {
    library::Vector a{first, 999L + count}, b{second, 999L + count};
    for (int round = 0; round < 40000; round++) {
        library::for_each(a.size, [=](long i) { b.data[i] = 3 / (a.data[i] + 1); }); // @lambda
        library::for_each(a.size, [=](long i) {                                      // @other
            a.data[i] = 2 / (b.data[i] + 1);
        });
        a.set(a / b);                                                                // @quotient
        a.set((a + b) / b);                                                          // @sum
    }
    return first[3] < 0;
}
