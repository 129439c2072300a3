/* Loops with known strides, misses, branches and dependences. They take turns, so that a trace sees each of them.
   Build with -O1. Usage: patterns ROUNDS */
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noipa))
enum { N = 1024, ROWS = 128, PITCH = 512, COINS = 1 << 20 };
static long table[ROWS * PITCH];
static float wave[N + 3], image[N];
static unsigned char coins[COINS];
static unsigned short places[N];

KERNEL void column(long *to, long pitch, long add) {
    for (long row = 0; row < ROWS; row++) to[row * pitch] += add;
}
KERNEL void shift(float *to, const float *from) {
    for (long i = 0; i < N; i++) to[i] = from[i] * 0.5f + 1;
}
KERNEL void copy(float *to, const float *from) {
    for (long i = 0; i < N; i++) to[i] = from[i] * 0.25f + 1;
}
KERNEL long toss(const unsigned char *from, long heads) {
    for (long i = 0; i < N / 4; i++)
        if (from[i]) {
            heads += i;
            __asm__ volatile("" : "+r"(heads));
        }
    return heads;
}
KERNEL float look_up(const float *from, const unsigned short *at) {
    float sum = 0;
    for (long i = 0; i < N; i++) sum += from[at[i]];
    return sum;
}

int main(int argc, char **argv) {
    long rounds = atol(argv[argc - 1]), heads = 0;
    double sum = 0;
    for (long i = 0; i < COINS; i++) coins[i] = rand() >> 10 & 1;
    for (long i = 0; i < N; i++) places[i] = rand() % N;
    for (long round = 0; round < rounds; round++) {
        column(table, PITCH, round), column(table, PITCH, 1);
        shift(wave + 3, wave);
        copy(image, wave);
        heads = toss(coins + round * (N / 4) % COINS, heads);
        sum += look_up(image, places);
    }
    printf("checksum %ld %ld %g\n", table[PITCH], heads, sum);
}
