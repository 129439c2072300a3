// Loops for the rules to judge. They are assembled and given samples, but never run.
// src/simulation/loop_rules.rs explains the lines that start with "case". aarch64.S has the same cases.
        .macro  function name
        .type   \name, @function
\name:
        .endm
        .macro  finish name
        ret
        .size   \name, . - \name
        .endm
        // Closes the loop at label 1, whose index is in %rax.
        .macro  next elements=1
        add     $\elements, %rax
        cmp     %rdx, %rax
        jne     1b
        .endm

// case gets=not-vectorized not=strided-access says='where a vector holds 4'
// case gets=not-vectorized compiler='GNU C17 12.2.0 -O1' says='-O3 -march=native in place of -O1'
// case trips=1000 cycles=1.5 gets=not-vectorized not=short-trip-count,memory-bound
// case trips=3 cycles=2 gets=short-trip-count not=not-vectorized says='ran 3 iterations'
// Now it waits for its data, and it is still too short for vectors.
// case trips=3 cycles=100 not=short-trip-count,not-vectorized
// case trips=10000000 cycles=8 gets=memory-bound not=not-vectorized says='bandwidth of memory'
// Others' traffic leaves it half of the roof.
// case trips=10000000 cycles=14 gets=memory-bound not=not-vectorized
// case trips=1000 cycles=2 trace=plain gets=not-vectorized not=carried-dependence,cache-misses,cache-conflicts,false-sharing says='showed in 100000 traced iterations'
// case trips=1000 cycles=1.5 gets=not-vectorized says='is not known: --explain looks'
// case trips=1000 cycles=3 trace=flow:3 gets=carried-dependence not=not-vectorized says='`first` that it wrote 3 iterations before'
// case trips=1000 cycles=2 trace=anti:1 gets=not-vectorized not=carried-dependence
        function scale
        xor     %eax, %eax
        mov     %rcx, %rdx
1:      vmovsd  (%rsi,%rax,8), %xmm0
        vmulsd  %xmm1, %xmm0, %xmm0
        vmovsd  %xmm0, (%rdi,%rax,8)
        next
        finish  scale

// case not=not-vectorized
        function scale_until_zero
1:      vmovsd  (%rsi,%rax,8), %xmm0
        vucomisd %xmm2, %xmm0
        je      2f
        vmulsd  %xmm1, %xmm0, %xmm0
        vmovsd  %xmm0, (%rdi,%rax,8)
        next
2:      finish  scale_until_zero

// case gets=narrow-vectors says=-march=native
// case cpu=sse2 not=narrow-vectors
// case trips=10000000 cycles=16 gets=memory-bound not=narrow-vectors
        function scale_narrow
1:      movupd  (%rsi,%rax,8), %xmm0
        mulpd   %xmm1, %xmm0
        movupd  %xmm0, (%rdi,%rax,8)
        next    2
        finish  scale_narrow

// case not=not-vectorized,narrow-vectors,expensive-math
        function scale_wide
1:      vmovupd (%rsi,%rax,8), %ymm0
        vmulpd  %ymm1, %ymm0, %ymm0
        vmovupd %ymm0, (%rdi,%rax,8)
        next    4
        finish  scale_wide

// case gets=strided-access says='8 bytes of every 512'
// case gets=strided-access compiler='GNU Fortran2008 12.2.0 -O3' says='first index'
// case trips=1000000 cycles=24 gets=strided-access not=memory-bound
// case trips=64 cycles=20 trace=stride:4096,l2,conflicts gets=cache-conflicts not=strided-access says='from 4096 to 4160 bytes'
// case trips=64 cycles=1.5 trace=stride:4160 not=cache-conflicts,strided-access
// case trips=1000 cycles=60 trace=stride:4160,memory gets=strided-access says='`first` by 4160 bytes'
        function scale_column
1:      vmovsd  (%rsi), %xmm0
        vmulsd  %xmm1, %xmm0, %xmm0
        vmovsd  %xmm0, (%rdi,%rax,8)
        add     $512, %rsi
        next
        finish  scale_column

// case gets=strided-access says='uses 1 byte of every 64'
        function count_flags
1:      movzbl  (%rsi), %ecx
        add     %rcx, %r8
        add     $64, %rsi
        next
        finish  count_flags

