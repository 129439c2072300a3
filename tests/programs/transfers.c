/* System calls that a tracer can cut short. Each must return what it would untraced, while the thread is sampled and
 * is sent a signal that it ignores. Usage: transfers [CASE...]; the default is those from `pipes` to `threads`. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>
#include "truth.h"

#define SIZE (1L << 20)
/* Signals that come faster than a tracer passes them on leave the program no time, as happens under emulation. */
#ifndef SIGNAL_US
#define SIGNAL_US 1000
#endif
/* There each call after a signal costs milliseconds, too. */
#ifndef REPEATS
#define REPEATS 2000
#endif
#define SAME(got, wanted) same(got, wanted, #got, __LINE__)

static char sent[SIZE], got[SIZE];
static int ends[2];

static void same(long got, long wanted, const char *what, int line) {
    if (got != wanted) printf("line %d: %s is %ld, not %ld (%s)\n", line, what, got, wanted, strerror(errno)), exit(1);
}

static pid_t child(void) {
    fflush(stdout);
    pid_t pid = fork();
    if (!pid) prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

static pid_t pester(long first_us, long every_us) {
    pid_t parent = getpid(), pid = child();
    if (!pid)
        for (usleep(first_us);; usleep(every_us)) kill(parent, SIGWINCH);
    return pid;
}

static void end(pid_t pid) { kill(pid, SIGKILL), waitpid(pid, NULL, 0); }

static void join(pid_t pid) {
    int status;
    waitpid(pid, &status, 0);
    SAME(status, 0);
}

static void local(int type) { SAME(socketpair(AF_UNIX, type, 0, ends), 0); }

static void tcp(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), room = 1 << 16;
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &room, sizeof room);
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    SAME(bind(listener, (void *)&address, length) | listen(listener, 1) | getsockname(listener, (void *)&address, &length), 0);
    SAME(connect(ends[1], (void *)&address, length), 0);
    ends[0] = accept(listener, NULL, NULL), close(listener);
}

static void terminal(int least) {
    struct termios settings;
    ends[1] = posix_openpt(O_RDWR | O_NOCTTY), unlockpt(ends[1]), ends[0] = open(ptsname(ends[1]), O_RDWR | O_NOCTTY);
    SAME(tcgetattr(ends[0], &settings), 0);
    cfmakeraw(&settings), settings.c_cc[VMIN] = least, tcsetattr(ends[0], TCSANOW, &settings);
}

/* A slow reader, which fails unless it gets so many bytes of `sent`, over and over. */
static pid_t reader(long bytes) {
    pid_t pid = child();
    if (pid) return close(ends[0]), pid;
    close(ends[1]);
    for (long total = 0, count; total < bytes; total += count, usleep(count > 8192 ? 200 : 0)) {
        long at = total % SIZE;
        count = read(ends[0], got, SIZE - at < 65536 ? SIZE - at : 65536);
        SAME(count > 0 && !memcmp(got, sent + at, count), 1);
    }
    exit(0);
}

/* A slow writer. */
static pid_t writer(long bytes, long piece) {
    pid_t pid = child();
    if (pid) return close(ends[1]), pid;
    for (long at = 0; at < bytes; at += piece, usleep(1000)) SAME(write(ends[1], sent + at % SIZE, piece), piece);
    usleep(20000), exit(0);
}

#define PARTS(bytes) {{bytes, 300001}, {bytes, 0}, {bytes + 300001, 7}, {bytes + 300008, SIZE - 300008}}

/* The C library would hide a register that came back changed. */
static long write_keeping_registers(long descriptor, const char *bytes, long length) {
#ifdef __x86_64__
    register long result asm("rax") = SYS_write, a asm("rdi") = descriptor, b asm("rsi") = (long)bytes;
    register long c asm("rdx") = length, d asm("r10") = 4, e asm("r8") = 5, f asm("r9") = 6;
    asm volatile("syscall" : "+r"(result), "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f)::"rcx", "r11", "memory");
    int is_kept = a == descriptor;
#else
    register long result asm("x0") = descriptor, b asm("x1") = (long)bytes, c asm("x2") = length, d asm("x3") = 4;
    register long e asm("x4") = 5, f asm("x5") = 6, g asm("x7") = 8, number asm("x8") = SYS_write;
    asm volatile("svc 0" : "+r"(result), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g), "+r"(number)::"memory");
    int is_kept = g == 8 && number == SYS_write;
#endif
    return is_kept && b == (long)bytes && c == length && d == 4 && e == 5 && f == 6 ? result : -1000;
}

