use super::{Listing, arm, x86};
use crate::binary::ElfAddress;
use crate::binary::flow::spinning_blocks;

/// The addresses of the blocks.
fn spinning(listing: &Listing, yields: &[ElfAddress]) -> Vec<u64> {
    let (code, graph) = listing.recover();
    let blocks = spinning_blocks(listing.arch, &code, &graph, yields);
    blocks.iter().map(|&block| graph.instructions[graph.blocks[block].instructions.start].address.0).collect()
}

#[test]
fn a_wait_with_a_timeout_spins_inside_a_cycle_that_stores() {
    let code = "
        f:
        1000  85f6      test %esi, %esi
        1002  7506      jne 0x100a
        1004  8b07      mov (%rdi), %eax
        1006  85c0      test %eax, %eax
        1008  750e      jne 0x1018
        100a  90909090  nop; nop; nop; nop
        100e  0f31      rdtsc
        1010  29c8      sub %ecx, %eax
        1012  76f0      jbe 0x1004
        1014  890f      mov %ecx, (%rdi)
        1016  ebec      jmp 0x1004
        1018  c3        ret";
    assert_eq!(spinning(&x86(code), &[]), [0x1004, 0x100a]);
}

#[test]
fn a_cycle_that_gets_somewhere_or_only_retries_does_not_spin() {
    let code = "
        f:
        1000  3b07      cmp (%rdi), %eax
        1002  75fc      jne 0x1000
        1004  488b3f    mov (%rdi), %rdi
        1007  4885ff    test %rdi, %rdi
        100a  75f8      jne 0x1004
        100c  90909090  nop; nop; nop; nop
        1010  ffc9      dec %ecx
        1012  75f8      jne 0x100c
        1014  8b06      mov (%rsi), %eax
        1016  7204      jb 0x101c
        1018  3b06      cmp (%rsi), %eax
        101a  75f8      jne 0x1014
        101c  d80e      fmuls (%rsi)
        101e  dbf1      fcomi
        1020  72fa      jb 0x101c
        1022  c3        ret";
    assert_eq!(spinning(&x86(code), &[]), [0x1000]);
}

#[test]
fn the_only_call_in_a_spin_is_a_yield() {
    let code = "
        f:
        1000  e805000000  call g
        1005  3b03        cmp (%rbx), %eax
        1007  75f7        jne 0x1000
        1009  c3          ret
        g:
        100a  c3          ret";
    assert_eq!(spinning(&x86(code), &[ElfAddress(0x1000)]), [0x1000]);
    assert!(spinning(&x86(code), &[]).is_empty());
}

#[test]
fn a_wait_spins_though_it_shares_its_header_with_a_loop_that_counts() {
    let code = "
        f:
        1000  05000014  b 0x1014
        1004  1f2003d5  nop
        1008  1f2003d5  nop
        100c  1f2003d5  nop
        1010  1f2003d5  nop
        1014  290040f9  ldr x9, [x1]
        1018  69ffffb5  cbnz x9, 0x1004
        101c  21200091  add x1, x1, #8
        1020  000400f1  subs x0, x0, #1
        1024  81ffff54  b.ne 0x1014
        1028  018440f8  ldr x1, [x0], #8
        102c  e1ffffb5  cbnz x1, 0x1028
        1030  c0035fd6  ret";
    assert_eq!(spinning(&arm(code), &[]), [0x1004, 0x1014]);
}
