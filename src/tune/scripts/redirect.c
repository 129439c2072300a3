/* Preloaded into a build by with-best. It sends each start of a compiler to the script that WITH_BEST names,
   whether the build calls the compiler by name or by path. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As in "gcc", "gcc-14" and "x86_64-linux-gnu-gcc-14", and not "gcc-ar". */
static int is_compiler(const char *path) {
    static const char *const names[] = {"cc", "c++", "gcc", "g++", "gfortran", "f95", "clang", "clang++",
                                        "flang", "flang-new", "icx", "icpx", "ifx"};
    const char *end = path + strlen(path), *version = end;
    while (version > path && strchr("0123456789.", version[-1])) version--;
    if (version > path && version[-1] == '-') end = version - 1;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        size_t length = strlen(names[i]);
        if ((size_t)(end - path) < length || memcmp(end - length, names[i], length)) continue;
        /* A shell tries each folder of the PATH. */
        if (end - length == path || strchr("/-", *(end - length - 1))) return !strchr(path, '/') || !access(path, X_OK);
    }
    return 0;
}

static size_t count(char *const words[]) {
    size_t found = 0;
    while (words && words[found]) found++;
    return found;
}

/* It allocates nothing, since it may run after a vfork. */
#define REDIRECT(path, words) \
    size_t given = count(words); \
    char *redirected[given + 3], *script = getenv("WITH_BEST"); \
    if (script && given && is_compiler(path)) { \
        redirected[0] = script, redirected[1] = "--compiler", redirected[2] = (char *)path; \
        memcpy(redirected + 3, words + 1, given * sizeof *words); \
        path = script, words = redirected; \
    }

static __typeof__(execve) *next_execve, *next_execvpe;
static __typeof__(posix_spawn) *next_spawn, *next_spawnp;

__attribute__((constructor)) static void find_originals(void) {
    next_execve = dlsym(RTLD_NEXT, "execve"), next_execvpe = dlsym(RTLD_NEXT, "execvpe");
    next_spawn = dlsym(RTLD_NEXT, "posix_spawn"), next_spawnp = dlsym(RTLD_NEXT, "posix_spawnp");
}

#define EXEC(name, next) \
    int name(const char *path, char *const words[], char *const variables[]) { \
        REDIRECT(path, words) \
        if (!next) find_originals(); \
        return next(path, words, variables); \
    }
#define SPAWN(name, next) \
    int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions, \
             const posix_spawnattr_t *attributes, char *const words[], char *const variables[]) { \
        REDIRECT(path, words) \
        if (!next) find_originals(); \
        return next(pid, path, actions, attributes, words, variables); \
    }

EXEC(execve, next_execve)
EXEC(execvpe, next_execvpe)
SPAWN(posix_spawn, next_spawn)
SPAWN(posix_spawnp, next_spawnp)

int execv(const char *path, char *const words[]) { return execve(path, words, environ); }
int execvp(const char *path, char *const words[]) { return execvpe(path, words, environ); }
