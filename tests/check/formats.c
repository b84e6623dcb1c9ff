/* Types, layouts, im2col and col2im: the checker must pass a plain implementation of each, and catch its faults. */
#include "scenes.h"

static const scene scenes[] = {
    {"f64",
     {SMALL, .x.type = CVK_F64},
     {{OPERANDS_IN_F32, CHECK_REAL, "real: y["}, {SUMS_IN_F32, CHECK_REAL, "real: y["}}},
    {"tf32", {SMALL, .x.type = CVK_TF32}, {{OPERANDS_IN_BF16, CHECK_REAL, "real: y["}}},
    {"u8 by i8",
     {SMALL, .x.type = CVK_U8, .y.type = CVK_I32},
     {{PAIRS_SATURATED, CHECK_EXACT, "exact: y["}, {U8_READ_AS_I8, CHECK_EXACT, "exact: y["}}},
    /* Only -128 in all four places passes 32767, and only sums of one sign pass 2^24. */
    {"i8 by i8",
     {WINDOW, .n = 1, .c = 400, .k = 1, .input = {2, 2}, .x.type = CVK_I8, .y.type = CVK_I32},
     {{PAIRS_SATURATED, CHECK_EXACT, "exact: y["}, {SUMS_IN_F32, CHECK_EXACT, "exact: y["}}},
    {"i32", {SMALL, .x.type = CVK_I32}, {{SUMS_SATURATED, CHECK_EXACT, "exact: y["}}},
    {"scaled to i8",
     {SMALL, .x.type = CVK_I8, .features = CVK_SCALE},
     {{TRUNCATED, CHECK_EXACT, "exact: y["},
      {TIES_AWAY_FROM_ZERO, CHECK_EXACT, "exact: y["},
      {NOT_CLAMPED, CHECK_EXACT, "exact: y["},
      {MINUS_ONES_UNWRITTEN, CHECK_EXACT, " is 90, expected -1 "},
      {POISON_WRITTEN_PAST_END, CHECK_GUARDS, "guards: memory at +1 from y[1,13,5,6] was written"}}},
    {"long sums scaled to u8",
     {DEEP, .x.type = CVK_U8, .features = CVK_SCALE},
     {{TIES_AWAY_FROM_ZERO, CHECK_EXACT, "exact: y["}, {NOT_CLAMPED, CHECK_EXACT, "exact: y["}}},
    {"i8 without a scale", {SMALL, .x.type = CVK_I8}, {{SUMS_SATURATED, CHECK_EXACT, "exact: y["}}},
    {"scaled to i32",
     {SMALL, .x.type = CVK_I8, .y.type = CVK_I32, .features = CVK_SCALE},
     {{SCALED_IN_F64, CHECK_EXACT, "exact: y["}}},
    {"scaled to f16",
     {SMALL, .x.type = CVK_I8, .y.type = CVK_F16, .features = CVK_SCALE},
     {{TRUNCATED, CHECK_EXACT, "exact: y["}}},
    {"large, scaled to i8",
     {LARGE, .x.type = CVK_I8, .features = CVK_SCALE},
     {{ONE_WRONG, CHECK_PROJECTION, "projection: "}, {ONE_NOT_SCALED, CHECK_PROJECTION, "projection: "}}},
    {"large, to u8", {LARGE, .x.type = CVK_U8}, {{ONE_WRONG, CHECK_PROJECTION, "projection: "}}},
    {"large, in i32", {LARGE, .x.type = CVK_I32}, {{ONE_WRONG, CHECK_PROJECTION, "projection: "}}},
    {"blocks of 4",
     {WINDOW, .n = 2, .c = 5, .k = 14, .input = {6, 7}, .x.layout = CVK_NCHW_VECT_C4},
     {{SPARE_LANE_WRITTEN, CHECK_GUARDS, "guards: memory at +1 from y[0,13,0,1] was written"},
      {SPARE_LANE_READ, CHECK_GUARDS, "guards: y[0,0,0,0] is NaN"}}},
    {"i8 in blocks of 32",
     {WINDOW, .n = 2, .c = 37, .k = 33, .input = {4, 4}, .x.type = CVK_I8, .x.layout = CVK_NCHW_VECT_C32,
      .features = CVK_SCALE},
     {{SPARE_LANE_WRITTEN, CHECK_GUARDS, "guards: memory at +1 from y[0,32,0,1] was written"},
      {SPARE_LANE_READ, CHECK_EXACT, "exact: y["}}},
    {"groups outermost", {SMALL, .x.layout = CVK_GNHWC}, {{GROUPS_INTERLEAVED, CHECK_EXACT, "exact: y["}}},
    {"im2col",
     {SMALL, .operation = CVK_IM2COL, .x.layout = CVK_GNHWC},
     {{TAPS_AND_CHANNELS_SWAPPED, CHECK_EXACT, "exact: y["},
      {GROUPS_INTERLEAVED, CHECK_EXACT, "exact: y["},
      {OPERANDS_IN_BF16, CHECK_EXACT, "exact: y["},
      {ONE_WRONG, CHECK_EXACT, "exact: y[1,30,3,0] "},
      {ZEROS_NEGATIVE, CHECK_EXACT, "exact: y[0,0,0,0] is -0, expected 0"},
      {ZEROS_UNWRITTEN, CHECK_GUARDS, "guards: y[0,0,0,0] is NaN"}}},
    {"im2col in i8",
     {SMALL, .operation = CVK_IM2COL, .x.type = CVK_I8, .x.layout = CVK_NCHW},
     {{TAPS_AND_CHANNELS_SWAPPED, CHECK_EXACT, "exact: y["},
      {MINUS_ONES_UNWRITTEN, CHECK_EXACT, " is 90, expected -1 "},
      {POISON_WRITTEN_PAST_END, CHECK_GUARDS, "guards: memory at +1 from y[1,59,5,6] was written"}}},
    {"col2im",
     {SMALL, .operation = CVK_COL2IM, .x.type = CVK_F16},
     {{SUMS_OVERWRITTEN, CHECK_EXACT, "exact: x["},
      {TAPS_AND_CHANNELS_SWAPPED, CHECK_EXACT, "exact: x["},
      {SUMS_SATURATED, CHECK_REAL, "real: x["}}},
    {"col2im in f64", {SMALL, .operation = CVK_COL2IM, .x.type = CVK_F64}, {{SUMS_IN_F32, CHECK_REAL, "real: x["}}},
    {"col2im in i8",
     {SMALL, .operation = CVK_COL2IM, .x.type = CVK_I8, .x.layout = CVK_NCHW},
     {{SUMS_OVERWRITTEN, CHECK_EXACT, "exact: x["},
      {SUMS_SATURATED, CHECK_EXACT, "exact: x["},
      {NOT_CLAMPED, CHECK_EXACT, "exact: x["}}},
};

