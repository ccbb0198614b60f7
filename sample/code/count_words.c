/* SPDX-License-Identifier: BSD-3-Clause */
/* Count the lines, words and bytes that arrive on standard input. */
#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>

int main(void)
{
    unsigned long lines = 0, words = 0, bytes = 0;
    bool inside_word = false;
    int c;

    while ((c = getchar()) != EOF) {
        bytes++;
        if (c == '\n')
            lines++;
        /* A word begins wherever white space gives way to anything else. */
        if (!isspace(c) && !inside_word)
            words++;
        inside_word = !isspace(c);
    }
    if (ferror(stdin)) {
        perror("count_words");
        return 1;
    }
    printf("%lu %lu %lu\n", lines, words, bytes);
    return 0;
}
