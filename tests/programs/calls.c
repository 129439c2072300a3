/* One function, reached in many ways. Says how much CPU time each way took. Its argument scales the work. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "truth.h"

#define APART __attribute__((noinline, noclone))
/* Keeps the call before it from becoming a jump. */
#define THEN_RETURN __asm__ volatile("" ::: "memory")
#define TIMED(name, ...) \
    do { double start = thread_now(); __VA_ARGS__; truth(name, thread_now() - start); } while (0)

static volatile double sink;
static volatile int rounds = 50, depth = 6;
static long unit;

APART void work(long steps) {
    double x = sink;
    for (long i = 0; i < steps; i++) x = x * 0.999 + 1;
    sink = x;
}

APART void light(void) { work(50 * unit); THEN_RETURN; }

APART void heavy(void) {
    for (int i = 0; i < rounds; i++) /* @rounds */
        work(3 * unit); /* @heavy */
}

APART void recursive(int left) {
    if (left) recursive(left - 1); else work(50 * unit);
    THEN_RETURN;
}

/* gcc finds this frame through a pointer that is stored in it. */
APART void realigned(int size) {
    _Alignas(64) volatile char fixed[64];
    volatile char sized[size];
    fixed[0] = sized[0] = 0;
    work(50 * unit);
    sink += fixed[0] + sized[0];
}

/* Larger than the copy of the stack. */
APART void huge(void) {
    volatile char pad[100000];
    pad[0] = 0;
    work(50 * unit);
    sink += pad[0];
}

APART void handler(int number) { (void)number; work(50 * unit); THEN_RETURN; }
APART void signalled(void) { signal(SIGUSR1, handler); raise(SIGUSR1); THEN_RETURN; }

APART void clocks(void) { for (long i = 0; i < 5 * unit; i++) sink = wall_now(); }

APART void *threaded(void *unused) { TIMED("threaded", work(50 * unit)); return unused; }

APART _Noreturn void finish(void) { TIMED("last", work(50 * unit)); exit(0); }
/* Its return address lies past its end. */
APART void last(void) { finish(); }

int main(int argc, char **argv) {
    unit = argc > 1 ? atol(argv[1]) : 1000000;
    TIMED("light", light());
    TIMED("heavy", heavy());
    TIMED("recursive", recursive(depth));
    TIMED("realigned", realigned(depth));
    TIMED("huge", huge());
    TIMED("signalled", signalled());
    TIMED("clocks", clocks());
    pthread_t thread;
    pthread_create(&thread, NULL, threaded, NULL);
    pthread_join(thread, NULL);
    last();
}