static void write_all_ways(void) {
    struct iovec parts[] = PARTS(sent), before[] = PARTS(sent);
    pid_t pid = reader(3 * SIZE);
    SAME(write_keeping_registers(ends[1], sent, SIZE), SIZE);
    SAME(writev(ends[1], parts, 4), SIZE);
    SAME(pwritev2(ends[1], parts, 4, -1, 0), SIZE);
    SAME(memcmp(parts, before, sizeof parts), 0);
    join(pid), close(ends[1]);
}

static void pipes(void) { SAME(pipe(ends), 0), write_all_ways(); }

static void terminals(void) {
    terminal(1), write_all_ways();
    terminal(20);
    pid_t pid = writer(20, 1);
    SAME(read(ends[0], got, 100), 20);
    join(pid);
}

static void devices(void) {
    static char much[8 * SIZE];
    struct iovec parts[] = PARTS(got);
    int random = open("/dev/urandom", O_RDONLY), zero = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 4; i++) {
        SAME(read(random, got, SIZE), SIZE);
        SAME(preadv(random, parts, 4, 0), SIZE);
        SAME(syscall(SYS_getrandom, got, SIZE, 0), SIZE);
        memset(much, 1, sizeof much);
        SAME(pread(zero, much, sizeof much, 0), sizeof much);
        SAME(!memchr(much, 1, sizeof much), 1);
    }
}

static void stream(void (*open_ends)(void)) {
    struct iovec parts[] = PARTS(sent), room[] = PARTS(got);
    struct mmsghdr messages[] = {{{.msg_iov = parts, .msg_iovlen = 4}}, {{.msg_iov = parts, .msg_iovlen = 4}}};
    open_ends(), write_all_ways(), open_ends();
    pid_t pid = reader(4 * SIZE);
    SAME(send(ends[1], sent, SIZE, 0), SIZE);
    SAME(sendmsg(ends[1], &messages[0].msg_hdr, 0), SIZE);
    SAME(sendmmsg(ends[1], messages, 2, 0), 2);
    SAME(messages[0].msg_len + messages[1].msg_len, 2 * SIZE);
    join(pid), open_ends(), pid = writer(2 * SIZE + 65536, 65536);
    SAME(recv(ends[0], got, SIZE, MSG_WAITALL), SIZE);
    SAME(memcmp(got, sent, SIZE), 0), memset(got, 0, SIZE);
    SAME(recvmsg(ends[0], &(struct msghdr){.msg_iov = room, .msg_iovlen = 4}, MSG_WAITALL), SIZE);
    SAME(memcmp(got, sent, SIZE), 0);
    SAME(recv(ends[0], got, SIZE, MSG_WAITALL), 65536);
    join(pid), open_ends(), pid = writer(20, 1);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){20}, sizeof(int));
    SAME(read(ends[0], got, 100), 20);
    join(pid);
}

static void local_stream(void) { local(SOCK_STREAM); }
static void sockets(void) { stream(local_stream); }
static void network(void) { stream(tcp); }

static void datagrams(void) {
    struct iovec room = {got, 100};
    struct mmsghdr messages[10];
    for (int i = 0; i < 10; i++) messages[i] = (struct mmsghdr){{.msg_iov = &room, .msg_iovlen = 1}};
    local(SOCK_DGRAM);
    pid_t pid = writer(200, 10);
    for (int i = 0; i < 10; i++) SAME(recv(ends[0], got, 100, MSG_WAITALL), 10);
    SAME(recvmmsg(ends[0], messages, 10, 0, NULL), 10);
    SAME(messages[0].msg_len + messages[9].msg_len, 20);
    join(pid);
}

