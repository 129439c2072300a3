/* Things that a tracer can break. Each case prints what it saw. Usage: undisturbed CASE */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include "truth.h"

static volatile long sink;
static long steps_between_calls = 10000;

__attribute__((noinline)) void spin(double seconds) {
    for (double end = thread_now() + seconds; thread_now() < end;)
        for (long i = 0; i < steps_between_calls; i++) sink = sink * 3 + i;
}

static struct epoll_event event;
static int ping[2], pong[2];

/* A wait that was started again on another descriptor than its own would fail, or never end. */
static int poller_of(int descriptor) {
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN});
    return poller;
}

static int failures;

static void *answer(void *unused) {
    char byte = 1;
    for (int poller = poller_of(ping[0]); byte; write(pong[1], &byte, 1)) {
        while (epoll_wait(poller, &event, 1, -1) != 1) __sync_fetch_and_add(&failures, 1);
        read(ping[0], &byte, 1);
    }
    return NULL;
}

/* Two threads that are always on their way into a wait. */
static void waits(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, answer, NULL);
    char byte = 1;
    for (int poller = poller_of(pong[0]); byte; read(pong[0], &byte, 1)) {
        byte = thread_now() < 0.3;
        write(ping[1], &byte, 1);
        while (epoll_wait(poller, &event, 1, -1) != 1) __sync_fetch_and_add(&failures, 1);
    }
    pthread_join(thread, NULL);
    truth("failures", failures);
}

/* The signals go on until the wait has timed out. */
static void ignored(void) {
    pid_t parent = getpid(), child = fork();
    while (!child) kill(parent, SIGCHLD) ? exit(0) : (void)usleep(5000);
    int poller = poller_of(ping[0]);
    double start = wall_now();
    truth("result", epoll_wait(poller, &event, 1, 100));
    truth("waited_s", wall_now() - start);
    kill(child, SIGKILL), wait(NULL);
}

static void nothing(int number) {}

/* Only the signal can end these waits. */
static void handled(void) {
    sigset_t alarms, none;
    sigemptyset(&none), sigemptyset(&alarms), sigaddset(&alarms, SIGALRM), sigprocmask(SIG_BLOCK, &alarms, NULL);
    signal(SIGALRM, nothing);
    int poller = poller_of(ping[0]), interrupted = 0;
    for (int i = 0; i < 500; i++) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + i % 50 * 4}, NULL);
        interrupted += epoll_pwait(poller, &event, 1, -1, &none) == -1 && errno == EINTR;
    }
    truth("interrupted", interrupted);
}

static void job_control(void) {
    int status;
    clockid_t clock;
    struct timespec before, after;
    pid_t child = fork();
    if (!child) spin(0.2), exit(7);
    clock_getcpuclockid(child, &clock);
    kill(child, SIGSTOP), waitpid(child, &status, WUNTRACED);
    truth("stopped", WIFSTOPPED(status));
    clock_gettime(clock, &before), usleep(100000), clock_gettime(clock, &after);
    truth("while_stopped_s", after.tv_sec - before.tv_sec + 1e-9 * (after.tv_nsec - before.tv_nsec));
    kill(child, SIGCONT), waitpid(child, &status, 0);
    truth("status", WEXITSTATUS(status));
}

static void *sleep_through(void *unused) {
    struct rusage usage;
    read(ping[0], &event, 1);
    getrusage(RUSAGE_THREAD, &usage);
    truth("sleeps", usage.ru_nvcsw);
    return NULL;
}

static void sleeper(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, sleep_through, NULL);
    spin(0.3), write(ping[1], "", 1), pthread_join(thread, NULL);
}

static void real_time(void) {
    sigset_t set;
    siginfo_t info = {0};
    sigemptyset(&set), sigaddset(&set, SIGRTMIN + 3), sigprocmask(SIG_BLOCK, &set, NULL);
    sigqueue(getppid(), SIGRTMIN + 3, (union sigval){.sival_int = 42});
    sigtimedwait(&set, &info, &(struct timespec){.tv_sec = 20});
    truth("value", info.si_value.sival_int);
}

__attribute__((noinline)) void *old_thread(void *unused) {
    for (;;)
        for (long i = 0; i < 10000; i++) sink = sink * 5 + i;
}

static void *new_thread(void *unused) {
    /* On a crowded CPU, a thread that reads its clock often loses the CPU only there, and no stop finds its code. */
    steps_between_calls = 3000000;
    spin(0.15);
    return NULL;
}

/* A job to attach to. It starts a thread for each byte of its input, and says when that has ended. */
static void job(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, old_thread, NULL);
    char byte;
    for (int poller = poller_of(0);; pthread_join(thread, NULL)) {
        puts("ready"), fflush(stdout);
        if (epoll_wait(poller, &event, 1, -1) != 1) exit(1);
        if (read(0, &byte, 1) != 1) exit(5);
        pthread_create(&thread, NULL, new_thread, NULL);
    }
}

int main(int argc, char **argv) {
    pipe(ping), pipe(pong);
#define IS(name) (strcmp(argv[1], name) == 0)
    if (IS("waits")) waits();
    if (IS("ignored")) ignored();
    if (IS("handled")) handled();
    if (IS("job-control")) job_control();
    if (IS("sleeper")) sleeper();
    if (IS("real-time")) real_time();
    if (IS("job")) job();
    return 0;
}
