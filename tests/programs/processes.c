/* Things that processes do, and that profilers get wrong. Usage: processes CASE [ARGUMENT...]
   Built with -DPLUGIN it is a library whose `plugin` spins in a function of that name. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include "truth.h"

#ifdef PLUGIN
#define spin PLUGIN
#endif

static volatile long sink;

/* Uses that much of the thread's CPU time, however busy the machine is. */
__attribute__((noinline)) void spin(double seconds) {
    for (double end = thread_now() + seconds; thread_now() < end;)
        for (long i = 0; i < 40000; i++) sink = sink * 3 + i; /* @spin */
}

#ifdef PLUGIN
void plugin(double seconds) { spin(seconds); }
#else

static void *brief(void *seconds) {
    spin(0.0005);
    *(double *)seconds = thread_now();
    return NULL;
}

static void many_threads(int count) {
    double total = 0, seconds;
    for (int i = 0; i < count; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, brief, &seconds);
        pthread_join(thread, NULL);
        total += seconds;
    }
    truth("cpu_s", total + thread_now());
}

static void plugins(char **paths) {
    for (double seconds = 0.1; *paths; paths++, seconds += 0.1) {
        void *library = dlopen(*paths, RTLD_NOW);
        void (*plugin)(double) = dlsym(library, "plugin");
        plugin(seconds);
        dlclose(library);
    }
}

static void page_faults(void) {
    while (thread_now() < 0.4) {
        char *memory = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        munmap(memory, 1 << 20);
    }
    truth("cpu_s", thread_now());
}

/* Arithmetic and first touches of memory, in turns that are shorter than a tracer's rounds. */
static void turns(void) {
    while (thread_now() < 1) {
        spin(0.0005);
        volatile char *memory = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int at = 0; at < 1 << 20; at += 4096) memory[at] = 1;
        munmap((void *)memory, 1 << 20);
    }
}

/* Beside a busy process, each yield gives away a whole time slice. */
static void *yield(void *unused) {
    for (double end = wall_now() + 2; thread_now() < 0.3 && wall_now() < end;)
        for (int i = 0; i < 100; i++) sched_yield();
    return unused;
}

static void jit(void) {
#ifdef __x86_64__
    static const unsigned char count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
    static const unsigned count_down[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, count_down, sizeof count_down);
    __builtin___clear_cache(code, code + sizeof count_down);
    while (thread_now() < 0.2) ((void (*)(long))code)(1000000);
}

static volatile sig_atomic_t signals;
static void count_signal(int number) { signals++; }

static void orderly_shutdown(void) {
    signal(SIGINT, count_signal), signal(SIGTERM, count_signal);
    puts("ready"), fflush(stdout);
    while (!signals) spin(0.01);
    for (double end = wall_now() + 0.5; wall_now() < end;) usleep(1000);
    truth("signals", signals);
}

static volatile int released;

__attribute__((noinline)) void *wait_for_release(void *unused) {
    while (!released)
#ifdef __x86_64__
        __asm__ volatile("pause");
#else
        __asm__ volatile("yield");
#endif
    return NULL;
}

static void *outlive_main(void *unused) {
    spin(0.2);
    return NULL;
}

static void *exec_again(void *program) {
    execl(program, program, "spin", "0.2", NULL);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
#define IS(name) (strcmp(argv[1], name) == 0)
    if (IS("spin")) spin(atof(argv[2]));
    if (IS("announce")) spin(atof(argv[2])), puts("ready"), fflush(stdout), spin(60);
    if (IS("fork")) fork() ? (void)wait(NULL) : spin(0.2);
    if (IS("threads")) many_threads(atoi(argv[2]));
    if (IS("plugins")) plugins(argv + 2);
    if (IS("faults")) page_faults();
    if (IS("turns")) turns();
    if (IS("yields")) pthread_create(&thread, NULL, yield, NULL), yield(NULL), pthread_join(thread, NULL);
    if (IS("jit")) jit();
    if (IS("clock")) while (thread_now() < 0.3) for (int i = 0; i < 10000; i++) wall_now();
    if (IS("shutdown")) orderly_shutdown();
    if (IS("unlink")) spin(0.1), unlink(argv[0]), spin(0.1);
    if (IS("crash")) spin(0.2), abort();
    if (IS("spin-wait")) pthread_create(&thread, NULL, wait_for_release, NULL), spin(0.3), released = 1, pthread_join(thread, NULL);
    if (IS("main-exits")) pthread_create(&thread, NULL, outlive_main, NULL), pthread_exit(NULL);
    if (IS("thread-execs")) pthread_create(&thread, NULL, exec_again, argv[0]), pause();
    return 0;
}
#endif
