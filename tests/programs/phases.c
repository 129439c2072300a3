/* Three marked phases, which take turns far more often than a recording's chunks do. */
#include <unistd.h>

#include "loopscope.h"
#include "truth.h"

static volatile double sink;

#define SPIN(name)                                                            \
    __attribute__((noinline)) static void name(double end) {                  \
        while (wall_now() < end)                                              \
            for (int step = 0; step < 20000; step++) sink += step * __LINE__; \
    }

SPIN(prepare)
SPIN(solve)

int main(void) {
    double solving = 0;
    loopscope_begin("never ended");
    for (int round = 0; round < 10; round++) {
        prepare(wall_now() + 0.04);
        double start = wall_now();
        loopscope_begin("the solver");
        solve(start + 0.03);
        loopscope_end("the solver");
        solving += wall_now() - start;
        loopscope_begin("pause");
        usleep(20000);
        loopscope_end("pause");
    }
    truth("solving", solving);
    truth("next descriptor", dup(1));
    return 0;
}
