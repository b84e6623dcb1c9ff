#include "csv.h"

#include <stdlib.h>
#include <string.h>

static const char formula_starts[] = "=+-@";

const char *next_line(const char *text) {
    text += strcspn(text, "\r\n");
    text += *text == '\r';
    return text + (*text == '\n');
}

static const char *skip_blanks(const char *text, char separator) {
    return text + strspn(text, separator == '\t' ? " " : " \t");
}

/* Copies what follows an opening quote. Returns the text after the closing quote, or NULL if none comes by `limit`. */
static const char *copy_quoted(const char *text, char **to, const char *limit) {
    for (; *text && *to < limit; text++) {
        if (*text == '"' && *++text != '"') return text;
        *(*to)++ = *text;
    }
    return NULL;
}

const char *csv_split(const char *text, char separator, csv_record *record, message *why) {
    const char ends[] = {separator, '\r', '\n', '\0'};
    char *to = record->storage, *limit = to + CSV_MAX_BYTES;
    for (record->count = 0; record->count < CSV_MAX_FIELDS; text++) {
        char *field = to;
        text = skip_blanks(text, separator);
        if (*text == '"') {
            text = copy_quoted(text + 1, &to, limit);
            if (text) text = skip_blanks(text, separator);
            if (!text || !strchr(ends, *text)) {
                refuse(why, "field %d opens a quote that does not close at the field's end", record->count + 1);
                return NULL;
            }
        }
        size_t bytes = strcspn(text, ends);
        if (to + bytes > limit) break;
        to = mempcpy(to, text, bytes);
        *to++ = '\0';
        text += bytes;
        record->fields[record->count++] = trim(field);
        if (*text != separator) return next_line(text);
    }
    refuse(why, "the row passes the limit of %d fields or %d bytes", CSV_MAX_FIELDS, CSV_MAX_BYTES);
    return NULL;
}

/* Apostrophes that are already there count too, so that guarding can always be undone. */
static bool needs_guard(const char *text) {
    char first = text[strspn(text, "' ")];
    return first == '#' || (first && strchr(formula_starts, first));
}

const char *csv_unguard(const char *field) { return field + (*field == '\'' && needs_guard(field)); }

/* Where quotes do not hold, a spreadsheet starts a cell after each of the `separators`. None of those cells may open a
 * formula or a quote. */
static void put_cells(FILE *out, const char *shown, const char *separators, const char *quote) {
    bool starts_cell = false;
    for (const char *at = shown; *at; at++) {
        if (starts_cell && (*at == '"' || strchr(formula_starts, *at)))
            fprintf(out, "\\x%02x", *at);
        else
            *at == '"' ? fputs(quote, out) : fputc(*at, out);
        if (*at != ' ') starts_cell = strchr(separators, *at) != NULL;
    }
}

/* A spreadsheet that splits at semicolons does not see the quotes around a field. */
void csv_put_text(FILE *out, const char *text) {
    char *shown = printable(text);
    bool quoted = strpbrk(shown, ",;\"") != NULL;
    if (quoted) fputc('"', out);
    if (needs_guard(shown)) fputc('\'', out);
    put_cells(out, shown, ";", "\"\"");
    if (quoted) fputc('"', out);
    free(shown);
}

void csv_put_comment(FILE *out, const char *key, const char *value) {
    char *shown = printable(value);
    fprintf(out, "# %s: ", key);
    put_cells(out, shown, ",;", "\"");
    fputc('\n', out);
    free(shown);
}
