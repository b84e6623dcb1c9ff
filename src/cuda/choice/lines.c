#include "cuda/choice/lines.h"

#include <math.h>
#include <stdlib.h>

#include "core/arithmetic.h"

enum { THREADS = 128, SECTOR_BYTES = 32, LINE_BYTES = 128 };

static int64_t leading_stride(const cvk_line_list *list, const cvk_line_axis *axis) {
    return llabs(list->follows_from ? axis->from : axis->to);
}

void cvk_add_line_axis(cvk_line_list *list, cvk_line_axis axis) {
    if (axis.extent == 1) return;
    int at = list->rank++;
    for (; at && leading_stride(list, &list->axes[at - 1]) > leading_stride(list, &axis); at--)
        list->axes[at] = list->axes[at - 1];
    list->axes[at] = axis;
}

void cvk_add_move_axes(cvk_line_list *list, const cvk_move *move, int level) {
    for (const cvk_move_axis *axis = move->axes; axis < move->axes + move->rank; axis++) {
        cvk_line_axis added = {axis->extent, axis->from, axis->to, {0}};
        added.weights[level] = axis->weight;
        cvk_add_line_axis(list, added);
    }
}

int64_t cvk_line_count(const cvk_line_list *list) {
    int64_t count = 1;
    for (int i = 0; i < list->rank; i++) count *= list->axes[i].extent;
    return count;
}

static bool needs_64_bits(const cvk_line_list *list) {
    double highest = (double)cvk_line_count(list);
    for (int level = 0; level < CVK_LINE_LEVELS; level++) {
        double top = 0;
        for (int i = 0; i < list->rank; i++) top += (double)list->axes[i].extent * (double)list->axes[i].weights[level];
        highest = fmax(highest, top);
    }
    return list->is_wide || highest > 0x1p30;
}

cvk_wide_divisor cvk_make_line_divisor(const cvk_line_list *list, int64_t value) {
    if (needs_64_bits(list)) return cvk_make_wide_divisor(value);
    const cvk_divisor narrow = cvk_make_divisor(value);
    return (cvk_wide_divisor){narrow.value, narrow.multiplier, narrow.shift};
}

/* The pieces of memory that a thread's accesses ask for, as its share of a warp's. */
static double touched(cvk_line_traffic side, int64_t stride, int piece_bytes) {
    return side.elements * fmin(1, fmax(1, fabs((double)stride)) * (double)side.bytes / piece_bytes);
}

double cvk_lines_seconds(const cvk_gpu *gpu, const cvk_line_list *list, cvk_line_traffic from, cvk_line_traffic to) {
    const double count = (double)cvk_line_count(list),
                 bytes = from.elements * (double)from.bytes + to.elements * (double)to.bytes;
    const double clocks =
        1.5 + (from.elements + to.elements) / 12 + 0.6 * touched(from, list->axes[0].from, LINE_BYTES) +
        1.5 * touched(to, list->axes[0].to, SECTOR_BYTES) + 4 * touched(to, list->axes[0].to, LINE_BYTES);
    return 0.7 * CVK_LAUNCH_SECONDS +
           count * cvk_overlapped(clocks / (gpu->sms * gpu->clock_hz), 1.1 * bytes / gpu->bytes_per_second);
}

void cvk_launch_lines(const cvk_line_list *list, cvk_lines *lines, cvk_program *program, cvk_launch *launch) {
    cvk_define(program, "THREADS", THREADS);
    cvk_define(program, "WIDE", needs_64_bits(list));
    lines->count = cvk_line_count(list);
    lines->rank = (int)cvk_max(1, list->rank);
    for (int i = 0; i < lines->rank; i++) {
        lines->axes[i].count = cvk_make_line_divisor(list, list->axes[i].extent);
        lines->axes[i].from = list->axes[i].from;
        lines->axes[i].to = list->axes[i].to;
        for (int level = 0; level < CVK_LINE_LEVELS; level++)
            lines->axes[i].weights[level] = list->axes[i].weights[level];
    }
    launch->blocks[0] = cvk_blocks_for(lines->count, THREADS);
    launch->blocks[1] = 1;
    launch->threads = THREADS;
}
