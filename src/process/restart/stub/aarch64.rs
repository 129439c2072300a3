//! The stub for AArch64.

use super::{DEPTH, ROOM};

// No instruction sets the flags. The way back needs a register, and takes the one that linkers use for theirs.
std::arch::global_asm!(
    ".pushsection .rodata; .balign 4; .globl LOOPSCOPE_STUB; LOOPSCOPE_STUB:",
    "2: svc #0; tbnz x0, #63, 3f; cbz x0, 3f",
    "ldp x1, x2, [sp, #8]; ldr w3, [x1]; add w3, w3, w0; str w3, [x1]; sub x2, x2, x0; cbnz x2, 4f",
    "str xzr, [sp, #16]; ldr x8, [sp, #24]; ldp x0, x1, [sp, #32]; ldp x2, x3, [sp, #48]; ldp x4, x5, [sp, #64]; b 2b",
    "3: ldr x1, [sp]; cbz x1, 5f",
    "4: ldr x0, [sp]",
    "5: ldr x8, [sp, #80]; ldp x1, x2, [sp, #96]; ldp x3, x4, [sp, #112]; ldp x5, x17, [sp, #128]",
    "add sp, sp, #{depth}; ret x17",
    ".org LOOPSCOPE_STUB + {room}; .popsection",
    depth = const DEPTH,
    room = const ROOM,
);
