//! AArch64. A decoy entry after a jump table points at code that is not one of its cases.

use super::*;

#[test]
fn every_kind_of_branch_closes_a_loop() {
    let code = "
        f:
        1000  1f2003d5  nop
        1004  000000b5  cbnz x0, 0x1004
        1008  01001836  tbz w1, #3, 0x1008
        100c  a1ffff54  b.ne 0x1000
        1010  00000014  b 0x1010";
    let f = arm(code);
    assert_eq!(f.loops(), [(0x1000, None), (0x1004, Some(0x1000)), (0x1008, Some(0x1000)), (0x1010, None)]);
}

#[test]
fn gcc_has_signed_bytes() {
    let code = "
        f:
        1000  01000090  adrp x1, 0x1030
        1004  21c00091  add x1, x1, :lo12:0x1030
        1008  02000014  b 0x1010
        100c  1f2003d5  nop
        1010  1f040071  cmp w0, #1
        1014  c8000054  b.hi 0x102c
        1018  22486038  ldrb w2, [x1, w0, uxtw]
        101c  63000010  adr x3, 0x1028
        1020  6288228b  add x2, x3, w2, sxtb #2
        1024  40001fd6  br x2
        1028  1f2003d5  nop
        102c  c0035fd6  ret
        table:
        1030  f900      .byte (0x100c-0x1028)/4, 0
        1032  01        .byte (0x102c-0x1028)/4";
    let f = arm(code);
    assert_eq!(f.tables(), [[0x100c, 0x1028]]);
    assert_eq!(f.loops(), [(0x1010, None)]);
}