static void descriptor_sent_once(void) {
    union { struct cmsghdr header; char bytes[CMSG_SPACE(sizeof(int))]; } control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct iovec part = {sent, SIZE};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    local(SOCK_STREAM);
    memcpy(CMSG_DATA(&control.header), &ends[0], sizeof(int));
    pid_t pid = child();
    if (!pid) {
        int descriptors = 0;
        for (long total = 0; total < SIZE; usleep(500), descriptors += message.msg_controllen > 0)
            part.iov_len = 65536, message.msg_controllen = sizeof control, total += recvmsg(ends[0], &message, 0);
        SAME(descriptors, 1), exit(0);
    }
    SAME(sendmsg(ends[1], &message, 0), SIZE);
    join(pid);
}

/* With room for control messages. The read ends where descriptors come, and they must not be lost. */
static void control_room(void) {
    union { struct cmsghdr header; char bytes[256]; } control;
    struct iovec room[] = PARTS(got), one = {sent, 1};
    local(SOCK_STREAM), memset(got, 0, SIZE);
    pid_t pid = writer(SIZE, 65536);
    struct msghdr message = {.msg_iov = room, .msg_iovlen = 4, .msg_control = &control, .msg_controllen = sizeof control};
    SAME(recvmsg(ends[0], &message, MSG_WAITALL), SIZE);
    SAME(memcmp(got, sent, SIZE), 0), join(pid), local(SOCK_STREAM);
    message.msg_iov = &one, message.msg_iovlen = 1, message.msg_controllen = CMSG_SPACE(sizeof(int));
    if (!(pid = child())) {
        control.header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &ends[0], sizeof(int));
        write(ends[1], sent, 10), usleep(20000), sendmsg(ends[1], &message, 0), exit(0);
    }
    close(ends[1]), one = (struct iovec){got, 100};
    long total = 0, descriptors = 0;
    for (long count; (count = recvmsg(ends[0], &message, MSG_WAITALL)) > 0; message.msg_controllen = sizeof control)
        total += count, descriptors += message.msg_controllen > 0;
    SAME(total, 11), SAME(descriptors, 1), join(pid);
}

static void copies(void) {
    int from = fileno(tmpfile()), to = fileno(tmpfile());
    SAME(write(from, sent, SIZE), SIZE);
    for (int i = 0; i < 20; i++) {
        off_t in = 0, out = 0;
        SAME(copy_file_range(from, &in, to, &out, 2 * SIZE, 0), SIZE), in = 0;
        SAME(sendfile(to, from, &in, SIZE), SIZE);
        SAME(in + out, 2 * SIZE), lseek(to, 0, SEEK_SET);
    }
    SAME(read(to, got, SIZE) == SIZE && !memcmp(got, sent, SIZE), 1);
    local(SOCK_STREAM);
    int through[2], pid = reader(2 * SIZE);
    SAME(sendfile(ends[1], from, &(off_t){0}, SIZE), SIZE);
    SAME(pipe(through), 0), SAME(fcntl(through[0], F_SETPIPE_SZ, SIZE), SIZE);
    SAME(write(through[1], sent, SIZE), SIZE);
    SAME(splice(through[0], NULL, ends[1], NULL, 2 * SIZE, 0), SIZE);
    join(pid);
    for (int i = 0; i < 20; i++) {
        struct iovec room[] = PARTS(got);
        SAME(write(through[1], sent, SIZE), SIZE);
        SAME(vmsplice(through[0], room, 4, 0), SIZE);
    }
    int folder = open("/proc/sys/kernel", O_RDONLY);
    for (int i = 0; i < 200; i++, lseek(folder, 0, SEEK_SET))
        SAME(getdents64(folder, got, SIZE) > 0 && getdents64(folder, got, SIZE) == 0, 1);
}

static void nothing(int number) {}

/* These are short untraced too, and must not wait for more. */
static void rightly_short(void) {
    SAME(pipe(ends), 0);
    for (int i = 0; i < REPEATS; i++) SAME(write(ends[1], sent, 10) + read(ends[0], got, SIZE), 20);
    long room = fcntl(ends[1], F_GETPIPE_SZ);
    for (int i = 0; i < REPEATS / 10; i++) {
        fcntl(ends[1], F_SETFL, O_NONBLOCK);
        SAME(write(ends[1], sent, SIZE) + read(ends[0], got, SIZE), 2 * room);
    }
    fcntl(ends[1], F_SETFL, 0);
    /* It repeats, since the first may come before the call. */
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = nothing, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    SAME(write_keeping_registers(ends[1], sent, SIZE), room);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    local(SOCK_STREAM);
    for (int i = 0; i < REPEATS; i++) SAME(write(ends[1], sent, 10) + read(ends[0], got, SIZE), 20);
}

