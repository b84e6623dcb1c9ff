/* Each line of release 0.1's tuning file still serves its problem and options. A line's device, version of the kernels
 * and recipe belong to one machine and release, so they are replaced by today's. Takes that file and a cache folder. */
#include "convkit_0_1.h"

#include "expect.h"

enum { FORMAT, DEVICE, KERNELS, PROBLEM, OPTIONS, RECIPE, NANOSECONDS, DATE, FIELDS };
enum { LINE_BYTES = 1024 };

#define LAYER sizeof(cvk_problem), .rank = 2, .n = 2, .c = 4, .k = 8, .input = {6, 5}, .filter = {3, 3}

/* In the file's order. */
static const struct {
    cvk_problem problem;
    cvk_plan_options options;
} requests[] = {
    {{LAYER}, {0}},
    {{LAYER, .groups = 2, .stride = {2, 1}, .dilation = {1, 2}, .pad_begin = {1, 0}, .pad_end = {0, 2}},
     {.flags = CVK_PACKED_FILTER}},
    {{LAYER, .operation = CVK_BACKWARD_DATA, .x = {CVK_BF16, .layout = CVK_NCHW}},
     {.flags = CVK_UNALIGNED | CVK_NO_TRANSFORMS | CVK_NO_WORKSPACE}},
    {{LAYER, .operation = CVK_BACKWARD_FILTER, .x.type = CVK_F16, .features = CVK_BIAS_GRADIENT | CVK_ACCUMULATE,
      .bias_type = CVK_F32},
     {.flags = CVK_ALLOW_ATOMICS, .workspace_limit = 65536}},
    {{LAYER, .x = {CVK_U8, .layout = CVK_NCHW_VECT_C4}, .features = CVK_BIAS | CVK_CHANNEL_SCALES | CVK_X_ZERO_POINT,
      .activation = CVK_RELU},
     {.algorithm = "direct,gemm"}},
    {{LAYER, .features = CVK_RESIDUAL | CVK_RESIDUAL_SCALE | CVK_SCALE | CVK_OUTPUT_SCALE, .activation = CVK_CLAMP,
      .clamp = {-1, 0.5}},
     {.algorithm = "-fft", .kernel = "*"}},
    {{LAYER, .x = {CVK_F64, CVK_STRIDED, {200, 1, 40, 8}}, .w.layout = CVK_NHWC, .y.layout = CVK_GNHWC}, {0}},
    {{LAYER, .operation = CVK_IM2COL}, {0}},
};

static cvk_context *open_context(const char *folder) {
    cvk_context *context;
    REQUIRE_OK(
        cvk_context_create(&(cvk_context_options){sizeof(cvk_context_options), 1, "cpu:portable", folder}, &context));
    return context;
}

/* `info` lasts until the plan is destroyed. */
static cvk_plan *make_plan(cvk_context *context, size_t request, uint32_t mode, cvk_plan_info *info) {
    cvk_plan *plan;
    cvk_plan_options options = requests[request].options;
    options.size = sizeof options;
    options.flags |= mode;
    *info = (cvk_plan_info){.size = sizeof *info};
    REQUIRE_OK(cvk_plan_create(context, &requests[request].problem, &options, &plan));
    REQUIRE_OK(cvk_plan_describe(plan, info));
    return plan;
}

static FILE *open_file(const char *path, const char *mode) {
    FILE *file = fopen(path, mode);
    if (!EXPECT(file, "%s opens", path)) exit(EXIT_FAILURE);
    return file;
}

static void read_fields(FILE *file, char line[LINE_BYTES], char *fields[FIELDS]) {
    if (!EXPECT(fgets(line, LINE_BYTES, file), "there is a line")) exit(EXIT_FAILURE);
    for (int i = 0; i < FIELDS; i++) fields[i] = strsep(&line, "\t");
}

int main(int argc, char **argv) {
    if (argc != 3) return EXIT_FAILURE;
    char line[LINE_BYTES], own_line[LINE_BYTES], *old[FIELDS], *own[FIELDS];
    cvk_context *today = open_context(argv[2]);
    cvk_context_info device = {.size = sizeof device};
    cvk_plan_info info;
    REQUIRE_OK(cvk_context_describe(today, &device));
    remove(device.tuning_file);
    cvk_plan_destroy(make_plan(today, 0, CVK_MEASURE, &info));
    FILE *file = open_file(device.tuning_file, "r"), *frozen = open_file(argv[1], "r");
    read_fields(file, own_line, own);
    fclose(file);

    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++) {
        read_fields(frozen, line, old);
        cvk_plan *estimated = make_plan(today, i, CVK_IGNORE_STORED, &info);
        file = open_file(device.tuning_file, "w");
        fprintf(file, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s", old[FORMAT], own[DEVICE], own[KERNELS], old[PROBLEM],
                old[OPTIONS], info.recipe, old[NANOSECONDS], old[DATE]);
        fclose(file);
        cvk_plan_destroy(estimated);

        cvk_context *later = open_context(argv[2]);
        cvk_plan_destroy(make_plan(later, i, 0, &info));
        EXPECT(info.origin == CVK_STORED &&
                   (int64_t)(1e9 * info.measured_seconds + 0.25) == strtoll(old[NANOSECONDS], NULL, 10),
               "%s", old[PROBLEM]);
        cvk_context_destroy(later);
    }
    EXPECT(fgetc(frozen) == EOF, "every line has its request");
    fclose(frozen);
    cvk_context_destroy(today);
    return test_result();
}