#[test]
fn clang_has_halves_and_a_base_that_is_spilled_in_a_pair() {
    let code = "
        f:
        1000  a9010010  adr x9, 0x1034
        1004  e82701a9  stp x8, x9, [sp, #16]
        1008  1f080071  cmp w0, #2
        100c  22010054  b.hs 0x1030
        1010  e803002a  mov w8, w0
        1014  ec0f40f9  ldr x12, [sp, #24]
        1018  8a000010  adr x10, 0x1028
        101c  8b796878  ldrh w11, [x12, x8, lsl #1]
        1020  4a090b8b  add x10, x10, x11, lsl #2
        1024  40011fd6  br x10
        1028  1f2003d5  nop
        102c  1f2003d5  nop
        1030  c0035fd6  ret
        table:
        1034  00000100  .hword 0, (0x102c-0x1028)/4
        1038  0200      .hword (0x1030-0x1028)/4";
    let f = arm(code);
    assert_eq!(f.tables(), [[0x1028, 0x102c]]);
}

#[test]
fn a_table_of_words_may_end_in_a_hole() {
    let code = "
        f:
        1000  1f0800f1          cmp x0, #2
        1004  49000054          b.ls 0x100c
        1008  c0035fd6          ret
        100c  e9000010          adr x9, 0x1028
        1010  0a000010          adr x10, 0x1010
        1014  2b79a0b8          ldrsw x11, [x9, x0, lsl #2]
        1018  4a010b8b          add x10, x10, x11
        101c  40011fd6          br x10
        1020  1f2003d5          nop
        1024  c0035fd6          ret
        table:
        1028  1000000014000000  .word 0x1020-0x1010, 0x1024-0x1010
        1030  18000000          .word 0x1028-0x1010
        1034  f8ffffff          .word 0x1008-0x1010";
    let f = arm(code);
    assert_eq!(f.tables(), [[0x1020, 0x1024]]);
}

#[test]
fn bytes_after_a_table_without_a_range_check_are_not_cases() {
    let code = "
        f:
        1000  29010010  adr x9, 0x1024
        1004  8a000010  adr x10, 0x1014
        1008  2b696038  ldrb w11, [x9, x0]
        100c  4a090b8b  add x10, x10, x11, lsl #2
        1010  40011fd6  br x10
        1014  00040091  add x0, x0, #1
        1018  c0035fd6  ret
        101c  00080091  add x0, x0, #2
        1020  c0035fd6  ret
        table:
        1024  0002      .byte 0, (0x101c-0x1014)/4
        1026  0103      .byte (0x1018-0x1014)/4, (0x1020-0x1014)/4";
    let f = arm(code);
    assert_eq!(f.tables(), [[0x1014, 0x101c]]);
}

#[test]
fn a_computed_goto_reads_a_table_of_labels() {
    let code = "
        f:
        1000  e9000010          adr x9, 0x101c
        1004  08000012          and w8, w0, #1
        1008  285968f8          ldr x8, [x9, w8, uxtw #3]
        100c  00011fd6          br x8
        1010  fdffff17          b 0x1004
        1014  1f2003d5          nop
        1018  c0035fd6          ret
        labels:
        101c  1010000000000000  .quad 0x1010
        1024  1410000000000000  .quad 0x1014
        102c  1810000000000000  .quad 0x1018";
    let f = arm(code);
    assert_eq!(f.tables(), [[0x1010, 0x1014]]);
    assert_eq!(f.loops(), [(0x1004, None)]);
}

#[test]
fn a_stub_of_a_function_that_never_returns_is_a_dead_end() {
    let code = "
        f:
        1000  600000b4          cbz x0, 0x100c
        1004  610000b4          cbz x1, 0x1010
        1008  c0035fd6          ret
        100c  02000094          bl stub
        1010  fcffff17          b 0x1000
        stub:
        1014  10000090          adrp x16, abort@got
        1018  111240f9          ldr x17, [x16, :lo12:abort@got]
        101c  20021fd6          br x17
        abort@got:
        1020  0000000000000000  .quad 0";
    let f = arm(code);
    assert_eq!(f.dead_ends(), [0x100c]);
}

#[test]
fn a_detour_through_an_erratum_veneer_does_not_break_a_loop() {
    let code = "
        f:
        1000  03000014  b 0x100c
        1004  e1ffffb5  cbnz x1, 0x1000
        1008  c0035fd6  ret
        veneer:
        100c  010040f9  ldr x1, [x0]
        1010  fdffff17  b 0x1004";
    let f = arm(code);
    assert_eq!(f.loops(), [(0x1000, None)]);
}

#[test]
fn a_literal_pool_makes_no_loop_and_an_unknown_instruction_breaks_none() {
    let code = "
        f:
        1000  00000002  .inst 0x02000000
        1004  e1ffff54  b.ne 0x1000
        1008  c0035fd6  ret
        100c  ffffffff  .word 0xffffffff
        1010  ffffff17  b 0x100c";
    let f = arm(code);
    assert_eq!(f.loops(), [(0x1000, None)]);
    assert_eq!(f.recover().1.unknown_instructions(), 1);
}

#[test]
fn sve_and_neon_loops_are_vector_loops_and_a_scalar_one_is_not() {
    let code = "
        f:
        1000  204042a5  ld1w {z0.s}, p0/z, [x1, x2, lsl #2]
        1004  00088165  fmul z0.s, z0.s, z1.s
        1008  e2e3b004  incw x2
        100c  401ca325  whilelo p0.s, x2, x3
        1010  81ffff54  b.ne 0x1000
        1014  2004c13c  ldr q0, [x1], #16
        1018  01cc204e  fmla v1.4s, v0.4s, v0.4s
        101c  631000f1  subs x3, x3, #4
        1020  a1ffff54  b.ne 0x1014
        1024  208440fc  ldr d0, [x1], #8
        1028  021ca04e  mov v2.16b, v0.16b
        102c  2128621e  fadd d1, d1, d2
        1030  a1ffff54  b.ne 0x1024
        1034  244440b8  ldr w4, [x1], #4
        1038  0084a14e  add v0.4s, v0.4s, v1.4s
        103c  c1ffff54  b.ne 0x1034
        1040  e2e3b004  incw x2
        1044  401ca325  whilelo p0.s, x2, x3
        1048  c1ffff54  b.ne 0x1040
        104c  c0035fd6  ret";
    let f = arm(code);
    assert_eq!(f.vectorized(), [Some(100.0), Some(100.0), Some(0.0), Some(50.0), None]);
}

#[test]
fn a_loop_spins_if_it_waits_and_stores_nothing() {
    let code = "
        f:
        1000  3f2003d5  yield
        1004  01fcdf88  ldar w1, [x0]
        1008  c1ffff34  cbz w1, 0x1000
        100c  df3f03d5  isb
        1010  01c0bfb8  ldapr w1, [x0]
        1014  c1ffff34  cbz w1, 0x100c
        1018  5f2003d5  wfe
        101c  027c0188  stxr w1, w2, [x0]
        1020  c1ffff35  cbnz w1, 0x1018
        1024  3f2003d5  yield
        1028  018021b8  swp w1, w1, [x0]
        102c  c1ffff35  cbnz w1, 0x1024
        1030  c0035fd6  ret";
    let f = arm(code);
    assert_eq!(f.spins(), [true, true, false, false]);
}

#[test]
fn text_has_aliases_and_sve_operands() {
    let code = "
        f:
        1000  1f0400f1  cmp x0, #1
        1004  2040e2a5  ld1d {z0.d}, p0/z, [x1, x2, lsl #3]
        1008  c1ff1f36  tbz w1, #3, 0x1000
        100c  00000002  .inst 0x02000000";
    let f = arm(code);
    assert_eq!(
        f.text(),
        ["cmp x0, #1", "ld1d {z0.d}, p0/z, [x1, x2, lsl #3]", "tbz w1, #3, 0x1000", ".inst 0x02000000"]
    );
}

#[test]
fn plain_and_bti_stubs_are_found_and_the_header_is_not() {
    let code = "
        f:
        1000  f07bbfa9          stp x16, x30, [sp, #-16]!
        1004  10000090          adrp x16, 0x1030
        1008  111a40f9          ldr x17, [x16, :lo12:0x1030]
        100c  20021fd6          br x17
        1010  1f2003d5          nop
        1014  10000090          adrp x16, 0x1038
        1018  111e40f9          ldr x17, [x16, :lo12:0x1038]
        101c  20021fd6          br x17
        1020  5f2403d5          bti c
        1024  10000090          adrp x16, 0x1040
        1028  112240f9          ldr x17, [x16, :lo12:0x1040]
        102c  20021fd6          br x17
        got:
        1030  0000000000000000  .quad 0
        1038  0000000000000000  .quad 0
        1040  0000000000000000  .quad 0";
    let f = arm(code);
    assert_eq!(f.stubs(), [(0x1014, 0x1020, 0x1038), (0x1020, 0x1030, 0x1040)]);
}

#[test]
fn a_resolver_forms_the_addresses_of_its_variants() {
    let code = "
        f:
        1000  00000090  adrp x0, 0x1010
        1004  81000010  adr x1, 0x1014
        1008  00400091  add x0, x0, :lo12:0x1010
        100c  c0035fd6  ret
        variants:
        1010  c0035fd6  ret
        1014  c0035fd6  ret";
    let f = arm(code);
    assert_eq!(f.addresses(Arch::addresses_formed), [0x1010, 0x1014]);
}
