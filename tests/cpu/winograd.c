/* Every kernel of `winograd` against the plain convolution. */
#include "cases.h"
#include "kernel_check.h"

enum { TAPS = CVK_WINOGRAD_TAPS, AREA = TAPS * TAPS };

/* The filter is dense, as [group][k][c][h][w]. */
static void compute_reference(const kernel_check *check, const double *filter) {
    const cvk_conv *conv = &check->primitive.conv;
    const int64_t extents[RANK] = {conv->groups, conv->n, conv->k, 1, conv->output[CVK_H], conv->output[CVK_W]};
    int64_t out[RANK] = {0}, tap[RANK] = {0};
    do {
        const double *weights = filter + (out[GROUP] * conv->k + out[CHANNEL]) * conv->c * AREA;
        double sum = 0;
        for (int r = 0; r < AREA; r++, next_index(CVK_AXES, conv->taps, tap + SPACE)) {
            int64_t in[RANK] = {out[GROUP], out[OUTER]};
            if (!find_input(conv, out, tap, in)) continue;
            const int64_t at = offset_of(&conv->in, in);
            for (int64_t c = 0; c < conv->c; c++)
                sum += weights[c * AREA + r] * get_element(&check->from, at + c * conv->in.channel);
        }
        set_result(&check->fused, &check->expected,
                   (result_place){offset_of(&conv->out, out), out[GROUP] * conv->k + out[CHANNEL]}, sum);
    } while (next_index(RANK, extents, out));
}

/* Transforms and packs the filter as the kernel asks, and points `conv` at the result. */
static tensor pack_filter(cvk_conv *conv, const double *filter, const cvk_kernel *kernel) {
    const cvk_map map = {kernel->winograd_outputs == 4 ? CVK_F4_FILTER : CVK_F2_FILTER, false};
    const int64_t block = kernel->filter_block, side = cvk_map_rows(map);
    const int64_t extents[] = {conv->groups, cvk_ceil_div(conv->k, block), side, side, conv->c, block};
    cvk_view *view = &conv->filter;
    *view = (cvk_view){
        .place.type = cvk_sum_type(conv->in.place.type), .outer = side * side * conv->c * block, .channel = block};
    view->group = extents[1] * view->outer;
    tensor packed = {.type = view->place.type, .high = conv->groups * view->group - 1};
    map_tensor(&packed, true);
    int64_t index[CVK_COUNT(extents)] = {0};
    for (int64_t at = 0; at <= packed.high; at++, next_index(CVK_COUNT(extents), extents, index)) {
        const int64_t k = index[1] * block + index[5], first = ((index[0] * conv->k + k) * conv->c + index[4]) * AREA;
        double sum = 0;
        for (int r = 0; k < conv->k && r < AREA; r++)
            sum += cvk_map_at(map, (int32_t)index[2], r / TAPS) * cvk_map_at(map, (int32_t)index[3], r % TAPS) *
                   filter[first + r];
        set_element(&packed, at, sum);
    }
    return packed;
}

static tensor lay_out_image(const cvk_conv *conv, cvk_view *view, bool output, uint64_t *state) {
    const int64_t *sides = output ? conv->output : conv->input;
    const strided_axis axes[] = {{output ? conv->k : conv->c, &view->channel},
                                 {conv->groups, &view->group},
                                 {sides[CVK_W], &view->axis[CVK_W]},
                                 {sides[CVK_H], &view->axis[CVK_H]},
                                 {conv->n, &view->outer}};
    const tensor memory = lay_out_axes(view->place.type, CVK_COUNT(axes), axes, test_draw(state, 0, 1), state);
    if (axes[0].extent == 1) view->channel = 1;
    return memory;
}

