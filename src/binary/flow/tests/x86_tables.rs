//! Jump tables on x86-64. A decoy entry after a table points at code that is not one of its cases.

use super::*;

#[test]
fn a_range_check_bounds_a_table_whose_base_is_set_before_the_loop() {
    let code = "
        f:
        1000  488d1d19000000    lea 0x1020(%rip), %rbx
        1007  803f01            cmpb $1, (%rdi)
        100a  7713              ja 0x101f
        100c  0fb607            movzbl (%rdi), %eax
        100f  48630483          movslq (%rbx,%rax,4), %rax
        1013  4801d8            add %rbx, %rax
        1016  ffe0              jmp *%rax
        1018  ffc6              inc %esi
        101a  48ffc7            inc %rdi
        101d  ebe8              jmp 0x1007
        101f  c3                ret
        table:
        1020  f8fffffffaffffff  .long 0x1018-0x1020, 0x101a-0x1020
        1028  ffffffff          .long 0x101f-0x1020";
    let f = x86(code);
    assert_eq!(f.tables(), [[0x1018, 0x101a]]);
    assert_eq!(f.loops(), [(0x1007, None)]);
}

#[test]
fn a_base_and_an_index_are_followed_through_the_stack() {
    let code = "
        f:
        1000  488d0d27000000    lea 0x102e(%rip), %rcx
        1007  48894c2408        mov %rcx, 8(%rsp)
        100c  4889442410        mov %rax, 16(%rsp)
        1011  4883e802          sub $2, %rax
        1015  7201              jb 0x1018
        1017  c3                ret
        1018  488b442410        mov 16(%rsp), %rax
        101d  488b542408        mov 8(%rsp), %rdx
        1022  48630482          movslq (%rdx,%rax,4), %rax
        1026  4801c2            add %rax, %rdx
        1029  ffe2              jmp *%rdx
        102b  ffc6              inc %esi
        102d  c3                ret
        table:
        102e  fdffffffffffffff  .long 0x102b-0x102e, 0x102d-0x102e
        1036  e9ffffff          .long 0x1017-0x102e";
    let f = x86(code);
    assert_eq!(f.tables(), [[0x102b, 0x102d]]);
}

#[test]
fn unoptimised_code_scales_the_index_apart() {
    let code = "
        f:
        1000  837dfc01          cmpl $1, -4(%rbp)
        1004  7727              ja 0x102d
        1006  8b45fc            mov -4(%rbp), %eax
        1009  488d148500000000  lea (,%rax,4), %rdx
        1011  488d0516000000    lea 0x102e(%rip), %rax
        1018  8b0402            mov (%rdx,%rax), %eax
        101b  4898              cltq
        101d  488d150a000000    lea 0x102e(%rip), %rdx
        1024  4801d0            add %rdx, %rax
        1027  ffe0              jmp *%rax
        1029  ffc6              inc %esi
        102b  ffc7              inc %edi
        102d  c3                ret
        table:
        102e  fbfffffffdffffff  .long 0x1029-0x102e, 0x102b-0x102e
        1036  ffffffff          .long 0x102d-0x102e";
    let f = x86(code);
    assert_eq!(f.tables(), [[0x1029, 0x102b]]);
}

#[test]
fn an_absolute_table_may_have_a_case_outside_the_function() {
    let code = "
        f:
        1000  83ff02            cmp $2, %edi
        1003  770b              ja 0x1010
        1005  ff24fd14100000    jmp *0x1014(,%rdi,8)
        100c  ffc6              inc %esi
        100e  ffc7              inc %edi
        1010  c3                ret
        elsewhere:
        1011  90                nop
        1012  0f0b              ud2
        table:
        1014  1210000000000000  .quad 0x1012
        101c  0c10000000000000  .quad 0x100c
        1024  0e10000000000000  .quad 0x100e
        102c  1010000000000000  .quad 0x1010";
    let f = x86(code);
    assert_eq!(f.tables(), [[0x100c, 0x100e]]);
}

