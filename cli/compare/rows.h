/* The rows of results files, as far as `convkit compare` needs them. */
#ifndef CLI_COMPARE_ROWS_H
#define CLI_COMPARE_ROWS_H

#include "run/trial.h"

typedef struct {
    char *key;    /* the shape, op, type, layout, fusion, library and algorithm */
    char *name;   /* empty if the key says as much */
    char *device; /* without a GPU's number */
    char *kernel; /* empty for a peer, or without a plan */
    char *note;
    size_t run; /* rows under one header share it */
    bool is_peer;
    entry_status status;
    double time_us, spread; /* 0 if not timed */
} result_row;

typedef struct {
    const char *path;
    result_row *rows;
    size_t count, runs;
    word_list models;   /* of the `# device` lines; the first MAX_LIST that differ */
    bool has_bad_input; /* which has been reported */
} result_set;

/* Reads a file, standard input for "-", or every .csv file in a folder. */
result_set read_results(const char *path);
void free_results(result_set *set);

/* Adds the rows in a file's text. `in` names the file and counts its errors. */
void read_results_text(reader *in, const char *text, result_set *set);

/* The columns that follow the case's. Those up to FIELD_STATUS cannot be empty. */
typedef enum {
    FIELD_DEVICE,
    FIELD_LIBRARY,
    FIELD_ALGORITHM,
    FIELD_STATUS,
    FIELD_TIME,
    FIELD_SPREAD,
    FIELD_RECIPE,
    FIELD_NOTE,
    FIELD_COUNT
} result_field;

const char *field_name(result_field which);

typedef struct {
    case_fields item;
    char *text[FIELD_COUNT]; /* never NULL; add_row edits them */
} row_fields;

/* Keeps the row if it is valid. `decimal_mark` is the file's, or 0 until a number shows it. */
bool add_row(result_set *set, row_fields *fields, char *decimal_mark, message *why);

/* Turns "cuda:1" into "cuda", in place. */
void drop_gpu_number(char *name);

#endif
