// Changes the files of the working folder by the calls that no shell command makes. It ends with 0 if all worked.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MUST(call) must((long)(call), #call)
// Each way to write has a block of `big` to itself.
#define BLOCK(number) ((off_t)(number) << 21)

static long must(long result, const char *call) {
    if (result == -1) perror(call), exit(1);
    return result;
}

static int big, wake[2];

// It was there before the file was opened.
static void *thread(void *unused) {
    MUST(read(wake[0], &unused, 1));
    MUST(pwrite(big, "thread", 6, BLOCK(1)));
    return 0;
}

// So was this process, which gets the descriptor in a message.
static void pass(int socket, int *descriptor, int sends) {
    char byte = 0, control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(8))) = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1};
    message.msg_control = control, message.msg_controllen = sizeof control;
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), descriptor, sizeof(int));
    MUST(sends ? sendmsg(socket, &message, 0) : recvmsg(socket, &message, 0));
    memcpy(descriptor, CMSG_DATA(header), sizeof(int));
}

static void writes(void) {
    int pair[2], passed = -1;
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    if (!fork()) pass(pair[1], &passed, 0), _exit(write(passed, "passed", 6) != 6);
    pthread_t other;
    MUST(pipe(wake));
    pthread_create(&other, 0, thread, 0);
    big = MUST(open("big", O_RDWR));
    MUST(write(wake[1], "", 1));
    pthread_join(other, 0);
    passed = MUST(open("f1", O_WRONLY));
    pass(pair[0], &passed, 1);
    MUST(wait(0));

    int source = MUST(open("f2", O_RDONLY));
    struct iovec parts[] = {{"one", 3}, {"two", 3}};
    MUST(lseek(big, BLOCK(2) - 2, SEEK_SET)), MUST(write(big, "write", 5));
    MUST(lseek(big, BLOCK(3) - 4, SEEK_SET)), MUST(writev(big, parts, 2));
    MUST(pwritev(big, parts, 2, BLOCK(4)));
    MUST(lseek(big, BLOCK(5), SEEK_SET)), MUST(sendfile(big, source, &(off_t){0}, 2));
    MUST(copy_file_range(source, &(off_t){0}, big, &(off_t){BLOCK(6)}, 2, 0));
    MUST(write(wake[1], "x", 1)), MUST(splice(wake[0], 0, big, &(off_t){BLOCK(7)}, 1, 0));
    fallocate(big, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 4096);
    aio_context_t context = 0;
    struct iocb block = {.aio_lio_opcode = IOCB_CMD_PWRITE, .aio_fildes = big, .aio_buf = (long)"aio", .aio_nbytes = 3};
    block.aio_offset = BLOCK(8);
    if (!syscall(SYS_io_setup, 1, &context)) MUST(syscall(SYS_io_submit, context, 1, &(struct iocb *){&block}));
    syscall(SYS_io_destroy, context);
    MUST(ftruncate(big, BLOCK(9)));
    MUST(pwrite(big, "end", 3, BLOCK(20)));

    char *map = (char *)MUST(mmap(0, 4096, PROT_READ, MAP_SHARED, MUST(open("f3", O_RDWR)), 0));
    MUST(mprotect(map, 4096, PROT_WRITE)), *map = '!';
    int log = MUST(open("f4", O_WRONLY | O_APPEND));
    MUST(write(log, "more", 4)), MUST(fcntl(log, F_SETFL, 0)), MUST(pwrite(log, "!", 1, 0));
    int removed = MUST(open("f5", O_RDWR));
    MUST(unlink("f5")), MUST(write(removed, "gone", 4)), MUST(fchmod(removed, 0400));
    MUST(truncate("f6", 1));
    MUST(write(MUST(creat("f7", 0600)), "anew", 4));
}

