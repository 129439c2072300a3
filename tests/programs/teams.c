/* A serial part, then work that threads share: those of OpenMP, or with a count that many of pthreads.
   Usage: teams [COUNT] */
#include <pthread.h>
#include <stdlib.h>
#include "truth.h"

#define SPIN(seconds) \
    for (double end = thread_now() + (seconds); thread_now() < end;) \
        for (volatile int i = 0; i < 40000; i++) {}

static int threads;

__attribute__((noinline)) void serial(void) { SPIN(0.15) }

__attribute__((noinline)) void *shared(void *unused) {
    SPIN(0.4 / threads)
    return NULL;
}

int main(int argc, char **argv) {
    serial();
    if (argc > 1) {
        pthread_t team[64];
        threads = atoi(argv[1]);
        for (int i = 0; i < threads; i++) pthread_create(&team[i], NULL, shared, NULL);
        for (int i = 0; i < threads; i++) pthread_join(team[i], NULL);
        return 0;
    }
#pragma omp parallel
    {
#pragma omp atomic
        threads++;
#pragma omp barrier
        shared(NULL);
    }
    return 0;
}
