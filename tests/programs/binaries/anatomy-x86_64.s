# Loops whose anatomy is plain to see. Each "is" gives what `loopscope loops` must say of the next loop.
        .macro  function name
        .globl  \name
        .type   \name, @function
\name:
        .endm
        .macro  finish name
        ret
        .size   \name, . - \name
        .endm

        function versions
# is peel lanes 1 unroll 1 width 50 fma 0 paths 1 streams unit:8 unit:8
1:      movsd   (%rsi,%rax,8), %xmm0
        mulsd   %xmm1, %xmm0
        movsd   %xmm0, (%rdi,%rax,8)
        inc     %rax
        cmp     %rax, %r8
        jne     1b
# is main lanes 4 unroll 2 width 100 fma 0 paths 1 streams unit:64 unit:64
2:      vmulpd  (%rsi,%rax,8), %ymm1, %ymm0
        vmulpd  32(%rsi,%rax,8), %ymm1, %ymm2
        vmovupd %ymm0, (%rdi,%rax,8)
        vmovupd %ymm2, 32(%rdi,%rax,8)
        add     $8, %rax
        cmp     %rax, %rcx
        jne     2b
# is remainder lanes 1 unroll 1 width 25 fma 0 paths 1 streams unit:8 unit:8
3:      vmulsd  (%rsi,%rax,8), %xmm1, %xmm0
        vmovsd  %xmm0, (%rdi,%rax,8)
        inc     %rax
        cmp     %rax, %rdx
        jne     3b
        finish  versions

        function dot
# is main lanes 16 unroll 1 width 100 fma 100 paths 1 streams unit:-64 unit:64 chains reduction:4
1:      vmovups (%rsi), %zmm1
        vfmadd231ps (%rdi), %zmm1, %zmm0
        add     $64, %rsi
        sub     $64, %rdi
        dec     %rdx
        jne     1b
        finish  dot

        function strides
# is main lanes 1 unroll 1 width 43.8 fma 0 paths 1 streams constant:24 indirect unknown zero:0
1:      movslq  (%rsi), %rax
        movsd   (%rdi,%rax,8), %xmm0
        addsd   (%r8), %xmm0
        movsd   %xmm0, (%r9)
        add     $24, %rsi
        add     %r10, %r9
        cmp     %rsi, %rdx
        jne     1b
        finish  strides

        function gathers
# is main lanes 8 unroll 1 width 100 fma - paths 1 streams indirect unit:32 unknown
1:      vmovdqu (%rsi), %ymm1
        kxnorw  %k0, %k0, %k1
        vgatherdps (%rdi,%ymm1,4), %ymm0{%k1}
        vpslld  $5, %ymm2, %ymm4
        kxnorw  %k0, %k0, %k1
        vscatterdps %ymm0, (%r8,%ymm4,4){%k1}
        vpaddd  %ymm3, %ymm2, %ymm2
        add     $32, %rsi
        cmp     %rsi, %rdx
        jne     1b
        finish  gathers

        function filter
# is main lanes 1 unroll 1 width 50 fma 0 paths 1 streams unit:8 chains recurrence:11
1:      movsd   -8(%rdi), %xmm0
        mulsd   %xmm1, %xmm0
        addsd   %xmm2, %xmm0
        movsd   %xmm0, (%rdi)
        add     $8, %rdi
        cmp     %rdi, %rdx
        jne     1b
        finish  filter

        function list
# is main lanes 1 unroll - width 50 fma - paths 4 streams indirect chains pointer-chase:5 spills 2 divisions 1 calls 1
1:      test    %esi, %esi
        je      2f
        mov     %rdx, 8(%rsp)
        call    *%r12
        mov     8(%rsp), %rdx
2:      test    %edi, %edi
        je      3f
        xor     %edx, %edx
        mov     %r13, %rax
        div     %rcx
3:      mov     (%rbx), %rbx
        test    %rbx, %rbx
        jne     1b
        finish  list

        function pairs
# is main lanes 2 unroll 1 width 50 fma 0 paths 1 streams unit:8 unit:8
1:      movq    (%rsi,%rax,4), %xmm0
        mulps   %xmm1, %xmm0
        movlps  %xmm0, (%rdi,%rax,4)
        add     $2, %rax
        cmp     %rax, %rdx
        jne     1b
        finish  pairs