// Each copy has a number that no file had before, and a block of its own.
static void copies(void) {
    int first = MUST(open("big", O_WRONLY));
    MUST(pwrite(MUST(dup(first)), "dup", 3, BLOCK(1)));
    MUST(pwrite(MUST(fcntl(first, F_DUPFD, 0)), "fcntl", 5, BLOCK(2)));
    MUST(pwrite(MUST(fcntl(first, F_DUPFD_CLOEXEC, 0)), "fcntl", 5, BLOCK(3)));
    if (dup2(first, 12) != 12 || dup3(12, 13, O_CLOEXEC) != 13) exit(3);
    MUST(pwrite(12, "dup2", 4, BLOCK(4))), MUST(pwrite(13, "dup3", 4, BLOCK(5)));
    MUST(pwrite(MUST(dup2(13, 200)), "high", 4, BLOCK(6)));
}

static long switches(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage), usage.ru_nvcsw;
}

// Each stop is a switch.
static void beside_a_log(void) {
    int log = MUST(open("f1", O_WRONLY | O_APPEND)), output = MUST(open("/dev/null", O_WRONLY));
    MUST(write(log, "x", 1));
    long before = switches();
    for (int i = 0; i < 10000; i++) MUST(write(output, "x", 1));
    if (switches() - before > 5000) exit(4);
}

// As SQLite does, until its input ends.
static void lock(void) {
    MUST(fcntl(MUST(open("f1", O_RDWR)), F_SETLK, &(struct flock){.l_type = F_RDLCK}));
    MUST(write(1, "\n", 1)), getchar();
}

static void names(void) {
    int folder = MUST(open("folder", O_PATH));
    struct open_how how = {.flags = O_WRONLY | O_TRUNC, .resolve = RESOLVE_IN_ROOT};
    syscall(SYS_openat2, folder, "/../inner", &how, sizeof how);
    char name[32];
    int unnamed = open(".", O_TMPFILE | O_WRONLY, 0600);
    sprintf(name, "/proc/self/fd/%d", unnamed);
    if (unnamed != -1) MUST(linkat(AT_FDCWD, name, folder, "named", AT_SYMLINK_FOLLOW));
    sprintf(name, "/dev/fd/%d", (int)MUST(open("f8", O_RDONLY)));
    open(name, O_WRONLY | O_TRUNC);
    syscall(SYS_renameat2, AT_FDCWD, "f9", folder, "deep", RENAME_EXCHANGE);
    MUST(mkdirat(folder, "../made", 0755));
    MUST(bind(socket(AF_UNIX, SOCK_STREAM, 0), &(struct sockaddr_un){AF_UNIX, "made/socket"}, sizeof(struct sockaddr_un)));
    setxattr("f2", "user.added", "1", 1, 0);
    removexattr("f2", "user.kept");
    MUST(utimensat(AT_FDCWD, "link", 0, AT_SYMLINK_NOFOLLOW));
    if (syscall(SYS_io_uring_setup, 1, (char[120]){0}) != -1) exit(2);
}

static void nothing(int signal) {}

// No call may fail for a signal that comes while it is stopped.
static void signalled(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = nothing}, 0);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, 0);
    for (int i = 0; i < 300; i++) {
        int file = MUST(open(i % 2 ? "f1" : "new", O_WRONLY | O_APPEND | O_CREAT, 0600));
        MUST(write(file, "x", 1)), MUST(close(file));
    }
}

int main(int count, char **words) {
    char value[8];
    if (count == 1) writes(), names(), signalled();
    else if (!strcmp(words[1], "copies")) copies();
    else if (!strcmp(words[1], "log")) beside_a_log();
    else if (!strcmp(words[1], "lock")) lock();
    else if (!strcmp(words[1], "mark")) setxattr("f2", "user.kept", "yes", 3, 0);
    else if (!strcmp(words[1], "show"))
        printf("%zd %zd\n", getxattr("f2", "user.kept", value, 8), getxattr("f2", "user.added", value, 8));
#ifdef __x86_64__
    else if (!strcmp(words[1], "32-bit")) {
        char *low = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
        long unlink32 = 10;
        __asm__ volatile("int $0x80" : "+a"(unlink32) : "b"(strcpy(low, "f1")) : "memory", "r8", "r9", "r10", "r11");
    }
#endif
}
