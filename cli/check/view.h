/* Where a tensor's elements lie in a buffer, and a walk over them in the order of memory. */
#ifndef CVK_CHECK_VIEW_H
#define CVK_CHECK_VIEW_H

#include <stdbool.h>
#include <stdint.h>

/* An element's logical index counts through the axes in this order, whatever the layout. A tiny case is run in several
 * rounds, each on tensors of its own; the guard bands between them are gaps like any other. */
enum { AXIS_ROUND, AXIS_N, AXIS_D, AXIS_H, AXIS_W, AXIS_C, AXES };

enum {
    CHECK_GUARD_BYTES = 4096,
    CHECK_POISON = 0xFF,       /* a NaN in every float type */
    CHECK_OTHER_POISON = 0x5A, /* as any fill is a valid integer, those types get two */
    CHECK_LONGEST_RUN = 512
};

typedef struct {
    int64_t at[AXES];
} check_point;

/* One loop of the nest that goes through memory in order. Each axis has one, and blocks of channels another. */
enum { CHECK_LEVELS = AXES + 1 };

typedef struct {
    int32_t axis;
    int64_t unit; /* how far one step moves along the axis */
    int64_t size, stride;
} check_level;

typedef struct {
    int32_t type;
    int64_t size[AXES], stride[AXES];
    int64_t block, block_stride; /* channels lie in blocks of this many, the last padded with gaps; 0 for no blocks */
    /* The rest follows from the above, by check_view_finish. Offsets and lengths are in elements. */
    int64_t element_bytes;
    int64_t index_step[AXES];
    check_level levels[CHECK_LEVELS]; /* by rising stride, those of size 1 last */
    int64_t count;                    /* of elements */
    int64_t origin, length;           /* the first element's offset, and the whole buffer */
} check_view;

static inline int64_t check_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t check_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t check_divide_up(int64_t a, int64_t b) { return a / b + (a % b > 0); }
static inline int64_t check_view_bytes(const check_view *view) { return view->length * view->element_bytes; }

/* The axis along which a walk's runs lie, and how far apart their logical indices are. */
static inline int32_t check_run_axis(const check_view *view) { return view->levels[0].axis; }
static inline int64_t check_run_step(const check_view *view) { return view->index_step[check_run_axis(view)]; }

void check_view_finish(check_view *view);

/* Whether each axis steps over all the faster ones, which the functions below rely on. */
bool check_view_nests(const check_view *view);

/* Repeats the tensor for each round, aligned to 256 bytes, with a guard band on both sides of each. */
void check_view_guard(check_view *view, int64_t rounds);

int64_t check_view_offset(const check_view *view, const check_point *point);
int64_t check_view_index(const check_view *view, const check_point *point);

/* The last element at or before `offset`, or else the first of all. */
check_point check_view_locate(const check_view *view, int64_t offset);

/* Each step covers a gap and then a run of adjacent elements. Either may be empty. */
typedef struct {
    int64_t gap, offset, count; /* the gap is [gap, offset), and the run [offset, offset + count) */
    int64_t index;              /* of the run's first element */
    check_point point;          /* likewise */

    const check_view *view;
    int64_t steps[CHECK_LEVELS], point_offset, end;
} check_walk;

/* Over the offsets [begin, end). */
check_walk check_walk_start(const check_view *view, int64_t begin, int64_t end);
bool check_walk_next(check_walk *walk);

#endif
