/* Allocates among signals, in two threads and a child. Each handler must be able to unwind to `work`. */
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static __thread void *volatile caller;
static volatile int handled, lost;

static void on_alarm(int signal) {
    void *frames[64];
    int found = !caller;
    for (int count = backtrace(frames, 64); count--;) found |= frames[count] == caller;
    lost |= !found, handled = signal;
}

__attribute__((noinline)) static long churn(void) {
    long sum = 0;
    caller = __builtin_return_address(0);
    for (int i = 0; i < 300000; i++) {
        if (i % 3000 == 0) setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5 + i / 3000}, 0);
        char *volatile memory = i % 9000 ? calloc(1, 64) : malloc(2000);
        memory[0] = i % 7;
        memory = realloc(memory, 100);
        sum += memory[0];
        free(memory);
    }
    caller = 0;
    return sum;
}

static void *work(void *result) {
    *(long *)result = churn();
    return 0;
}

int main(void) {
    long sums[2];
    int status = 0;
    backtrace((void *[1]){0}, 1);
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, 0);
    signal(SIGALRM, on_alarm);
    pid_t child = fork();
    pthread_t thread;
    pthread_create(&thread, 0, work, sums), work(sums + 1), pthread_join(thread, 0);
    lost |= !handled;
    if (!child) return lost;
    waitpid(child, &status, 0);
    printf("%ld %ld lost %d %d\n", sums[0], sums[1], lost, status);
}
