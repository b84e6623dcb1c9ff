#include "cuda/choice/choice.h"

#include <math.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/types.h"

static const cvk_kernel_source *const sources[] = {
#define CVK_SOURCE(name) &cvk_##name##_source,
#include "cuda/choice/sources.h"
};

cvk_backend cvk_gpu_backend(const cvk_backend_ops *ops) {
    const uint32_t floats = 1 << CVK_F32 | 1 << CVK_F16 | 1 << CVK_BF16 | 1 << CVK_F64,
                   integers = 1 << CVK_I8 | 1 << CVK_U8 | 1 << CVK_I32;
    return (cvk_backend){
        .ops = ops, .kernel_version = 1, .contract_types = floats | integers, .vector_bytes = 16, .alignment = 16};
}

void cvk_gpu_list_kernels(const cvk_gpu *gpu, const cvk_primitive *primitive, cvk_kernel_sink *sink, void *user) {
    for (int32_t i = 0; i < (int32_t)(sizeof sources / sizeof(cvk_kernel_source *)); i++)
        if (sources[i]->kinds >> primitive->kind & 1) sources[i]->list(&(cvk_listing){gpu, sink, user, i}, primitive);
}

void cvk_list_kernel(const cvk_listing *listing, cvk_kernel *kernel, const void *choice, size_t choice_bytes) {
    kernel->config[0] = listing->source;
    memcpy(kernel->config + 1, choice, choice_bytes);
    listing->sink(listing->user, kernel);
}

/* The launch started as zeros, so trailing ones need no writing. The table of residues is always read at run time. */
static void define_arguments(cvk_program *program, const cvk_kernel_arguments *arguments, size_t bytes) {
    uint32_t words[sizeof *arguments / sizeof(uint32_t)];
    memcpy(words, arguments, sizeof words);
    int count = (int)(bytes / sizeof *words);
    while (!words[count - 1]) count--;
    cvk_program_append(program, "#define FIXED_ARGUMENTS ");
    for (int i = 0; i < count; i++) cvk_program_append(program, i + 1 < count ? "%uU," : "%uU\n", words[i]);
}

/* The highest channel that the epilogue is given. */
static int64_t last_channel(const cvk_primitive *primitive) {
    if (primitive->kind != CVK_REARRANGE) return primitive->conv.groups * primitive->conv.k - 1;
    const cvk_move *move = &primitive->move;
    int64_t last = move->first_channel;
    for (int i = 0; i < move->rank; i++) last += (move->axes[i].extent - 1) * move->axes[i].channel;
    return last;
}

/* The macros of finish.cuh. */
static void define_epilogue(cvk_program *program, const cvk_primitive *primitive) {
    static const struct {
        const char *macro;
        uint32_t feature;
    } features[] = {{"HAS_SCALE", CVK_SCALE},
                    {"HAS_CHANNEL_SCALES", CVK_CHANNEL_SCALES},
                    {"HAS_BIAS", CVK_BIAS},
                    {"HAS_RESIDUAL", CVK_RESIDUAL},
                    {"HAS_OUTPUT_SCALE", CVK_OUTPUT_SCALE},
                    {"HAS_X_ZERO_POINT", CVK_X_ZERO_POINT},
                    {"HAS_Y_ZERO_POINT", CVK_Y_ZERO_POINT}};
    const cvk_epilogue *epilogue = cvk_epilogue_of(primitive);
    if (!epilogue || !cvk_has_epilogue(epilogue)) return;
    const int32_t result = primitive->kind == CVK_REARRANGE ? primitive->move.to.type : primitive->conv.out.place.type;
    cvk_define(program, "HAS_EPILOGUE", true);
    for (int i = 0; i < CVK_COUNT(features); i++)
        cvk_define(program, features[i].macro, !!(epilogue->features & features[i].feature));
    cvk_define(program, "ACTIVATION", epilogue->activation);
    cvk_define_type(program, "BIAS_TYPE", epilogue->features & CVK_BIAS ? epilogue->bias_type : CVK_F32);
    cvk_define(program, "WRAPS", last_channel(primitive) >= epilogue->channels);
    cvk_define(program, "STAYS_WHOLE", cvk_stays_whole(epilogue, cvk_is_integer(result)));
    cvk_define(program, "ALIGNED_VECTORS", epilogue->alignment >= 16);
}

void cvk_gpu_configure(const cvk_gpu *gpu, const cvk_step *step, cvk_program *program, cvk_launch *launch) {
    const cvk_kernel_source *source = sources[step->kernel.config[0]];
    program->name = source->name;
    program->length = 0;
    memset(launch, 0, sizeof *launch);
    define_epilogue(program, &step->primitive);
    source->configure(gpu, step, step->kernel.config + 1, program, launch);
    const size_t fixed_bytes = launch->is_matrix ? offsetof(cvk_matrix_arguments, residues) : sizeof launch->arguments;
    if (step->fixed_shape || launch->fixes_sizes) define_arguments(program, &launch->arguments, fixed_bytes);
}

/* Granlund and Montgomery's division by an invariant, for words of `bits` bits. */
static cvk_wide_divisor make_divisor(uint64_t value, int bits) {
    unsigned shift = 0;
    while (UINT64_C(1) << shift < value) shift++;
    const unsigned __int128 excess = (UINT64_C(1) << shift) - value;
    return (cvk_wide_divisor){value, (uint64_t)((excess << bits) / value) + 1, shift};
}

cvk_divisor cvk_make_divisor(int64_t value) {
    const cvk_wide_divisor wide = make_divisor(cvk_max(1, value), 32);
    return (cvk_divisor){(unsigned)wide.value, (unsigned)wide.multiplier, (unsigned)wide.shift};
}

cvk_wide_divisor cvk_make_wide_divisor(int64_t value) { return make_divisor(cvk_max(1, value), 64); }

cvk_strides cvk_strides_of(const cvk_view *view) {
    return (cvk_strides){view->group, view->outer, view->channel, {view->axis[0], view->axis[1], view->axis[2]}};
}

bool cvk_view_is_aligned(const cvk_view *view, int64_t bytes) {
    const int64_t strides = view->group | view->outer | view->axis[0] | view->axis[1] | view->axis[2];
    return view->channel == 1 && view->place.alignment >= bytes &&
           strides % (bytes / cvk_type_bytes(view->place.type)) == 0;
}

cvk_definition cvk_definition_of(const cvk_conv *conv) {
    cvk_definition made = {(int)conv->c, (int)conv->k, .in_strides = cvk_strides_of(&conv->in),
                           .filter_strides = cvk_strides_of(&conv->filter), .out_strides = cvk_strides_of(&conv->out)};
    for (int axis = 0; axis < CVK_AXES; axis++) {
        made.input[axis] = (int)conv->input[axis];
        made.output[axis] = (int)conv->output[axis];
        made.taps[axis] = (int)conv->taps[axis];
        made.pad[axis] = (int)conv->pad[axis];
        made.stride[axis] = (int)conv->stride[axis];
        made.dilation[axis] = (int)conv->dilation[axis];
        made.upsample[axis] = (int)conv->upsample[axis];
    }
    return made;
}

unsigned cvk_blocks_for(int64_t items, int64_t per_block) {
    return (unsigned)cvk_min(cvk_ceil_div(items, per_block), INT32_MAX);
}

int64_t cvk_even_splits(int64_t steps, int64_t wanted) {
    return cvk_ceil_div(steps, cvk_ceil_div(steps, cvk_max(1, wanted)));
}

double cvk_overlapped(double a, double b) { return sqrt(hypot(a * a, b * b)); }
