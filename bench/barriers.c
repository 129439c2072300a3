/* OpenMP threads that meet at a barrier every few microseconds. */
#include "truth.h"

int main(void) {
    double start = wall_now(), sum = 0;
#pragma omp parallel reduction(+ : sum)
    for (int round = 0; round < 300000; round++) {
        for (int i = 0; i < 1000; i++) sum = sum * 0.999 + 0.5;
#pragma omp barrier
    }
    truth("wall_s", wall_now() - start), truth("checksum", sum);
    return 0;
}
