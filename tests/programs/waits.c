/* Waits of several kinds, a helper that only idles, fresh pages, and code that is made at run time. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "truth.h"

#define APART __attribute__((noinline))

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

static void *helper(void *unused) {
    pthread_mutex_lock(&held); /* @lock */
    pthread_mutex_unlock(&held);
    return unused;
}

APART static void waits(void) {
    pthread_t thread;
    int ends[2];
    char byte;
    pthread_mutex_lock(&held);
    if (pipe(ends) || pthread_create(&thread, NULL, helper, NULL)) exit(1);
    double start = wall_now();
    usleep(500000); /* @sleep */
    truth("sleep", wall_now() - start);
    fflush(stdout);
    if (fork() == 0) {
        /* It computes, so the wait for it leaves no time idle. */
        for (start = wall_now(); wall_now() - start < 0.4;) {}
        _exit(write(ends[1], "x", 1) != 1);
    }
    start = wall_now();
    if (read(ends[0], &byte, 1) != 1) exit(1); /* @read */
    truth("read", wall_now() - start);
    pthread_mutex_unlock(&held);
    pthread_join(thread, NULL);
}

APART static void touch(volatile char *bytes, long size) {
    for (long at = 0; at < size; at += 4096) bytes[at] = 1;
}

static void faults(void) {
    const long size = 1 << 20;
    for (double start = wall_now(); wall_now() - start < 0.6;) {
        char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        touch(bytes, size);
        munmap(bytes, size);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    truth("faults", usage.ru_minflt);
}

APART __attribute__((section("pattern"))) static long mix(long count) {
    long sum = 1;
    while (count--) sum = sum * 3 + count;
    return sum;
}

extern char __start_pattern[], __stop_pattern[];

/* Runs a copy of `mix`, and names it in a perf map if asked to. */
static void jit(int announces) {
    long size = __stop_pattern - __start_pattern;
    char *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];
    memcpy(code, __start_pattern, size);
    __builtin___clear_cache(code, code + size);
    sprintf(path, "/tmp/perf-%d.map", getpid());
    if (announces) {
        FILE *map = fopen(path, "w");
        fprintf(map, "%lx %lx made at run time\n", (long)code, size);
        fclose(map);
    }
    long (*volatile run)(long) = mix;
    run = (long (*)(long))code;
    for (double start = wall_now(); wall_now() - start < 1.2;) run(1000000);
    if (announces) remove(path);
}

int main(int count, char **words) {
    if (count < 2) waits();
    else if (!strcmp(words[1], "faults")) faults();
    else jit(!strcmp(words[1], "named"));
    return 0;
}
