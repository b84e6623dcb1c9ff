/* The inner loops for depthwise layers and thin groups. They slide along W with the lanes over the channels of all the
 * groups, and read only whole, adjacent vectors of f32. Offsets and steps count elements. */
#ifndef CVK_CPU_KERNELS_SLIDES_H
#define CVK_CPU_KERNELS_SLIDES_H

#include "cpu/kernels/kernels.h"

/* The most taps of one row that a tile takes at once: in a depthwise layer, and in wider groups. */
enum { CVK_SLIDE_TAPS = 7, CVK_MIXING_TAPS = 3 };

enum { CVK_SLIDE_CHANNELS = 1024, CVK_SLIDE_FILTER_BYTES = 65536, CVK_SLIDE_CHUNKS = 256 };

/* How a lane gets the channels of its group: it is alone, or groups share a vector, or one fills it. */
typedef enum { CVK_OWN_LANE, CVK_PERMUTED_LANES, CVK_BROADCAST_LANE, CVK_LANE_SOURCES } cvk_lane_source;

/* Channels [first, first + count), as panels of one vector each. */
typedef struct {
    int64_t first, count;
    int32_t width; /* of a group; it divides a vector */
    bool shifts;   /* a last panel that is not whole starts early, and so ends with the tensor's channels */
} cvk_panels;

/* A filter in memory. Its copy on the stack is [panel][d][h][w][term of the group][lane]. */
typedef struct {
    int32_t type;
    int64_t group, lane, term; /* steps; the last two stay within a group */
    const int64_t *taps, *axis;
    int64_t pitch; /* 1 or -1 if that is the step between all of a lane's values */
} cvk_slide_filter;

/* Neighbouring taps of one row of the filter. They meet columns of the input that are evenly spaced. */
typedef struct {
    int64_t in, filter; /* of the first column and tap */
    uint64_t columns;   /* a bit for each that is inside the input */
    int32_t taps;
} cvk_slide_chunk;

/* The cache lines that a tile fetches for a later one, a line for each of its columns in `rows` rows. The steps count
 * bytes; `row` and `channel` go with the tile's own. */
typedef struct {
    const char *first;
    int64_t row, channel;
    int64_t step, rows, next_row;
} cvk_slide_ahead;

/* The same few pixels of some rows, whose windows hold the same taps. */
typedef struct {
    cvk_panels panels;
    int64_t cached_panels; /* that go down the rows together */
    int64_t rows;
    int32_t pixels;

    const float *in;
    int64_t in_row, in_column;
    const float *filter;
    int64_t filter_panel, filter_tap;
    const cvk_slide_chunk *chunks; /* a list for each slice along D */
    int64_t slices, slice_chunks, slice_step;

    void *out;
    int32_t out_type;
    int64_t out_row, out_pixel;
    const cvk_finisher *finisher; /* or NULL */
    const void *terms;            /* from load_terms */
    cvk_slide_ahead in_ahead, out_ahead;
} cvk_slide;

/* What some rows of dy add to the gradient of neighbouring taps of one row. */
typedef struct {
    int64_t in, out, sums; /* `in` is at column 0 */
    int64_t rows, column;  /* the first pixel's first column, which may be padding */
    int64_t columns;       /* from 0, that are inside the input */
    int32_t taps;
} cvk_gradient_chunk;

typedef struct {
    cvk_panels panels;
    int64_t pixels; /* of a row */
    const float *in, *out;
    int64_t in_row, in_column, out_row, out_pixel;
    float *sums;
    int64_t sums_panel;
    const cvk_gradient_chunk *chunks, *chunks_end;
} cvk_gradient_slide;

typedef struct cvk_slide_kernels {
    int32_t pixels;        /* of a tile */
    double permute_cycles; /* what picking each group's channel adds to a load */

    /* By the source, and by the columns from one pixel to the next, less one. */
    void (*slide[CVK_LANE_SOURCES][2])(const cvk_slide *slide);
    void (*slide_gradient[CVK_LANE_SOURCES][2])(const cvk_gradient_slide *slide);

    void (*load_filter)(const cvk_slide_filter *filter, const cvk_panels *panels, const void *from, float *to);
    void (*store_filter)(const cvk_slide_filter *filter, const cvk_panels *panels, const float *from, void *to,
                         bool accumulates);
    /* Each pixel starts with the channels that the panels' own, divided by `copies`, name. It gets one for each. */
    void (*repeat_channels)(const cvk_panels *panels, int64_t copies, float *pixels, int64_t count);
    /* Writes three floats for each lane. */
    void (*load_terms)(const cvk_finisher *finisher, const cvk_panels *panels, void *terms);
} cvk_slide_kernels;

extern const cvk_slide_kernels cvk_slides_portable, cvk_slides_avx2, cvk_slides_avx512;

#endif
