/* One kernel of ailments.c, for a fixed number of calls. Link it with -rdynamic. Usage: ailment CALLS NAME */
#include <dlfcn.h>
#define main all_kernels
#include "ailments.c"
#undef main

int main(int argc, char **argv) {
    void (*kernel)(float) = argc > 2 ? dlsym(dlopen(0, RTLD_NOW), argv[2]) : 0;
    if (!kernel) return 2;
    for (int i = 0; i < N; i++) a[i] = i % 7 + 1, order[i] = i * 37 % N;
    for (long calls = labs(atol(argv[1])); calls > 0; calls--) kernel(1.5f);
    return 0;
}
