/* Winograd's F(2, 3) and F(4, 3). The fused family is one primitive on a transformed filter. The other transforms the
 * three tensors in memory, along those of H and W that allow it, and leaves a convolution for each point of a tile. */
#include <stddef.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "solvers/solvers.h"

static bool is_transformable(const cvk_conv *conv, int axis) {
    return conv->taps[axis] == CVK_WINOGRAD_TAPS && conv->stride[axis] == 1 && conv->dilation[axis] == 1 &&
           conv->upsample[axis] == 1;
}

const char *cvk_winograd_refusal(const cvk_conv *conv) {
    const bool is_2d =
        conv->input[CVK_D] == 1 && conv->output[CVK_D] == 1 && conv->taps[CVK_D] == 1 && !conv->pad[CVK_D];
    if (is_2d && is_transformable(conv, CVK_H) && is_transformable(conv, CVK_W)) return NULL;
    return "needs a 2D layer with a 3x3 filter, stride 1 and no dilation";
}

const char *cvk_winograd_nonfused_refusal(const cvk_conv *conv) {
    if (is_transformable(conv, CVK_H) || is_transformable(conv, CVK_W)) return NULL;
    return "needs 3 taps, stride 1 and no dilation on one of the last two axes";
}

static int32_t points_of(int32_t outputs) { return outputs + CVK_WINOGRAD_TAPS - 1; }

static cvk_transform_kind kind_of(const cvk_conv *conv, int32_t outputs) {
    cvk_transform_kind kind = {CVK_USES_WINOGRAD, {1, 1, 1}};
    for (int axis = CVK_H; axis <= CVK_W; axis++)
        kind.length[axis] = is_transformable(conv, axis) ? points_of(outputs) : 1;
    return kind;
}

/* How one axis of a tensor goes to its points. The strides of `to` are left to the caller. */
static cvk_tile_axis axis_to_points(cvk_conv conv, cvk_operand operand, int axis, int32_t outputs) {
    static const cvk_map maps[][CVK_OPERANDS] = {
        {{CVK_F2_INPUT, false}, {CVK_F2_FILTER, false}, {CVK_F2_OUTPUT, true}},
        {{CVK_F4_INPUT, false}, {CVK_F4_FILTER, false}, {CVK_F4_OUTPUT, true}}};
    const bool transformed = is_transformable(&conv, axis);
    const int64_t extent = cvk_extents_of(&conv, operand).axis[axis], stride = cvk_view_of(&conv, operand)->axis[axis];
    const int64_t step = transformed ? outputs : 1, pad = transformed && operand == CVK_IN ? conv.pad[axis] : 0;
    const cvk_map map = transformed ? maps[outputs == 4][operand] : (cvk_map){CVK_IDENTITY_MATRIX, false};
    const int64_t tiles = !transformed ? extent : operand == CVK_FILTER ? 1 : cvk_ceil_div(conv.output[axis], outputs);
    return (cvk_tile_axis){tiles, map, {step, pad, extent, stride, step * stride}, {.extent = cvk_map_rows(map)}};
}

void cvk_pack_winograd_filter(cvk_draft *draft, cvk_step *step) {
    cvk_conv *conv = &step->primitive.conv;
    const int32_t outputs = step->kernel.winograd_outputs;
    cvk_primitive pack = {.kind = CVK_TRANSFORM};
    for (int i = 0; i < 2; i++) pack.transform.axes[i] = axis_to_points(*conv, CVK_FILTER, CVK_H + i, outputs);
    draft->transform = kind_of(conv, outputs);
    pack.transform.lines = cvk_reserve_packed_filter(draft, conv, cvk_sum_type(conv->filter.place.type),
                                                     step->kernel.filter_block, draft->transform.length);
    cvk_simplify_move(&pack.transform.lines);
    for (int i = 0; i < 2; i++) pack.transform.axes[i].to.stride = conv->filter.axis[CVK_H + i];
    cvk_add_primitive(draft, CVK_FOR_FILTER, &pack);
}

