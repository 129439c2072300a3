/* One function, and a table of it in the layout of Go 1.20 to 1.25. Build with -no-pie. */
int main(void) { return 0; }

__asm__(".section .go.buildinfo, \"a\"; .byte 0\n"
        ".section .gopclntab, \"a\"; .balign 8\n"
        "header: .long 0xfffffff1; .byte 0, 0, 1, 8\n"
        ".quad 1, 0, main, names - header, 0, 0, depths - header, functions - header\n"
        "names: .asciz \"main.clone\"\n"
        /* A depth of 0 for 4 bytes, and of 16 for 4 more. */
        "depths: .byte 0, 2, 4, 32, 4, 0; .balign 8\n"
        "functions: .long 0, record - functions, 16\n"
        "record: .long 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0\n"
        ".text; .fill 16");
