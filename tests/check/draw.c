#include "draw.h"

#include <inttypes.h>

#include "check/shape.h"
#include "expect.h"

static bool one_in(uint64_t *state, int64_t count) { return test_draw(state, 1, count) == 1; }

/* Small, or at or beside a power of two up to 2^largest_power, or a multiple of 8. */
static int64_t draw_size(uint64_t *state, int64_t largest_power) {
    if (one_in(state, 3)) return test_draw(state, 1, 9);
    if (one_in(state, 3)) return 8 * test_draw(state, 1, 1 << (largest_power - 3));
    int64_t power = 1 << test_draw(state, 2, largest_power);
    return one_in(state, 2) ? power : power + test_draw(state, -1, 1);
}

static void draw_channels(uint64_t *state, cvk_problem *problem) {
    bool is_depthwise = one_in(state, 6);
    problem->groups = is_depthwise ? draw_size(state, 6) : one_in(state, 4) ? test_draw(state, 2, 5) : 1;
    problem->c = problem->groups * (is_depthwise ? 1 : draw_size(state, one_in(state, 8) ? 11 : 7));
    problem->k = problem->groups * (is_depthwise ? test_draw(state, 1, 2) : draw_size(state, 8));
}

static void draw_axis(uint64_t *state, cvk_problem *problem, int64_t i, bool is_pointwise) {
    problem->filter[i] = is_pointwise ? 1 : test_draw(state, 1, one_in(state, 5) ? 7 : 3);
    problem->stride[i] = one_in(state, 3) ? test_draw(state, 2, one_in(state, 4) ? 12 : 4) : 1;
    problem->dilation[i] = one_in(state, 4) ? test_draw(state, 2, 4) : 1;
    int64_t reach = (problem->filter[i] - 1) * problem->dilation[i] + 1;
    bool is_even = is_pointwise || one_in(state, 2);
    problem->pad_begin[i] = is_even ? reach / 2 : test_draw(state, 0, reach);
    problem->pad_end[i] = is_even ? reach / 2 : test_draw(state, 0, reach);
    int64_t least = reach - problem->pad_begin[i] - problem->pad_end[i];
    problem->input[i] = check_max(least, draw_size(state, problem->rank == 1 ? 8 : 7 - problem->rank));
}

/* The axes in any order, most often with channels fastest, and with gaps after some of them. */
static void draw_strides(uint64_t *state, const check_view *dense, int64_t rank, int64_t *strides) {
    int64_t order[5], sizes[5] = {dense->size[AXIS_N], dense->size[AXIS_C]}, axes = rank + 2;
    for (int64_t i = 0; i < rank; i++) sizes[2 + i] = dense->size[AXIS_C - rank + i];
    for (int64_t i = 0; i < axes; i++) order[i] = i == 0 ? 1 : i == axes - 1 ? 0 : axes - i;
    for (int64_t i = one_in(state, 2) ? axes - 1 : 0; i > 0; i--) {
        int64_t other = test_draw(state, 0, i), axis = order[other];
        order[other] = order[i];
        order[i] = axis;
    }
    int64_t stride = one_in(state, 6) ? 2 : 1;
    for (int64_t i = 0; i < axes; i++) {
        strides[order[i]] = stride;
        stride *= sizes[order[i]];
        if (one_in(state, 2)) stride += one_in(state, 2) ? 8 : test_draw(state, 1, 3);
    }
}

