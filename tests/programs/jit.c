/* Loads the object file of its first argument as a JIT compiler would, and announces its one function: through GDB's
 * interface, or with "dump" in a jitdump file. With FORK in the environment, a child runs it on after its parent.
 * With -DKERNEL it is that object's source. */
#ifdef KERNEL
long mix(long count) {
    long sum = 1;
    while (count--) sum = sum * 3 + count; /* @mix */
    return sum;
}
#else
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "truth.h"

struct entry {
    struct entry *next, *previous;
    void *object;
    uint64_t size;
};

struct {
    uint32_t version, action;
    struct entry *changed, *first;
} __jit_debug_descriptor = {1, 0, 0, 0};

/* All the code stands at line 77 of made.js. */
static void dump(uint64_t code, uint64_t size) {
    struct { uint32_t kind, size; uint64_t time, code, count, address; uint32_t line, column; char file[8]; }
        lines = {2, sizeof lines, 0, code, 1, code, 77, 0, "made.js"};
    struct { uint32_t kind, size; uint64_t time, thread, address, code, bytes, index; char name[8]; }
        load = {0, sizeof load, 0, 0, code, code, size, 0, "mix"};
    uint32_t header[10] = {0x4A695444, 1, sizeof header};
    int file = open("jit-1.dump", O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (write(file, header, sizeof header) + write(file, &lines, sizeof lines) + write(file, &load, sizeof load) < 0) return;
    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
}

static void run(long (*mix)(long)) {
    for (double start = wall_now(); wall_now() - start < 0.8;) mix(1000000);
}

int main(int count, char **words) {
    char *object = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct entry entry = {0, 0, object, read(open(words[1], O_RDONLY), object, 1 << 16)};
    Elf64_Shdr *text = (Elf64_Shdr *)(object + ((Elf64_Ehdr *)object)->e_shoff);
    while (!(text->sh_flags & SHF_EXECINSTR)) text++;
    text->sh_addr = (uint64_t)object + text->sh_offset;
    __builtin___clear_cache(object, object + entry.size);
    if (count > 2) dump(text->sh_addr, text->sh_size);
    else __atomic_store_n(&__jit_debug_descriptor.first, &entry, __ATOMIC_SEQ_CST);
    run((long (*)(long))text->sh_addr);
    if (getenv("FORK")) {
        if (fork()) wait(NULL);
        else run((long (*)(long))text->sh_addr);
    }
    return 0;
}
#endif
