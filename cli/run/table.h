/* What the tables of bench and verify have in common. */
#ifndef CLI_RUN_TABLE_H
#define CLI_RUN_TABLE_H

#include "run/trial.h"

typedef struct {
    message headings; /* of the command's own columns */
    bool is_grouped;  /* a case has a line to itself, above those of its contenders */
    int name_width, shape_width, label_width;
    message section; /* the op, type and layout of the lines above */
} table;

/* Such as "forward f16 nhwc" or "forward i8 nhwc bias+relu". The second has other words in the layout's place. */
message variant_text(const trial *work);
message variant_text_in(const trial *work, const char *layout);

/* The algorithm, with the value of --kernel if there is one. */
message contender_text(const contender *which);

/* The decimals that show about four digits, without an exponent. */
int decimals_for(double value);

/* Writes the columns that name the case, after a heading if the op, type or layout has changed. */
void begin_line(table *state, const session *run, const trial *work, const contender *which);

/* Both write "STATUS: NOTE", and the second ends the line. */
void put_outcome(FILE *out, const entry *which);
void print_outcome(FILE *out, const entry *which);

/* Such as "convkit: 3 ok, 1 unsupported, 0 wrong, 0 failed". */
void print_counts(FILE *out, const char *library, const size_t counts[STATUS_COUNT]);

/* Under a contender's line, a line for each of its several kernels that did not pass. */
void print_stopped_kernels(FILE *out, const trial *work, const contender *which);

#endif
