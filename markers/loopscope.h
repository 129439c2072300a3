/* Marks a program's phases for loopscope, from C or C++. It needs only the C library, and does nothing without loopscope.
 *
 *     loopscope_begin("solve");
 *     ...
 *     loopscope_end("solve");
 *
 * In C++, `loopscope_region region("solve");` lasts until the end of its block. MIT or Apache-2.0, as loopscope is. */
#ifndef LOOPSCOPE_H
#define LOOPSCOPE_H

#if defined(__linux__) && defined(__LP64__)
#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Under names of their own, since a strict -std= hides the C library's declarations. */
extern long loopscope_readlink_(const char *, char *, size_t) __asm__("readlink");
extern int loopscope_clock_(int, long *) __asm__("clock_gettime");
extern int loopscope_getpid_(void) __asm__("getpid");
extern int loopscope_fileno_(FILE *) __asm__("fileno");

/* loopscope is an ancestor of the program, and takes marks in its descriptor 253. */
static __inline__ int loopscope_takes_marks_(int pid, int descriptor) {
    char path[48], target[32] = "";
    sprintf(path, "/proc/%d/fd/%d", pid, descriptor);
    return loopscope_readlink_(path, target, 23) == 23 && !strcmp(target, "/memfd:loopscope-marks ");
}

static __inline__ int loopscope_find_(void) {
    int pid = loopscope_getpid_();
    while (pid > 0 && !loopscope_takes_marks_(pid, 253)) {
        char text[256];
        FILE *status;
        sprintf(text, "/proc/%d/status", pid);
        pid = 0;
        if (!(status = fopen(text, "re"))) break;
        while (fgets(text, sizeof text, status) && sscanf(text, "PPid: %d", &pid) != 1) continue;
        fclose(status);
    }
    return pid;
}

static __inline__ void loopscope_mark_(const char *word, const char *name) {
    static int found = -1;
    int pid = __atomic_load_n(&found, __ATOMIC_RELAXED), error = errno;
    if (pid < 0) __atomic_store_n(&found, pid = loopscope_find_(), __ATOMIC_RELAXED);
    if (pid > 0 && name) {
        char path[48];
        long now[2];
        FILE *marks;
        int length = 0;
        while (length < 200 && name[length] && name[length] != '\n') length++;
        loopscope_clock_(1, now);
        sprintf(path, "/proc/%d/fd/253", pid);
        /* It is opened for each mark, so the program has no descriptor more than without loopscope. */
        if ((marks = fopen(path, "ae"))) {
            if (loopscope_takes_marks_(loopscope_getpid_(), loopscope_fileno_(marks)))
                fprintf(marks, "%s %d %ld %.*s\n", word, loopscope_getpid_(), now[0] * 1000000000 + now[1], length, name);
            fclose(marks);
        }
    }
    errno = error;
}
#else
static inline void loopscope_mark_(const char *word, const char *name) { (void)word, (void)name; }
#endif

#define loopscope_begin(name) loopscope_mark_("begin", name)
#define loopscope_end(name) loopscope_mark_("end", name)

#ifdef __cplusplus
namespace {
/* The name must last as long as the region. */
class loopscope_region {
  public:
    explicit loopscope_region(const char *name) : name_(name) { loopscope_begin(name_); }
    ~loopscope_region() { loopscope_end(name_); }

  private:
    loopscope_region(const loopscope_region &);
    loopscope_region &operator=(const loopscope_region &);
    const char *name_;
};
}
#endif
#endif
