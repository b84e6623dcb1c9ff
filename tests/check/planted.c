/* Proves that each check can fail: it must catch the faults planted in a plain convolution, and pass it without them.
 */
#include "expect.h"
#include "naive.h"

typedef struct {
    naive_fault fault;
    uint32_t check;   /* must be among those that catch it; 0 ends a list */
    const char *text; /* in the note */
    bool packs_filter;
} plant;

typedef struct {
    const char *name;
    naive_shape shape;
    int32_t types[4], output_type; /* a type of 0 ends the list; an output type of 0 is the same as the input's */
    plant plants[16];
} scene;

/* The axes give input, filter, stride, pad and pad_end. */
static const scene scenes[] = {
    {"geometry",
     {.n = 2, .c = 6, .k = 8, .groups = 2, .h = {11, 3, 1, 2, 0}, .w = {12, 3, 2, 1, 2}},
     {CVK_F32, CVK_F16, CVK_BF16},
     .plants = {{LAST_CHANNEL_LOST, CHECK_EXACT, .text = "exact: y[0,"},
                {TAP_LOST, CHECK_EXACT, .text = "exact: y[0,"},
                {FILTER_FLIPPED, CHECK_EXACT, .text = "exact: y[0,"},
                {PADS_SWAPPED, CHECK_EXACT, .text = "exact: y[0,"},
                {STRIDES_SWAPPED, CHECK_EXACT, .text = "exact: y[0,"},
                {WRONG_GROUP, CHECK_EXACT, .text = "exact: y[0,"},
                {PADDING_FROM_NEXT_ROW, CHECK_EXACT, .text = ",6] "},
                {ONE_OFF_BY_ONE, CHECK_EXACT, .text = "exact: y[0,1,7,2] "}}},
    {"200,007 products",
     {.n = 1, .c = 22223, .k = 2, .groups = 1, .h = {3, 3, 1, 0, 0}, .w = {3, 3, 1, 0, 0}},
     {CVK_F32, CVK_F16, CVK_BF16},
     .plants = {{LAST_CHANNEL_LOST, CHECK_EXACT, .text = "exact: "},
                {TAP_LOST, CHECK_EXACT, .text = "exact: "},
                {PRODUCT_LOST, CHECK_EXACT, .text = "exact: "}}},
    {"f32 precision",
     {.n = 1, .c = 512, .k = 32, .groups = 1, .h = {6, 3, 1, 1, 1}, .w = {6, 3, 1, 1, 1}},
     {CVK_F32},
     .plants = {{TF32_OPERANDS, CHECK_REAL, .text = "real: y[0,"}}},
    {"16-bit precision",
     {.n = 1, .c = 512, .k = 32, .groups = 1, .h = {6, 3, 1, 1, 1}, .w = {6, 3, 1, 1, 1}},
     {CVK_F16, CVK_BF16},
     .plants = {{NARROW_ACCUMULATOR, CHECK_REAL, .text = ""}, {OUTPUT_TRUNCATED, CHECK_REAL, .text = ""}}},
    {"16-bit precision at 200,007 products",
     {.n = 4, .c = 22223, .k = 4, .groups = 1, .h = {3, 3, 1, 0, 0}, .w = {3, 3, 1, 0, 0}},
     {CVK_F16, CVK_BF16},
     CVK_F32,
     .plants = {{NARROW_ACCUMULATOR, CHECK_REAL, .text = ""}, {TAP_LOST, CHECK_REAL, .text = ""}}},
    {"many images",
     {.n = 65600, .c = 2, .k = 16, .groups = 1, .h = {1, 1, 1, 0, 0}, .w = {2, 2, 1, 0, 0}},
     {CVK_F32, CVK_F16},
     .plants = {{ONE_OFF_BY_ONE, CHECK_PROJECTION, .text = "projection: the weighted sum"},
                {ONE_OFF_BY_HALF, CHECK_PROJECTION, .text = "projection: y[21866,1,0,0] "},
                {TILES_SWAPPED, CHECK_PROJECTION, .text = "projection: the weighted sum"},
                {IMAGE_INDEX_OF_16_BITS, CHECK_PROJECTION, .text = "projection: the weighted sum"},
                {IMAGES_PAST_65535_SKIPPED, CHECK_PROJECTION, .text = "y[65536,0,0,0] is NaN"},
                {FILTER_FLIPPED, CHECK_REAL, .text = ""}}},
    {"thinned projection",
     {.n = 1, .c = 1024, .k = 32, .groups = 1, .h = {16, 3, 1, 1, 1}, .w = {15, 3, 1, 1, 1}},
     {CVK_BF16},
     .plants = {{ONE_OFF_BY_ONE, CHECK_PROJECTION, .text = "projection: "},
                {PRODUCT_LOST, CHECK_PROJECTION, .text = "projection: "},
                {OUTPUT_TRUNCATED, CHECK_REAL, .text = "real: "}}},
    {"guards",
     {.n = 2, .c = 5, .k = 7, .groups = 1, .h = {9, 3, 1, 1, 1}, .w = {9, 3, 1, 1, 1}},
     {CVK_F32, CVK_F16, CVK_BF16},
     .plants = {{WRITE_PAST_OUTPUT, CHECK_GUARDS, .text = "guards: memory at +1 from y[1,6,8,8] was written"},
                {WRITE_BEFORE_OUTPUT, CHECK_GUARDS, .text = "guards: memory at -1 from y[0,0,0,0] was written"},
                {WRITE_PAST_WORKSPACE, CHECK_GUARDS, .text = "guards: byte 28 of a 28-byte workspace"},
                {WRITE_BEFORE_WORKSPACE, CHECK_GUARDS, .text = "guards: byte -1 of a 28-byte workspace"},
                {WRITE_PAST_PACKED_FILTER, CHECK_GUARDS, "-byte packed filter was written", true},
                {LAST_ROW_UNWRITTEN, CHECK_GUARDS, .text = "guards: y[0,0,8,0] is NaN"},
                {OLD_OUTPUT_TIMES_ZERO, CHECK_GUARDS, .text = "guards: y[0,0,0,0] is NaN"},
                {SCRATCH_NOT_CLEARED, CHECK_GUARDS, .text = "guards: y[0,0,0,0] is NaN"},
                {CHANNEL_TAIL_TIMES_ZERO, CHECK_GUARDS, .text = "guards: y[1,0,7,7] is NaN"},
                {INPUT_MODIFIED, CHECK_GUARDS, .text = "guards: x[0,1,0,0] was written"},
                {FILTER_MODIFIED, CHECK_GUARDS, .text = "guards: w[0,1,0,0] was written"},
                {FILTER_MODIFIED, CHECK_GUARDS, "guards: the packed filter was written", true}}},
    {"gaps, in several rounds",
     {.n = 1, .c = 3, .k = 5, .groups = 1, .h = {4, 2, 1, 0, 0}, .w = {4, 2, 1, 0, 0}, .gap = 3},
     {CVK_F32, CVK_F16, CVK_BF16},
     .plants = {{WRITE_IN_GAP, CHECK_GUARDS, .text = "guards: memory at +1 from y[0,4,0,0] of round 0"},
                {WRITE_PAST_WORKSPACE, CHECK_GUARDS, .text = "guards: byte 20 of"},
                {PRODUCT_LOST, CHECK_EXACT, "exact: ", true}}},
    {"an output of several windows",
     {.n = 1, .c = 1, .k = 2, .groups = 1, .h = {530, 1, 1, 0, 0}, .w = {1000, 1, 1, 0, 0}, .gap = 7},
     {CVK_F32},
     .plants = {{LAST_ROW_UNWRITTEN, CHECK_GUARDS, .text = "guards: y[0,0,529,0] is NaN"},
                {ONE_OFF_BY_ONE, CHECK_PROJECTION, .text = "projection: "}}},
    /* No window reaches the last row. */
    {"backward-data",
     {.n = 2,
      .c = 6,
      .k = 8,
      .groups = 2,
      .h = {11, 3, 2, 1, 0},
      .w = {12, 3, 2, 1, 2},
      .operation = CVK_BACKWARD_DATA},
     {CVK_F32, CVK_F16, CVK_BF16},
     .plants = {{UNREACHED_UNWRITTEN, CHECK_GUARDS, .text = "guards: dx[0,0,10,0] is NaN"},
                {ZEROS_NOT_EXACT, CHECK_EXACT, .text = "exact: dx[0,0,10,0] "},
                {FILTER_FLIPPED, CHECK_EXACT, .text = "exact: dx[0,"},
                {PHASE_TAP_LOST, CHECK_EXACT, "exact: dx[0,0,1,1] ", true},
                {PADS_SWAPPED, CHECK_EXACT, .text = "exact: dx[0,"},
                {WRITE_PAST_OUTPUT, CHECK_GUARDS, .text = "guards: memory at +1 from dx[1,5,10,11] was written"},
                {INPUT_MODIFIED, CHECK_GUARDS, .text = "guards: dy[0,1,0,0] was written"}}},
    {"large backward-data",
     {.n = 9,
      .c = 8,
      .k = 4,
      .groups = 1,
      .h = {127, 3, 2, 1, 0},
      .w = {128, 3, 2, 1, 1},
      .operation = CVK_BACKWARD_DATA},
     {CVK_F32, CVK_BF16},
     .plants = {{UNREACHED_UNWRITTEN, CHECK_GUARDS, .text = "guards: dx[0,0,126,0] is NaN"},
                {ZEROS_NOT_EXACT, CHECK_PROJECTION, .text = "projection: dx[0,0,126,0] "},
                {FILTER_FLIPPED, CHECK_PROJECTION, .text = "projection: the weighted sum"},
                {PHASE_TAP_LOST, CHECK_PROJECTION, .text = "projection: the weighted sum"},
                {ONE_OFF_BY_ONE, CHECK_PROJECTION, .text = "projection: the weighted sum"}}},
    /* The first column of taps sees only padding. */
    {"backward-filter",
     {.n = 3,
      .c = 16,
      .k = 32,
      .groups = 2,
      .h = {31, 3, 2, 1, 0},
      .w = {3, 3, 3, 1, 0},
      .operation = CVK_BACKWARD_FILTER,
      .features = CVK_BIAS_GRADIENT},
     {CVK_F32, CVK_F16, CVK_BF16},
     .plants = {{UNREACHED_UNWRITTEN, CHECK_GUARDS, .text = "guards: dw[0,0,0,0] is NaN"},
                {ZEROS_NOT_EXACT, CHECK_EXACT, .text = "exact: dw[0,0,0,0] "},
                {PIXEL_LOST, CHECK_EXACT, .text = "exact: dw[0,"},
                {FILTER_FLIPPED, CHECK_EXACT, .text = "exact: dw[0,"},
                {SCRATCH_NOT_CLEARED, CHECK_GUARDS, .text = "guards: dw[0,0,0,0] is NaN"},
                {BIAS_IMAGE_LOST, CHECK_EXACT, .text = "exact: db["},
                {WRITE_PAST_BIAS, CHECK_GUARDS, .text = "guards: memory at +1 from db[31] was written"},
                {FILTER_MODIFIED, CHECK_GUARDS, .text = "guards: dy[0,1,0,0] was written"}}},
    {"accumulation, in several rounds",
     {.n = 2,
      .c = 5,
      .k = 6,
      .groups = 1,
      .h = {9, 3, 1, 1, 1},
      .w = {9, 3, 1, 1, 1},
      .operation = CVK_BACKWARD_FILTER,
      .features = CVK_BIAS_GRADIENT | CVK_ACCUMULATE},
     {CVK_F16, CVK_BF16},
     .plants = {{ACCUMULATION_IGNORED, CHECK_EXACT, .text = "exact: dw[0,"},
                {ACCUMULATED_TWICE, CHECK_EXACT, .text = "exact: dw[0,"},
                {BIAS_ACCUMULATION_IGNORED, CHECK_EXACT, .text = "exact: db["},
                {ROUNDED_BEFORE_ACCUMULATING, CHECK_REAL, .text = ""}}},
    {"large backward-filter",
     {.n = 8,
      .c = 32,
      .k = 32,
      .groups = 1,
      .h = {24, 3, 1, 1, 1},
      .w = {24, 3, 1, 1, 1},
      .operation = CVK_BACKWARD_FILTER,
      .features = CVK_BIAS_GRADIENT | CVK_ACCUMULATE},
     {CVK_F16},
     .plants = {{PIXEL_LOST, CHECK_PROJECTION, .text = "projection: the weighted sum"},
                {SPLIT_LOST, CHECK_PROJECTION, .text = "projection: the weighted sum"},
                {ONE_OFF_BY_ONE, CHECK_PROJECTION, .text = "projection: the weighted sum"},
                {ACCUMULATION_IGNORED, CHECK_PROJECTION, .text = "projection: the weighted sum"},
                {ACCUMULATED_TWICE, CHECK_PROJECTION, .text = "projection: the weighted sum"},
                {BIAS_IMAGE_LOST, CHECK_EXACT, .text = "exact: db["}}},
    {"backward-filter's precision",
     {.n = 16,
      .c = 8,
      .k = 8,
      .groups = 1,
      .h = {32, 1, 1, 0, 0},
      .w = {32, 1, 1, 0, 0},
      .operation = CVK_BACKWARD_FILTER},
     {CVK_F16, CVK_BF16},
     CVK_F32,
     .plants = {{NARROW_ACCUMULATOR, CHECK_REAL, .text = ""}, {SPLIT_LOST, CHECK_REAL, .text = ""}}},
    /* The projection keeps one pixel in 325 of each channel, so it takes the samples to see that one is lost. */
    {"262,656 pixels",
     {.n = 2,
      .c = 24,
      .k = 24,
      .groups = 1,
      .h = {513, 1, 1, 0, 0},
      .w = {256, 1, 1, 0, 0},
      .operation = CVK_BACKWARD_FILTER},
     {CVK_BF16},
     .plants = {{PIXEL_LOST, CHECK_EXACT, .text = "exact: dw["},
                {SPLIT_LOST, CHECK_PROJECTION, .text = "projection: the weighted sum"}}},
};

