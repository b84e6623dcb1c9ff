/* Pins the backward references to examples small enough to redo on paper, to a scatter of the forward definition, and
 * to the forward reference through the adjoint identity. */
#include <math.h>

#include "check/draw.h"
#include "check/integers.h"
#include "check/reference.h"
#include "expect.h"
#include "show.h"

/* Values are listed with channels last. One operand holds powers of ten, so each digit shows one term. */
typedef struct {
    const char *name;
    cvk_problem problem;
    double a[12], b[8];
    int64_t count;
    double out[12];
} example;

#define DATA_1D .operation = CVK_BACKWARD_DATA, .rank = 1
#define FILTER_1D .operation = CVK_BACKWARD_FILTER, .rank = 1
#define ONE_CHANNEL .n = 1, .c = 1, .k = 1
#define UNEVEN_2D .rank = 2, .input = {3, 3}, .filter = {2, 2}, .stride = {2, 1}, .pad_begin = {1, 0}

static const example examples[] = {
    /* Each dy adds a copy of the filter, one place further on. */
    {"dx",
     {DATA_1D, ONE_CHANNEL, .input = {5}, .filter = {3}},
     .a = {1, 2, 3},
     .b = {100, 10, 1},
     .count = 5,
     .out = {100, 210, 321, 32, 3}},
    /* Windows cover 0 and 1, and 3 and 4. */
    {"dx, with inputs that no window reaches",
     {DATA_1D, ONE_CHANNEL, .input = {7}, .filter = {2}, .stride = {3}},
     .a = {1, 2},
     .b = {10, 1},
     .count = 7,
     .out = {10, 1, 0, 20, 2, 0, 0}},
    /* The taps read -1 and 2, 1 and 4, and 3 and 6. */
    {"dx, with stride and dilation",
     {DATA_1D, ONE_CHANNEL, .input = {7}, .filter = {2}, .stride = {2}, .dilation = {3}, .pad_begin = {1}},
     .a = {1, 2, 3},
     .b = {10, 1},
     .count = 7,
     .out = {0, 20, 1, 30, 2, 0, 3}},
    /* Length 3, stride 2, padding 1 and output padding 1 give (3 - 1) 2 - 2 + 3 + 1 = 6. Copies start at -1, 1 and 3.
     */
    {"a transposed convolution with output padding",
     {DATA_1D, ONE_CHANNEL, .input = {6}, .filter = {3}, .stride = {2}, .pad_begin = {1}, .pad_end = {1}},
     .a = {1, 2, 3},
     .b = {100, 10, 1},
     .count = 6,
     .out = {10, 201, 20, 302, 30, 3}},
    {"dx, two groups",
     {DATA_1D, .n = 1, .c = 4, .k = 4, .groups = 2, .input = {1}, .filter = {1}},
     .a = {1, 2, 3, 4},
     .b = {10, 1, 1, 10, 100, 1, 1, 100},
     .count = 4,
     .out = {12, 21, 304, 403}},
    /* Windows start at rows -1 and 1, and columns 0 and 1. */
    {"dx, axes differ",
     {.operation = CVK_BACKWARD_DATA, ONE_CHANNEL, UNEVEN_2D},
     .a = {1, 2, 3, 4},
     .b = {1000, 100, 10, 1},
     .count = 9,
     .out = {10, 21, 2, 3000, 4300, 400, 30, 43, 4}},
    /* Padded: 0 0 1 2 3 4 5 6 0. Windows start at 0, 2, 4 and 6. */
    {"dw, with stride and uneven padding",
     {FILTER_1D, ONE_CHANNEL, .input = {6}, .filter = {3}, .stride = {2}, .pad_begin = {2}, .pad_end = {1}},
     .a = {1, 2, 3, 4, 5, 6},
     .b = {1000, 100, 10, 1},
     .count = 3,
     .out = {135, 246, 1350}},
    /* Padded: 0 0 7 8 0 0. The outer taps see only padding. */
    {"dw, with taps in the padding",
     {FILTER_1D, ONE_CHANNEL, .input = {2}, .filter = {3}, .dilation = {2}, .pad_begin = {2}, .pad_end = {2}},
     .a = {7, 8},
     .b = {10, 1},
     .count = 3,
     .out = {0, 78, 0}},
    {"dw, two images and two groups",
     {FILTER_1D, .n = 2, .c = 4, .k = 4, .groups = 2, .input = {1}, .filter = {1}},
     .a = {1, 2, 3, 4, 5, 6, 7, 8},
     .b = {10, 1, 100, 1, 1, 10, 1, 100},
     .count = 8,
     .out = {15, 26, 51, 62, 307, 408, 703, 804}},
    /* 1 2 3 / 4 5 6 / 7 8 9. Windows start at rows -1 and 1, and columns 0 and 1. */
    {"dw, axes differ",
     {.operation = CVK_BACKWARD_FILTER, ONE_CHANNEL, UNEVEN_2D},
     .a = {1, 2, 3, 4, 5, 6, 7, 8, 9},
     .b = {1000, 100, 10, 1},
     .count = 4,
     .out = {45, 56, 1278, 2389}},
};

