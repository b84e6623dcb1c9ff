/* Pins the forward reference and the output size to examples small enough to redo on paper, then holds the walk, the
 * data and the projection to the reference. */
#include "check/reference.h"

#include <math.h>

#include "check/draw.h"
#include "check/epilogue.h"
#include "check/integers.h"
#include "check/projection.h"
#include "expect.h"
#include "show.h"

/* Values are listed with channels last. Weights are powers of ten, so each digit of an output shows what a tap read. */
typedef struct {
    const char *name;
    cvk_problem problem;
    double x[12], w[8];
    int64_t output[3];
    double y[8];
} example;

static const example examples[] = {
    {"1D, filter not flipped",
     {.rank = 1, .n = 1, .c = 1, .k = 1, .input = {5}, .filter = {3}},
     .x = {1, 2, 3, 4, 5},
     .w = {100, 10, 1},
     .output = {3},
     .y = {123, 234, 345}},
    /* Padded: 0 0 1 2 3 4 5 6 0. Windows start at 0, 2, 4 and 6. */
    {"1D, stride and uneven padding",
     {.rank = 1, .n = 1, .c = 1, .k = 1, .input = {6}, .filter = {3}, .stride = {2}, .pad_begin = {2}, .pad_end = {1}},
     .x = {1, 2, 3, 4, 5, 6},
     .w = {100, 10, 1},
     .output = {4},
     .y = {1, 123, 345, 560}},
    /* Padded: 0 1 2 3 4 5 6 7. Taps are 3 apart; a window at 6 would end past the input. */
    {"1D, stride and dilation",
     {.rank = 1, .n = 1, .c = 1, .k = 1, .input = {7}, .filter = {2}, .stride = {2}, .dilation = {3}, .pad_begin = {1}},
     .x = {1, 2, 3, 4, 5, 6, 7},
     .w = {10, 1},
     .output = {3},
     .y = {3, 25, 47}},
    /* Padded: 0 7 0. The taps straddle the only pixel. */
    {"1D, only padding",
     {.rank = 1,
      .n = 1,
      .c = 1,
      .k = 1,
      .input = {1},
      .filter = {2},
      .dilation = {2},
      .pad_begin = {1},
      .pad_end = {1}},
     .x = {7},
     .w = {10, 1},
     .output = {1},
     .y = {0}},
    /* Outputs 0 and 1 read channels 0 and 1; outputs 2 and 3 read channels 2 and 3. */
    {"two images, two groups",
     {.rank = 1, .n = 2, .c = 4, .k = 4, .groups = 2, .input = {1}, .filter = {1}},
     .x = {1, 2, 3, 4, 5, 6, 7, 8},
     .w = {10, 1, 1, 10, 100, 1, 1, 100},
     .output = {1},
     .y = {12, 21, 304, 403, 56, 65, 708, 807}},
    /* Padded: 0 0 0 0 / 1 2 3 0 / 4 5 6 0 / 7 8 9 0. Windows start at rows 0 and 2, and columns 0, 1 and 2. */
    {"2D, axes differ",
     {.rank = 2,
      .n = 1,
      .c = 1,
      .k = 1,
      .input = {3, 3},
      .filter = {2, 2},
      .stride = {2, 1},
      .pad_begin = {1, 0},
      .pad_end = {0, 1}},
     .x = {1, 2, 3, 4, 5, 6, 7, 8, 9},
     .w = {1000, 100, 10, 1},
     .output = {2, 3},
     .y = {12, 23, 30, 4578, 5689, 6090}},
    /* Pixels (1,2) (3,4) / (5,6) (7,8), and a filter two rows high. */
    {"2D, two channels",
     {.rank = 2, .n = 1, .c = 2, .k = 1, .input = {2, 2}, .filter = {2, 1}},
     .x = {1, 2, 3, 4, 5, 6, 7, 8},
     .w = {1000, 100, 10, 1},
     .output = {1, 2},
     .y = {1256, 3478}},
    /* Planes 1 2 / 3 4, then 9 9 / 9 9, which the dilation skips, then 5 6 / 7 8; a zero before each row. */
    {"3D",
     {.rank = 3,
      .n = 1,
      .c = 1,
      .k = 1,
      .input = {3, 2, 2},
      .filter = {2, 1, 2},
      .dilation = {2, 1, 1},
      .pad_begin = {0, 0, 1}},
     .x = {1, 2, 3, 4, 9, 9, 9, 9, 5, 6, 7, 8},
     .w = {1000, 100, 10, 1},
     .output = {1, 2, 2},
     .y = {105, 1256, 307, 3478}},
};

