//! Loops on x86-64, and the edges that decide them.

use super::*;

#[test]
fn nested_loops_have_their_parents_and_levels() {
    let code = "
        f:
        1000  90    nop
        1001  90    nop
        1002  ffc8  dec %eax
        1004  75fc  jne 0x1002
        1006  ffcb  dec %ebx
        1008  75f7  jne 0x1001
        100a  ffc9  dec %ecx
        100c  75f2  jne 0x1000
        100e  ffca  dec %edx
        1010  75fc  jne 0x100e
        1012  c3    ret";
    let f = x86(code);
    assert_eq!(f.loops(), [(0x1000, None), (0x1001, Some(0x1000)), (0x1002, Some(0x1001)), (0x100e, None)]);
    let graph = f.recover().1;
    let levels: Vec<_> = (0..4).map(|index| graph.level(index).to_string()).collect();
    assert_eq!(levels, ["outermost", "in-between", "innermost", "single"]);
}

#[test]
fn padding_does_not_enter_a_rotated_loop() {
    let code = "
        f:
        1000  eb05    jmp 0x1007
        1002  0f1f00  nopl (%rax)
        1005  ffc0    inc %eax
        1007  ffc9    dec %ecx
        1009  75fa    jne 0x1005
        100b  c3      ret";
    let f = x86(code);
    assert_eq!(f.loops(), [(0x1007, None)]);
}

#[test]
fn a_cycle_with_two_entries_is_irreducible_and_leaves_a_natural_loop_its_place() {
    let code = "
        f:
        1000  7406  je 0x1008
        1002  ffc0  inc %eax
        1004  ffca  dec %edx
        1006  75fc  jne 0x1004
        1008  ffc9  dec %ecx
        100a  75f6  jne 0x1002
        100c  c3    ret";
    let f = x86(code);
    let graph = f.recover().1;
    let found: Vec<_> = graph.loops.iter().map(|found| (found.irreducible, found.parent, &found.blocks[..])).collect();
    assert_eq!(found, [(true, None, &[1, 3][..]), (false, None, &[2][..])]);
}

#[test]
fn a_cold_part_is_in_its_loop() {
    let code = "
        f.cold:
        1000  ffc0  inc %eax
        1002  eb02  jmp 0x1006
        f:
        1004  78fa  js 0x1000
        1006  ffc9  dec %ecx
        1008  75fa  jne 0x1004
        100a  c3    ret";
    let f = x86(code);
    assert_eq!(f.loops(), [(0x1004, None)]);
    assert!(f.is_in_a_loop(0x1000));
}

#[test]
fn a_call_that_never_returns_closes_no_loop() {
    let code = "
        f:
        1000  7803              js 0x1005
        1002  7a06              jp 0x100a
        1004  c3                ret
        1005  e808000000        call abort
        100a  ff1503000000      call *exit@got(%rip)
        1010  ebee              jmp 0x1000
        abort:
        1012  c3                ret
        exit@got:
        1013  0000000000000000  .quad 0";
    let f = x86(code);
    assert_eq!(f.dead_ends(), [0x1005, 0x100a]);
    assert_eq!(f.loops(), []);
}

#[test]
fn callees_are_looked_into_through_tail_calls_and_stubs() {
    let code = "
        f:
        1000  e81a000000        call die
        1005  e81b000000        call forwards
        100a  e818000000        call stub
        100f  e81d000000        call catches
        1014  e81e000000        call ping
        1019  e81d000000        call runs_on
        101e  c3                ret
        die:
        101f  e80d000000        call catches
        1024  cc                int3
        forwards:
        1025  ebf8              jmp die
        stub:
        1027  ff2510000000      jmp *die@got(%rip)
        102d  6a00              push $0
        102f  eb00              jmp catches
        catches:
        1031  e8e9ffffff        call die
        1036  c3                ret
        ping:
        1037  eb00              jmp pong
        pong:
        1039  ebfc              jmp ping
        runs_on:
        103b  ffc0              inc %eax
        die@got:
        103d  0000000000000000  .quad 0";
    let f = x86(code);
    assert_eq!(f.dead_ends(), [0x1000, 0x1005, 0x100a]);
}

