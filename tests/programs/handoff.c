/* Two threads that take turns a hundred thousand times a second, one with more work than the other. */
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

int main(void) {
    pthread_t other;
    char byte = 0;
    if (pipe(there) || pipe(back) || pthread_create(&other, NULL, answer, NULL)) return 1;
    while (thread_now() < 0.4)
        for (int round = 0; round < 1000; round++)
            if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) return 1;
    close(there[1]);
    pthread_join(other, NULL);
    truth("main", thread_now());
    return 0;
}
