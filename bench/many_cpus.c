/* Preloaded into a profiler, this makes it see a node of 256 CPUs. The events of all but CPU 0 go to CPU 1.
   So a program on CPU 0 inherits them and the kernel walks past them, as on such a node, and they never fire.
   With ALL_CPUS=1 the job may use every CPU, and otherwise only those that there are. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fnmatch.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

enum { CPUS = 256 };
static int may_use_all;

/* The profiled program sees the real node. */
__attribute__((constructor)) static void start(void) {
    may_use_all = getenv("ALL_CPUS") != NULL;
    unsetenv("LD_PRELOAD");
}

static int lists_cpus(const char *path) {
    return fnmatch("/sys/devices/system/cpu/@(online|present|possible)", path, FNM_EXTMATCH) == 0;
}

int open64(const char *path, int flags, int mode) {
    if (!lists_cpus(path)) return REAL(open64)(path, flags, mode);
    int list = memfd_create("online", MFD_CLOEXEC);
    return pwrite(list, "0-255\n", 6, 0) == 6 ? list : -1;
}

FILE *fopen64(const char *path, const char *mode) {
    return lists_cpus(path) ? fdopen(open64(path, 0, 0), mode) : REAL(fopen64)(path, mode);
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
    int status = REAL(sched_getaffinity)(pid, size, set);
    for (int cpu = 0; may_use_all && cpu < CPUS; cpu++) CPU_SET_S(cpu, size, set);
    return status;
}

long syscall(long number, ...) {
    long word[6];
    va_list words;
    va_start(words, number);
    for (int i = 0; i < 6; i++) word[i] = va_arg(words, long);
    va_end(words);
    if (number == SYS_perf_event_open && (int)word[2] > 1) word[2] = 1;
    return REAL(syscall)(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}
