/* Builds a text file into the program. */
#pragma once

/* Defines `const char name[]`. The folder's build.mk must name the file as a prerequisite. */
#define EMBED_TEXT(name, path)                                                                     \
    __asm__(".pushsection .rodata\n.global " #name "\n" #name ": .incbin \"" path                  \
            "\"\n.byte 0\n.popsection");                                                           \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses) */
