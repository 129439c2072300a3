/* For a sanitizer's build. With an argument it leaks. One thread still sleeps at the exit, and one still computes. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#include "truth.h"

static _Thread_local volatile long sink;
static void *volatile block;

__attribute__((noinline)) void work(void) {
    for (long i = 0; i < 1000000; i++) sink = sink * 3 + i;
}

static void *compute(void *unused) {
    for (;;) work();
}

static void *rest(void *unused) {
    for (;;) pause();
}

int main(int count, char **words) {
    pthread_t thread;
    pthread_create(&thread, NULL, compute, NULL), pthread_detach(thread);
    pthread_create(&thread, NULL, rest, NULL), pthread_detach(thread);
    for (int i = 0; i < 100 && count > 1; i++) block = malloc(77);
    while (thread_now() < 0.08) work();
    puts("done"), fflush(stdout);
}
