//! What is read from single x86-64 instructions: vector width, waiting, text and stubs.

use super::*;

#[test]
fn loop_control_and_addressing_do_not_count_against_a_vector_loop() {
    let code = "
        f:
        1000  488b542408  mov 8(%rsp), %rdx
        1005  488b33      mov (%rbx), %rsi
        1008  c4e27d180a  vbroadcastss (%rdx), %ymm1
        100d  c5f4590406  vmulps (%rsi,%rax), %ymm1, %ymm0
        1012  c5fc110407  vmovups %ymm0, (%rdi,%rax)
        1017  4883c020    add $32, %rax
        101b  4839c1      cmp %rax, %rcx
        101e  75e0        jne 0x1000
        1020  c3          ret";
    let f = x86(code);
    assert_eq!(f.vectorized(), [Some(100.0)]);
}

#[test]
fn copies_and_fabs_do_not_make_a_scalar_loop_a_vector_one() {
    let code = "
        f:
        1000  f20f1007  movsd (%rdi), %xmm0
        1004  660f54c2  andpd %xmm2, %xmm0
        1008  660f28c8  movapd %xmm0, %xmm1
        100c  660fefdb  pxor %xmm3, %xmm3
        1010  f20f58e1  addsd %xmm1, %xmm4
        1014  ffc9      dec %ecx
        1016  75e8      jne 0x1000
        1018  c3        ret";
    let f = x86(code);
    assert_eq!(f.vectorized(), [Some(0.0)]);
}

#[test]
fn an_outer_loop_counts_its_integer_data_and_its_inner_loop() {
    let code = "
        f:
        1000  8b06    mov (%rsi), %eax
        1002  01c2    add %eax, %edx
        1004  0f5807  addps (%rdi), %xmm0
        1007  0f59c8  mulps %xmm0, %xmm1
        100a  75f8    jne 0x1004
        100c  75f2    jne 0x1000
        100e  ffc9    dec %ecx
        1010  75fc    jne 0x100e
        1012  c3      ret";
    let f = x86(code);
    assert_eq!(f.vectorized(), [Some(50.0), Some(100.0), None]);
}

#[test]
fn a_loop_spins_if_it_pauses_and_stores_nothing() {
    let code = "
        f:
        1000  f390  pause
        1002  3b07  cmp (%rdi), %eax
        1004  75fa  jne 0x1000
        1006  f390  pause
        1008  ff07  incl (%rdi)
        100a  75fa  jne 0x1006
        100c  3b07  cmp (%rdi), %eax
        100e  75fc  jne 0x100c
        1010  c3    ret";
    let f = x86(code);
    assert_eq!(f.spins(), [true, false, false]);
}

#[test]
fn text_is_att_syntax_with_whole_addresses() {
    let code = "
        f:
        1000  62f2f548b844c601  vfmadd231pd 64(%rsi,%rax,8), %zmm1, %zmm0
        1008  75f6              jne 0x1000";
    let f = x86(code);
    assert_eq!(f.text(), ["vfmadd231pd 0x40(%rsi,%rax,8), %zmm1, %zmm0", "jne 0x1000"]);
}

#[test]
fn lazy_and_ibt_stubs_are_found_and_the_header_is_not() {
    let code = "
        f:
        1000  ff3532000000      push 0x1038(%rip)
        1006  ff252c000000      jmp *0x1038(%rip)
        100c  0f1f4000          .byte 0x0f, 0x1f, 0x40, 0x00
        1010  ff252a000000      jmp *0x1040(%rip)
        1016  6800000000        .byte 0x68, 0, 0, 0, 0
        101b  e9e0ffffff        {disp32} jmp 0x1000
        1020  f30f1efa          endbr64
        1024  ff251e000000      jmp *0x1048(%rip)
        102a  660f1f440000      .byte 0x66, 0x0f, 0x1f, 0x44, 0, 0
        1030  ff251a000000      jmp *0x1050(%rip)
        1036  6690              xchg %ax, %ax
        got:
        1038  0000000000000000  .quad 0
        1040  0000000000000000  .quad 0
        1048  0000000000000000  .quad 0
        1050  0000000000000000  .quad 0";
    let f = x86(code);
    assert_eq!(f.stubs(), [(0x1010, 0x1020, 0x1040), (0x1020, 0x1030, 0x1048), (0x1030, 0x1038, 0x1050)]);
}

#[test]
fn a_resolver_forms_the_addresses_of_its_variants() {
    let code = "
        f:
        1000  488d050c000000  lea 0x1013(%rip), %rax
        1007  488d1506000000  lea 0x1014(%rip), %rdx
        100e  488d4f08        lea 8(%rdi), %rcx
        1012  c3              ret
        variants:
        1013  c3              ret
        1014  c3              ret";
    let f = x86(code);
    assert_eq!(f.addresses(Arch::addresses_formed), [0x1013, 0x1014]);
}
