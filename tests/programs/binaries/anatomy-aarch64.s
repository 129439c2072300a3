// Loops whose anatomy is plain to see. Each "is" gives what `loopscope loops` must say of the next loop.
// The length of an SVE vector is not known without a run, and steps count it as 16 bytes.
        .arch   armv8.2-a+sve
        .macro  function name
        .globl  \name
        .type   \name, %function
\name:
        .endm
        .macro  finish name
        ret
        .size   \name, . - \name
        .endm

        function versions
// is main lanes 2 unroll 2 width 100 fma 0 paths 1 streams unit:32 unit:32
1:      ldp     q0, q2, [x1], #32
        fmul    v0.2d, v0.2d, v1.2d
        fmul    v2.2d, v2.2d, v1.2d
        stp     q0, q2, [x0], #32
        subs    x2, x2, #4
        b.ne    1b
// is remainder lanes 1 unroll 1 width 50 fma 0 paths 1 streams unit:8 unit:8
2:      ldr     d0, [x1, x4, lsl #3]
        fmul    d0, d0, d1
        str     d0, [x0, x4, lsl #3]
        add     x4, x4, #1
        cmp     x4, x3
        b.ne    2b
        finish  versions

        function dot
        cntw    x4
// is main lanes - unroll 1 width 100 fma 100 paths 1 streams unit:16 unit:16 chains reduction:4
1:      ld1w    z1.s, p0/z, [x0, x3, lsl #2]
        ld1w    z2.s, p0/z, [x1, x3, lsl #2]
        fmla    z0.s, p0/m, z1.s, z2.s
        add     x3, x3, x4
        whilelo p0.s, x3, x2
        b.any   1b
        finish  dot

        function strides
        mov     x5, #4096
// is main lanes 1 unroll 1 width 45 fma 0 paths 1 streams constant:4096 indirect unknown zero:0
1:      ldrsw   x4, [x1]
        ldr     d0, [x0, x4, lsl #3]
        ldr     d1, [x2]
        fadd    d0, d0, d1
        str     d0, [x3]
        add     x1, x1, x5
        add     x3, x3, x6
        cmp     x1, x7
        b.ne    1b
        finish  strides

        function gathers
// is main lanes - unroll 1 width 100 fma - paths 1 streams indirect unit:16 unknown
1:      ld1d    z1.d, p0/z, [x1, x3, lsl #3]
        ld1d    z0.d, p0/z, [x0, z1.d, lsl #3]
        lsl     z4.d, z2.d, #5
        st1d    z0.d, p0, [x4, z4.d]
        incd    z2.d
        incd    x3
        whilelo p0.d, x3, x2
        b.any   1b
        finish  gathers

        function fields
// is main lanes 4 unroll 1 width 100 fma 0 paths 1 streams unit:16 unit:48
1:      ld3     {v0.4s, v1.4s, v2.4s}, [x1], #48
        fadd    v0.4s, v0.4s, v1.4s
        fadd    v0.4s, v0.4s, v2.4s
        str     q0, [x0], #16
        cmp     x0, x2
        b.ne    1b
        finish  fields

        function list
// is main lanes 1 unroll - width 50 fma - paths 4 streams indirect chains pointer-chase:5 spills 2 divisions 1 calls 1
1:      cbz     w21, 2f
        str     x3, [sp, #8]
        blr     x20
        ldr     x3, [sp, #8]
2:      tbz     w22, #0, 3f
        udiv    x4, x5, x6
3:      ldr     x19, [x19]
        cbnz    x19, 1b
        finish  list