static void test_integer_peers(void) {
    cvk_problem problem = {SMALL, .x.type = CVK_U8, .y.type = CVK_I8, .features = CVK_SCALE};
    checker *check = create(&problem, 1);
    EXPECT(run(check, (plain_conv){.problem = problem, .fault = TRUNCATED}, true).status == CHECK_OK, "off by 1");
    EXPECT(run(check, (plain_conv){.problem = problem, .fault = U8_READ_AS_I8}, true).status == CHECK_WRONG,
           "a wrong call");
    check_destroy(check);
}

int main(void) {
    REQUIRE_OK(
        cvk_context_create(&(cvk_context_options){.size = sizeof(cvk_context_options), .device = "cpu"}, &context));
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) test_scene(&scenes[i]);
    for (uint64_t seed = 1; seed <= 150; seed++) {
        test_sound(check_draw_problem(&(check_draw_limits){CVK_FORWARD, .most_products = 40000}, seed), seed);
        test_sound(check_draw_problem(&(check_draw_limits){CVK_IM2COL, .most_products = 200000}, seed), seed);
        test_sound(check_draw_problem(&(check_draw_limits){CVK_COL2IM, .most_products = 200000}, seed), seed);
    }
    test_integer_peers();
    cvk_context_destroy(context);
    return test_result();
}
