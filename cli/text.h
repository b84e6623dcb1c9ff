/* Messages, and text that is safe to show. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

enum { EXIT_USAGE = 2 }; /* beside EXIT_SUCCESS and EXIT_FAILURE */

typedef struct {
    char text[512];
} message;

/* Files are UTF-8 and numbers have a point, whatever the user's locale. A program calls this first. */
void use_utf8(void);

/* Sets the message and returns false, for `return refuse(...)`. */
bool refuse(message *why, const char *format, ...) PRINTF_LIKE(2);

/* Adds to the end of the message. */
void append(message *to, const char *format, ...) PRINTF_LIKE(2);

/* Returns `memory`, or ends the program if it is NULL. Only for small allocations: a tensor that does not fit is a
 * result. */
void *must(void *memory) __attribute__((returns_nonnull));

/* Returns the array, with room for one more item than `count`. */
void *grow(void *items, size_t count, size_t item_bytes) __attribute__((returns_nonnull));

/* A copy, to be freed, with control characters and bytes that are not UTF-8 written as \xNN. */
char *printable(const char *text);
void put_printable(FILE *out, const char *text);

/* Writes one word for a shell, quoted if it needs to be. */
void put_shell_word(FILE *out, const char *word);

/* Whether the first `length` bytes are the word, which may be NULL, in any letter case. */
bool spells(const char *text, size_t length, const char *word);

/* In place. */
char *lower(char *text);

/* Cuts spaces from both ends, in place. */
char *trim(char *text);

/* One line on standard error. */
void complain(const char *format, ...) PRINTF_LIKE(1);

/* A line on standard error that the next one replaces, shown only on a terminal. */
void show_progress(const char *format, ...) PRINTF_LIKE(1);
void clear_progress(void);

#endif
