#include "cpu/dots.h"

#include <stdalign.h>
#include <string.h>

#include "core/parallel.h"
#include "core/types.h"
#include "cpu/methods.h"
#include "cpu/pixels.h"

typedef struct {
    const cvk_cpu_kernels *kernels;
    const cvk_primitive *primitive;
    const cvk_dots *cut;
    const cvk_operands *operands;
    int64_t partial_stride;
    cvk_lane_steps lane;
    int64_t in_bytes, out_bytes;
} dots_job;

typedef struct {
    alignas(CVK_CACHE_LINE) char sums[CVK_MAX_TILE_BYTES];
    int64_t in, filter, out; /* offsets; `in` is without the tap's */
    int64_t tap[CVK_AXES];
    int32_t lanes;
} unit;

typedef struct {
    const dots_job *job;
    int64_t count;
    cvk_dot dot;
    unit units[CVK_BATCH_UNITS];
} batch;

cvk_lane_steps cvk_dot_lane_steps(const cvk_conv *conv, cvk_lane_choice lanes) {
    if (lanes == CVK_LANES_OVER_CHANNELS) return (cvk_lane_steps){0, conv->filter.outer, conv->out.channel};
    if (lanes == CVK_LANES_OVER_GROUPS) return (cvk_lane_steps){conv->in.group, conv->filter.group, conv->out.group};
    return (cvk_lane_steps){cvk_input_step(conv, CVK_W, conv->stride[CVK_W]), 0, conv->out.axis[CVK_W]};
}

/* Units go by (group, k, c, tap), so that neighbours read the same data. */
static unit unit_at(const dots_job *job, int64_t index) {
    const cvk_conv *conv = &job->primitive->conv;
    const cvk_dots *cut = job->cut;
    unit self = {0};
    for (int axis = CVK_W; axis >= CVK_D; axis--) {
        self.tap[axis] = cvk_take_digit(&index, conv->taps[axis]);
        self.filter += self.tap[axis] * conv->filter.axis[axis];
    }
    const int64_t c = cvk_take_digit(&index, conv->c);
    const int64_t k = cvk_take_digit(&index, cvk_ceil_div(conv->k, cut->k_width)) * cut->k_width;
    const int64_t group = index * cut->group_width;
    self.in = group * conv->in.group + c * conv->in.channel;
    self.filter += group * conv->filter.group + k * conv->filter.outer + c * conv->filter.channel;
    self.out = group * conv->out.group + k * conv->out.channel;
    self.lanes = (int32_t)(cvk_min(cut->group_width, conv->groups - group) * cvk_min(cut->k_width, conv->k - k));
    return self;
}

static void add_dot(batch *self, unit *target, int64_t in, int64_t out) {
    const dots_job *job = self->job;
    if (!job->primitive->sums_only) self->dot.in = (const char *)job->operands->a + (target->in + in) * job->in_bytes;
    self->dot.out = (const char *)job->operands->b + (target->out + out) * job->out_bytes;
    self->dot.sums = target->sums;
    job->kernels->add_dot(&self->dot);
}

static void add_pixel_block(batch *self, int64_t index) {
    const cvk_conv *conv = &self->job->primitive->conv;
    cvk_pixel_block block;
    cvk_sort_pixels(conv, cvk_piece(cvk_conv_pixels(conv), self->job->cut->blocks, index), &block);
    /* A batch that has all the channels fetches the next block in order, which memory serves faster. */
    const bool in_order = self->count == self->job->cut->units;
    int64_t next = block.out[0] + block.pixels * conv->out.axis[CVK_W];
    for (unit *target = self->units; target < self->units + self->count; target++) {
        self->dot.lanes = target->lanes;
        self->dot.ahead = in_order ? next - target->out : next;
        self->dot.ahead_step = in_order ? target->lanes : conv->out.axis[CVK_W];
        if (in_order) next += (int64_t)block.pixels * target->lanes;
        for (const cvk_pixel_class *pixels = block.classes; pixels < block.classes + block.class_count; pixels++) {
            int64_t offset;
            if (!cvk_tap_offset(conv, pixels, target->tap, &offset)) continue;
            self->dot.terms = pixels->count;
            self->dot.in_offsets = block.in + pixels->first;
            self->dot.out_offsets = block.out + pixels->first;
            add_dot(self, target, offset, 0);
        }
    }
    self->dot.in_offsets = self->dot.out_offsets = NULL;
}

/* The outputs of one slice for which a tap lies inside the input. */
typedef struct {
    int64_t in, out; /* offsets of the first */
    int64_t size[CVK_AXES];
} rectangle;

static rectangle clip(const cvk_conv *conv, const cvk_range box[CVK_AXES], const int64_t tap[CVK_AXES]) {
    rectangle inside = {0};
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const int64_t stride = conv->stride[axis], first = box[axis].begin;
        const int64_t start = first * stride + tap[axis] * conv->dilation[axis] - conv->pad[axis];
        const cvk_range range = cvk_inside(start, stride, box[axis].end - first, conv->input[axis]);
        if (range.begin == range.end) return (rectangle){0};
        inside.size[axis] = range.end - range.begin;
        inside.in += (start + range.begin * stride) * conv->in.axis[axis];
        inside.out += (first + range.begin) * conv->out.axis[axis];
    }
    return inside;
}