// case gets=indirect-access says='addresses from data'
// case trips=1000 cycles=100 trace=random,memory gets=cache-misses not=indirect-access says='no order that a prefetcher'
// case trips=1000 cycles=2 trace=random not=cache-misses,indirect-access
        function gather
1:      movslq  (%rcx,%rax,4), %r8
        vmovsd  (%rsi,%r8,8), %xmm0
        vmovsd  %xmm0, (%rdi,%rax,8)
        next
        finish  gather

// case not=indirect-access
        function look_up_bytes
1:      movzbl  (%rcx,%rax), %r8d
        vmovsd  (%rsi,%r8,8), %xmm0
        vmovsd  %xmm0, (%rdi,%rax,8)
        next
        finish  look_up_bytes

// case gets=indirect-access says='follows links'
        function walk_list
1:      add     8(%rdi), %rax
        mov     (%rdi), %rdi
        test    %rdi, %rdi
        jne     1b
        finish  walk_list

// case gets=dependency-chain not=not-vectorized says='omp simd reduction(+'
// case trips=3 cycles=3 gets=short-trip-count not=dependency-chain
        function sum
        xor     %eax, %eax
        mov     %rcx, %rdx
1:      vaddsd  (%rsi,%rax,8), %xmm0, %xmm0
        next
        finish  sum

// case not=dependency-chain
        function sum_in_parts
1:      .irp    part, 0, 1, 2, 3
        vaddpd  32*\part(%rsi,%rax,8), %ymm\part, %ymm\part
        .endr
        next    16
        finish  sum_in_parts

// case gets=dependency-chain not=expensive-math says='independent sequences'
        function continued_fraction
1:      vmovsd  (%rsi,%rax,8), %xmm1
        vdivsd  %xmm0, %xmm1, %xmm0
        vaddsd  %xmm2, %xmm0, %xmm0
        next
        finish  continued_fraction

// case gets=expensive-math says='reciprocal before the loop'
        function divide_by_invariant
1:      vmovupd (%rsi,%rax,8), %ymm0
        vdivpd  %ymm1, %ymm0, %ymm0
        vmovupd %ymm0, (%rdi,%rax,8)
        next    4
        finish  divide_by_invariant

// case gets=expensive-math says='Divisions and square roots limit'
        function divide_by_element
1:      vmovupd (%rsi,%rax,8), %ymm0
        vdivpd  %ymm0, %ymm1, %ymm0
        vmovupd %ymm0, (%rdi,%rax,8)
        next    4
        finish  divide_by_element

// case gets=conversions,not-vectorized says='2 conversions for 1 arithmetic instruction.'
        function scale_in_double
1:      vcvtss2sd (%rsi,%rax,4), %xmm2, %xmm0
        vmulsd  %xmm1, %xmm0, %xmm0
        vcvtsd2ss %xmm0, %xmm2, %xmm0
        vmovss  %xmm0, (%rdi,%rax,4)
        next
        finish  scale_in_double

// case gets=not-vectorized not=conversions
        function widen
1:      vcvtss2sd (%rsi,%rax,4), %xmm2, %xmm0
        vmovsd  %xmm0, (%rdi,%rax,8)
        next
        finish  widen

        .macro  map callee
1:      vmovsd  (%rbx), %xmm0
        call    \callee
        vmovsd  %xmm0, (%rbx)
        add     $8, %rbx
        cmp     %r12, %rbx
        jne     1b
        .endm

        function small
        vmulsd  %xmm0, %xmm0, %xmm0
        finish  small

        function large
        .rept   60
        vmulsd  %xmm0, %xmm0, %xmm0
        .endr
        finish  large

// case gets=call-in-loop not=not-vectorized says='small function small'
        function map_small
        map     small
        finish  map_small

// case not=call-in-loop,not-vectorized
        function map_large
        map     large
        finish  map_large

        .macro  accumulate spilled
1:      vmovupd (%rsi,%rax,8), %ymm14
        .irp    sum, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
        vaddpd  %ymm14, %ymm\sum, %ymm\sum
        .if     \spilled
        vmovupd 32*\sum(%rsp), %ymm15
        vaddpd  %ymm14, %ymm15, %ymm15
        vmovupd %ymm15, 32*\sum(%rsp)
        .endif
        .endr
        next    4
        .endm

// case gets=register-spills says='16 vector registers'
        function sums_on_the_stack
        accumulate 1
        finish  sums_on_the_stack