static void test_example(const example *known) {
    cvk_problem problem = known->problem;
    problem.size = sizeof problem;
    check_shape shape = check_shape_of(&problem);
    const check_view *y = &shape.views[CHECK_Y];
    int64_t output[3];
    REQUIRE_OK(cvk_output_shape(&problem, output));
    for (int64_t i = 0; i < problem.rank; i++)
        if (!EXPECT(y->size[AXIS_C - problem.rank + i] == known->output[i] && output[i] == known->output[i],
                    "%s, axis %d", known->name, (int)i))
            return;
    for (int64_t i = 0; i < y->count; i++) {
        check_point point = check_view_locate(y, i);
        check_operand x = {.values = known->x}, w = {.values = known->w};
        double got = check_reference(&shape, &x, &w, &point).value;
        EXPECT(got == known->y[i], "%s, output %d is %g", known->name, (int)i, got);
    }
}

/* Walked in uneven pieces, a buffer yields each element once, at the offset and with the index of its coordinates. */
static bool walk_is_complete(const check_view *view) {
    int64_t covered = 0, elements = 0, piece = 997;
    for (int64_t begin = 0; begin < view->length; begin += piece)
        for (check_walk run = check_walk_start(view, begin, check_min(begin + piece, view->length));
             check_walk_next(&run);) {
            int64_t index = 0;
            for (int32_t axis = 0; axis < AXES; axis++) index = index * view->size[axis] + run.point.at[axis];
            if (run.gap != covered || run.offset < run.gap) return false;
            if (run.count && (run.offset != check_view_offset(view, &run.point) || run.index != index)) return false;
            covered = run.offset + run.count;
            elements += run.count;
        }
    return covered == view->length && elements == view->count;
}

static bool projection_matches_reference(const check_shape *shape, uint64_t seed) {
    check_data data = check_integer_data(shape, seed, true);
    check_operand a = {.source = data.of[CHECK_A]}, b = {.source = data.of[CHECK_B]};
    check_projection projection;
    check_result result;
    if (!check_make_projection(shape, &data, seed, &projection, &result)) return false;
    const check_view *out = check_view_of(shape, CHECK_OUT);
    uint64_t sum = 0;
    for (check_walk run = check_walk_start(out, 0, out->length); check_walk_next(&run);) {
        double values[CHECK_LONGEST_RUN];
        check_generate(&data.of[CHECK_OUT], run.index, check_run_step(out), run.count, values);
        check_point point = run.point;
        for (int64_t i = 0; i < run.count; i++, point.at[check_run_axis(out)]++) {
            double y = values[i] + check_reference(shape, &a, &b, &point).value;
            if (check_has_epilogue(shape)) y = check_apply_epilogue(shape, &data, y, &point).value;
            y = ldexp(check_round(out->type, y) - data.of[CHECK_RESIDUAL].zero_point, -data.output_shift);
            values[i] = check_has_curve(shape) ? rint(y) : y;
        }
        sum += check_project_run(&projection, &run, values);
    }
    return sum == projection.expected;
}

static void test_problem(const cvk_problem *problem, uint64_t seed) {
    check_shape shape = check_shape_of(problem);
    bool passes =
        EXPECT(!check_can_project(&shape) || projection_matches_reference(&shape, seed), "on the problem below");
    for (check_tensor tensor = 0; tensor < CHECK_TENSORS; tensor++) {
        check_view_guard(&shape.views[tensor], (int64_t)(1 + seed % 2));
        passes &= EXPECT(walk_is_complete(&shape.views[tensor]), "on the problem below");
    }
    if (!passes) print_problem(stderr, seed, problem);
}

