/* Pins the layouts, and the matrices of im2col and col2im, to examples small enough to redo on paper. */
#include "check/columns.h"

#include "expect.h"

/* Two images of three pixels, in two groups of two channels, under a filter of two taps. Element x[n, c, p] is called
 * by the digits n + 1, c and p. There is a pixel of padding before each image, and the stride is 2, so the two windows
 * cover (padding, 0) and (1, 2). */
static const cvk_problem rows = {
    .rank = 1, .n = 2, .c = 4, .groups = 2, .input = {3}, .filter = {2}, .stride = {2}, .pad_begin = {1}};

enum { ENTRIES = 32, ELEMENTS = 24 };

static const struct {
    int32_t layout;
    int32_t entries[ENTRIES];
} matrices[] = {
    /* clang-format off */
    {CVK_NHWC,  {  0,   0, 100, 110,    0,   0, 120, 130,  101, 111, 102, 112,  121, 131, 122, 132,
                   0,   0, 200, 210,    0,   0, 220, 230,  201, 211, 202, 212,  221, 231, 222, 232}},
    {CVK_GNHWC, {  0,   0, 100, 110,  101, 111, 102, 112,    0,   0, 200, 210,  201, 211, 202, 212,
                   0,   0, 120, 130,  121, 131, 122, 132,    0,   0, 220, 230,  221, 231, 222, 232}},
    {CVK_NCHW,  {  0, 101, 100, 102,    0, 111, 110, 112,    0, 121, 120, 122,    0, 131, 130, 132,
                   0, 201, 200, 202,    0, 211, 210, 212,    0, 221, 220, 222,    0, 231, 230, 232}},
    /* clang-format on */
};

static const check_source source = {.key = 1, .first = 1, .choices = 1 << 20};

static double value_of(const check_view *view, check_point point) {
    double value;
    check_generate(&source, check_view_index(view, &point), 1, 1, &value);
    return value;
}

static check_point element_called(int32_t name) {
    return (check_point){{[AXIS_N] = name / 100 - 1, [AXIS_C] = name / 10 % 10, [AXIS_W] = name % 10}};
}

static check_shape apply(int32_t operation, int32_t layout, double *result) {
    cvk_problem problem = rows;
    problem.operation = operation;
    problem.y.layout = layout;
    check_shape shape = check_shape_of(&problem);
    const check_view *out = check_view_of(&shape, CHECK_OUT);
    if (!EXPECT(out->length == (operation == CVK_IM2COL ? ENTRIES : ELEMENTS), "the size")) exit(EXIT_FAILURE);
    for (check_walk run = check_walk_start(out, 0, out->length); check_walk_next(&run);)
        (operation == CVK_IM2COL ? check_im2col : check_col2im)(&shape, &source, &run, result + run.offset);
    return shape;
}

/* The windows do not overlap, so col2im gives each element the one entry that bears its name. */
static void test_matrix(int32_t layout, const int32_t *entries) {
    double unfolded[ENTRIES] = {0}, folded[ELEMENTS] = {0};
    apply(CVK_IM2COL, layout, unfolded);
    check_shape shape = apply(CVK_COL2IM, layout, folded);
    const check_view *x = &shape.views[CHECK_X], *y = &shape.views[CHECK_Y];
    for (int32_t i = 0; i < ENTRIES; i++) {
        check_point element = element_called(entries[i]);
        EXPECT(unfolded[i] == (entries[i] ? value_of(x, element) : 0), "layout %d, entry %d", layout, i);
        if (entries[i])
            EXPECT(folded[check_view_offset(x, &element)] == value_of(y, check_view_locate(y, i)),
                   "layout %d, element %d", layout, entries[i]);
    }
}

/* x has two images of three pixels and six channels, and w ten filters of two taps and three channels. */
static void test_layouts(void) {
    static const struct {
        int32_t layout;
        int64_t x_offset, x_length, w_offset, w_length; /* the offsets of x[1, 4, 1] and w[7, 2, 0] */
    } known[] = {{CVK_NHWC, 18 + 6 + 4, 36, 42 + 2, 60},
                 {CVK_NCHW, 18 + 12 + 1, 36, 42 + 4, 60},
                 {CVK_GNHWC, 18 + 9 + 3 + 1, 36, 42 + 2, 60},
                 {CVK_NCHW_VECT_C4, 24 + 12 + 4, 48, 56 + 2, 80},
                 {CVK_NCHW_VECT_C32, 96 + 32 + 4, 192, 448 + 2, 640}};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        cvk_problem problem = {.rank = 1, .n = 2, .c = 6, .k = 10, .groups = 2, .input = {3}, .filter = {2}};
        problem.x = (cvk_tensor){.type = CVK_U8, .layout = known[i].layout};
        check_shape shape = check_shape_of(&problem);
        check_point x = element_called(241), w = element_called(820);
        EXPECT(check_view_offset(&shape.views[CHECK_X], &x) == known[i].x_offset &&
                   check_view_offset(&shape.views[CHECK_W], &w) == known[i].w_offset &&
                   (int64_t)check_tensor_bytes(&problem, CHECK_X) == known[i].x_length &&
                   (int64_t)check_tensor_bytes(&problem, CHECK_W) == known[i].w_length,
               "layout %d", known[i].layout);
    }
}

int main(void) {
    for (size_t i = 0; i < sizeof matrices / sizeof *matrices; i++)
        test_matrix(matrices[i].layout, matrices[i].entries);
    test_layouts();
    return test_result();
}
