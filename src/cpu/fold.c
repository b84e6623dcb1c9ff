#include <stdalign.h>
#include <stdio.h>
#include <string.h>

#include "core/parallel.h"
#include "cpu/methods.h"

enum { BOX_BYTES = 16 << 10, LONGEST_LINE = 256 };

typedef struct {
    int64_t extent, image, matrix;
} image_axis;

/* The groups or their channels, whichever is asked for. */
static image_axis depth_axis(const cvk_conv *conv, bool groups) {
    return groups ? (image_axis){conv->groups, conv->in.group, conv->out.group}
                  : (image_axis){conv->c, conv->in.channel, conv->out.channel};
}

static image_axis box_axis(const cvk_conv *conv, const cvk_folding *cut, int axis) {
    if (axis == CVK_C) return depth_axis(conv, cut->by_groups);
    return (image_axis){conv->input[axis], conv->in.axis[axis], conv->out.axis[axis]};
}

/* From the inside out. */
static int nested_axis(const cvk_folding *cut, int depth) {
    return cut->lanes == CVK_C ? CVK_C - depth : depth < CVK_AXES ? CVK_W - depth : CVK_C;
}

static cvk_folding cut_boxes(const cvk_cpu_kernels *kernels, const cvk_conv *conv, int32_t lanes) {
    cvk_folding cut = {.lanes = lanes, .by_groups = conv->c == 1, .sums = 1};
    cut.count = conv->n * depth_axis(conv, !cut.by_groups).extent;
    for (int depth = 0; depth < CVK_SUM_AXES; depth++) {
        const int axis = nested_axis(&cut, depth);
        const int64_t extent = box_axis(conv, &cut, axis).extent;
        int64_t room = depth ? BOX_BYTES / kernels->sum_bytes / cut.sums : LONGEST_LINE;
        if (axis == CVK_W && depth == 0 && conv->stride[CVK_W] > 8) room /= 8; /* each phase takes a vector */
        cut.boxes[axis] = cvk_ceil_div(extent, room);
        cut.size[axis] = depth ? cvk_ceil_div(extent, cut.boxes[axis]) : cvk_min(extent, room);
        cut.count *= cut.boxes[axis];
        cut.step[axis] = cut.sums;
        cut.sums *= cut.size[axis];
        if (depth) continue;
        const int64_t phases = axis == CVK_W ? cvk_min(conv->stride[CVK_W], cut.size[axis]) : 1;
        const int64_t line = cvk_round_up(cvk_ceil_div(cut.size[axis], phases), kernels->lanes);
        if (axis == CVK_W) cut.step[axis] = line;
        cut.sums = phases * line;
    }
    return cut;
}

static double line_cycles(const cvk_cpu *cpu, int32_t type, int64_t step, int64_t length) {
    const int64_t lanes = cvk_cpu_kernels_for(cpu, type)->lanes;
    return 3 + (double)cvk_ceil_div(length, lanes) * (1 + cvk_cpu_access_cycles(cpu, type, step, lanes));
}

static bool plan_fold(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                      cvk_cpu_plan *plan) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(cpu, conv->out.place.type);
    const cvk_folding cut = plan->folding = cut_boxes(kernels, conv, variant ? CVK_W : CVK_C);
    const image_axis lanes = box_axis(conv, &cut, cut.lanes);
    const int64_t phases = variant ? conv->stride[CVK_W] : 1, length = cvk_ceil_div(cut.size[cut.lanes], phases);
    const double box = (double)(cvk_volume(cut.size) * cut.size[CVK_C]);
    const double work =
        cvk_window_entries(conv) / (double)cut.count * line_cycles(cpu, conv->out.place.type, lanes.matrix, length) +
        box * line_cycles(cpu, conv->in.place.type, phases > 1 ? 2 : lanes.image, length);
    const double cycles = cvk_cpu_cycles(60 * (double)cvk_volume(conv->taps) + work / (double)length,
                                         cvk_window_bytes(conv) / (double)cut.count);
    plan->threads = cvk_cpu_threads_for(cpu, (double)cut.count * cycles);
    snprintf(kernel->name, sizeof kernel->name, "%s_fold_%s", kernels->name, variant ? "rows" : "channels");
    kernel->seconds = cvk_cpu_seconds(plan->threads, cut.count, cycles);
    return true;
}

typedef struct {
    const cvk_cpu_kernels *kernels;
    const cvk_conv *conv;
    const cvk_folding *cut;
    char *sums;
    int64_t begin[CVK_SUM_AXES], size[CVK_SUM_AXES];
    int64_t image, matrix; /* the offsets of its first element, and of its first channel's entries */
} image_box;

/* Sets the loops of `lines` from one for each axis. */
static void nest_loops(const cvk_folding *cut, const cvk_sum_loop loops[CVK_SUM_AXES], cvk_sum_lines *lines) {
    lines->length = loops[cut->lanes].extent;
    lines->step = loops[cut->lanes].tensor;
    for (int depth = 1; depth < CVK_SUM_AXES; depth++) lines->loops[CVK_AXES - depth] = loops[nested_axis(cut, depth)];
}