#[test]
fn a_table_without_a_range_check_ends_at_the_next_table_or_at_a_stray_entry() {
    let code = "
        f:
        1000  488d0d20000000    lea 0x1027(%rip), %rcx
        1007  488d1525000000    lea 0x1033(%rip), %rdx
        100e  486304b9          movslq (%rcx,%rdi,4), %rax
        1012  4801c8            add %rcx, %rax
        1015  ffe0              jmp *%rax
        1017  ffc6              inc %esi
        1019  c3                ret
        101a  486304b2          movslq (%rdx,%rsi,4), %rax
        101e  4801d0            add %rdx, %rax
        1021  ffe0              jmp *%rax
        1023  ffc6              inc %esi
        1025  c3                ret
        1026  c3                ret
        tables:
        1027  f0fffffff2ffffff  .long 0x1017-0x1027, 0x1019-0x1027
        102f  f3ffffff          .long 0x101a-0x1027
        1033  f0fffffff3ffffff  .long 0x1023-0x1033, 0x1026-0x1033
        103b  f2ffffff          .long 0x1025-0x1033";
    let f = x86(code);
    assert_eq!(f.tables(), [vec![0x1017, 0x1019, 0x101a], vec![0x1023, 0x1026]]);
}

#[test]
fn a_mask_bounds_a_table_of_labels_that_several_paths_read() {
    let code = "
        f:
        1000  488d1d15000000    lea 0x101c(%rip), %rbx
        1007  83e701            and $1, %edi
        100a  488b04fb          mov (%rbx,%rdi,8), %rax
        100e  ffe0              jmp *%rax
        1010  83e601            and $1, %esi
        1013  488b04f3          mov (%rbx,%rsi,8), %rax
        1017  ebf5              jmp 0x100e
        1019  ffc0              inc %eax
        101b  c3                ret
        labels:
        101c  1010000000000000  .quad 0x1010
        1024  1910000000000000  .quad 0x1019
        102c  1b10000000000000  .quad 0x101b";
    let f = x86(code);
    assert_eq!(f.tables(), [[0x1010, 0x1019]]);
    assert_eq!(f.loops(), [(0x100e, None)]);
}

#[test]
fn a_jump_through_data_leads_to_the_code_that_nothing_else_does() {
    let code = "
        f:
        1000  4883c708  add $8, %rdi
        1004  ff27      jmp *(%rdi)
        1006  0f1f00    nopl (%rax)
        1009  ffc0      inc %eax
        100b  ebf3      jmp 0x1000
        100d  c3        ret";
    let f = x86(code);
    assert_eq!(f.tables(), [[0x1009, 0x100d]]);
    assert_eq!(f.loops(), [(0x1000, None)]);
}

#[test]
fn a_jump_after_an_epilogue_is_a_tail_call() {
    let code = "
        f:
        1000  53    push %rbx
        1001  5b    pop %rbx
        1002  ff27  jmp *(%rdi)
        1004  ebfb  jmp 0x1001";
    let f = x86(code);
    assert_eq!(f.loops(), []);
}

#[test]
fn a_jump_through_a_slot_is_a_tail_call() {
    let code = "
        f:
        1000  488b0504000000    mov 0x100b(%rip), %rax
        1007  ffe0              jmp *%rax
        1009  ebf5              jmp 0x1000
        got:
        100b  0000000000000000  .quad 0";
    let f = x86(code);
    assert_eq!(f.loops(), []);
}

#[test]
fn a_call_through_a_register_has_a_slot_only_if_every_path_loads_it_from_there() {
    let slots = |code| {
        let f = x86(code);
        let (code, graph) = f.recover();
        Recovery::new(&f).hoisted_calls(&code, &graph)
    };
    let hoisted = "
        f:
        1000  488b1df90f0000    mov 0x2000(%rip), %rbx
        1007  ffd3              call *%rbx
        1009  75fc              jne 0x1007
        100b  c3                ret";
    let or_from_the_caller = "
        f:
        1000  7407              je 0x1009
        1002  488b1df70f0000    mov 0x2000(%rip), %rbx
        1009  ffd3              call *%rbx
        100b  75fc              jne 0x1009
        100d  c3                ret";
    let or_from_another = "
        f:
        1000  488b1df90f0000    mov 0x2000(%rip), %rbx
        1007  ffd3              call *%rbx
        1009  488b1df80f0000    mov 0x2008(%rip), %rbx
        1010  75f5              jne 0x1007
        1012  c3                ret";
    assert_eq!(slots(hoisted), [(ElfAddress(0x1007), ElfAddress(0x2000))]);
    assert!(slots(or_from_the_caller).is_empty() && slots(or_from_another).is_empty());
}
