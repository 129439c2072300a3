// Loops for the rules to judge. They are assembled and given samples, but never run.
// src/simulation/loop_rules.rs explains the lines that start with "case". x86_64.S has the same cases.
        .arch   armv8.2-a+sve
        .macro  function name
        .type   \name, %function
\name:
        .endm
        .macro  finish name
        ret
        .size   \name, . - \name
        .endm
        // Each closes the loop at label 1, whose index is in x3.
        .macro  next elements=1
        add     x3, x3, #\elements
        cmp     x3, x2
        b.ne    1b
        .endm
        .macro  next_vector
        incd    x3
        whilelo p0.d, x3, x2
        b.any   1b
        .endm

// case gets=not-vectorized not=strided-access says='where a vector holds 4'
// case gets=not-vectorized compiler='GNU C17 12.2.0 -O1' says='-O3 -mcpu=native in place of -O1'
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
        mov     x3, #0
        mov     x2, x4
1:      ldr     d0, [x1, x3, lsl #3]
        fmul    d0, d0, d1
        str     d0, [x0, x3, lsl #3]
        next
        finish  scale

// case not=not-vectorized
        function scale_until_zero
1:      ldr     d0, [x1, x3, lsl #3]
        fcmp    d0, d2
        b.eq    2f
        fmul    d0, d0, d1
        str     d0, [x0, x3, lsl #3]
        next
2:      finish  scale_until_zero

// case gets=narrow-vectors says='may use SVE'
// case cpu=asimd not=narrow-vectors
// case trips=10000000 cycles=16 gets=memory-bound not=narrow-vectors
        function scale_narrow
1:      ldr     q0, [x1, x3]
        fmul    v0.2d, v0.2d, v1.2d
        str     q0, [x0, x3]
        next    16
        finish  scale_narrow

// case not=not-vectorized,narrow-vectors,expensive-math
        function scale_wide
1:      ld1d    z0.d, p0/z, [x1, x3, lsl #3]
        fmul    z0.d, z0.d, z1.d
        st1d    z0.d, p0, [x0, x3, lsl #3]
        next_vector
        finish  scale_wide

// case gets=strided-access says='8 bytes of every 512'
// case gets=strided-access compiler='GNU Fortran2008 12.2.0 -O3' says='first index'
// case trips=1000000 cycles=24 gets=strided-access not=memory-bound
// case trips=64 cycles=20 trace=stride:4096,l2,conflicts gets=cache-conflicts not=strided-access says='from 4096 to 4160 bytes'
// case trips=64 cycles=1.5 trace=stride:4160 not=cache-conflicts,strided-access
// case trips=1000 cycles=60 trace=stride:4160,memory gets=strided-access says='`first` by 4160 bytes'
        function scale_column
1:      ldr     d0, [x1]
        fmul    d0, d0, d1
        str     d0, [x0, x3, lsl #3]
        add     x1, x1, #512
        next
        finish  scale_column

// case gets=strided-access says='uses 1 byte of every 64'
        function count_flags
1:      ldrb    w4, [x1], #64
        add     x5, x5, x4
        next
        finish  count_flags

// case gets=indirect-access says='addresses from data'
// case trips=1000 cycles=100 trace=random,memory gets=cache-misses not=indirect-access says='no order that a prefetcher'
// case trips=1000 cycles=2 trace=random not=cache-misses,indirect-access
        function gather
1:      ldrsw   x5, [x4, x3, lsl #2]
        ldr     d0, [x1, x5, lsl #3]
        str     d0, [x0, x3, lsl #3]
        next
        finish  gather

// case not=indirect-access
        function look_up_bytes
1:      ldrb    w5, [x4, x3]
        ldr     d0, [x1, x5, lsl #3]
        str     d0, [x0, x3, lsl #3]
        next
        finish  look_up_bytes

// case gets=indirect-access says='follows links'
        function walk_list
1:      ldr     x2, [x0, #8]
        add     x1, x1, x2
        ldr     x0, [x0]
        cbnz    x0, 1b
        finish  walk_list

// case gets=dependency-chain not=not-vectorized says='omp simd reduction(+'
// case trips=3 cycles=3 gets=short-trip-count not=dependency-chain
        function sum
        mov     x3, #0
        mov     x2, x4
1:      ldr     d1, [x1, x3, lsl #3]
        fadd    d0, d0, d1
        next
        finish  sum

// case cpu=asimd not=dependency-chain
        function sum_in_parts
1:      .irp    part, 0, 1, 2, 3
        ldr     q4, [x1], #16
        fadd    v\part\().2d, v\part\().2d, v4.2d
        .endr
        next    8
        finish  sum_in_parts

// case gets=dependency-chain not=expensive-math says='independent sequences'
        function continued_fraction
1:      ldr     d1, [x1, x3, lsl #3]
        fdiv    d0, d1, d0
        fadd    d0, d0, d2
        next
        finish  continued_fraction

// case gets=expensive-math says='reciprocal before the loop'
        function divide_by_invariant
1:      ld1d    z0.d, p0/z, [x1, x3, lsl #3]
        fdiv    z0.d, p1/m, z0.d, z1.d
        st1d    z0.d, p0, [x0, x3, lsl #3]
        next_vector
        finish  divide_by_invariant

// case gets=expensive-math says='Divisions and square roots limit'
        function divide_by_element
1:      ld1d    z0.d, p0/z, [x1, x3, lsl #3]
        fdivr   z0.d, p1/m, z0.d, z1.d
        st1d    z0.d, p0, [x0, x3, lsl #3]
        next_vector
        finish  divide_by_element

// case gets=conversions,not-vectorized says='2 conversions for 1 arithmetic instruction.'
        function scale_in_double
1:      ldr     s0, [x1, x3, lsl #2]
        fcvt    d0, s0
        fmul    d0, d0, d1
        fcvt    s0, d0
        str     s0, [x0, x3, lsl #2]
        next
        finish  scale_in_double

// case gets=not-vectorized not=conversions
        function widen
1:      ldr     s0, [x1, x3, lsl #2]
        fcvt    d0, s0
        str     d0, [x0, x3, lsl #3]
        next
        finish  widen

        .macro  map callee
1:      ldr     d0, [x19]
        bl      \callee
        str     d0, [x19], #8
        cmp     x19, x20
        b.ne    1b
        .endm

        function small
        fmul    d0, d0, d0
        finish  small

        function large
        .rept   60
        fmul    d0, d0, d0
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

        .macro  add_to sum
        fadd    v\sum\().2d, v\sum\().2d, v30.2d
        .endm
        .macro  accumulate spilled
1:      ldr     q30, [x1], #16
        .irp    sum, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29
        add_to  \sum
        .if     \spilled
        ldr     q31, [sp, #16*\sum]
        fadd    v31.2d, v31.2d, v30.2d
        str     q31, [sp, #16*\sum]
        .endif
        .endr
        next    2
        .endm

// case cpu=asimd gets=register-spills says='32 vector registers'
        function sums_on_the_stack
        accumulate 1
        finish  sums_on_the_stack

// case cpu=asimd not=register-spills
        function sums_in_registers
        accumulate 0
        finish  sums_in_registers

// case gets=atomic-updates not=indirect-access
        function shared_histogram
1:      ldrsw   x4, [x1, x3, lsl #2]
        add     x4, x0, x4, lsl #3
        ldadd   x5, x6, [x4]
        next
        finish  shared_histogram

// case gets=indirect-access not=atomic-updates
        function private_histogram
1:      ldrsw   x4, [x1, x3, lsl #2]
        ldr     x5, [x0, x4, lsl #3]
        add     x5, x5, #1
        str     x5, [x0, x4, lsl #3]
        next
        finish  private_histogram

// case trips=1000 cycles=40 trace=stride:0,shared gets=false-sharing says='lines of `first`'
// case trips=1000 cycles=6 trace=stride:0 not=false-sharing
        function tally
1:      ldr     x5, [x0]
        add     x5, x5, #1
        str     x5, [x0]
        next
        finish  tally

// case trips=1000 cycles=14 trace=coin gets=branch-mispredictions says='Compute both sides'
// case trips=1000 cycles=3 trace=plain not=branch-mispredictions
        function sum_if_set
1:      ldrb    w4, [x1, x3]
        cbz     w4, 2f
        mul     x5, x5, x3
2:      next
        finish  sum_if_set

// case gets=carried-dependence not=not-vectorized says='into a temporary array'
        function use_last
1:      ldr     d2, [x4, x3, lsl #3]
        fadd    d2, d2, d0
        str     d2, [x5, x3, lsl #3]
        ldr     d0, [x1, x3, lsl #3]
        fmul    d0, d0, d1
        str     d0, [x0, x3, lsl #3]
        next
        finish  use_last

// case gets=not-vectorized says='into a local variable before the loop'
// case trips=1000 cycles=2 trace=stride:0,flow:1 gets=carried-dependence not=not-vectorized says='also writes that row'
        function relax_row
1:      ldr     d0, [x4]
        ldr     d1, [x1, x3, lsl #3]
        fadd    d0, d0, d1
        str     d0, [x0, x3, lsl #3]
        next
        finish  relax_row

// case gets=strided-access not=dependency-chain says='Swap it with'
// case trips=1000 cycles=10 trace=stride:8000,l2 gets=strided-access says='Swap it with'
        function product_by_columns
2:      mov     x1, x9
        mov     x3, #0
1:      ldr     d1, [x1]
        fadd    d0, d0, d1
        add     x1, x1, #4000
        next
        str     d0, [x0], #8
        add     x9, x9, #8
        cmp     x9, x10
        b.ne    2b
        finish  product_by_columns

// The test keeps the division from faulting.
// case trips=1000 cycles=25 trace=coin gets=branch-mispredictions says='first list the elements'
        function divide_if_set
1:      ldr     x4, [x1, x3, lsl #3]
        cbz     x4, 2f
        udiv    w5, w9, w4
2:      next
        finish  divide_if_set

// It reads the column before, one row down, so its loops cannot be swapped.
// case gets=strided-access says='Store the array transposed'
        function shear
2:      mov     x1, x9
        mov     x3, #0
1:      ldr     d0, [x1, #3992]
        fmul    d0, d0, d1
        str     d0, [x1]
        add     x1, x1, #4000
        next
        add     x9, x9, #8
        cmp     x9, x10
        b.ne    2b
        finish  shear

// Swapping its loops would pack the elements in another order.
// case trips=1000 cycles=20 trace=stride:8000,l2 gets=strided-access says='Store the array transposed'
        function pack_columns
2:      mov     x1, x9
        mov     x3, #0
1:      ldr     d0, [x1]
        fcmp    d0, d1
        b.lt    3f
        str     d0, [x0], #8
3:      add     x1, x1, #4000
        next
        add     x9, x9, #8
        cmp     x9, x10
        b.ne    2b
        finish  pack_columns

// For the rules on threads: the name is that of an OpenMP region.
        function solve._omp_fn.0
1:      st1d    z0.d, p0, [x0, x3, lsl #3]
        next_vector
        finish  solve._omp_fn.0