void cvk_solve_winograd(cvk_draft draft, const cvk_task *task) {
    cvk_solve_primitive(draft, &(cvk_primitive){CVK_WINOGRAD, .conv = task->conv}, false);
}

typedef struct {
    int32_t outputs;
    bool planar; /* tiles run fastest in the points of an image, and not channels */
} variant;

static cvk_tile_axis adjoint_of(cvk_tile_axis axis) {
    return (cvk_tile_axis){axis.tiles, {axis.map.matrix, !axis.map.transposed}, axis.to, axis.from};
}

/* Adds the transform of one tensor, and gives the product its points, with a group for each point and group. */
static bool add_transform(cvk_draft *draft, cvk_task task, cvk_operand operand, variant how, cvk_view *points) {
    const cvk_moment moment = cvk_moment_of(&task, operand);
    const cvk_view *tensor = cvk_view_of(&task.conv, operand);
    const int64_t groups = task.conv.groups;
    cvk_primitive step = {.kind = CVK_TRANSFORM};
    cvk_tile_axis *axes = step.transform.axes;
    cvk_extents lines = cvk_extents_of(&task.conv, operand);
    cvk_array array = {.extents = lines};
    for (int i = 0; i < 2; i++) {
        axes[i] = axis_to_points(task.conv, operand, CVK_H + i, how.outputs);
        array.extents.groups *= axes[i].to.extent;
        array.extents.axis[CVK_H + i] = axes[i].tiles;
        lines.axis[CVK_H + i] = 1;
    }
    const char *image_order = how.planar ? "whdn|cg" : "c|whdng",
               *filter_order = task.correlates ? "cwhdng" : "n|cwhdg";
    if (!cvk_reserve_array(draft, moment, cvk_sum_type(tensor->place.type),
                           operand == CVK_FILTER ? filter_order : image_order, &array))
        return false;
    *points = array.view;
    for (int i = 0; i < 2; i++) {
        axes[i].to.stride = points->group * groups * (i ? 1 : axes[1].to.extent);
        axes[i].to.tile_stride = points->axis[CVK_H + i];
    }
    const bool written = moment == CVK_AFTER;
    for (int i = 0; i < 2 && written; i++) axes[i] = adjoint_of(axes[i]);
    step.transform.lines = cvk_copy_move(written ? points : tensor, written ? tensor : points, &lines, lines.channels);
    cvk_add_primitive(draft, moment, &step);
    return true;
}

static void solve_variant(cvk_draft draft, const cvk_task *task, variant how) {
    cvk_conv product = task->conv;
    for (cvk_operand operand = CVK_IN; operand < CVK_OPERANDS; operand++)
        if (!add_transform(&draft, *task, operand, how, cvk_view_of(&product, operand))) return;
    for (int axis = CVK_H; axis <= CVK_W; axis++) {
        if (!is_transformable(&task->conv, axis)) continue;
        product.groups *= points_of(how.outputs);
        product.input[axis] = product.output[axis] = cvk_ceil_div(product.output[axis], how.outputs);
        product.taps[axis] = 1;
        product.pad[axis] = 0;
    }
    draft.transform = kind_of(&task->conv, how.outputs);
    cvk_note(&draft, how.planar ? "f%d_planar" : "f%d", how.outputs);
    cvk_solve_points(draft, product, task->correlates);
}

void cvk_solve_winograd_nonfused(cvk_draft draft, const cvk_task *given) {
    cvk_task task = *given;
    if (task.accumulates) cvk_stage(&draft, &task, CVK_FILTER, cvk_sum_type(task.conv.in.place.type), task.conv.c);
    for (int32_t outputs = 2; outputs <= 4; outputs += 2) {
        solve_variant(draft, &task, (variant){outputs, false});
        if (task.conv.in.channel != 1 || task.conv.out.channel != 1)
            solve_variant(draft, &task, (variant){outputs, true});
    }
}