/* The call that is under way keeps its count, and the next one gets the error. */
static void reset(void) {
    tcp();
    SAME(write(ends[1], sent, 10), 10);
    setsockopt(ends[1], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    pid_t pid = child();
    if (!pid) usleep(50000), exit(0);
    close(ends[1]);
    SAME(recv(ends[0], got, SIZE, MSG_WAITALL), 10);
    SAME(recv(ends[0], got, SIZE, MSG_WAITALL) == -1 && errno == ECONNRESET, 1);
    join(pid);
}

#define WAIT_MS 40
#define TIMES_OUT(call, result, error)                                                                                 \
    do {                                                                                                               \
        double start = wall_now();                                                                                     \
        SAME((errno = 0, call), result), SAME(errno, error), SAME(wall_now() - start > 0.75e-3 * WAIT_MS, 1);          \
    } while (0)

/* The signals come faster than these time out, so one that began anew each time would never end. */
static void timeouts(void) {
    struct timespec wait = {0, WAIT_MS * 1000000};
    struct timeval limit = {0, WAIT_MS * 1000};
    struct epoll_event event;
    sigset_t none;
    sigemptyset(&none);
    TIMES_OUT(epoll_wait(epoll_create1(0), &event, 1, WAIT_MS), 0, 0);
    TIMES_OUT(sigtimedwait(&none, NULL, &wait), -1, EAGAIN);
    int semaphore = semget(IPC_PRIVATE, 1, 0600);
    TIMES_OUT(semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, &wait), -1, EAGAIN);
    semctl(semaphore, 0, IPC_RMID);
    local(SOCK_STREAM);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(ends[1], SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    TIMES_OUT(read(ends[0], got, 10), -1, EAGAIN);
    SAME(write(ends[1], sent, 10), 10);
    TIMES_OUT(recv(ends[0], got, 20, MSG_WAITALL), 10, 0);
    TIMES_OUT(write(ends[1], sent, SIZE) < SIZE, 1, 0);
    TIMES_OUT(write(ends[1], sent, SIZE), -1, EAGAIN);
    SAME(wait.tv_nsec, WAIT_MS * 1000000);
}

static int timer(int ms) {
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = ms * 1000000}, NULL);
    return timer;
}

