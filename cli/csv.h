/* CSV records, in and out. */
#ifndef CLI_CSV_H
#define CLI_CSV_H

#include "text.h"

enum { CSV_MAX_BYTES = 65536, CSV_MAX_FIELDS = 1024 };

typedef struct {
    int count;
    char *fields[CSV_MAX_FIELDS]; /* unquoted and trimmed; they point into `storage` */
    char storage[CSV_MAX_BYTES + 2];
} csv_record;

/* The start of the line after the one at `text`, whichever way lines end. */
const char *next_line(const char *text);

/* Splits the record at `text`, which quoted fields may carry over several lines. Returns where the next record starts,
 * or NULL with the reason. */
const char *csv_split(const char *text, char separator, csv_record *record, message *why);

/* Writes a field of text. One that a spreadsheet would run as a formula, or that would turn its line into a comment,
 * gets a leading apostrophe, which csv_unguard skips. */
void csv_put_text(FILE *out, const char *text);
const char *csv_unguard(const char *field);

/* Writes the line `# key: value`. */
void csv_put_comment(FILE *out, const char *key, const char *value);

#endif
