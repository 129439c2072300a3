/* Functions that symbol tables describe in unusual ways. */
#include <stdio.h>

int __impl_total(int x) { return x * 7 + 3; }
int total(int) __attribute__((weak, alias("__impl_total")));

static int narrow(int x) { return x * 3 + 1; }
static int wide(int x) { return x * 5 + 2; }
static volatile int prefer_wide;
static int (*choose(void))(int) { return prefer_wide ? wide : narrow; }
int scale(int) __attribute__((ifunc("choose")));

int greet(void) { return puts("hello") + 1; }

/* No size, no unwind entry, and a label in the middle. */
#ifdef __x86_64__
__asm__(".text\n.globl sizeless\nsizeless: nop\nagain: dec %edi\njnz again\nret");
#else
__asm__(".text\n.globl sizeless\nsizeless: nop\nagain: subs w0, w0, 1\nb.ne again\nret");
#endif
