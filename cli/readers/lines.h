/* Lines and words, as logs and shell scripts have them. */
#ifndef CLI_READERS_LINES_H
#define CLI_READERS_LINES_H

#include "text.h"

typedef struct {
    const char *start, *next; /* this line and the next, as the source has them */
    int64_t number;           /* of this line, from 1 */
    /* A copy without the line end, a byte order mark or colour codes, and with spaces for no-break spaces and for
     * control characters other than tabs. It lasts until the next step, and the walk's owner frees it. */
    char *line;
    size_t length, capacity;
} line_walk;

/* Steps to the next line, whichever way lines end; false at the end. A walk starts as {.next = text}. */
bool walk_on(line_walk *walk);

/* Adds the following lines to one that ends in a backslash. */
void join_continued_lines(line_walk *walk);

enum { MAX_WORDS = 512 };

typedef struct {
    int count;
    char *items[MAX_WORDS];
    char *rest; /* after split_command: what may hold further commands */
} line_words;

/* Splits the arguments of a shell command in place, without quotes. They end at a comment, a redirection or the next
 * command. False if there are too many. */
bool split_command(char *text, line_words *words, message *why);

/* Whether the word is one of those in the list, which has spaces between them. */
bool is_among(const char *word, const char *list);

/* What follows the program's name, and the gap after it, where the line runs it by any path; else NULL. */
char *after_program(const char *line, const char *program);

#endif
