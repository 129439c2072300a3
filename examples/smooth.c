/* Smooths an image again and again, and measures how much it changes. docs/tuning.md makes it fast, step by step:
   -DSTEP=N applies the first N changes to the source. */
#include <stdio.h>
#ifndef STEP
#define STEP 0
#endif

enum { SIDE = 256, ROUNDS = 20000 };
static float image[2][SIDE][SIDE];

__attribute__((noinline)) static void smooth(float (*restrict next)[SIDE], float (*restrict now)[SIDE]) {
#pragma omp parallel for
    for (int row = 1; row < SIDE - 1; row++)
        for (int col = 1; col < SIDE - 1; col++)
            next[row][col] = 0.25f * (now[row - 1][col] + now[row + 1][col] + now[row][col - 1] + now[row][col + 1]);
}

__attribute__((noinline)) static float change(float (*next)[SIDE], float (*now)[SIDE]) {
    float sum = 0;
#if STEP >= 3
#pragma omp parallel for reduction(+ : sum)
#endif
#if STEP >= 1
    for (int row = 0; row < SIDE; row++)
#if STEP >= 2
#pragma omp simd reduction(+ : sum)
#endif
        for (int col = 0; col < SIDE; col++)
#else
    for (int col = 0; col < SIDE; col++)
        for (int row = 0; row < SIDE; row++)
#endif
            sum += (next[row][col] - now[row][col]) * (next[row][col] - now[row][col]);
    return sum;
}

int main(void) {
    for (int row = 0; row < SIDE; row++)
        for (int col = 0; col < SIDE; col++) image[0][row][col] = image[1][row][col] = row == 0 ? 100 : 20;
    double total = 0;
    for (int round = 0; round < ROUNDS; round++) {
        smooth(image[!(round & 1)], image[round & 1]);
        total += change(image[0], image[1]);
    }
    printf("total change %.4g\n", total);
}
