// What is hard to show: instances of one template, a function with 21 callers, a deep stack, and threads of one name.
#include <pthread.h>

#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace simulation::discretisation {

template <typename T> struct Field {
    std::vector<T> cells = std::vector<T>(2000, T(3));

    [[gnu::noinline]] Field &operator=(const Field &other) {
        for (size_t i = 0; i < cells.size(); i++) {
            T neighbour = other.cells[i];
            cells[i] = neighbour / (cells[i] + T(1));
        }
        return *this;
    }
};

template <typename T> void relax(int sweeps) {
    Field<T> now, before;
    while (sweeps--) now = before;
}

} // namespace simulation::discretisation

volatile double sink;

[[gnu::noinline]] void shared(int steps) {
    double x = sink;
    while (steps--) x = x * 0.5 + 1;
    sink = x;
}

template <int N> [[gnu::noinline]] void caller() {
    shared(6'000'000);
    sink = N;
}

template <int... N> void call_all(std::integer_sequence<int, N...>) { (caller<N>(), ...); }

template <int N> [[gnu::noinline]] void descend() {
    if constexpr (N > 0) descend<N - 1>();
    else simulation::discretisation::relax<double>(120'000);
    sink = N;
}

int main() {
    call_all(std::make_integer_sequence<int, 21>());
    descend<150>();
    for (int number = 0; number < 3; number++) {
        std::thread([number] {
            pthread_setname_np(pthread_self(), ("pool-worker-" + std::to_string(number)).c_str());
            simulation::discretisation::relax<float>(50'000);
        }).join();
    }
}
