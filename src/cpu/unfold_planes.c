/* `unfold` of small dense planes, as in NCHW, whose rows are too short to copy one by one. Every plane takes the same
 * long copies and the same masks, so they are listed once. */
#include <stdio.h>
#include <string.h>

#include "core/parallel.h"
#include "core/types.h"
#include "cpu/methods.h"

/* The masks stay in L2. Larger planes have rows that are long enough for the general kernel. */
enum { MOST_MASK_BYTES = 128 << 10, MOST_REACH_BYTES = 48 << 10, LONGEST_SIDE = 1 << 12 };

/* Sizes count bytes. The staged rows lie as [W tap][input d][phase of h][step of h]. */
typedef struct {
    const cvk_conv *conv;
    int64_t size, row_bytes;
    int64_t steps, staged_rows; /* both 0 if the slices come straight from the input */
    int64_t slices, slice_bytes;
    cvk_range reach; /* what may be read, counted from the plane's start */
} plane_layout;

static bool is_dense(const int64_t extents[CVK_AXES], const int64_t strides[CVK_AXES]) {
    for (int64_t axis = CVK_W, size = 1; axis >= 0; size *= extents[axis--])
        if (extents[axis] > 1 && strides[axis] != size) return false;
    return true;
}

/* Keeps the products below from overflowing. */
static bool is_small(const cvk_conv *conv) {
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const int64_t sizes[] = {conv->input[axis], conv->stride[axis], conv->dilation[axis], conv->pad[axis],
                                 cvk_axis_reach(conv, axis)};
        for (int i = 0; i < CVK_COUNT(sizes); i++)
            if (sizes[i] > LONGEST_SIDE || sizes[i] < -LONGEST_SIDE) return false;
    }
    return (double)cvk_volume(conv->taps) * (double)cvk_volume(conv->output) <= MOST_MASK_BYTES;
}

static int64_t input_offset(const cvk_conv *conv, int64_t d, int64_t h, int64_t w) {
    return (d * conv->input[CVK_H] + h) * conv->input[CVK_W] + w;
}

static plane_layout lay_out(const cvk_conv *conv) {
    const int64_t *input = conv->input, *output = conv->output, *stride = conv->stride, *pad = conv->pad;
    const int64_t size = cvk_type_bytes(conv->in.place.type), reach_w = cvk_axis_reach(conv, CVK_W);
    plane_layout layout = {.conv = conv, .size = size, .row_bytes = output[CVK_W] * size};
    const bool shifted =
        stride[CVK_W] == 1 && (output[CVK_H] == 1 || (stride[CVK_H] == 1 && output[CVK_W] == input[CVK_W]));
    const bool whole = shifted && stride[CVK_D] == 1 && output[CVK_H] == input[CVK_H] && output[CVK_W] == input[CVK_W];
    layout.slices = cvk_volume(conv->taps) * (whole ? 1 : output[CVK_D]);
    layout.slice_bytes = (whole ? output[CVK_D] : 1) * output[CVK_H] * layout.row_bytes;
    cvk_range reach = {input_offset(conv, -pad[CVK_D], -pad[CVK_H], -pad[CVK_W]),
                       input_offset(conv, cvk_axis_reach(conv, CVK_D) - 1, cvk_axis_reach(conv, CVK_H) - 1, reach_w)};
    if (!shifted) {
        layout.steps = output[CVK_H] + (conv->taps[CVK_H] - 1) * conv->dilation[CVK_H] / stride[CVK_H];
        layout.staged_rows = conv->taps[CVK_W] * input[CVK_D] * stride[CVK_H] * layout.steps;
        reach = (cvk_range){-pad[CVK_W], input_offset(conv, input[CVK_D] - 1, input[CVK_H] - 1, reach_w)};
    }
    layout.reach = (cvk_range){cvk_min(reach.begin, 0) * size,
                               cvk_max(reach.end, cvk_volume(input)) * size + 2LL * CVK_GATHER_BYTES};
    return layout;
}

