// Ways for a program to enter and leave a loop. Each case keeps its own count of the loop's iterations in the file
// `tally`, which outlasts any end of the program.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))
// Under emulation, a signal can cost more than this, and the program would hardly get on.
#ifndef SIGNAL_US
#define SIGNAL_US 1000
#endif
#ifndef MUCH
#define MUCH 20000000L
#endif

static long *tally;
static char *self;

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "wrong: %s\n", what);
        _exit(99);
    }
}

APART void work(volatile long *done, long n) {
    do ++*done;
    while (--n);
}

static void *share(void *n) {
    long done = 0;
    work(&done, (long)n);
    require(done == (long)n, "the loop's result");
    __atomic_add_fetch(tally, done, __ATOMIC_RELAXED);
    return 0;
}

// By CPU time, so that the loop gets on however long a signal takes.
static void every(long microseconds, void (*handler)(int)) {
    signal(SIGVTALRM, handler);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, 0);
}

static void threads(void) {
    for (int round = 0; round < 5; round++) {
        pthread_t team[20];
        for (int i = 0; i < 20; i++) pthread_create(&team[i], 0, share, (void *)(MUCH / 20));
        for (int i = 0; i < 20; i++) pthread_join(team[i], 0);
    }
}

static void leaf(void) { share((void *)MUCH); }

static void *replace(void *unused) {
    leaf();
    execl(self, self, "leaf", "again", NULL);
    return unused;
}

static void family(void) {
    if (!fork()) leaf(), _exit(0);
    if (!vfork()) leaf(), execl(self, self, "leaf", "again", NULL), _exit(1);
    leaf();
    require(system("./cases leaf again") == 0, "system");
    while (wait(0) > 0) {}
    pthread_t other;
    pthread_create(&other, 0, replace, 0);
    pause();
}

static void *for_ever(void *unused) {
    work(tally, -1);
    return unused;
}

static void abandon(void) {
    pthread_t other;
    pthread_create(&other, 0, for_ever, 0);
    while (*(volatile long *)tally < 3 * MUCH) usleep(1000);
}

static void killed(void) {
    pid_t child = fork();
    if (!child) for_ever(0);
    while (*(volatile long *)tally < 3 * MUCH) usleep(1000);
    kill(child, SIGKILL);
    wait(0);
}

static void survivor(void) {
    if (!fork()) {
        long done = 0, unshared = 0;
        tally = &unshared; /* The next run truncates the file. */
        work(&done, 20 * MUCH);
        threads();
        dprintf(open("survived", O_WRONLY | O_CREAT | O_APPEND, 0600), "%ld\n", done);
        _exit(0);
    }
    share((void *)(3 * MUCH));
}

static void nested(int signal) { share((void *)1000L + signal); }

static void handlers(void) {
    every(SIGNAL_US, nested);
    for (int i = 0; i < 15; i++) leaf();
    every(0, SIG_IGN);
}

static sigjmp_buf back;

static void escape(int signal) { siglongjmp(back, signal); }

static void escapes(void) {
    static int jumps;
    sigsetjmp(back, 1);
    signal(SIGALRM, escape);
    if (++jumps <= 20) ualarm(4000, 0), for_ever(0);
}

static char *guarded;

static void unguard(int signal, siginfo_t *info, void *context) {
#ifdef __x86_64__
    char *at = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
#else
    char *at = (char *)((ucontext_t *)context)->uc_mcontext.pc;
#endif
    require(signal == SIGSEGV && info->si_addr == guarded, "the fault's address");
    require(at >= (char *)work && at < (char *)work + 64, "the faulting instruction");
    mprotect(guarded, 1, PROT_READ | PROT_WRITE);
}

static void faults(void) {
    guarded = mmap(0, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unguard, .sa_flags = SA_SIGINFO}, 0);
    signal(SIGTRAP, nested);
    for (int i = 0; i < 10; i++) {
        mprotect(guarded, 1, PROT_NONE);
        work((long *)guarded, MUCH / 2);
        raise(SIGTRAP);
    }
    *tally += *(long *)guarded;
}

static void suspended(void) {
    pid_t child = fork();
    if (!child) for_ever(0);
    int status;
    for (int i = 0; i < 3; i++) {
        usleep(20000);
        kill(child, SIGSTOP);
        require(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status), "the child stops");
        long before = *(volatile long *)tally;
        usleep(10000);
        require(*(volatile long *)tally == before, "the child stays stopped");
        kill(child, SIGCONT);
        while (*(volatile long *)tally == before) usleep(100);
    }
    kill(child, SIGTERM);
    wait(0);
}

static void waits(void) {
    if (!fork()) leaf(), _exit(0);
    require(epoll_wait(epoll_create(1), &(struct epoll_event){0}, 1, 300) == 0, "an ignored SIGCHLD breaks no call");
    wait(0);
    leaf();
}

static void reload(void) {
    sigset_t all, after;
    sigfillset(&all);
    signal(SIGTRAP, nested);
    sigprocmask(SIG_SETMASK, &all, 0);
    for (int i = 0; i < 3; i++) {
        void *library = dlopen("./libplugin.so", RTLD_NOW);
        require(library != 0, "dlopen");
        *tally += ((long (*)(void))dlsym(library, "plugin"))();
        dlclose(library);
    }
    sigprocmask(SIG_SETMASK, 0, &after);
    require(sigismember(&after, SIGTRAP) && signal(SIGTRAP, SIG_DFL) == nested, "SIGTRAP is as it was");
}

APART double decay(double x, long n) {
    volatile double kept = x;
    do kept = kept * 0.75 + x;
    while (--n);
    return kept;
}

APART double grow(double x, long n) {
    volatile double kept = x;
    do kept = kept * 0.5 + x;
    while (--n);
    return kept;
}

static void subnormal(void) {
    volatile double tiny = 1e-310, plain = 1;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, 0);
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 4;) decay(tiny, 500000), grow(plain, 500000);
    sigprocmask(SIG_SETMASK, 0, &all);
    require(sigismember(&all, SIGFPE) && fetestexcept(FE_UNDERFLOW), "the signal mask and the status are as they were");
}

int main(int count, char **words) {
    static const struct { const char *name; void (*run)(void); } cases[] = {
#define CASE(name) {#name, name}
        CASE(leaf), CASE(threads), CASE(family), CASE(abandon), CASE(killed), CASE(survivor), CASE(handlers),
        CASE(escapes), CASE(faults), CASE(suspended), CASE(waits), CASE(reload), CASE(subnormal),
    };
    if (count == 2) truncate("tally", 0);
    int file = open("tally", O_RDWR | O_CREAT, 0600);
    require(ftruncate(file, sizeof *tally) == 0, "the tally");
    tally = mmap(0, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    self = words[0];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(words[1], cases[i].name)) cases[i].run();
}
