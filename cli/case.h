/* A case: one row of a case file. */
#ifndef CLI_CASE_H
#define CLI_CASE_H

#include "fusion.h"
#include "names.h"

typedef enum {
    COLUMN_NAME,
    COLUMN_N,
    COLUMN_C,
    COLUMN_K,
    COLUMN_GROUPS,
    COLUMN_INPUT,
    COLUMN_FILTER,
    COLUMN_STRIDE,
    COLUMN_PAD,
    COLUMN_PAD_END,
    COLUMN_DILATION,
    COLUMN_ASPECTS,                               /* the optional op, type and layout follow the eleven columns */
    COLUMN_COUNT = COLUMN_ASPECTS + ASPECT_COUNT, /* of those that describe the plain convolution */
    COLUMN_FUSE = COLUMN_COUNT,
    COLUMN_END
} column;

enum { MAX_NAME_BYTES = 255, RECIPE_BYTES = 192 };

typedef struct {
    char name[MAX_NAME_BYTES + 1]; /* printable */
    cvk_problem shape;             /* with every default filled in; its operation and tensors are unused */
    choice aspects[ASPECT_COUNT];
    fusion fused;              /* acts only in a forward pass */
    int64_t echoed[4];         /* cudnn-benchmark's last columns, which only pass from its case file to its table */
    char recipe[RECIPE_BYTES]; /* of a logged plan, or empty; no column */
} conv_case;

const char *column_name(column which);

/* The matrix of im2col and col2im has no blocks of channels: beside a blocked image it becomes NCHW. */
void settle_matrix_layout(conv_case *item);

/* The problem with the case's operation, types, layouts and fusion. */
cvk_problem case_problem(const conv_case *item);

/* The numbers of a column from n to dilation: one for each axis, or just one before COLUMN_INPUT. */
int64_t *shape_values(cvk_problem *shape, column which);

/* The value that a case file has in that column. */
message case_field(const conv_case *item, column which);

/* Such as "2x1", or one number if all axes have the same. */
message short_axes_text(const int64_t *values, int64_t rank);

/* A name that tells shapes apart, such as "n1c3k64i224x224f7x7s2p3". */
message case_shape_name(const conv_case *item);

/* The shape as an argument of the command, such as "n=1,c=3,...". */
message case_argument(const conv_case *item);

/* Write the first `count` columns, without a line end. */
void put_case_header(FILE *out, int count);
void put_case(FILE *out, const conv_case *item, int count);

#endif
