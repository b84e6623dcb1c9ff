#include "cpu/lines.h"

#include <math.h>
#include <stdlib.h>

#include "core/types.h"

static int64_t sum_bytes(const cvk_move *move) { return cvk_type_bytes(cvk_sum_type(move->from.type)); }

/* Nothing, where the kernel can work on the tensor itself. Strided lanes of a whole tile seldom all stay in L1. */
static double staging_cycles(const cvk_cpu *cpu, int32_t type, int64_t step, int64_t count) {
    if (step != 1) return 2.5 * cvk_cpu_access_cycles(cpu, type, step, count);
    return type == cvk_sum_type(type) ? 0 : 1 + cvk_cpu_access_cycles(cpu, type, step, count);
}

/* With its lanes along `axis`, and without the traffic. */
static double bundle_cycles(const cvk_cpu *cpu, const cvk_move *move, int axis, cvk_line_work work) {
    cvk_move_axis lanes = move->axes[axis];
    lanes.extent = cvk_min(lanes.extent, CVK_BUNDLE_BYTES / sum_bytes(move));
    const int64_t vectors = cvk_ceil_div(lanes.extent, cvk_cpu_kernels_for(cpu, move->from.type)->lanes);
    const double staging = work.reads * staging_cycles(cpu, move->from.type, lanes.from, lanes.extent) +
                           work.writes * staging_cycles(cpu, move->to.type, lanes.to, lanes.extent);
    return 100 + 8 * (work.reads + work.writes) + (double)vectors * (work.cycles + staging);
}

/* The nearer side decides, since that is the one whose cache lines the next item may share. */
static int64_t order_of(int64_t from, int64_t to) { return cvk_min(llabs(from), llabs(to)); }

static void order_loops(const cvk_move *move, int lane_axis, const cvk_own_loop own[CVK_OWN_LOOPS], cvk_lines *lines) {
    for (int axis = 0; axis < move->rank; axis++) {
        const cvk_move_axis *line = &move->axes[axis];
        const int64_t size = axis == lane_axis ? cvk_min(lines->bundle, line->extent) : 1;
        cvk_add_loop(&lines->walk, (cvk_loop){.extent = cvk_ceil_div(line->extent, size),
                                              .step = {[CVK_FROM] = size * line->from,
                                                       [CVK_TO] = size * line->to,
                                                       [CVK_LANE] = axis == lane_axis ? size : 0,
                                                       [CVK_WEIGHT] = size * line->weight},
                                              .order = size * order_of(line->from, line->to)});
    }
    for (int i = 0; i < CVK_OWN_LOOPS; i++) {
        cvk_loop loop = {.extent = own[i].extent, .order = order_of(own[i].from, own[i].to)};
        loop.step[CVK_OWN + i] = 1;
        cvk_add_loop(&lines->walk, loop);
    }
    const int64_t *step = lines->walk.loops[cvk_max(lines->walk.depth - 1, 0)].step;
    lines->next_from = step[CVK_FROM] + step[CVK_OWN] * own[0].from + step[CVK_OWN + 1] * own[1].from;
    lines->next_to = step[CVK_TO] + step[CVK_OWN] * own[0].to + step[CVK_OWN + 1] * own[1].to;
}

cvk_lines cvk_plan_lines(const cvk_cpu *cpu, const cvk_move *move, const cvk_own_loop own[CVK_OWN_LOOPS],
                         cvk_line_work work) {
    cvk_lines lines = {.bundle = CVK_BUNDLE_BYTES / sum_bytes(move)};
    int best = 0;
    double line_cycles = INFINITY;
    for (int axis = move->rank - 1; axis >= 0; axis--) {
        const int64_t extent = move->axes[axis].extent;
        const double cycles = bundle_cycles(cpu, move, axis, work) / (double)cvk_min(extent, lines.bundle);
        if (cycles >= line_cycles) continue;
        line_cycles = cycles;
        best = axis;
    }
    lines.lanes = move->axes[best];
    order_loops(move, best, own, &lines);

    /* A cache line is read before it is written. */
    const double bytes =
        work.reads * (double)cvk_type_bytes(move->from.type) + 2 * work.writes * (double)cvk_type_bytes(move->to.type);
    const double count = (double)cvk_move_elements(move) * (double)(own[0].extent * own[1].extent);
    const double total = count * cvk_cpu_cycles(line_cycles, bytes);
    const double point_bytes = fmax(work.reads, work.writes) * (double)sum_bytes(move);
    const int64_t items = cvk_walk_length(&lines.walk);
    lines.threads = cvk_cpu_threads_for(cpu, total);
    lines.seconds = cvk_cpu_seconds(lines.threads, items, total / (double)items) +
                    cvk_cpu_handover_seconds(cpu, lines.threads, count * point_bytes);
    return lines;
}

cvk_bundle cvk_bundle_at(const cvk_lines *lines, const cvk_move *move, const cvk_operands *operands,
                         const cvk_cursor *cursor) {
    const int64_t lanes = cvk_min(lines->bundle, lines->lanes.extent - cursor->at[CVK_LANE]);
    const int64_t filled = cvk_inside(cursor->at[CVK_WEIGHT], lines->lanes.weight, lanes, move->limit).end;
    return (cvk_bundle){
        .from = operands->a,
        .to = operands->result,
        .source = {move->from.type, (int32_t)filled, cursor->at[CVK_FROM], lines->lanes.from, lines->next_from},
        .target = {move->to.type, (int32_t)lanes, cursor->at[CVK_TO], lines->lanes.to, lines->next_to}};
}
