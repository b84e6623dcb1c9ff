/* What the readers of case formats share. A source is read line by line, and each line goes to the format that
 * recognises it, so that one file may mix formats and noise. */
#ifndef CLI_READERS_READER_H
#define CLI_READERS_READER_H

#include "case.h"
#include "readers/lines.h"

enum { MAX_CASES = 100000, MAX_FILE_MIB = 1024, MAX_REPORTED_ERRORS = 1000, MAX_RANK = 3 };

typedef struct reader reader;

typedef struct {
    const char *name; /* for the list of formats */
    /* Whether the line is meant for this format, be it good or bad. It sees every line of a log, so it is quick. */
    bool (*recognises)(const reader *in, const char *line);
    /* It may change the line. `state` is its own: state_bytes, all zero at the start of a source. */
    void (*read)(reader *in, void *state, char *line);
    size_t state_bytes;
    /* Optional, and called only once `read` has been: whether a line belongs to what was read, which is asked before
     * any format may recognise it; and the end of the source. */
    bool (*continues)(const reader *in, void *state, const char *line);
    void (*finish)(reader *in, void *state);
    /* A table also gets the lines after it that no format recognises. In a log it passes over those unlike a row. */
    bool is_table;
} text_format;

struct reader {
    const text_format *format;        /* the only one, whose repeats are kept; NULL takes any */
    int64_t batch;                    /* replaces each case's n; 0 keeps it */
    bool ignores_k;                   /* the command runs only im2col and col2im */
    bool is_overridden[ASPECT_COUNT]; /* by an option, so that cases which differ only there are repeats */
    fusion overridden_words;          /* likewise */
    conv_case *cases;
    size_t count;
    uint32_t *slots; /* the hash table that finds repeats */
    size_t errors;
    const char *source; /* for messages: what is being read, */
    int64_t line;       /* and where in it; 0 is nowhere in particular */
    line_walk walk;     /* through the source */
    bool is_log;        /* the source has lines of a format that is no table */
};

/* Reads a file, standard input for "-", or a case or command written out in the argument. */
void read_source(reader *in, const char *argument);

void reader_error(reader *in, const char *format, ...) PRINTF_LIKE(2);

/* Says how many came after MAX_REPORTED_ERRORS, if any did. */
void report_hidden_errors(const reader *in);

/* Whether the limit on cases has been passed, and reading should stop. */
bool reader_is_full(const reader *in);

/* ---- Files: source.c ---- */

/* The text of a file, or of standard input for "-", to be freed; NULL if that failed, which has been reported. It
 * becomes the source that messages name. */
char *load_source(reader *in, const char *path, size_t *bytes);

/* Reports a source that holds NULs. */
void refuse_binary(reader *in);

/* ---- Cases from numbers: import.c ---- */

/* A case with one group, strides and dilations of 1, and no padding. */
conv_case new_case(int64_t rank);

/* Keeps the case if it is valid and no repeat of an imported one, and names it after its shape if it has no name.
 * Reports it and returns false if it is not valid. */
bool import_case(reader *in, const conv_case *item);

/* The same once for each pass in `passes`, which has the bit 1 << CVK_FORWARD and so on. Only that pass keeps the
 * fusion. */
void import_passes(reader *in, conv_case item, unsigned passes);

/* Turns a transposed convolution, whose c and input describe what it reads, into the ordinary one whose backward-data
 * pass it is, and exchanges those two passes in `passes`. `output_pad` has a number for each axis. */
bool untranspose(cvk_problem *shape, const int64_t *output_pad, unsigned *passes, message *why);

/* The channels of all groups. Groups below 1 are left for import_case to report. */
bool total_channels(int64_t each, int64_t groups, int64_t *total, message *why);

/* Splits each shell command that `find` finds in the line for `take`, and reports those that it refuses. */
void read_commands(reader *in, char *line, char *(*find)(const char *text),
                   bool (*take)(reader *in, const line_words *words, message *why));

/* ---- Cases from text: fields.c ---- */

/* The text in each column; NULL or empty where the format has none. */
typedef struct {
    const char *text[COLUMN_END];
} case_fields;

/* The column of that name, whatever its letter case and word breaks; COLUMN_END if there is none. */
column find_column(const char *name);
bool column_is_required(column which);

/* One whole number, as a spreadsheet may write it. `name` is for the message. */
bool parse_whole_number(const char *text, const char *name, int64_t *value, message *why);

/* Gives the case a name from a user's text. */
bool set_name(conv_case *item, const char *text, message *why);

/* Fills a zeroed case, without judging its shape. */
bool parse_case(const reader *in, case_fields fields, conv_case *item, message *why);

/* Splits FIELD=VALUE,FIELD=VALUE in place. */
bool split_inline(char *text, case_fields *fields, message *why);

/* ---- The list: store.c ---- */

typedef enum { KEEP_REPEATS, FOLD_NAMESAKES, FOLD_REPEATS } folding;

/* Keeps the case if it is valid. Reports it and returns false if not. */
bool keep_case(reader *in, conv_case item, folding repeats);

/* The same from text. */
void add_case(reader *in, const case_fields *fields, folding repeats);

/* ---- The formats, which reader.c lists ---- */

extern const text_format native_format;
extern const text_format plan_log_format;
extern const text_format cudnn_benchmark_format;
extern const text_format miopen_driver_format;
extern const text_format miopen_test_format;
extern const text_format ck_profiler_format;
extern const text_format cudnn_log_format;
extern const text_format onednn_verbose_format;
extern const text_format benchdnn_format;

#endif
