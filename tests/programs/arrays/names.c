/* One loop reads data of every kind. A line that ends in a mark must name an array, and no other line may. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#define APART __attribute__((noinline))
enum { BYTES = 8192 };

char table[BYTES] = {1};                 /* =table */
static const char steps[BYTES] = {1, 2}; /* =steps */

#define TEXT4(text) text text text text
#define READ(n) sum += arrays[n][i];
#define READ4(n) READ(n) READ(n + 1) READ(n + 2) READ(n + 3)
APART static void *read_all(void *list) {
    const volatile char **arrays = list;
    long sum = 0;
    for (clock_t end = clock() + CLOCKS_PER_SEC / 3; clock() < end;)
        for (int round = 0; round < 1000; round++)
            for (int i = 0; i < 256; i++) { READ4(0) READ4(4) READ4(8) READ4(12) READ4(16) }
    return (void *)sum;
}

APART static void *checked(size_t bytes) {
    void *memory;
    if (posix_memalign(&memory, 64, bytes)) abort();
    return memory;
}
static inline void *wrapper(size_t bytes) { return checked(bytes); }

struct Pair { char *first, *second; };
APART static void make_pair(struct Pair *pair) {
    pair->first = malloc(BYTES);  /* @ */
    pair->second = malloc(BYTES); /* @ */
}

APART static void *on_thread(void *list) {
    char local[BYTES] = {0};
    ((char **)list)[19] = local;
    read_all(list);
    ((char **)list)[19] = table;
    return 0;
}

int main(int argc, char **argv) {
    static char wave[BYTES]; /* =wave */
    const volatile char *arrays[20], **next = arrays;
    *next++ = table, *next++ = steps, *next++ = wave;
    *next++ = malloc(BYTES);              /* @ */
    *next++ = calloc(64, 1 << 14);        /* @ */
    *next++ = aligned_alloc(64, BYTES);   /* @ */
    *next++ = memalign(256, BYTES);       /* @ */
    char *volatile smaller = malloc(BYTES);
    *next++ = realloc(smaller, 2 * BYTES); /* @ */
    *next++ = mmap(0, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); /* @ */
    *next++ = mmap(0, BYTES, PROT_READ, MAP_PRIVATE, open(argv[0], O_RDONLY), 0);
    *next++ = wrapper(BYTES); /* @ */
    *next++ = wrapper(BYTES); /* @ */
    struct Pair pair, other;
    make_pair(&pair);
    make_pair(&other);
    *next++ = pair.first, *next++ = other.second;

    /* Memory that is released, and then used by allocations that are too small to be seen or by no function at all. */
    char *volatile freed = malloc(BYTES), *volatile reused;
    free(freed);
    for (int tries = 0; reused = malloc(512), reused < freed || reused > freed + BYTES / 2; tries++)
        if (tries > 1000) return 1;
    *next++ = reused;
    char *unmapped = mmap(0, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *moved = mmap(0, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    munmap(unmapped, BYTES);
    *next++ = mremap(moved, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, unmapped);

#ifdef TEMPORARIES /* They use up the allowance of their own size only. */
    for (int i = 0; i < 100000; i++) free(freed = malloc(1500));
#endif
    *next++ = malloc(3000); /* @ */
    *next++ = TEXT4(TEXT4(TEXT4("no name "))) + argc, *next++ = table;
    pthread_t thread;
    pthread_create(&thread, 0, on_thread, arrays), pthread_join(thread, 0);
    return 0;
}
