/* The inner loops for AMX, whose tiles hold 16 rows of 64 bytes, and what they are given. */
#ifndef CVK_CPU_KERNELS_AMX_H
#define CVK_CPU_KERNELS_AMX_H

#include "core/arithmetic.h"
#include "cpu/kernels/kernels.h"

enum {
    CVK_AMX_ROWS = 16,
    CVK_AMX_ROW_BYTES = 64,
    CVK_AMX_PANEL = 32,                                     /* output channels of two tiles of sums */
    CVK_AMX_STEP_BYTES = CVK_AMX_PANEL * CVK_AMX_ROW_BYTES, /* of a panel's filter */
    CVK_AMX_TERMS_BYTES = 6 * CVK_AMX_ROW_BYTES             /* of what the epilogue needs for a panel */
};

/* The offset of a row whose sums belong to no output. */
#define CVK_NO_OUTPUT INT64_MIN

/* One step of the sum takes 64 bytes of each row. Both offsets count bytes. */
typedef struct {
    int64_t in, filter;
} cvk_amx_step;

/* Evenly spaced rows of the input, times some panels of the filter. */
typedef struct {
    const char *in;
    int64_t in_pitch;           /* bytes */
    int64_t rows;               /* a multiple of CVK_AMX_ROWS */
    const int64_t *out_offsets; /* one for each row */
    const cvk_amx_step *steps;
    int64_t step_count;
    const char *filter;
    bool unsigned_in, unsigned_filter;
    bool keeps_filter; /* L1 has room for all the panels */

    char *out;
    int64_t lanes; /* output channels of all the panels */
    const cvk_finisher *finisher;
    const void *terms; /* from load_terms */
} cvk_amx_block;

/* Gives each of `rows` rows `bytes` from each of some lines of the input, or zeros from a line that is NULL. */
typedef struct {
    char *to;
    int64_t to_pitch, to_line;
    const char *const *lines; /* NULL clears them all */
    int64_t line_count, from_offset, from_pitch;
    int64_t rows, bytes;
} cvk_row_copy;

typedef struct cvk_amx_kernels {
    /* A thread multiplies between these two. */
    void (*begin)(void);
    void (*end)(void);
    void (*copy_rows)(const cvk_row_copy *copy);
    void (*load_terms)(const cvk_finisher *finisher, cvk_range channels, void *terms);
    void (*multiply)(const cvk_amx_block *block);
    double (*spin)(int64_t rounds);
} cvk_amx_kernels;

extern const cvk_amx_kernels cvk_amx_bf16, cvk_amx_bytes;

#endif
