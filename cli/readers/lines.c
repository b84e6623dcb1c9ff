#include "readers/lines.h"

#include "csv.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char command_gaps[] = " \t\"'`,[]()"; /* a command may be quoted, or a list in a program's source */

static const char *skip_byte_order_mark(const char *text) {
    return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}

/* From ESC [ to the letter that ends the code. */
static size_t colour_code_bytes(const char *text) {
    if (text[0] != '\033' || text[1] != '[') return 0;
    const size_t bytes = 2 + strspn(text + 2, "0123456789;?");
    return bytes + (isalpha((unsigned char)text[bytes]) != 0);
}

/* Of a control character, or of the no-break space in a command that was copied from a web page; else 0. */
static size_t odd_space_bytes(const char *text) {
    if (text[0] == '\xc2' && text[1] == '\xa0') return 2;
    return (unsigned char)*text < ' ' && *text != '\t';
}

/* Adds the next line to the copy. */
static void take_line(line_walk *walk) {
    const char *text = skip_byte_order_mark(walk->next), *end = text + strcspn(text, "\r\n");
    const size_t needed = walk->length + (size_t)(end - text) + 1;
    if (needed > walk->capacity) walk->line = must(realloc(walk->line, walk->capacity = 2 * needed));
    char *to = walk->line + walk->length;
    while (text < end) {
        const size_t skipped = colour_code_bytes(text), space = odd_space_bytes(text);
        if (!skipped) *to++ = (char)(space ? ' ' : *text);
        text += skipped ? skipped : space ? space : 1;
    }
    *to = '\0';
    walk->length = (size_t)(to - walk->line);
    walk->next = next_line(end);
    walk->number++;
}

bool walk_on(line_walk *walk) {
    if (!*walk->next) return false;
    walk->start = skip_byte_order_mark(walk->next);
    walk->length = 0;
    take_line(walk);
    return true;
}

void join_continued_lines(line_walk *walk) {
    while (walk->length && walk->line[walk->length - 1] == '\\') {
        walk->line[walk->length - 1] = ' ';
        if (*walk->next) take_line(walk);
    }
}

static bool split_words(char *text, line_words *words, message *why) {
    char *rest;
    words->count = 0;
    for (char *word = strtok_r(text, command_gaps, &rest); word; word = strtok_r(NULL, command_gaps, &rest)) {
        if (words->count == MAX_WORDS) return refuse(why, "the line has more than the limit of %d words", MAX_WORDS);
        words->items[words->count++] = word;
    }
    return true;
}

bool split_command(char *text, line_words *words, message *why) {
    char *end = text + strcspn(text, "|&;<>#");
    while (*end == '#' && end > text && !isblank((unsigned char)end[-1])) end += 1 + strcspn(end + 1, "|&;<>#");
    const bool names_stream = *end == '>' && end - text >= 2 && isdigit((unsigned char)end[-1]) && end[-2] == ' ';
    if (names_stream) end[-1] = '\0';
    words->rest = *end && *end != '#' ? end + 1 : end;
    *end = '\0';
    return split_words(text, words, why);
}

bool is_among(const char *word, const char *list) {
    for (size_t length; *list; list += length + (list[length] == ' ')) {
        length = strcspn(list, " ");
        if (spells(list, length, word)) return true;
    }
    return false;
}

char *after_program(const char *line, const char *program) {
    for (char *at = strstr(line, program); at; at = strstr(at, program)) {
        at += strlen(program);
        if (strncmp(at, ".exe", 4) == 0) at += 4;
        const size_t gap = strspn(at, command_gaps);
        if (gap) return at + gap;
    }
    return NULL;
}
