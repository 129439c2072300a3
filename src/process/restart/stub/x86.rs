//! The stub for x86-64.

use super::{DEPTH, ROOM};

// `syscall` overwrites `rcx` and `r11` as this does.
std::arch::global_asm!(
    ".pushsection .rodata; .globl LOOPSCOPE_STUB; LOOPSCOPE_STUB:",
    "2: syscall; test rax, rax; jle 3f",
    "mov rcx, [rsp + 8]; add [rcx], eax; cmp rax, [rsp + 16]; jne 4f",
    "and qword ptr [rsp + 16], 0; mov rax, [rsp + 24]; mov rdi, [rsp + 32]; mov rsi, [rsp + 40]",
    "mov rdx, [rsp + 48]; mov r10, [rsp + 56]; mov r8, [rsp + 64]; mov r9, [rsp + 72]; jmp 2b",
    "3: cmp qword ptr [rsp], 0; je 5f",
    "4: mov rax, [rsp]",
    "5: add rsp, 88; pop rdi; pop rsi; pop rdx; pop r10; pop r8; pop r9; pop rcx; mov r11, [rsp]; popfq",
    "lea rsp, [rsp + {depth} - 152]; jmp rcx",
    ".org LOOPSCOPE_STUB + {room}; .popsection",
    depth = const DEPTH,
    room = const ROOM,
);
