/* Two threads that hand a byte back and forth through pipes: nothing but context switches.
   They share one CPU, or with the argument "apart" have one each. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>
#include "truth.h"

enum { ROUNDS = 100000 };
static int there[2], back[2];

static void *answer(void *unused) {
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;) {}
    return unused;
}

int main(int argc, char **argv) {
    cpu_set_t here, all, others;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    if (sched_getaffinity(0, sizeof all, &all)) return 1;
    CPU_XOR(&others, &all, &here);
    pthread_t other;
    if (sched_setaffinity(0, sizeof here, &here) || pipe(there) || pipe(back) || pthread_create(&other, NULL, answer, NULL)) return 1;
    if (argc > 1 && strcmp(argv[1], "apart") == 0 && pthread_setaffinity_np(other, sizeof others, &others)) return 1;

    double start = wall_now();
    char byte = 0;
    for (int round = 0; round < ROUNDS; round++)
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) return 1;
    truth("each_s", (wall_now() - start) / (2 * ROUNDS));
    close(there[1]);
    return pthread_join(other, NULL);
}