/* Many tiles, many input channels or many output channels, so that each is cut in turn. */
static cvk_conv draw_conv(int32_t sum_type, uint64_t *state) {
    static const struct { int64_t side, c, k; } limits[] = {{34, 4, 9}, {7, 90, 20}, {7, 9, 150}};
    const int64_t kind = test_draw(state, 0, CVK_COUNT(limits) - 1);
    cvk_conv conv = {.input = {1},
                     .output = {1},
                     .taps = {1, TAPS, TAPS},
                     .stride = {1, 1, 1},
                     .dilation = {1, 1, 1},
                     .upsample = {1, 1, 1}};
    conv.groups = test_draw(state, 1, 2);
    conv.n = test_draw(state, 1, 2);
    conv.c = test_draw(state, 1, limits[kind].c);
    conv.k = test_draw(state, 1, limits[kind].k);
    if (kind && test_draw(state, 0, 1)) conv.c = cvk_round_up(conv.c, 16), conv.k = cvk_round_up(conv.k, 16);
    for (int axis = CVK_H; axis <= CVK_W; axis++) {
        conv.input[axis] = test_draw(state, 1, limits[kind].side);
        conv.pad[axis] = test_draw(state, 0, 9) ? test_draw(state, -1, 2) : 7;
        conv.output[axis] = cvk_max(conv.input[axis] + conv.pad[axis] + test_draw(state, -3, 1), 1);
    }
    conv.in.place.type = test_draw(state, 0, 1) ? sum_type : draw_type(sum_type, state);
    conv.out.place.type = test_draw(state, 0, 1) ? sum_type : draw_type(sum_type, state);
    return conv;
}

static void test_seed(cvk_cpu *const cpus[SET_COUNT], uint64_t seed) {
    uint64_t state = seed;
    const bool wide = seed % 4 == 0;
    kernel_check check = {.seed = seed,
                          .primitive = {.kind = CVK_WINOGRAD, .conv = draw_conv(wide ? CVK_F64 : CVK_F32, &state)}};
    cvk_conv *conv = &check.primitive.conv;
    check.from = lay_out_image(conv, &conv->in, false, &state);
    check.expected = check.to = lay_out_image(conv, &conv->out, true, &state);
    map_tensor(&check.expected, false);
    if (seed % 3 == 1) {
        check.fused = draw_epilogue(wide ? CVK_F64 : CVK_F32, &check.to, conv->groups * conv->k, &state);
        conv->epilogue = check.fused.epilogue;
    }
    fill_tensor(&check.from, 1, &state);
    const int64_t weights = conv->groups * conv->k * conv->c * AREA;
    double *filter = calloc(weights, sizeof *filter);
    if (!filter) abort();
    for (int64_t i = 0; i < weights; i++) filter[i] = (double)test_draw(&state, -4, 4);
    compute_reference(&check, filter);

    for (int set = 0; set < SET_COUNT; set++) {
        if (!cpus[set]) continue;
        cpus[set]->threads = (int32_t)test_draw(&state, 1, seed % 3 ? 1 : 4);
        cpus[set]->l2_bytes = 4096 << seed % 9;
        const kernel_list list = list_kernels(cpus[set], &check.primitive);
        EXPECT(list.count > 0, "seed %" PRIu64, seed);
        for (const cvk_kernel *kernel = list.kernels; kernel < list.kernels + list.count; kernel++) {
            /* An epilogue would scale the errors. */
            if (kernel->winograd_outputs == 4 && cvk_has_epilogue(&conv->epilogue)) continue;
            /* F(2, 3) is exact on whole numbers. Any wrong term would be off by at least 1. */
            check.tolerance =
                kernel->winograd_outputs == 2 ? 0x1p-100 : (wide ? 0x1p-38 : 0x1p-9) * sqrt((double)conv->c);
            const tensor packed = pack_filter(conv, filter, kernel);
            check_kernel(cpus[set], &check, kernel, packed.origin);
            unmap_tensor(&packed);
        }
    }
    free(filter);
    free_check(&check);
}

int main(void) { return test_seeds(80, test_seed); }