static void draw_tensors(uint64_t *state, cvk_problem *problem) {
    check_shape dense = check_shape_of(problem);
    bool mixes_types = one_in(state, 4), mixes_layouts = one_in(state, 3);
    cvk_tensor *tensors[] = {&problem->x, &problem->w, &problem->y};
    for (check_tensor i = 0; i < CHECK_TENSORS; i++) {
        if (i == CHECK_X || mixes_types) tensors[i]->type = (int32_t)test_draw(state, CVK_F32, CVK_BF16);
        if (mixes_layouts) tensors[i]->layout = (int32_t)test_draw(state, CVK_NHWC, CVK_STRIDED);
        if (tensors[i]->layout == CVK_STRIDED) draw_strides(state, &dense.views[i], problem->rank, tensors[i]->strides);
    }
    if (mixes_types && (problem->features & CVK_BIAS_GRADIENT))
        problem->bias_type = (int32_t)test_draw(state, CVK_F32, CVK_BF16);
    if (!mixes_layouts) problem->x.layout = one_in(state, 3) ? CVK_NCHW : CVK_NHWC;
}

cvk_problem draw_problem(uint64_t seed, int64_t most_products) {
    uint64_t state = seed * 0x9E3779B97F4A7C15U;
    int32_t operation = (int32_t)test_draw(&state, CVK_FORWARD, CVK_BACKWARD_FILTER);
    for (;;) {
        cvk_problem problem = {.size = sizeof problem, .operation = operation, .rank = test_draw(&state, 1, 3)};
        problem.n = one_in(&state, 8) ? draw_size(&state, 7) : test_draw(&state, 1, 3);
        draw_channels(&state, &problem);
        bool is_pointwise = one_in(&state, 6);
        for (int64_t i = 0; i < problem.rank; i++) draw_axis(&state, &problem, i, is_pointwise);
        check_shape shape = check_shape_of(&problem);
        int64_t outputs = shape.views[CHECK_Y].count, values = outputs + shape.views[CHECK_X].count;
        if (outputs * shape.taps * shape.group_c > most_products || values > most_products / 32) continue;
        if (operation == CVK_BACKWARD_FILTER)
            problem.features = (one_in(&state, 2) ? CVK_BIAS_GRADIENT : 0) | (one_in(&state, 3) ? CVK_ACCUMULATE : 0);
        draw_tensors(&state, &problem);
        return problem;
    }
}

static void print_list(FILE *file, const char *name, const int64_t *values, int64_t count) {
    fprintf(file, ",%s", name);
    for (int64_t i = 0; i < count; i++) fprintf(file, "%c%" PRId64, i ? 'x' : '=', values[i]);
}

void print_problem(FILE *file, uint64_t seed, const cvk_problem *problem) {
    static const char *const types[] = {"as x", "f32", "f16", "bf16"}, *const layouts[] = {"as x", "nhwc", "nchw", ""};
    static const char *const passes[] = {"forward", "backward-data", "backward-filter"};
    fprintf(file, "seed %" PRIu64 ", %s: n=%" PRId64 ",c=%" PRId64 ",k=%" PRId64 ",groups=%" PRId64, seed,
            passes[problem->operation], problem->n, problem->c, problem->k, problem->groups);
    print_list(file, "input", problem->input, problem->rank);
    print_list(file, "filter", problem->filter, problem->rank);
    print_list(file, "stride", problem->stride, problem->rank);
    print_list(file, "pad", problem->pad_begin, problem->rank);
    print_list(file, "pad_end", problem->pad_end, problem->rank);
    print_list(file, "dilation", problem->dilation, problem->rank);
    const cvk_tensor *tensors[] = {&problem->x, &problem->w, &problem->y};
    for (check_tensor i = 0; i < CHECK_TENSORS; i++) {
        fprintf(file, "; %c: %s", "xwy"[i], types[tensors[i]->type]);
        if (tensors[i]->layout == CVK_STRIDED)
            print_list(file, " strides", tensors[i]->strides, problem->rank + 2);
        else
            fprintf(file, ", %s", layouts[tensors[i]->layout]);
    }
    if (problem->features & CVK_BIAS_GRADIENT)
        fprintf(file, "; bias gradient: %s", problem->bias_type ? types[problem->bias_type] : "as w");
    fputs(problem->features & CVK_ACCUMULATE ? "; accumulates\n" : "\n", file);
}
