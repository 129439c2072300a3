/* Threads that share a fixed amount of arithmetic for each CPU in use. Usage: crowd THREADS [TIMES AS MUCH] */
#include <omp.h>
#include <stdlib.h>
#include "truth.h"

int main(int argc, char **argv) {
    int threads = atoi(argv[1]), cpus = threads < omp_get_num_procs() ? threads : omp_get_num_procs();
    long steps = 500000000L * cpus * (argc > 2 ? atoi(argv[2]) : 1) / threads;
    double start = wall_now(), sum = 0;
#pragma omp parallel num_threads(threads) reduction(+ : sum)
    sum++;
    truth("start", wall_now() - start);
    start = wall_now();
#pragma omp parallel num_threads(threads) reduction(+ : sum)
    for (long i = 0; i < steps; i++) sum = sum * 0.999 + 0.5;
    truth("wall_s", wall_now() - start), truth("checksum", sum);
    return 0;
}