static check_result run(checker *check, naive_conv conv, bool uses_matrix_units) {
    check_subject subject = naive_subject(&conv);
    subject.uses_matrix_units = uses_matrix_units;
    return check_run(check, &subject);
}

static void test_scene(cvk_context *context, const scene *where, int32_t type) {
    naive_conv sound = {where->shape, type, .output_type = where->output_type ? where->output_type : type};
    cvk_problem problem = naive_problem(&sound);
    check_result result;
    checker *check = check_create(context, &problem, 7, &result);
    if (!EXPECT(check, "%s: %s", where->name, result.note)) return;

    for (const plant *planted = where->plants; planted->check; planted++) {
        naive_conv faulty = sound;
        faulty.fault = planted->fault;
        faulty.packs_filter = planted->packs_filter;
        /* Only real mode has a bound, and it must catch its faults under both. */
        for (int32_t matrix_units = 0; matrix_units <= (planted->check == CHECK_REAL); matrix_units++) {
            result = run(check, faulty, matrix_units);
            EXPECT(result.status == CHECK_WRONG && (result.caught_by & planted->check) &&
                       (planted->check != CHECK_REAL || result.error > 1) && strstr(result.note, planted->text) &&
                       strstr(result.note, "(seed 7)"),
                   "%s, type %d, fault %d: caught by %#x, error %g, \"%s\"", where->name, type, planted->fault,
                   result.caught_by, result.error, result.note);
        }
    }

    /* Last, to show also that the faulty subjects left nothing behind. */
    sound.packs_filter = type == CVK_F16 && where->shape.operation != CVK_BACKWARD_FILTER;
    result = run(check, sound, false);
    EXPECT(result.status == CHECK_OK && !result.caught_by && result.error <= 1 && !result.note[0],
           "%s, type %d: error %g, \"%s\"", where->name, type, result.error, result.note);
    check_destroy(check);
}

int main(void) {
    cvk_context *context;
    REQUIRE_OK(
        cvk_context_create(&(cvk_context_options){.size = sizeof(cvk_context_options), .device = "cpu"}, &context));
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        for (const int32_t *type = scenes[i].types; *type; type++) test_scene(context, &scenes[i], *type);
    cvk_context_destroy(context);
    return test_result();
}
