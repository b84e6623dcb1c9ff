/* What the readers of case formats share. A reader turns its format into the text of a case's columns. */
#ifndef CLI_READERS_READER_H
#define CLI_READERS_READER_H

#include "case.h"

enum { MAX_CASES = 100000, MAX_FILE_MIB = 64 };

typedef struct reader reader;
typedef void text_format(reader *in, const char *text);

struct reader {
    text_format *format; /* NULL takes native files, and cases written out in an argument */
    int64_t batch;       /* replaces each case's n; 0 keeps it */
    bool ignores_k;      /* the command runs only im2col and col2im */
    conv_case *cases;
    size_t count;
    size_t errors;
    const char *source; /* for messages: what is being read, */
    int64_t line;       /* and where in it; 0 is nowhere in particular */
};

/* The text in each column; NULL or empty where the format has none. */
typedef struct {
    const char *text[COLUMN_COUNT];
} case_fields;

/* The column of that name, whatever its letter case and word breaks; COLUMN_COUNT if there is none. */
column find_column(const char *name);
bool column_is_required(column which);

/* One whole number, as a spreadsheet may write it. `name` is for the message. */
bool parse_whole_number(const char *text, const char *name, int64_t *value, message *why);

/* The text after a byte order mark, if it starts with one. */
const char *skip_byte_order_mark(const char *text);

/* Whether the line at `text` is within the limit. Reports it if not. */
bool line_fits(reader *in, const char *text);

/* Keeps the case if it is valid, and returns it. Reports it if not, and returns NULL. */
conv_case *add_case(reader *in, const case_fields *fields);

void reader_error(reader *in, const char *format, ...) PRINTF_LIKE(2);

/* Whether the limit on cases has been passed, and reading should stop. */
bool reader_is_full(const reader *in);

/* Reads a file, standard input for "-", or a case written out in the argument. */
void read_source(reader *in, const char *argument);

/* The formats. */
void read_native(reader *in, const char *text);
void read_cudnn_benchmark(reader *in, const char *text);
void read_inline(reader *in, const char *text);

#endif