/* A dot runs along a row where that is the longer way, and else down a column of vectors. */
static void add_rectangle(batch *self, unit *target, const rectangle *area) {
    const dots_job *job = self->job;
    const cvk_conv *conv = &job->primitive->conv;
    const int32_t lanes = job->kernels->lanes;
    const int64_t rows = area->size[CVK_H], width = area->size[CVK_W];
    const int64_t in_row = cvk_input_step(conv, CVK_H, conv->stride[CVK_H]), out_row = conv->out.axis[CVK_H];
    cvk_dot *dot = &self->dot;
    int64_t w = 0;
    if (width > rows * lanes) {
        dot->lanes = lanes;
        dot->terms = width / lanes;
        w = dot->terms * lanes;
        dot->in_step = lanes * job->lane.in;
        dot->out_step = lanes * job->lane.out;
        for (int64_t row = 0; row < rows; row++)
            add_dot(self, target, area->in + row * in_row, area->out + row * out_row);
    }
    dot->terms = rows;
    dot->in_step = in_row;
    dot->out_step = out_row;
    for (; w < width; w += lanes) {
        dot->lanes = (int32_t)cvk_min(lanes, width - w);
        add_dot(self, target, area->in + w * job->lane.in, area->out + w * job->lane.out);
    }
}

static void add_row_block(batch *self, int64_t index) {
    const cvk_conv *conv = &self->job->primitive->conv;
    const cvk_dots *cut = self->job->cut;
    const int64_t pieces[CVK_AXES] = {conv->output[CVK_D], cut->row_pieces, cut->column_pieces};
    cvk_range box[CVK_AXES];
    for (int axis = CVK_W; axis >= CVK_D; axis--)
        box[axis] = cvk_piece(conv->output[axis], pieces[axis], cvk_take_digit(&index, pieces[axis]));
    const bool one_tap = cvk_volume(conv->taps) == 1;
    rectangle area = {0};
    for (unit *target = self->units; target < self->units + self->count; target++) {
        if (target == self->units || !one_tap) {
            area = clip(conv, box, target->tap);
            area.in += index * conv->in.outer;
            area.out += index * conv->out.outer;
        }
        add_rectangle(self, target, &area);
    }
}

static void store_unit(const dots_job *job, unit *done, int64_t split) {
    const int32_t type = job->primitive->conv.filter.place.type;
    job->kernels->store_dot(&(cvk_dot_result){.sums = done->sums,
                                              .to = (char *)job->operands->result +
                                                    (split * job->partial_stride + done->filter) * cvk_type_bytes(type),
                                              .step = job->lane.filter,
                                              .type = type,
                                              .lanes = done->lanes,
                                              .accumulates = job->primitive->accumulates,
                                              .adds_lanes = job->cut->lanes == CVK_LANES_ALONG_ROWS});
}

static void run_items(const void *shared, cvk_range items) {
    const dots_job *job = shared;
    const cvk_conv *conv = &job->primitive->conv;
    const cvk_dots *cut = job->cut;
    batch self;
    self.job = job;
    self.dot = (cvk_dot){.in_type = conv->in.place.type,
                         .out_type = conv->out.place.type,
                         .in_lane = job->primitive->sums_only ? 0 : job->lane.in,
                         .out_lane = job->lane.out};
    for (int64_t item = items.begin; item < items.end; item++) {
        const int64_t split = item / cut->unit_ranges;
        const cvk_range units = cvk_piece(cut->units, cut->unit_ranges, item % cut->unit_ranges);
        const cvk_range blocks = cvk_piece(cut->blocks, cut->splits, split);
        for (int64_t first = units.begin; first < units.end; first += self.count) {
            self.count = cvk_min(units.end - first, CVK_BATCH_UNITS);
            for (int64_t i = 0; i < self.count; i++) self.units[i] = unit_at(job, first + i);
            for (int64_t block = blocks.begin; block < blocks.end; block++)
                (cut->lanes == CVK_LANES_ALONG_ROWS ? add_row_block : add_pixel_block)(&self, block);
            for (int64_t i = 0; i < self.count; i++) store_unit(job, &self.units[i], split);
        }
    }
}

void cvk_cpu_run_dots(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                      const cvk_operands *operands) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_dots *cut = &plan->dots;
    const dots_job job = {.kernels = cvk_cpu_kernels_for(cpu, conv->out.place.type),
                          .primitive = primitive,
                          .cut = cut,
                          .operands = operands,
                          .partial_stride = plan->partial_stride,
                          .lane = cvk_dot_lane_steps(conv, cut->lanes),
                          .in_bytes = cvk_type_bytes(conv->in.place.type),
                          .out_bytes = cvk_type_bytes(conv->out.place.type)};
    cvk_parallel_for(cut->threads, cut->splits * cut->unit_ranges, run_items, &job);
}
