/* Heat spreads over a plate. Two threads share the stencil, and one sums the plate's energy on its own,
   column by column: the smaller part of the arithmetic, and the larger part of the time. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>

enum { SIDE = 1024, THREADS = 2, ROUNDS = 120, STEPS = 8 };

static float plate[2][SIDE][SIDE];
static pthread_barrier_t barrier;

__attribute__((noinline)) static void diffuse(float (*restrict next)[SIDE], float (*restrict now)[SIDE], int top, int bottom) {
    for (int row = top; row < bottom; row++)
        for (int col = 1; col < SIDE - 1; col++)
            next[row][col] = 0.25f * (now[row - 1][col] + now[row + 1][col] + now[row][col - 1] + now[row][col + 1]);
}

__attribute__((noinline)) static double energy(float (*now)[SIDE]) {
    double sum = 0;
    for (int col = 0; col < SIDE; col++)
        for (int row = 0; row < SIDE; row++)
            sum += now[row][col] * sqrt(now[row][col]);
    return sum;
}

static void *simulate(void *argument) {
    long thread = (long)argument;
    int top = 1 + thread * (SIDE - 2) / THREADS, bottom = 1 + (thread + 1) * (SIDE - 2) / THREADS;
    double total = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int step = 0; step < STEPS; step++) {
            diffuse(plate[!(step & 1)], plate[step & 1], top, bottom);
            pthread_barrier_wait(&barrier);
        }
        if (thread == 0) total += energy(plate[0]);
        pthread_barrier_wait(&barrier);
    }
    if (thread == 0) printf("mean energy %.6g\n", total / ROUNDS);
    return NULL;
}

int main(void) {
    for (int row = 0; row < SIDE; row++)
        for (int col = 0; col < SIDE; col++)
            plate[0][row][col] = plate[1][row][col] = row == 0 ? 100 : 20;

    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (long thread = 1; thread < THREADS; thread++) pthread_create(&threads[thread], NULL, simulate, (void *)thread);
    simulate(0);
    for (long thread = 1; thread < THREADS; thread++) pthread_join(threads[thread], NULL);
    return 0;
}
