#include "text.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

static bool progress_is_shown;

void use_utf8(void) { setlocale(LC_CTYPE, "C.UTF-8"); }

bool refuse(message *why, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why->text, sizeof why->text, format, arguments);
    va_end(arguments);
    return false;
}

void append(message *to, const char *format, ...) {
    size_t used = strlen(to->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(to->text + used, sizeof to->text - used, format, arguments);
    va_end(arguments);
}

void *must(void *memory) {
    if (memory) return memory;
    fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
    exit(EXIT_FAILURE);
}

void *grow(void *items, size_t count, size_t item_bytes) {
    bool full = (count & (count - 1)) == 0; /* capacities are powers of two */
    return must(full ? reallocarray(items, count ? 2 * count : 1, item_bytes) : items);
}

/* The bytes of the first character if it can be shown, else 0. */
static size_t printable_bytes(const char *text) {
    wchar_t character;
    size_t bytes = mbrtowc(&character, text, MB_CUR_MAX, &(mbstate_t){0});
    return bytes <= MB_CUR_MAX && !iswcntrl((wint_t)character) ? bytes : 0;
}

/* Writes the text with \xNN for what cannot be shown and for the characters in `special`. */
static void put_escaped(FILE *out, const char *text, const char *special) {
    while (*text) {
        size_t bytes = strchr(special, *text) ? 0 : printable_bytes(text);
        if (bytes)
            text += fwrite(text, bytes, 1, out) ? bytes : strlen(text);
        else
            fprintf(out, "\\x%02x", (unsigned char)*text++);
    }
}

void put_printable(FILE *out, const char *text) { put_escaped(out, text, ""); }

char *printable(const char *text) {
    char *copy = NULL;
    size_t bytes;
    FILE *out = must(open_memstream(&copy, &bytes));
    put_printable(out, text);
    fclose(out);
    return must(copy);
}

void put_shell_word(FILE *out, const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=,.:/@%";
    char *shown = printable(word);
    if (*word && !word[strspn(word, plain)]) {
        fputs(word, out);
    } else if (strcmp(shown, word) != 0) {
        fputs("$'", out);
        put_escaped(out, word, "\\'");
        fputc('\'', out);
    } else {
        fputc('\'', out);
        for (; *word; word++) *word == '\'' ? fputs("'\\''", out) : fputc(*word, out);
        fputc('\'', out);
    }
    free(shown);
}

bool spells(const char *text, size_t length, const char *word) {
    return word && strlen(word) == length && strncasecmp(text, word, length) == 0;
}

char *lower(char *text) {
    for (char *at = text; *at; at++) *at = (char)tolower((unsigned char)*at);
    return text;
}

char *trim(char *text) {
    static const char no_break_space[] = "\xc2\xa0"; /* comes along with text pasted from the web */
    while (*text == ' ' || *text == '\t' || strncmp(text, no_break_space, 2) == 0) text += *text == '\xc2' ? 2 : 1;
    char *end = text + strlen(text);
    while (end > text) {
        if (strchr(" \t\r\n", end[-1]))
            end--;
        else if (end - text >= 2 && memcmp(end - 2, no_break_space, 2) == 0)
            end -= 2;
        else
            break;
    }
    *end = '\0';
    return text;
}

void complain(const char *format, ...) {
    char line[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    clear_progress();
    char *shown = printable(line);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, shown);
    free(shown);
}

void show_progress(const char *format, ...) {
    if (!isatty(STDERR_FILENO)) return;
    char line[80]; /* a line that wraps cannot be erased */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    clear_progress();
    fputs(line, stderr);
    progress_is_shown = true;
}

void clear_progress(void) {
    if (progress_is_shown) fputs("\r\033[K", stderr);
    progress_is_shown = false;
}
