#include "cases.h"

#include <inttypes.h>
#include <math.h>

#include "core/arithmetic.h"
#include "expect.h"

static int64_t *stride_of(cvk_view *view, int axis) {
    int64_t *const strides[RANK] = {&view->group, &view->outer,   &view->channel,
                                    view->axis,   view->axis + 1, view->axis + 2};
    return strides[axis];
}

int64_t offset_of(const cvk_view *view, const int64_t index[RANK]) {
    int64_t offset = index[GROUP] * view->group + index[OUTER] * view->outer + index[CHANNEL] * view->channel;
    for (int axis = 0; axis < CVK_AXES; axis++) offset += index[SPACE + axis] * view->axis[axis];
    return offset;
}

/* Gives the view strides, at times with gaps or backwards if `state` is given, and maps its tensor. */
static tensor lay_out(cvk_view *view, const int64_t extents[RANK], layout order, uint64_t *state) {
    static const int innermost_first[][RANK] = {{CHANNEL, GROUP, SPACE + 2, SPACE + 1, SPACE, OUTER},
                                                {SPACE + 2, SPACE + 1, SPACE, CHANNEL, GROUP, OUTER},
                                                {CHANNEL, SPACE + 2, SPACE + 1, SPACE, OUTER, GROUP}};
    tensor memory = {.type = view->place.type};
    int64_t size = 1;
    for (int i = 0; i < RANK; i++) {
        const int axis = innermost_first[order][i];
        const int64_t oddity = state ? test_draw(state, 0, i ? 7 : 23) : 2;
        if (oddity == 0) size++;
        *stride_of(view, axis) = extents[axis] == 1 ? axis == CHANNEL : oddity == 1 ? -size : size;
        span_axis(&memory, extents[axis], *stride_of(view, axis));
        size *= extents[axis];
    }
    map_tensor(&memory, !state || test_draw(state, 0, 1));
    return memory;
}

static void lay_out_case(test_case *test, layout order, uint64_t *state) {
    cvk_conv *conv = &test->conv;
    int64_t in[RANK] = {conv->groups, conv->n, conv->c}, out[RANK] = {conv->groups, conv->n, conv->k};
    int64_t filter[RANK] = {conv->groups, conv->k, conv->c};
    for (int axis = 0; axis < CVK_AXES; axis++) {
        in[SPACE + axis] = conv->input[axis];
        filter[SPACE + axis] = cvk_max(conv->taps[axis], 1);
        out[SPACE + axis] = conv->output[axis];
    }
    test->in = lay_out(&conv->in, in, order, state);
    const bool dense = test->correlates && order == CHANNELS_LAST && (!state || test_draw(state, 0, 3));
    test->filter = lay_out(&conv->filter, filter, dense ? GROUPS_FIRST : order, dense ? NULL : state);
    test->out = lay_out(&conv->out, out, order, state);
    test->expected = test->correlates ? test->filter : test->out;
    map_tensor(&test->expected, false);
}

void fuse_case(test_case *test, uint64_t seed) {
    cvk_conv *conv = &test->conv;
    const int32_t sum_type = cvk_sum_type(test->in.type);
    test->fused = draw_epilogue(sum_type, &test->out, conv->groups * conv->k, &seed);
    conv->epilogue = test->fused.epilogue;
    conv->has_zero_point =
        sum_type == CVK_I32 && !(conv->epilogue.features & CVK_X_ZERO_POINT) && test_draw(&seed, 0, 1);
    if (conv->has_zero_point) test->fused.args.x_zero_point = draw_integer(test->in.type, &seed);
}

void retype_operands(test_case *test, int32_t in_type, int32_t filter_type, uint64_t seed) {
    unmap_tensor(&test->in);
    unmap_tensor(&test->filter);
    test->in.type = test->conv.in.place.type = in_type;
    test->filter.type = test->conv.filter.place.type = filter_type;
    map_tensor(&test->in, !(seed & 4));
    map_tensor(&test->filter, true);
    fill_tensor(&test->in, 1, &seed);
    fill_tensor(&test->filter, 1, &seed);
}

void free_case(const test_case *test) {
    free_epilogue(&test->fused);
    const tensor tensors[] = {test->in, test->filter, test->out, test->expected};
    for (int i = 0; i < CVK_COUNT(tensors); i++) unmap_tensor(&tensors[i]);
}

void fill_tensor(const tensor *memory, double unit, uint64_t *state) {
    if (cvk_is_integer(memory->type)) {
        fill_integers(memory, state);
        return;
    }
    for (int64_t i = memory->low; i <= memory->high; i++) {
        const double size = unit * (double)test_draw(state, 1, (int64_t)(4 / unit));
        set_element(memory, i, test_draw(state, 0, 1) ? size : -size);
    }
}