/* The shapes here are dense with channels last, so an offset is a logical index. */
static check_sum reference_at(const check_shape *shape, check_operand a, check_operand b, int64_t index) {
    check_point point = check_view_locate(check_view_of(shape, CHECK_OUT), index);
    return check_reference(shape, &a, &b, &point);
}

static void test_example(const example *known) {
    check_shape shape = check_shape_of(&known->problem);
    if (!EXPECT(check_view_of(&shape, CHECK_OUT)->count == known->count, "%s", known->name)) return;
    for (int64_t i = 0; i < known->count; i++) {
        check_sum got =
            reference_at(&shape, (check_operand){.values = known->a}, (check_operand){.values = known->b}, i);
        EXPECT(got.value == known->out[i], "%s, output %d is %g", known->name, (int)i, got.value);
    }
}

/* Two images of two pixels and two channels. The first pixel of each sees only padding, and counts all the same. */
static void test_bias_example(void) {
    cvk_problem problem = {FILTER_1D,    .n = 2,        .c = 3,           .k = 2,
                           .input = {1}, .filter = {1}, .pad_begin = {1}, .features = CVK_BIAS_GRADIENT};
    const double dy[] = {1000, 5000, 200, 600, 30, 70, 4, 8};
    check_shape shape = check_shape_of(&problem), bias = check_bias_shape(&shape);
    check_data data = check_integer_data(&shape, 1, false);
    check_operand ones = {.source = check_bias_data(&bias, &data).of[CHECK_A]}, b = {.values = dy};
    EXPECT(check_view_of(&bias, CHECK_OUT)->count == 2 && check_bias_gradient_bytes(&problem) == 8, "the size");
    EXPECT(reference_at(&bias, ones, b, 0).value == 1234 && reference_at(&bias, ones, b, 1).value == 5678, "the sums");
}

typedef struct {
    check_view view;
    double *values;
    check_sum *scattered; /* the result of the pass that writes this tensor */
} tensor;

static void add_term(tensor *all, const int64_t *index) {
    for (check_tensor out = 0; out < CHECK_TENSORS; out++) {
        check_tensor first = (out + 1) % CHECK_TENSORS, second = (out + 2) % CHECK_TENSORS;
        check_sum *sum = &all[out].scattered[index[out]];
        sum->value += all[first].values[index[first]] * all[second].values[index[second]];
        sum->products++;
    }
}

/* The formula of convkit.h, for one element of y: each of its terms also belongs to an element of dx and one of dw. */
static void scatter(const cvk_problem *p, tensor *all, int64_t y_index) {
    check_point y = check_view_locate(&all[CHECK_Y].view, y_index);
    int64_t k = y.at[AXIS_C], channels = p->c / p->groups, filter = all[CHECK_W].view.count / p->k;
    for (int64_t tap = k * filter; tap < (k + 1) * filter; tap += channels) {
        check_point w = check_view_locate(&all[CHECK_W].view, tap), x = y;
        bool is_inside = true;
        for (int64_t i = 0, axis = AXIS_C - p->rank; i < p->rank; i++, axis++) {
            x.at[axis] = y.at[axis] * p->stride[i] + w.at[axis] * p->dilation[i] - p->pad_begin[i];
            is_inside &= x.at[axis] >= 0 && x.at[axis] < p->input[i];
        }
        x.at[AXIS_C] = k / (p->k / p->groups) * channels;
        int64_t pixel = check_view_offset(&all[CHECK_X].view, &x);
        for (int64_t c = 0; is_inside && c < channels; c++) add_term(all, (int64_t[]){pixel + c, tap + c, y_index});
    }
}

