/* The words for operations, types and layouts, in options and in files alike. */
#ifndef CLI_NAMES_H
#define CLI_NAMES_H

#include "convkit.h"
#include "text.h"

typedef enum { ASPECT_OP, ASPECT_TYPE, ASPECT_LAYOUT, ASPECT_COUNT } aspect;

/* An aspect's value for the input, the filter and the output. An operation repeats its value. */
typedef struct {
    bool given;
    int32_t values[3];
} choice;

/* "op", "type" or "layout". */
const char *aspect_name(aspect which);

/* The values that `all` stands for, by index from 0; not `given` past the last. */
choice choice_at(aspect which, int index);

choice uniform_choice(int32_t value);

/* Whether it is im2col or col2im, which `all` leaves out. */
bool is_rearrangement(int32_t operation);

/* Reads one name, or INPUT/FILTER/OUTPUT. */
bool parse_choice(aspect which, const char *text, choice *result, message *why);

/* What parse_choice reads; empty if the choice is not given. */
message choice_text(aspect which, choice value);

#endif
