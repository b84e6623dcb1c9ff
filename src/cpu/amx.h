/* `contract` on AMX, for bf16 and 8-bit operands. A tile loads evenly spaced rows, which can come from three places:
 *
 *     in place   the input itself, under a filter of one tap
 *     windows    each output's whole window, which a thread copies to its scratch a block at a time
 *     shifted    a padded copy of the pixels that a block sees, in which a tap is just an offset. The rows then follow
 *                the padded image, so a few belong to no output. With a stride, a row holds one pixel of each residue.
 *
 * The last two are one copy with different sizes: each position of a grid takes a box of pixels. */
#ifndef CVK_CPU_AMX_H
#define CVK_CPU_AMX_H

#include "cpu/machine.h"

typedef enum { CVK_AMX_IN_PLACE, CVK_AMX_WINDOWS, CVK_AMX_SHIFTED, CVK_AMX_SOURCES } cvk_amx_source;

enum { CVK_AMX_BLOCK_ROWS = 512 };

typedef struct {
    cvk_amx_source source;
    int64_t grid[CVK_AXES];                    /* positions of an image; the first ones are its outputs */
    int64_t box[CVK_AXES], box_step[CVK_AXES]; /* pixels of a row, and their distance in the input */
    int64_t positions;                         /* up to the last output */
    int64_t reach;                             /* from an output's row to that of its last tap */
    int64_t pitch, steps;

    /* The threads share out [group][range of panels][tile of rows]. */
    int64_t panel_ranges, block_rows;
    bool keeps_filter;
    int64_t terms_bytes, seat_bytes; /* a thread's scratch has the epilogue's terms, and then the rows */
} cvk_amx;

/* Whether one line of a box is a single stretch of the input. */
static inline bool cvk_amx_joins_pixels(const cvk_conv *conv, const cvk_amx *cut) {
    return cut->box_step[CVK_W] == 1 && conv->in.axis[CVK_W] == conv->c;
}

#endif
