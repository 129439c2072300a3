/* Two threads take turns on one CPU. Then the main thread sleeps and computes, and at last does what the argument says:
   "spread" has both compute on all CPUs, and "brief" starts 300 short threads. It counts its parent's perf events. */
#define _GNU_SOURCE
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "truth.h"

static int there[2], back[2], spreads;
static cpu_set_t all;
static double brief_s;

static void count_events(const char *key) {
    char text[64];
    glob_t links;
    int events = 0;
    snprintf(text, sizeof text, "/proc/%d/fd/*", getppid());
    for (size_t i = 0, count = glob(text, 0, NULL, &links) ? 0 : links.gl_pathc; i < count; i++)
        events += readlink(links.gl_pathv[i], text, sizeof text) > 0 && strncmp(text, "anon_inode:[perf_event]", 23) == 0;
    truth(key, events);
}

static void compute(double span_s) {
    for (double end = thread_now() + span_s; thread_now() < end;)
        for (volatile int step = 0; step < 10000; step++) {}
}

static void spread(void) {
    if (spreads && sched_setaffinity(0, sizeof all, &all) == 0) compute(0.5);
}

static void *answer(void *unused) {
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;) {}
    spread();
    truth("answer", thread_now());
    return unused;
}

static void *brief(void *unused) {
    compute(0.0005);
    brief_s += thread_now();
    return unused;
}

int main(int argc, char **argv) {
    pthread_t other, short_lived;
    cpu_set_t here;
    char byte = 0;
    spreads = argc > 1 && strcmp(argv[1], "spread") == 0;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    if (sched_getaffinity(0, sizeof all, &all) || sched_setaffinity(0, sizeof here, &here)) return 1;
    count_events("events_at_first");
    if (pipe(there) || pipe(back) || pthread_create(&other, NULL, answer, NULL)) return 1;
    while (thread_now() < 0.3)
        for (int round = 0; round < 1000; round++)
            if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) return 1;
    usleep(400000);
    compute(0.2);
    count_events("events_after_turns");

    for (int i = 0; argc > 1 && strcmp(argv[1], "brief") == 0 && i < 300; i++) {
        if (pthread_create(&short_lived, NULL, brief, NULL) || pthread_join(short_lived, NULL)) return 1;
        /* Until loopscope has heard of the first ones. */
        if (i == 20) usleep(400000);
    }
    close(there[1]);
    spread();
    pthread_join(other, NULL);
    count_events("events_at_last");
    truth("cpus", CPU_COUNT(&all));
    truth("brief", brief_s);
    truth("main", thread_now());
    return 0;
}