/* Also gives the dot product of the reference's result with the tensor that it stands for. */
static bool matches_scatter(const check_shape *shape, const tensor *all, double *dot) {
    const tensor *out = &all[shape->tensors[CHECK_OUT]];
    check_operand a = {.values = all[shape->tensors[CHECK_A]].values},
                  b = {.values = all[shape->tensors[CHECK_B]].values};
    bool matches = true;
    for (int64_t i = 0; i < out->view.count; i++) {
        check_sum sum = reference_at(shape, a, b, i);
        matches &= sum.value == out->scattered[i].value && sum.products == out->scattered[i].products &&
                   sum.products <= shape->products;
        *dot += sum.value * out->values[i];
    }
    return matches;
}

static void test_random_problem(uint64_t seed) {
    cvk_problem problem = check_draw_problem(&(check_draw_limits){CVK_FORWARD, .most_products = 300000}, seed);
    problem.x = problem.w = problem.y = (cvk_tensor){0};
    problem.features = 0;
    tensor all[CHECK_TENSORS];
    for (check_tensor i = 0; i < CHECK_TENSORS; i++) {
        check_view view = check_shape_of(&problem).views[i];
        all[i] = (tensor){view, calloc(view.count, sizeof(double)), calloc(view.count, sizeof(check_sum))};
        if (!all[i].values || !all[i].scattered) abort();
        check_generate(&(check_source){.key = check_key(seed, (int32_t)i), .first = -8, .choices = 17}, 0, 1,
                       view.count, all[i].values);
    }
    for (int64_t i = 0; i < all[CHECK_Y].view.count; i++) scatter(&problem, all, i);

    double dots[3] = {0};
    bool passes = true;
    for (problem.operation = CVK_FORWARD; problem.operation <= CVK_BACKWARD_FILTER; problem.operation++) {
        check_shape shape = check_shape_of(&problem);
        passes &= EXPECT(matches_scatter(&shape, all, &dots[problem.operation]), "pass %d", problem.operation);
    }
    passes &= EXPECT(dots[0] == dots[1] && dots[1] == dots[2], "<y, dy> = %g, <x, dx> = %g, <w, dw> = %g", dots[0],
                     dots[1], dots[2]);
    problem.operation = CVK_FORWARD;
    if (!passes) print_problem(stderr, seed, &problem);
    for (check_tensor i = 0; i < CHECK_TENSORS; i++) {
        free(all[i].values);
        free(all[i].scattered);
    }
}

/* A stride leaves an element of dx only some of the taps. Counting the rest would loosen a peer's bound. */
static void test_most_products(int64_t stride, int64_t dilation, int64_t expected) {
    cvk_problem problem = {DATA_1D,       ONE_CHANNEL,        .input = {100},
                           .filter = {8}, .stride = {stride}, .dilation = {dilation}};
    int64_t products = check_shape_of(&problem).products;
    EXPECT(products == expected, "stride %d, dilation %d: %d", (int)stride, (int)dilation, (int)products);
}

/* Too long to run, so the data's own figures must show that it is safe. */
static void test_data_for_long_sums(int64_t pixels) {
    cvk_problem problem = {FILTER_1D,     ONE_CHANNEL,       .input = {pixels},
                           .filter = {1}, .x.type = CVK_F16, .features = CVK_BIAS_GRADIENT | CVK_ACCUMULATE};
    check_shape shape = check_shape_of(&problem), bias = check_bias_shape(&shape);
    check_data reals = check_real_data(&shape, 1), bias_reals = check_bias_data(&bias, &reals);
    double typical = fmax(check_typical_sum(&reals, pixels), check_typical_sum(&bias_reals, pixels));
    EXPECT(9 * typical < 65504, "%g pixels: real sums of %g", (double)pixels, typical);

    enum { COUNT = 1 << 20 };
    static double dy[COUNT];
    check_data integers = check_integer_data(&shape, 1, false);
    check_generate(&integers.of[CHECK_B], 0, 1, COUNT, dy);
    double mean = 0;
    for (int32_t i = 0; i < COUNT; i++) mean += fabs(dy[i]) / COUNT;
    double magnitudes = mean * (double)integers.of[CHECK_A].choices * (double)pixels;
    EXPECT(magnitudes > 0 && magnitudes < 0x1p24 * 1.02, "%g pixels: integers add up to %g", (double)pixels,
           magnitudes);
}

int main(void) {
    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++) test_example(&examples[i]);
    test_bias_example();
    test_most_products(8, 1, 1);
    test_most_products(3, 2, 3);
    test_most_products(4, 2, 4);
    for (uint64_t seed = 1; seed <= 300; seed++) test_random_problem(seed);
    for (int64_t pixels = 1; pixels <= 1LL << 30; pixels *= 4) test_data_for_long_sums(pixels);
    return test_result();
}
