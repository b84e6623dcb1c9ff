/* The macros and arguments that the matrix pipelines share. */
#include "core/arithmetic.h"
#include "cuda/choice/matrix.h"

enum { FEW_RESIDUES = 8 };

void cvk_define_tile(cvk_program *program, const cvk_product *product, cvk_tile tile) {
    const bool has_list = cvk_is_phased(product) && product->lists_residues;
    cvk_define_type(program, "IN_TYPE", cvk_image_type(product));
    cvk_define_type(program, "OTHER_TYPE", cvk_other_type(product));
    cvk_define_type(program, "OUT_TYPE", cvk_result_view(product)->place.type);
    cvk_define(program, "TILE_M", tile.m);
    cvk_define(program, "TILE_N", tile.n);
    cvk_define(program, "TILE_K", tile.k);
    cvk_define(program, "CORRELATE", product->correlates);
    cvk_define(program, "PHASED", cvk_is_phased(product));
    cvk_define(program, "LISTS_RESIDUES", product->lists_residues);
    cvk_define(program, "RESIDUE_SLOTS",
               !has_list                          ? 1
               : product->residues > FEW_RESIDUES ? RESIDUE_SLOTS
                                                  : FEW_RESIDUES);
    cvk_define(program, "TAPS_FASTEST", product->taps_fastest);
    cvk_define(program, "TABULATED", product->tabulated);
    cvk_define(program, "ATOMIC", product->atomic);
}

void cvk_define_operands(cvk_program *program, const cvk_product *product, int32_t a_box, int32_t b_box) {
    cvk_define(program, "A_BOX", a_box);
    cvk_define(program, "B_BOX", b_box);
    cvk_define(program, "ADJACENT_COLUMNS", cvk_result_view(product)->channel == 1);
    cvk_define(program, "VECTOR_STORES", product->vector_stores);
}

void cvk_define_gather(cvk_program *program, const cvk_product *product) {
    cvk_define(program, "PADDED_AXES", cvk_padded_axes(product));
    cvk_define(program, "A_COPY", product->a_copy);
    cvk_define(program, "B_COPY", product->b_copy);
}

/* What is cut off here belongs to an axis with one tap, and is only ever multiplied by 0. */
static cvk_phased_axis phased_axis(const cvk_conv *conv, int axis) {
    return (cvk_phased_axis){
        .upsample = (int)conv->upsample[axis],
        .dilation = (int)conv->dilation[axis],
        .taps = (int)conv->taps[axis],
        .tap_step = (int)cvk_phase_tap_step(conv, axis),
        .outputs = (int)conv->output[axis],
        .filter_stride = (int)conv->filter.axis[axis],
        .pad = conv->pad[axis],
        .out_stride = conv->out.axis[axis],
    };
}

static void fill_residues(cvk_matrix_arguments *arguments, const cvk_product *product) {
    const cvk_conv *conv = product->conv;
    cvk_residue *next = arguments->residues;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        arguments->residue_counts[axis] = cvk_make_divisor(cvk_axis_phase_count(conv, axis));
        if (!product->lists_residues) arguments->phased_axes[axis] = phased_axis(conv, axis);
        for (int64_t residue = 0; product->lists_residues && residue < cvk_axis_phase_count(conv, axis); residue++) {
            const cvk_axis_phase part = cvk_phase_on_axis(conv, axis, residue);
            *next++ = (cvk_residue){
                .taps = cvk_make_divisor(part.taps),
                .tap_count = (int)part.taps,
                .shift = part.taps ? (int)(product->envelope.pad[axis] - part.pad) : 0,
                .outputs = (int)part.outputs,
                .filter_offset = (int)(part.first_tap * conv->filter.axis[axis]),
                .out_offset = residue * conv->out.axis[axis],
            };
        }
    }
}

void cvk_fill_matrix_arguments(cvk_launch *launch, const cvk_product *product, cvk_tile tile, int64_t splits) {
    const cvk_conv *conv = product->conv, *window = &product->envelope;
    const int64_t steps = cvk_gather_steps(product, tile);
    cvk_matrix_arguments *arguments = &launch->arguments.matrix;
    launch->is_matrix = true;
    *arguments = (cvk_matrix_arguments){
        .tiles = (int)cvk_tile_count(product, tile),
        .rows = (int)product->rows,
        .columns = (int)product->columns,
        .last_row = INT32_MAX,
        .last_column = INT32_MAX,
        .reduction = (int)product->reduction,
        .steps = (int)steps,
        .steps_per_split = (int)cvk_ceil_div(steps, splits),
        .phases = (int)product->phases,
        .column_tiles = cvk_make_divisor(cvk_ceil_div(product->columns, tile.n)),
        .groups = cvk_make_divisor(conv->groups),
        .channels = cvk_make_divisor(conv->c),
        .in_window.channel = (int)conv->in.channel,
        .filter_window.channel = (int)conv->filter.channel,
        .filter_outer = (int)conv->filter.outer,
        .table_length = (int)cvk_table_length(product),
        .filter_group = conv->filter.group,
        .row_pitch = cvk_pixel_pitch(conv),
        .in_strides = cvk_strides_of(&conv->in),
        .out_strides = cvk_strides_of(&window->out),
    };
    /* What is cut off here belongs to an axis with one tap or one output, and is only ever multiplied by 0. */
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const uint64_t dilation = cvk_phase_dilation(conv, axis), tap_step = cvk_phase_tap_step(conv, axis);
        arguments->output[axis] = cvk_make_divisor(window->output[axis]);
        arguments->taps[axis] = cvk_make_divisor(conv->taps[axis]);
        arguments->input[axis] = (int)conv->input[axis];
        arguments->pad[axis] = (int)window->pad[axis];
        arguments->stride[axis] = (int)conv->stride[axis];
        arguments->dilation[axis] = (int)dilation;
        arguments->in_window.tap[axis] = (int)(dilation * (uint64_t)conv->in.axis[axis]);
        arguments->filter_window.tap[axis] = (int)(tap_step * (uint64_t)conv->filter.axis[axis]);
    }
    if (cvk_is_phased(product)) fill_residues(arguments, product);
}
