use super::*;
use crate::binary::CodePart;

const ENTRY: ElfAddress = ElfAddress(0x1000);

fn rewritten(arch: Arch, bytes: &[u8], following: &[u8]) -> Result<Rewritten, Refusal> {
    let parts = vec![CodePart { address: ENTRY, bytes: bytes.to_vec() }];
    let around = Surroundings { targets: Vec::new(), following: vec![following], trace: None };
    Rewritten::of(arch, &MachineCode { entry: ENTRY, parts, ..MachineCode::default() }, &around, FIRST_COUNTER)
}

fn arm(words: &[u32]) -> Result<Rewritten, Refusal> {
    rewritten(Arch::Aarch64, &Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())), &[])
}

fn trampolines(rewritten: &Rewritten) -> Vec<u8> {
    rewritten.link(0x2000, 0).unwrap().1.remove(0).bytes
}

#[test]
fn what_cannot_be_moved_safely_is_refused_with_its_reason() {
    let cases: [(&[u8], &str); 6] = [
        (&[0xb8, 39, 0, 0, 0, 0x0f, 0x05, 0xc3], "system calls"),
        // je over the lock prefix of `lock incl (%rdi)`
        (&[0x74, 0x01, 0xf0, 0xff, 0x07, 0xc3], "middle of an instruction"),
        // mov 1(%rip), %eax; ret; data
        (&[0x8b, 0x05, 1, 0, 0, 0, 0xc3, 0x90, 0x90, 0x90, 0x90], "holds data"),
        // jmp *%rdi; xor %eax, %eax; ret
        (&[0xff, 0xe7, 0x31, 0xc0, 0xc3], "targets are not known"),
        (&[0x65, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0, 0xc3], "GS register"),
        (&[0x31, 0xc0, 0xc3], "no room"),
    ];
    for (bytes, reason) in cases {
        let refusal = rewritten(Arch::X86_64, bytes, &[0x55; 16]).err().unwrap();
        assert!(refusal.contains(reason), "{refusal} for {reason}");
    }
    // ldxr; tbz over an add; stxr; cbnz; ret
    let forked = [0xc85f_7c01, 0x3600_0041, 0x9100_0421, 0xc802_7c01, 0x35ff_ff82, 0xd65f_03c0];
    assert!(arm(&forked).err().unwrap().contains("exclusive"));
}

#[test]
fn a_tiny_function_uses_the_padding_after_it() {
    let tiny = rewritten(Arch::X86_64, &[0x31, 0xc0, 0xc3], &[0xcc; 13]).unwrap();
    assert_eq!(trampolines(&tiny)[..6], [0xe9, 0xfb, 0x0f, 0, 0, 0xcc]);
}

#[test]
fn a_nop_after_an_aarch64_function_is_left_to_the_next_one() {
    let [ret, nop] = [0xd65f_03c0_u32, 0xd503_201f].map(u32::to_le_bytes);
    assert_eq!(trampolines(&rewritten(Arch::Aarch64, &[nop, nop, ret].concat(), &nop).unwrap()).len(), 12);
}

#[test]
fn a_trampoline_of_one_byte_takes_its_distance_from_the_next() {
    // Thirty nops; call *%rax; nop; and a label that the function calls, which has eight more bytes.
    let bytes = [&[0x90; 30][..], &[0xff, 0xd0, 0x90, 0x90, 0x90, 0xe8, 0xf9, 0xff, 0xff, 0xff, 0x90, 0xc3]].concat();
    let trampolines = trampolines(&rewritten(Arch::X86_64, &bytes, &[]).unwrap());
    assert_eq!(trampolines[32..34], [0xeb, 0xeb]);
    assert_eq!(trampolines[34 - 21], 0xe9);
}

#[test]
fn a_trampoline_keeps_the_landing_of_a_guarded_function() {
    // paciasp; autiasp; ret
    let trampolines = trampolines(&arm(&[0xd503_233f, 0xd503_23bf, 0xd65f_03c0]).unwrap());
    assert_eq!(
        trampolines.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect::<Vec<_>>(),
        [0xd503_24df, 0x1400_03ff, 0xd420_0000]
    );
}

#[test]
fn a_short_loop_counts_in_a_register_and_a_departure_shortens_its_last_iteration() {
    // mov $9, %eax; 1: add %rdi, %rax; dec %rdi; jnz 1b; ret
    let bytes = [0xb8, 9, 0, 0, 0, 0x48, 0x01, 0xf8, 0x48, 0xff, 0xcf, 0x75, 0xf8, 0xc3];
    let found = rewritten(Arch::X86_64, &bytes, &[]).unwrap();
    let [loan] = found.loans_at(1) else { panic!() };
    assert!(found.loans_at(0).is_empty() && ![0, 7].contains(&loan.register));
    assert_eq!(found.end_slot(), FIRST_COUNTER + 2);

    // Two calls, with 40 jumps back between them, and the second ends before its `dec`.
    let mut totals = vec![2; found.end_slot() as usize];
    totals[loan.counter as usize] = 40;
    let executions = found.executions(&totals, &[(2, 1)].into());
    let counts = [0, 5, 8, 11, 13].map(|offset| executions.at(ElfAddress(ENTRY.0 + offset)));
    assert_eq!((counts, executions.doubt), ([2, 42, 41, 41, 1], None));
}