/* A kernel or a container may have neither. */
static void completions(void) {
    aio_context_t context = 0;
    if (syscall(SYS_io_setup, 4, &context) == 0) {
        struct io_event events[2];
        for (int i = 0; i < 2; i++) {
            struct iocb poll = {i, .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = timer(1 + 20 * i), .aio_buf = EPOLLIN};
            SAME(syscall(SYS_io_submit, context, 1, &(struct iocb *){&poll}), 1);
        }
        SAME(syscall(SYS_io_getevents, context, 2, 2, events, NULL), 2);
        SAME(events[0].data + events[1].data, 1);
        TIMES_OUT(syscall(SYS_io_getevents, context, 1, 1, events, &(struct timespec){0, WAIT_MS * 1000000}), 0, 0);
    }
    struct io_uring_params layout = {0};
    int ring = syscall(SYS_io_uring_setup, 2, &layout);
    if (ring < 0) return;
    char *queues = mmap(NULL, layout.sq_off.array + 8, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *requests = mmap(NULL, 128, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    for (int i = 0; i < 2; i++) {
        requests[i] = (struct io_uring_sqe){IORING_OP_POLL_ADD, .fd = timer(1 + 20 * i), .poll_events = EPOLLIN};
        ((unsigned *)(queues + layout.sq_off.array))[i] = i;
    }
    *(volatile unsigned *)(queues + layout.sq_off.tail) = 2;
    SAME(syscall(SYS_io_uring_enter, ring, 2, 2, IORING_ENTER_GETEVENTS, NULL, 0), 2);
    SAME(*(volatile unsigned *)(queues + layout.cq_off.tail), 2);
}

static volatile long sink;

/* So that the counting run has something to count. */
__attribute__((noinline)) void *compute(void *seconds) {
    for (double end = thread_now() + *(double *)seconds; thread_now() < end;)
        for (long i = 0; i < 1000000; i++) sink = sink * 3 + i;
    return NULL;
}

/* The thread that computes can take a signal that has woken the other, which is known to get such signals. */
static void threads(void) {
    static double long_enough = 1000;
    pthread_t thread;
    pthread_create(&thread, NULL, compute, &long_enough);
    for (int i = 0; i < 3; i++) raise(SIGWINCH), pipes();
}

static void *stay_awake(void *unused) {
    sigset_t set;
    for (sigemptyset(&set), sigaddset(&set, SIGUSR1);;) pthread_sigmask(SIG_BLOCK, &set, NULL), pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    return NULL;
}

/* A thread that changes its mask takes any signal that has just woken another. The child ends early in the wait. */
static void child_ends(void) {
    struct epoll_event event;
    pthread_t thread;
    pthread_create(&thread, NULL, stay_awake, NULL);
    for (int i = 0, poller = epoll_create1(0); i < 40; i++) {
        pid_t pid = child();
        if (!pid) _exit(0);
        SAME(epoll_wait(poller, &event, 1, 5), 0);
        join(pid);
        for (int call = 0; call < 20; call++) syscall(SYS_getppid);
    }
}

/* From now on, only root can open its memory and see its descriptors. */
static void hide(void) { SAME(prctl(PR_SET_DUMPABLE, 0), 0); }

/* For a tracer that leaves in the middle of a call. The reader of standard output decides how long that takes. */
static void stalled(void) {
    struct iovec parts[] = PARTS(sent);
    SAME(writev(1, parts, 4), SIZE);
    SAME(write_keeping_registers(1, sent, SIZE), SIZE);
}

/* One signal comes late in a long wait. On a busy machine any try may be late, but not each by that much. */
static void deadline(void) {
    struct epoll_event event;
    double least = 1;
    for (int i = 0; i < 20 && least > 0.26; i++) {
        pid_t pid = pester(170000, 10000000);
        double start = wall_now();
        SAME(epoll_wait(epoll_create1(0), &event, 1, 200), 0);
        least = wall_now() - start, end(pid);
        SAME(least >= 0.2, 1);
    }
    SAME(least <= 0.26, 1);
}

static void inherited(void) {
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
#define IS_OPEN(descriptor) (fcntl(descriptor, F_GETFD) >= 0)
#define IS_IGNORED(number) (signal(number, SIG_DFL) == SIG_IGN)
    dprintf(3, "open: %d %d %d; ignored: %d %d %d; blocked: %d %d\n", IS_OPEN(0), IS_OPEN(1), IS_OPEN(2), IS_IGNORED(SIGPIPE),
            IS_IGNORED(SIGCHLD), IS_IGNORED(SIGXFSZ), sigismember(&mask, SIGUSR1), sigismember(&mask, SIGCHLD));
}

int main(int count, char **words) {
    static const struct { const char *name; void (*run)(void); } cases[] = {
#define CASE(name) {#name, name}
        CASE(hide), CASE(pipes), CASE(terminals), CASE(devices), CASE(sockets), CASE(network), CASE(datagrams),
        CASE(descriptor_sent_once), CASE(control_room),
        CASE(copies), CASE(rightly_short), CASE(reset), CASE(timeouts), CASE(completions),
        CASE(threads), CASE(stalled), CASE(deadline), CASE(child_ends), CASE(inherited),
    };
    for (long i = 0; i < SIZE; i++) sent[i] = i * 2654435761u >> 13;
    compute(&(double){0.03});
    for (size_t i = 0, is_default = 1; i < sizeof cases / sizeof *cases; i++) {
        int is_wanted = count == 1 && (is_default &= cases[i].run != stalled) && cases[i].run != hide;
        for (int word = 1; word < count; word++) is_wanted |= !strcmp(words[word], cases[i].name);
        if (!is_wanted) continue;
        pid_t pest = pester(cases[i].run == deadline || cases[i].run == child_ends ? 100000000 : 0, SIGNAL_US);
        cases[i].run(), end(pest), printf("%s is whole\n", cases[i].name);
    }
}