static void draw_geometry(cvk_conv *conv, bool correlates, uint64_t *state) {
    const int64_t rank = test_draw(state, 1, 3), longest[] = {0, 70, 18, 5};
    const bool upsamples = !correlates && test_draw(state, 0, 2) == 0;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const bool used = axis >= CVK_AXES - rank;
        const int64_t most = !used ? 1 : axis == CVK_W ? longest[rank] : 6;
        const int64_t upsample = conv->upsample[axis] = upsamples && used ? test_draw(state, 1, 6) : 1;
        conv->input[axis] = test_draw(state, 1, cvk_ceil_div(most, upsample));
        conv->stride[axis] = upsamples || test_draw(state, 0, 1) ? 1 : test_draw(state, 1, 3);
        conv->dilation[axis] = test_draw(state, 0, 1) ? 1 : test_draw(state, 1, upsamples ? 6 : 3);
        conv->output[axis] = cvk_ceil_div(conv->input[axis] * upsample, conv->stride[axis]);
        if (used) conv->output[axis] += test_draw(state, 1 - upsample, 1);
        conv->taps[axis] = !used                                   ? 1
                           : correlates || test_draw(state, 0, 24) ? test_draw(state, 1, 4 + upsample - rank / 2)
                                                                   : 0;
        conv->pad[axis] = used ? test_draw(state, -1, 2 + upsample) : 0;
    }
}

static void draw_tensors(test_case *test, int32_t sum_type, bool mixed, uint64_t seed, uint64_t state) {
    cvk_conv *conv = &test->conv;
    conv->in.place.type = mixed ? draw_type(sum_type, &state) : sum_type;
    conv->filter.place.type = mixed ? draw_type(sum_type, &state) : sum_type;
    conv->out.place.type = mixed || sum_type == CVK_I32 ? draw_result_type(sum_type, &state) : sum_type;
    lay_out_case(test, test_draw(&state, 0, 2) ? CHANNELS_LAST : CHANNELS_FIRST, &state);
    if (seed % 10 == 1) conv->in.group = 0;
    if (seed % 10 == 2 && conv->in.outer > 0) conv->in.outer /= 2; /* the images overlap */
    /* f64 gets more bits than f32 holds. */
    fill_tensor(&test->in, sum_type == CVK_F64 ? 0x1p-28 : 1, &state);
    fill_tensor(test->correlates ? &test->out : &test->filter, 1, &state);
    /* It must taint just the outputs that read it. */
    if (seed % 3 == 0) set_element(&test->in, test_draw(&state, test->in.low, test->in.high), NAN);
}

test_case draw_case(uint64_t seed, bool correlates, int32_t sum_type) {
    uint64_t state = seed;
    test_case test = {.correlates = correlates};
    cvk_conv *conv = &test.conv;
    snprintf(test.name, sizeof test.name, "%s seed %" PRIu64, cvk_type(sum_type)->name, seed);
    draw_geometry(conv, correlates, &state);
    const bool thin = test_draw(&state, 0, 2) == 0, mixed = test_draw(&state, 0, 2) == 0;
    conv->n = test_draw(&state, 1, 3);
    conv->groups = test_draw(&state, 1, thin ? 70 : 2);
    conv->c = thin && test_draw(&state, 0, 2) ? 1 : test_draw(&state, 1, thin ? 3 : 13);
    conv->k = test_draw(&state, 1, thin ? 2 : 70);
    draw_tensors(&test, sum_type, mixed, seed, state);
    return test;
}

test_case draw_thin_case(uint64_t seed, bool correlates) {
    uint64_t state = seed;
    test_case test = {.correlates = correlates};
    cvk_conv *conv = &test.conv;
    snprintf(test.name, sizeof test.name, "thin seed %" PRIu64, seed);
    draw_geometry(conv, correlates, &state);
    conv->n = test_draw(&state, 1, 2);
    conv->c = conv->k = test_draw(&state, 0, 2) ? 1 : 1 << test_draw(&state, 1, 4);
    if (conv->c == 1 && test_draw(&state, 0, 3) == 0) conv->k = test_draw(&state, 2, 19);
    conv->groups = test_draw(&state, 1, 50 / conv->k);
    /* Rows of the filter that take several chunks. */
    conv->taps[CVK_W] = test_draw(&state, 1, conv->c > 1 ? 5 : 16);
    conv->pad[CVK_W] = test_draw(&state, -1, conv->taps[CVK_W] * conv->dilation[CVK_W]);
    draw_tensors(&test, CVK_F32, test_draw(&state, 0, 2) == 0, seed, state);
    return test;
}

test_case table_case(const table_row *row, bool correlates, int32_t type) {
    test_case test = {.correlates = correlates,
                      .conv = {.groups = row->groups,
                               .n = row->n,
                               .c = row->c,
                               .k = row->k,
                               .input = {1, row->input, row->input},
                               .stride = {1, row->stride, row->stride},
                               .dilation = {1, row->dilation, row->dilation},
                               .upsample = {1, row->upsample, row->upsample},
                               .output = {1, row->output, row->output},
                               .taps = {1, row->taps, row->taps},
                               .pad = {0, row->pad, row->pad}}};
    test.conv.in.place.type = test.conv.filter.place.type = test.conv.out.place.type = type;
    snprintf(test.name, sizeof test.name, "%s %s", cvk_type(type)->name, row->name);
    lay_out_case(&test, row->order, NULL);
    return test;
}