/* The plan's table while it is filled. A staged row that nothing needs has a negative `to`. */
typedef struct {
    plane_layout layout;
    cvk_copy_start *slices, *rows;
    char *masks;
} plane_table;

/* Enters one row of one tap's plane. The `index`-th row of all starts a slice or continues one. */
static void list_row(const plane_table *table, int64_t index) {
    const plane_layout *layout = &table->layout;
    const cvk_conv *conv = layout->conv;
    int64_t pixel[CVK_AXES] = {0}, at[CVK_AXES], tap[CVK_AXES], rest = index, to = 0;
    for (int axis = CVK_H; axis >= 0; axis--) pixel[axis] = cvk_take_digit(&rest, conv->output[axis]);
    for (int axis = CVK_W; axis >= 0; axis--) {
        tap[axis] = cvk_take_digit(&rest, conv->taps[axis]);
        at[axis] = pixel[axis] * conv->stride[axis] + tap[axis] * conv->dilation[axis] - conv->pad[axis];
        to += (pixel[axis] * conv->out.axis[axis] + tap[axis] * conv->filter.axis[axis]) * layout->size;
    }
    const bool d_inside = at[CVK_D] >= 0 && at[CVK_D] < conv->input[CVK_D];
    cvk_range inside = {0, 0};
    if (d_inside && at[CVK_H] >= 0 && at[CVK_H] < conv->input[CVK_H])
        inside = cvk_inside(at[CVK_W], conv->stride[CVK_W], conv->output[CVK_W], conv->input[CVK_W]);
    char *mask = table->masks + index * layout->row_bytes;
    memset(mask, 0, layout->row_bytes);
    memset(mask + inside.begin * layout->size, 0xFF, (inside.end - inside.begin) * layout->size);

    int64_t from = input_offset(conv, at[CVK_D], at[CVK_H], at[CVK_W]) * layout->size;
    if (layout->staged_rows) {
        const int64_t h = at[CVK_H] + conv->pad[CVK_H], phases = conv->stride[CVK_H];
        const int64_t slab = tap[CVK_W] * conv->input[CVK_D] + (d_inside ? at[CVK_D] : 0);
        const int64_t row = (slab * phases + h % phases) * layout->steps + h / phases;
        if (inside.end) table->rows[row] = (cvk_copy_start){from, row * layout->row_bytes};
        from = row * layout->row_bytes;
    }
    if (index * layout->row_bytes % layout->slice_bytes == 0)
        table->slices[index * layout->row_bytes / layout->slice_bytes] = (cvk_copy_start){from, to};
}

static void tabulate_planes(const cvk_primitive *primitive, cvk_cpu_plan *plan) {
    const plane_layout layout = lay_out(&primitive->conv);
    cvk_copy_start *slices = (cvk_copy_start *)plan->table, *rows = slices + layout.slices;
    const plane_table table = {layout, slices, rows, (char *)(rows + layout.staged_rows)};
    for (int64_t row = 0; row < layout.staged_rows; row++) rows[row].to = -1;
    for (int64_t index = 0; index < layout.slices * layout.slice_bytes / layout.row_bytes; index++)
        list_row(&table, index);
    /* In rising order, so that a row overruns only those that come later. */
    int64_t needed = 0;
    for (int64_t row = 0; row < layout.staged_rows; row++)
        if (rows[row].to >= 0) rows[needed++] = rows[row];
    plan->planes = (cvk_plane_unfolding){.rows = layout.staged_rows ? rows : NULL,
                                         .slices = slices,
                                         .masks = table.masks,
                                         .row_count = needed,
                                         .row_bytes = layout.row_bytes,
                                         .slice_count = layout.slices,
                                         .slice_bytes = layout.slice_bytes,
                                         .element_bytes = layout.size,
                                         .read_ahead = primitive->conv.in.channel * layout.size *
                                                       (1 + 1024 / (cvk_volume(primitive->conv.input) * layout.size)),
                                         .stride = primitive->conv.stride[CVK_W]};
}