// case not=register-spills
        function sums_in_registers
        accumulate 0
        finish  sums_in_registers

// case gets=atomic-updates not=indirect-access
        function shared_histogram
1:      movslq  (%rsi,%rax,4), %r8
        lock addq $1, (%rdi,%r8,8)
        next
        finish  shared_histogram

// case gets=indirect-access not=atomic-updates
        function private_histogram
1:      movslq  (%rsi,%rax,4), %r8
        addq    $1, (%rdi,%r8,8)
        next
        finish  private_histogram

// case trips=1000 cycles=40 trace=stride:0,shared gets=false-sharing says='lines of `first`'
// case trips=1000 cycles=6 trace=stride:0 not=false-sharing
        function tally
1:      addq    $1, (%rdi)
        next
        finish  tally

// case trips=1000 cycles=14 trace=coin gets=branch-mispredictions says='Compute both sides'
// case trips=1000 cycles=3 trace=plain not=branch-mispredictions
        function sum_if_set
1:      cmpb    $0, (%rsi,%rax)
        je      2f
        imul    %rax, %r8
2:      next
        finish  sum_if_set

// case gets=carried-dependence not=not-vectorized says='into a temporary array'
        function use_last
1:      vaddsd  (%rcx,%rax,8), %xmm0, %xmm2
        vmovsd  %xmm2, (%r8,%rax,8)
        vmulsd  (%rsi,%rax,8), %xmm1, %xmm0
        vmovsd  %xmm0, (%rdi,%rax,8)
        next
        finish  use_last

// case gets=not-vectorized says='into a local variable before the loop'
// case trips=1000 cycles=2 trace=stride:0,flow:1 gets=carried-dependence not=not-vectorized says='also writes that row'
        function relax_row
1:      vmovsd  (%rcx), %xmm0
        vaddsd  (%rsi,%rax,8), %xmm0, %xmm0
        vmovsd  %xmm0, (%rdi,%rax,8)
        next
        finish  relax_row

// case gets=strided-access not=dependency-chain says='Swap it with'
// case trips=1000 cycles=10 trace=stride:8000,l2 gets=strided-access says='Swap it with'
        function product_by_columns
2:      mov     %r9, %rsi
        xor     %eax, %eax
1:      vaddsd  (%rsi), %xmm0, %xmm0
        add     $8000, %rsi
        next
        vmovsd  %xmm0, (%rdi)
        add     $8, %r9
        add     $8, %rdi
        cmp     %r10, %r9
        jne     2b
        finish  product_by_columns

// The test keeps the division from faulting.
// case trips=1000 cycles=25 trace=coin gets=branch-mispredictions says='first list the elements'
        function divide_if_set
1:      mov     (%rsi), %rcx
        test    %rcx, %rcx
        je      2f
        mov     %r9, %rax
        xor     %edx, %edx
        div     %ecx
2:      add     $8, %rsi
        cmp     %r10, %rsi
        jne     1b
        finish  divide_if_set

// It reads the column before, one row down, so its loops cannot be swapped.
// case gets=strided-access says='Store the array transposed'
        function shear
2:      mov     %r9, %rsi
        xor     %eax, %eax
1:      vmovsd  7992(%rsi), %xmm0
        vmulsd  %xmm1, %xmm0, %xmm0
        vmovsd  %xmm0, (%rsi)
        add     $8000, %rsi
        next
        add     $8, %r9
        cmp     %r10, %r9
        jne     2b
        finish  shear

// Swapping its loops would pack the elements in another order.
// case trips=1000 cycles=20 trace=stride:8000,l2 gets=strided-access says='Store the array transposed'
        function pack_columns
2:      mov     %r9, %rsi
        xor     %eax, %eax
1:      vmovsd  (%rsi), %xmm0
        vucomisd %xmm1, %xmm0
        jb      3f
        vmovsd  %xmm0, (%rdi)
        add     $8, %rdi
3:      add     $8000, %rsi
        next
        add     $8, %r9
        cmp     %r10, %r9
        jne     2b
        finish  pack_columns

// For the rules on threads: the name is that of an OpenMP region.
        function solve._omp_fn.0
1:      vmovupd %ymm0, (%rdi,%rax,8)
        next    4
        finish  solve._omp_fn.0
