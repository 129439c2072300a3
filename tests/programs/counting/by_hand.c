// Assembly that no compiler would write. `knot(n)` runs its first loop n times, and returns a checksum.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

long knot(long), side_door(long);

#define FUNCTION(name, body) ".globl " #name "\n.type " #name ", %function\n" #name ":\n" body ".size " #name ", .-" #name "\n"

#ifdef __x86_64__
__asm__(".text\n.p2align 4\n"
    // Too short for a jump. It takes and gives the zero flag.
    FUNCTION(tiny, "setz %dl\n ret\n") ".p2align 4\n"
    FUNCTION(side_door, "mov $7, %eax\n jmp 1f\n")
    FUNCTION(knot,
        "xor %eax, %eax\n"
        // Another function jumps here, two bytes after the entry.
        "1: lea tiny(%rip), %rsi\n push %rsi\n xor %edx, %edx\n"
        "2: mov %rdi, -64(%rsp)\n"
        // The flags live across branches and calls, and the red zone across all of it.
        "test $1, %dil\n jz 3f\n lea 3(%rax), %rax\n"
        "3: call tiny\n call *(%rsp)\n call *%rsi\n jnz 4f\n add %rdx, %rax\n"
        "4: mov %edi, %ecx\n and $3, %ecx\n jrcxz 6f\n stc\n"
        "5: adc -64(%rsp), %rax\n loop 5b\n"
        "6: dec %rdi\n jnz 2b\n pop %rsi\n ret\n"));
#else
__asm__(".text\n.arch armv8.5-a\n"
    FUNCTION(tiny, "bti c\n cset x2, eq\n ret\n")
    FUNCTION(side_door, "bti c\n paciasp\n mov x1, 7\n b 1f\n")
    FUNCTION(knot,
        "paciasp\n mov x1, 0\n"
        "1: stp xzr, x30, [sp, -16]!\n adr x3, tiny\n mov x16, 5\n mov x17, 6\n"
        "2: tst x0, 1\n b.eq 3f\n add x1, x1, x16\n"
        "3: bl tiny\n blr x3\n bl tiny\n b.ne 4f\n add x1, x1, x2\n"
        // A store between these two could make the second fail for ever.
        "4: ldxr x4, [sp]\n tbz x0, 1, 5f\n add x4, x4, x17\n stxr w5, x4, [sp]\n cbnz w5, 4b\n"
        "5: subs x0, x0, 1\n b.ne 2b\n ldp x0, x30, [sp], 16\n add x0, x0, x1\n autiasp\n ret\n"));
#endif

static void tick(int signal) { (void)signal; }

int main(int count, char **words) {
    long n = count > 1 ? atol(words[1]) : 1;
    signal(SIGVTALRM, tick);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 1000}, {0, 1000}}, 0);
    printf("%ld %ld\n", knot(n), side_door(n));
}