bool find_input(const cvk_conv *conv, const int64_t out[RANK], const int64_t filter[RANK], int64_t in[RANK]) {
    bool inside = true;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const int i = SPACE + axis;
        in[i] = out[i] * conv->stride[axis] + filter[i] * conv->dilation[axis] - conv->pad[axis];
        inside &= in[i] >= 0 && in[i] % conv->upsample[axis] == 0;
        in[i] /= conv->upsample[axis];
        inside &= in[i] < conv->input[axis];
    }
    return inside;
}

/* For a kernel with `filter_terms`. */
static tensor pack_terms(const test_case *test, const cvk_kernel *kernel, cvk_conv *conv) {
    const int64_t block = kernel->filter_block, depth = kernel->filter_depth, terms = conv->c * cvk_volume(conv->taps);
    const int64_t panel = cvk_round_up(terms, kernel->filter_terms) * block,
                  group = panel * cvk_ceil_div(conv->k, block);
    conv->filter =
        (cvk_view){.place.type = test->filter.type, .group = group, .outer = panel, .channel = block * depth};
    tensor packed = {.type = test->filter.type, .high = conv->groups * group - 1};
    map_tensor(&packed, true);
    memset(packed.origin, 0, (packed.high + 1) * cvk_type_bytes(packed.type));
    const int64_t extents[RANK] = {conv->groups, conv->k, conv->c, conv->taps[0], conv->taps[1], conv->taps[2]};
    int64_t index[RANK] = {0};
    do {
        const int64_t k = index[OUTER],
                      tap = (index[SPACE] * conv->taps[1] + index[SPACE + 1]) * conv->taps[2] + index[SPACE + 2];
        const int64_t term = tap * conv->c + index[CHANNEL];
        set_element(&packed,
                    index[GROUP] * group + k / block * panel + (term / depth * block + k % block) * depth +
                        term % depth,
                    get_element(&test->filter, offset_of(&test->conv.filter, index)));
    } while (next_index(RANK, extents, index));
    return packed;
}

/* Packs the filter as the kernel asks, and points `conv` at the result. */
static tensor pack_filter(const test_case *test, const cvk_kernel *kernel, cvk_conv *conv) {
    if (kernel->filter_terms) return pack_terms(test, kernel, conv);
    const int64_t taps[] = {cvk_max(conv->taps[0], 1), cvk_max(conv->taps[1], 1), cvk_max(conv->taps[2], 1)};
    const int64_t block = kernel->filter_block, depth = cvk_max(kernel->filter_depth, 1);
    const int64_t channels = cvk_round_up(conv->c, depth);
    cvk_view *view = &conv->filter;
    *view = (cvk_view){.place.type = depth > 1 ? test->filter.type : cvk_sum_type(test->filter.type),
                       .channel = block * depth,
                       .axis[CVK_W] = channels * block};
    view->axis[CVK_H] = view->axis[CVK_W] * taps[CVK_W];
    view->axis[CVK_D] = view->axis[CVK_H] * taps[CVK_H];
    view->outer = view->axis[CVK_D] * taps[CVK_D];
    view->group = view->outer * cvk_ceil_div(conv->k, block);

    const int64_t extents[RANK] = {conv->groups, cvk_round_up(conv->k, block), channels, taps[0], taps[1], taps[2]};
    tensor packed = {.type = view->place.type, .high = extents[GROUP] * view->group - 1};
    map_tensor(&packed, true);
    int64_t index[RANK] = {0};
    do {
        const int64_t k = index[OUTER], c = index[CHANNEL];
        const bool exists = k < conv->k && c < conv->c;
        const int64_t outside = (k / block - k) * view->outer + (c / depth - c) * view->channel;
        set_element(&packed, offset_of(view, index) + outside + k % block * depth + c % depth,
                    exists ? get_element(&test->filter, offset_of(&test->conv.filter, index)) : 0);
    } while (next_index(RANK, extents, index));
    return packed;
}

void run_case(cvk_cpu *cpu, const test_case *test, cvk_primitive primitive, const cvk_kernel *kernel,
              const tensor *out) {
    const tensor filter = kernel->filter_block ? pack_filter(test, kernel, &primitive.conv) : test->filter;
    const cvk_epilogue_args args = start_run(&test->fused, out);
    run_step(cpu, (cvk_step){.primitive = primitive, .kernel = *kernel},
             (cvk_operands){.a = test->in.origin, .b = filter.origin, .result = out->origin, .epilogue = args});
    if (kernel->filter_block) unmap_tensor(&filter);
}
