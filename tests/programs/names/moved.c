/* Moves the page of a function to other memory at the same address, as is done to put code on huge pages, and runs it.
   Usage: moved anonymous|memfd|jit [LIBRARY]
   With a library, built from this file, the function is the library's. `jit` unloads it first, so that the same bytes at
   the same address are no longer the library's code. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

__attribute__((noipa, aligned(65536), section("hot"))) long work(long n) {
    long s = 1;
    while (n--) s = s * 3 + (s >> 7); // @work
    return s;
}

int main(int count, char **words) {
    void *library = count > 2 ? dlopen(words[2], RTLD_NOW) : NULL;
    long (*function)(long) = library ? dlsym(library, "work") : work;
    size_t size = getpagesize();
    void *page = function, *copy = memcpy(malloc(size), page, size);
    if (!strcmp(words[1], "jit")) dlclose(library);

    int file = strcmp(words[1], "memfd") ? -1 : memfd_create("text", 0);
    if (file >= 0 && ftruncate(file, size)) return 1;
    int kind = file >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
    if (mmap(page, size, PROT_READ | PROT_WRITE, kind | MAP_FIXED, file, 0) != page) return 1;
    memcpy(page, copy, size);
    __builtin___clear_cache(page, (char *)page + size);
    if (mprotect(page, size, PROT_READ | PROT_EXEC)) return 1;

    long result = 0;
    while (clock() < CLOCKS_PER_SEC / 4) result = function(1000000);
    printf("%ld\n", result);
}
