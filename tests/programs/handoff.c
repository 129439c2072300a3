/* Two threads that take turns a hundred thousand times a second, one with more work than the other.
   With an argument, a thread of half a millisecond runs after every few thousand turns. */
#include <pthread.h>
#include <unistd.h>

#include "truth.h"

static int there[2], back[2];

static void *answer(void *unused) {
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        for (volatile int step = 0; step < 4000; step++) {}
    truth("answer", thread_now());
    return unused;
}

static double briefs_s;

static void *brief(void *unused) {
    while (thread_now() < 0.0005) {}
    briefs_s += thread_now();
    return unused;
}

int main(int argc, char **argv) {
    pthread_t other, third;
    char byte = 0;
    (void)argv;
    if (pipe(there) || pipe(back) || pthread_create(&other, NULL, answer, NULL)) return 1;
    while (thread_now() < 0.4) {
        for (int round = 0; round < 2000; round++)
            if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) return 1;
        if (argc > 1 && (pthread_create(&third, NULL, brief, NULL) || pthread_join(third, NULL))) return 1;
    }
    close(there[1]);
    pthread_join(other, NULL);
    truth("main", thread_now());
    truth("briefs", briefs_s);
    return 0;
}