static bool plan_planes(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                        cvk_cpu_plan *plan) {
    (void)variant;
    const cvk_conv *conv = &primitive->conv;
    if (!is_small(conv) || !is_dense(conv->input, conv->in.axis) || !is_dense(conv->output, conv->out.axis))
        return false;
    const plane_layout layout = lay_out(conv);
    const int64_t mask_bytes = layout.slices * layout.slice_bytes, planes = conv->groups * conv->n * conv->c;
    if (mask_bytes > MOST_MASK_BYTES || layout.reach.end - layout.reach.begin > MOST_REACH_BYTES ||
        layout.staged_rows > CVK_STAGED_PLANE_BYTES / layout.row_bytes)
        return false;
    plan->tabulate = tabulate_planes;
    plan->table_bytes = (layout.staged_rows + layout.slices) * (int64_t)sizeof(cvk_copy_start) + mask_bytes;

    const int64_t rows = cvk_min(layout.staged_rows, layout.slices * conv->output[CVK_H]);
    const double row_cycles =
        conv->stride[CVK_W] > 2 ? 8 + (double)conv->output[CVK_W] : 1 + (double)layout.row_bytes / 16;
    const double work = 20 + (double)rows * row_cycles + 3 * (double)layout.slices + (double)mask_bytes / 20;
    const double cycles = cvk_cpu_cycles(work, cvk_window_bytes(conv) / (double)planes);
    plan->threads = cvk_cpu_threads_for(cpu, (double)planes * cycles);
    snprintf(kernel->name, sizeof kernel->name, "%s_unfold_planes", cpu->set.f32->name);
    kernel->seconds = cvk_cpu_seconds(plan->threads, planes, cycles);
    return true;
}

static void run_planes(const void *shared, cvk_range planes) {
    const cvk_cpu_job *job = shared;
    const cvk_conv *conv = &job->primitive->conv;
    const plane_layout layout = lay_out(conv);
    const int64_t size = layout.size, plane_bytes = cvk_volume(conv->input) * size;
    const int64_t loops[][3] = {{conv->groups, conv->in.group, conv->out.group},
                                {conv->n, conv->in.outer, conv->out.outer},
                                {conv->c, conv->in.channel, conv->out.channel}};
    cvk_walk walk = {0};
    cvk_range tensor = {0, plane_bytes};
    for (int i = 0; i < CVK_COUNT(loops); i++) {
        cvk_add_loop(&walk, (cvk_loop){loops[i][0], {loops[i][1] * size, loops[i][2] * size}, loops[i][2]});
        *(loops[i][1] < 0 ? &tensor.begin : &tensor.end) += (loops[i][0] - 1) * loops[i][1] * size;
    }
    const cvk_unfold_data data = cvk_unfold_data_of(job);
    char roomy[MOST_REACH_BYTES];
    cvk_cursor cursor = cvk_cursor_at(&walk, planes.begin);
    for (int64_t index = planes.begin; index < planes.end; index++, cvk_step_cursor(&cursor, &walk)) {
        const int64_t start = cursor.at[CVK_FROM];
        const char *plane = data.from + start;
        /* What the masks clear is read from the neighbouring planes, which those at the tensor's ends lack. */
        if (start + layout.reach.begin < tensor.begin || start + layout.reach.end > tensor.end)
            plane = memcpy(roomy - layout.reach.begin, plane, plane_bytes);
        job->cpu->set.i32->unfold_plane(&job->plan->planes,
                                        (cvk_unfold_data){plane, data.to + cursor.at[CVK_TO], data.padding});
    }
}

static void run_unfold(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                       const cvk_operands *operands) {
    const cvk_conv *conv = &primitive->conv;
    cvk_parallel_for(plan->threads, conv->groups * conv->n * conv->c, run_planes,
                     &(cvk_cpu_job){cpu, primitive, plan, operands});
}

const cvk_cpu_method cvk_cpu_unfold_planes = {CVK_UNFOLD, 1, plan_planes, run_unfold};