#[test]
fn an_unknown_callee_that_ends_the_function_ends_other_paths_where_code_has_another_way_in() {
    let code = "
        f:
        1000  780a        js 0x100c
        1002  7a0d        jp 0x1011
        1004  700c        jo 0x1012
        1006  e80c000000  call fail
        100b  c3          ret
        100c  e806000000  call fail
        1011  c3          ret
        1012  e800000000  call fail
        fail:
        1017  c3          ret";
    let f = x86(code);
    assert_eq!(f.dead_ends(), [0x100c, 0x1012]);
}

#[test]
fn a_catch_inside_a_loop_is_in_the_loop() {
    let code = "
        f:
        1000  e809000000  call g
        1005  ffcb        dec %ebx
        1007  75f7        jne 0x1000
        1009  c3          ret
        100a  ffc5        inc %ebp
        100c  ebf7        jmp 0x1005
        g:
        100e  c3          ret";
    let f = x86(code);
    assert!(!f.is_in_a_loop(0x100a));
    let f = f.with_landing_pad(0x1000..0x1005, 0x100a);
    assert_eq!(f.loops(), [(0x1000, None)]);
    assert!(f.is_in_a_loop(0x100a));
}

#[test]
fn a_call_does_not_fall_into_a_landing_pad() {
    let code = "
        f:
        1000  e808000000  call g
        1005  c3          ret
        1006  e802000000  call g
        100b  ebf3        jmp 0x1000
        g:
        100d  c3          ret";
    let f = x86(code);
    assert_eq!(f.with_landing_pad(0x1000..0x1005, 0x100b).dead_ends(), [0x1006]);
}

#[test]
fn tail_calls_leave_and_a_jump_to_the_entry_loops() {
    let code = "
        f:
        1000  7806  js g
        1002  7a02  jp 0x1006
        1004  ffe0  jmp *%rax
        1006  ebf8  jmp 0x1000
        g:
        1008  c3    ret";
    let f = x86(code);
    assert_eq!(f.loops(), [(0x1000, None)]);
    assert_eq!(f.addresses(Arch::jump_targets), [f.export("g").unwrap().0]);
}

#[test]
fn unreached_code_keeps_its_loops_and_spoils_no_other() {
    let code = "
        f:
        1000  ffc0  inc %eax
        1002  ffc9  dec %ecx
        1004  75fa  jne 0x1000
        1006  c3    ret
        1007  ffca  dec %edx
        1009  75fc  jne 0x1007
        100b  ebf5  jmp 0x1002";
    let f = x86(code);
    assert_eq!(f.loops(), [(0x1000, None), (0x1007, None)]);
}

#[test]
fn decoding_gets_back_in_step_after_data() {
    let code = "
        f:
        1000  eb02  jmp 0x1004
        1002  48b8  .byte 0x48, 0xb8
        1004  ffc0  inc %eax
        1006  ffc9  dec %ecx
        1008  75fa  jne 0x1004
        100a  c3    ret
        100b  06    .byte 0x06
        100c  ebfd  jmp 0x100b";
    let f = x86(code);
    assert_eq!(f.loops(), [(0x1004, None)]);
    assert_eq!(f.recover().1.unknown_instructions(), 0);
}

#[test]
fn a_branch_may_skip_a_lock_prefix() {
    let code = "
        f:
        1000  7401    je 0x1003
        1002  f0      .byte 0xf0
        1003  0fb10f  cmpxchg %ecx, (%rdi)
        1006  75f8    jne 0x1000
        1008  c3      ret";
    let f = x86(code);
    assert_eq!(f.loops(), [(0x1000, None)]);
    assert_eq!(f.recover().1.unknown_instructions(), 0);
}

#[test]
fn an_unknown_instruction_is_counted_and_its_loop_kept() {
    let code = "
        f:
        1000  62f67c48ff4424e9  .byte 0x62, 0xf6, 0x7c, 0x48, 0xff, 0x44, 0x24, 0xe9
        1008  75f6              jne 0x1000
        100a  c3                ret";
    let f = x86(code);
    assert_eq!(f.loops(), [(0x1000, None)]);
    assert_eq!(f.recover().1.unknown_instructions(), 1);
    assert_eq!(f.text()[0], ".byte 0x62, 0xf6, 0x7c, 0x48, 0xff, 0x44, 0x24, 0xe9");
}