/* Rows, pixels or groups that the projection must cut into several patches, and taps further apart than a patch. */
static void test_patches(int32_t operation) {
    cvk_problem problems[] = {
        {.n = 2, .c = 2, .k = 3, .input = {9000}, .filter = {3}, .dilation = {3001}, .pad_begin = {5}},
        {.n = 1, .c = 600, .k = 1200, .groups = 600, .input = {23}, .filter = {5}, .stride = {2}, .pad_begin = {3}},
        {.n = 2, .c = 4200, .k = 2100, .groups = 2100, .input = {4}, .filter = {2}}};
    for (size_t i = 0; i < sizeof problems / sizeof *problems; i++) {
        problems[i].operation = operation;
        problems[i].rank = 1;
        test_problem(&problems[i], 1);
    }
}

/* More images and channels than the projection folds at once, and sums that must be thinned to fit bf16. */
static void test_thinned_projection(cvk_problem problem) {
    problem.rank = 1;
    problem.groups = 2;
    problem.x.type = CVK_BF16;
    test_problem(&problem, 1);

    check_shape shape = check_shape_of(&problem);
    const check_view *out = check_view_of(&shape, CHECK_OUT);
    check_data data = check_integer_data(&shape, 1, true);
    check_operand a = {.source = data.of[CHECK_A]}, b = {.source = data.of[CHECK_B]};
    double squares = 0;
    for (int64_t i = 0; i < out->count; i++) {
        check_point point = check_view_locate(out, i);
        squares += pow(check_reference(&shape, &a, &b, &point).value, 2);
    }
    /* The mean square of a sum of random signs counts its terms: (256 / 9)^2 = 809 should be left. */
    double terms = squares / (double)out->count;
    EXPECT(terms > 600 && terms < 1050, "%g products an output", terms);
}

static void test_real_data(int32_t type) {
    check_shape shape = {.views[CHECK_X].type = type};
    check_source source = check_random_source(&shape, CHECK_X, 1);
    enum { COUNT = 20000 };
    static double values[COUNT], wrapped[COUNT];
    check_generate(&source, 0, 1, COUNT, values);
    check_generate(&source, 1LL << 32, 1, COUNT, wrapped);
    double sum = 0, squares = 0, repeats = 0;
    bool fits = true;
    for (int32_t i = 0; i < COUNT; i++) {
        double value = values[i];
        fits &= fabs(value) >= 0.5 && fabs(value) < 1 && check_round(type, value) == value;
        sum += value;
        squares += value * value;
        repeats += value == wrapped[i];
    }
    EXPECT(fits && fabs(sum / COUNT) < 0.02 && fabs(squares / COUNT - CHECK_MEAN_SQUARE) < 0.01, "type %d", type);
    EXPECT(repeats / COUNT < 0.01, "the data repeats after 2^32 elements");
}

int main(void) {
    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++) test_example(&examples[i]);
    for (uint64_t seed = 1; seed <= 400; seed++) {
        cvk_problem problem =
            check_draw_problem(&(check_draw_limits){(int32_t)(seed % 3), .most_products = 1000000}, seed);
        test_problem(&problem, seed);
    }
    for (uint64_t seed = 1; seed <= 400; seed++) {
        cvk_problem problem = check_draw_problem(&(check_draw_limits){CVK_FORWARD, .most_products = 300000}, seed);
        check_draw_epilogue(seed, &problem);
        test_problem(&problem, seed);
    }
    for (int32_t operation = CVK_FORWARD; operation <= CVK_BACKWARD_FILTER; operation++) test_patches(operation);
    test_thinned_projection((cvk_problem){.n = 130, .c = 20002, .k = 2, .input = {3}, .filter = {3}});
    test_thinned_projection((cvk_problem){.n = 1, .c = 20002, .k = 260, .input = {3}, .filter = {3}});
    test_thinned_projection(
        (cvk_problem){.operation = CVK_BACKWARD_DATA, .n = 70, .c = 2, .k = 20002, .input = {3}, .filter = {1}});
    test_thinned_projection(
        (cvk_problem){.operation = CVK_BACKWARD_FILTER, .n = 70, .c = 12, .k = 16, .input = {300}, .filter = {5}});
    for (int32_t type = CVK_F32; type <= CVK_BF16; type++) test_real_data(type);
    return test_result();
}
