/* `unfold` and `fold` against plain loops. */
#include "cases.h"
#include "kernel_check.h"

static void draw_axis(cvk_conv *conv, int axis, int64_t longest, uint64_t *state) {
    conv->upsample[axis] = conv->input[axis] = conv->output[axis] = 1;
    conv->taps[axis] = conv->stride[axis] = conv->dilation[axis] = 1;
    if (longest == 1) return;
    conv->output[axis] = conv->input[axis] = test_draw(state, 1, longest);
    conv->taps[axis] = test_draw(state, 1, 3);
    conv->pad[axis] = test_draw(state, -1, 3);
    if (test_draw(state, 0, 2) == 0) conv->dilation[axis] = test_draw(state, 2, 3);
    if (test_draw(state, 0, 1)) return;
    conv->stride[axis] = test_draw(state, 0, 7) ? test_draw(state, 1, 3) : test_draw(state, 4, 40);
    conv->output[axis] = cvk_max(conv->input[axis] / conv->stride[axis] + test_draw(state, -1, 1), 1);
    if (test_draw(state, 0, 19) == 0) conv->pad[axis] = conv->stride[axis] = conv->dilation[axis] = 1LL << 46;
}

static cvk_conv draw_windows(uint64_t *state) {
    static const int64_t longest[][CVK_AXES] = {{1, 1, 40}, {1, 1, 600}, {1, 9, 20}, {1, 30, 40}, {4, 5, 7}};
    const int64_t *sides = longest[test_draw(state, 0, CVK_COUNT(longest) - 1)];
    cvk_conv conv = {.n = test_draw(state, 1, 2)};
    for (int axis = 0; axis < CVK_AXES; axis++) draw_axis(&conv, axis, sides[axis], state);
    const int64_t most = cvk_min(4000 / cvk_volume(conv.input) / cvk_volume(conv.taps) + 1, 300);
    const bool depthwise = test_draw(state, 0, 4) == 0;
    conv.groups = test_draw(state, 1, depthwise ? most : 2);
    conv.k = conv.c = depthwise ? 1 : test_draw(state, 1, most);
    return conv;
}

typedef struct {
    tensor image, matrix;
} window_tensors;

static window_tensors lay_out_windows(cvk_conv *conv, uint64_t *state) {
    cvk_view *in = &conv->in, *out = &conv->out;
    const bool planar = test_draw(state, 0, 1);
    strided_axis image[RANK], matrix[MOST_AXES];
    for (int i = 0; i < CVK_AXES; i++) {
        const int axis = CVK_W - i;
        image[planar ? i : i + 2] = (strided_axis){conv->input[axis], &in->axis[axis]};
        matrix[planar ? i : i + 5] = (strided_axis){conv->output[axis], &out->axis[axis]};
        matrix[planar ? i + 3 : i + 1] = (strided_axis){conv->taps[axis], &conv->filter.axis[axis]};
    }
    image[planar ? 3 : 0] = (strided_axis){conv->c, &in->channel};
    image[planar ? 4 : 1] = (strided_axis){conv->groups, &in->group};
    image[5] = (strided_axis){conv->n, &in->outer};
    matrix[planar ? 6 : 0] = (strided_axis){conv->c, &out->channel};
    matrix[planar ? 7 : 4] = (strided_axis){conv->groups, &out->group};
    matrix[8] = (strided_axis){conv->n, &out->outer};
    window_tensors both;
    both.image = lay_out_axes(in->place.type, RANK, image, test_draw(state, 0, 3) == 0, state);
    both.matrix = lay_out_axes(out->place.type, MOST_AXES, matrix, test_draw(state, 0, 3) == 0, state);
    if (conv->c == 1) in->channel = out->channel = 1;
    return both;
}

/* Folds into `sums`, which has the image's offsets, or else unfolds. */
static void visit_entries(const kernel_check *check, double *sums) {
    const cvk_conv *conv = &check->primitive.conv;
    const int64_t extents[RANK] = {conv->groups, conv->n, conv->c, conv->output[0], conv->output[1], conv->output[2]};
    int64_t tap[RANK] = {0}, out[RANK] = {0};
    do {
        do {
            int64_t in[RANK] = {out[GROUP], out[OUTER], out[CHANNEL]};
            const bool inside = find_input(conv, out, tap, in);
            const int64_t entry = offset_of(&conv->out, out) + offset_of(&conv->filter, tap);
            const int64_t at = inside ? offset_of(&conv->in, in) : 0;
            if (!sums) set_element(&check->expected, entry, inside ? get_element(&check->from, at) : check->zero_point);
            if (sums && inside) sums[at] = add_product(check->from.type, sums[at], get_element(&check->from, entry), 1);
        } while (next_index(RANK, extents, out));
    } while (next_index(CVK_AXES, conv->taps, tap + SPACE));
}

static void compute_fold(const kernel_check *check) {
    const cvk_conv *conv = &check->primitive.conv;
    const tensor *image = &check->expected;
    double *memory = calloc(image->high - image->low + 1, sizeof *memory);
    if (!memory) abort();
    double *sums = memory - image->low;
    visit_entries(check, sums);
    const int64_t extents[RANK] = {conv->groups, conv->n, conv->c, conv->input[0], conv->input[1], conv->input[2]};
    int64_t index[RANK] = {0};
    do {
        set_element(image, offset_of(&conv->in, index), sums[offset_of(&conv->in, index)]);
    } while (next_index(RANK, extents, index));
    free(memory);
}

static void test_seed(cvk_cpu *const cpus[SET_COUNT], uint64_t seed) {
    static const int32_t sum_types[] = {CVK_F32, CVK_I32, CVK_F32, CVK_I32, CVK_F64};
    uint64_t state = seed;
    const bool folds = seed % 3 == 0;
    kernel_check check = {.seed = seed,
                          .primitive = {.kind = folds ? CVK_FOLD : CVK_UNFOLD, .conv = draw_windows(&state)}};
    cvk_conv *conv = &check.primitive.conv;
    const int32_t sum_type = sum_types[test_draw(&state, 0, CVK_COUNT(sum_types) - 1)];
    conv->out.place.type = draw_type(sum_type, &state);
    conv->in.place.type = folds ? draw_type(sum_type, &state) : conv->out.place.type;
    const window_tensors both = lay_out_windows(conv, &state);
    check.from = folds ? both.matrix : both.image;
    check.expected = check.to = folds ? both.image : both.matrix;
    map_tensor(&check.expected, false);
    /* These sums round, so they pin the order too. */
    fill_tensor(&check.from, 0x1p-22, &state);
    conv->has_zero_point = !folds && sum_type == CVK_I32 && test_draw(&state, 0, 1);
    if (conv->has_zero_point) check.zero_point = draw_integer(conv->in.place.type, &state);
    if (folds) compute_fold(&check);
    if (!folds) visit_entries(&check, NULL);
    check_all_kernels(cpus, &check);
}

int main(void) { return test_seeds(1500, test_seed); }