static void add_tap(const image_box *box, int64_t tap, const char *matrix, cvk_sum_lines *lines) {
    const cvk_conv *conv = box->conv;
    const cvk_folding *cut = box->cut;
    cvk_sum_loop loops[CVK_SUM_AXES];
    loops[CVK_C] = (cvk_sum_loop){box->size[CVK_C], cut->step[CVK_C], box_axis(conv, cut, CVK_C).matrix};
    int64_t sum = 0, entry = box->matrix;
    for (int axis = CVK_W; axis >= 0; axis--) {
        const int64_t r = cvk_take_digit(&tap, conv->taps[axis]), stride = conv->stride[axis];
        const int64_t start = r * conv->dilation[axis] - conv->pad[axis] - box->begin[axis];
        const cvk_range pixels = cvk_inside(start, stride, conv->output[axis], box->size[axis]);
        if (pixels.end == 0) return;
        const int64_t first = start + pixels.begin * stride;
        sum += axis == cut->lanes ? first % stride * cut->step[axis] + first / stride : first * cut->step[axis];
        entry += r * conv->filter.axis[axis] + pixels.begin * conv->out.axis[axis];
        loops[axis] = (cvk_sum_loop){pixels.end - pixels.begin, cvk_min(stride, box->size[axis]) * cut->step[axis],
                                     conv->out.axis[axis]};
    }
    nest_loops(cut, loops, lines);
    lines->ahead = cut->lanes == CVK_C ? 8 * lines->loops[2].tensor : conv->filter.axis[CVK_W];
    lines->sums = box->sums + sum * box->kernels->sum_bytes;
    lines->from = matrix + entry * cvk_type_bytes(lines->type);
    box->kernels->add_lines(lines);
}

static void write_box(const image_box *box, char *image) {
    const cvk_conv *conv = box->conv;
    const cvk_folding *cut = box->cut;
    const int64_t phases = cut->lanes == CVK_W ? cvk_min(conv->stride[CVK_W], box->size[CVK_W]) : 1;
    cvk_sum_lines lines = {.type = conv->in.place.type};
    for (int64_t phase = 0; phase < phases; phase++) {
        cvk_sum_loop loops[CVK_SUM_AXES];
        for (int axis = 0; axis < CVK_SUM_AXES; axis++)
            loops[axis] = (cvk_sum_loop){box->size[axis], cut->step[axis], box_axis(conv, cut, axis).image};
        loops[CVK_W].extent = cvk_ceil_div(box->size[CVK_W] - phase, phases);
        loops[CVK_W].tensor *= phases;
        nest_loops(cut, loops, &lines);
        lines.sums = box->sums + phase * cut->step[CVK_W] * box->kernels->sum_bytes;
        lines.to = image + (box->image + phase * conv->in.axis[CVK_W]) * cvk_type_bytes(lines.type);
        box->kernels->write_lines(&lines);
    }
}

static void find_box(image_box *box, int64_t index) {
    const cvk_conv *conv = box->conv;
    const cvk_folding *cut = box->cut;
    for (int depth = 0; depth < CVK_SUM_AXES; depth++) {
        const int axis = nested_axis(cut, depth);
        box->begin[axis] = cvk_take_digit(&index, cut->boxes[axis]) * cut->size[axis];
        box->size[axis] = cvk_min(cut->size[axis], box_axis(conv, cut, axis).extent - box->begin[axis]);
    }
    const image_axis other = depth_axis(conv, !cut->by_groups);
    const int64_t group = cvk_take_digit(&index, other.extent);
    box->matrix =
        index * conv->out.outer + group * other.matrix + box->begin[CVK_C] * box_axis(conv, cut, CVK_C).matrix;
    box->image = index * conv->in.outer + group * other.image;
    for (int axis = 0; axis < CVK_SUM_AXES; axis++) box->image += box->begin[axis] * box_axis(conv, cut, axis).image;
}

/* The offset after the matrix's last entry in memory. */
static int64_t matrix_end(const cvk_conv *conv) {
    const cvk_view *out = &conv->out;
    int64_t end = 1 + cvk_max((conv->groups - 1) * out->group, 0) + cvk_max((conv->n - 1) * out->outer, 0) +
                  cvk_max((conv->c - 1) * out->channel, 0);
    for (int axis = 0; axis < CVK_AXES; axis++)
        end += cvk_max((conv->output[axis] - 1) * out->axis[axis], 0) +
               cvk_max((conv->taps[axis] - 1) * conv->filter.axis[axis], 0);
    return end;
}

static void run_boxes(const void *shared, cvk_range boxes) {
    const cvk_cpu_job *job = shared;
    const cvk_conv *conv = &job->primitive->conv;
    const int32_t type = conv->out.place.type;
    const char *matrix = job->operands->a;
    alignas(CVK_CACHE_LINE) char sums[BOX_BYTES + CVK_CACHE_LINE]; /* the last line may overrun by a vector */
    image_box box = {
        .kernels = cvk_cpu_kernels_for(job->cpu, type), .conv = conv, .cut = &job->plan->folding, .sums = sums};
    cvk_sum_lines lines = {.type = type, .end = matrix + matrix_end(conv) * cvk_type_bytes(type)};
    for (int64_t index = boxes.begin; index < boxes.end; index++) {
        find_box(&box, index);
        memset(sums, 0, box.cut->sums * box.kernels->sum_bytes + CVK_CACHE_LINE);
        for (int64_t tap = 0; tap < cvk_volume(conv->taps); tap++) add_tap(&box, tap, matrix, &lines);
        write_box(&box, job->operands->result);
    }
}

static void run_fold(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                     const cvk_operands *operands) {
    cvk_parallel_for(plan->threads, plan->folding.count, run_boxes, &(cvk_cpu_job){cpu, primitive, plan, operands});
}

const cvk_cpu_method cvk_cpu_fold = {CVK_FOLD, 2, plan_fold, run_fold};
