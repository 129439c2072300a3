/* Starts threads that do nothing, one after another. */
#include <pthread.h>
#include "truth.h"

enum { THREADS = 200 };

static void *nothing(void *unused) { return unused; }

int main(void) {
    double start = wall_now();
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL)) return 1;
    }
    truth("each_s", (wall_now() - start) / THREADS);
    return 0;
}
