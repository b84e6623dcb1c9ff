/* Compiles the kernels for several cards, and fails on a spill, a stack frame, a warning or a serialised wgmma.
 * `test_cuda_compile pairs` takes a larger sample, and `all` every program that the layers below can use. */
#include <fnmatch.h>
#include <stdatomic.h>

#include "core/error.h"
#include "core/parallel.h"
#include "described.h"
#include "expect.h"
#include "sample.h"

enum { MOST_PROGRAMS = 8192, STEMS_OF_A_LAYER = 2 };

typedef struct {
    cvk_program program;
    int architecture;
    char kernel[CVK_KERNEL_NAME_BYTES], fault[CVK_MESSAGE_BYTES];
} job;

static job jobs[MOST_PROGRAMS];
static int job_count;
static atomic_int next_job;
static cvk_nvrtc nvrtc;
static bool every_program;
static job greedy = {.architecture = CVK_HOPPER};

typedef struct {
    const cvk_gpu *gpu;
    const char *only; /* a file of device code, a glob over kernel names, or NULL */
    int stems;
} selection;

static void collect(void *user, const described_step *seen) {
    selection *wanted = user;
    if (!greedy.program.name && !strcmp(seen->step->kernel.name, "general_mma_128x128_w4"))
        greedy.program = seen->program;
    if (wanted->only && strcmp(wanted->only, seen->program.name) != 0 &&
        fnmatch(wanted->only, seen->step->kernel.name, 0))
        return;
    /* Each of a stem's plans is a program of its own, so the sample has only the best, of layers that ask for them. */
    const bool is_stem = !strncmp(seen->program.name, "stem", strlen("stem"));
    if (is_stem && !every_program && (!wanted->only || wanted->stems++ >= STEMS_OF_A_LAYER)) return;
    if (!every_program && !wanted->only && !strcmp(seen->program.name, "halo")) return; /* likewise */
    sample_offer(seen, wanted->gpu->architecture);
}

static void queue(const sampled_program *chosen) {
    if (!EXPECT(job_count < MOST_PROGRAMS, "too many programs")) return;
    jobs[job_count] = (job){.program = chosen->program, .architecture = chosen->architecture};
    memcpy(jobs[job_count++].kernel, chosen->kernel, CVK_KERNEL_NAME_BYTES);
}

static void compile(job *work) {
    cvk_bytes cubin = {0}, log = {0};
    if (cvk_nvrtc_compile(&nvrtc, &work->program, work->architecture, &cubin, &log) != CVK_OK)
        snprintf(work->fault, sizeof work->fault, "%s", cvk_last_error());
    else if (!strstr(log.data, " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads") ||
             strstr(log.data, "Potential Performance Loss") || strstr(log.data, "warning"))
        snprintf(work->fault, sizeof work->fault, "%s", log.data);
    free(cubin.data);
    free(log.data);
}

static void compile_until_none_left(const void *unused, cvk_range share) {
    (void)unused, (void)share;
    for (int i; (i = next_job++) < job_count;) compile(&jobs[i]);
}

static void add(const cvk_gpu *gpu, described_layer layer, int32_t type, int32_t layout, const char *only, bool fixed) {
    const cvk_problem problem = described_problem(layer, type, layout);
    described_visit(gpu, &problem, fixed, collect, &(selection){.gpu = gpu, .only = only});
}

static void add_bias_gradient(int32_t layout) {
    cvk_problem problem =
        described_problem((described_layer){64, 96, 96, 56, 1, 1, 1, CVK_BACKWARD_FILTER}, CVK_BF16, layout);
    problem.features = CVK_BIAS_GRADIENT;
    described_visit(&described_h100, &problem, false, collect, &(selection){.gpu = &described_h100, .only = "sums"});
}

static void add_fused(described_layer layer, cvk_tensor x, uint32_t features, const char *only) {
    cvk_problem problem = described_problem(layer, x.type, x.layout);
    problem.features = CVK_BIAS | features;
    problem.activation = CVK_RELU;
    described_visit(&described_h100, &problem, false, collect, &(selection){.gpu = &described_h100, .only = only});
}

/* The check can fail: this tile's sums alone take every register that its launch bounds allow. */
static void test_a_spill_is_seen(void) {
    cvk_program_append(&greedy.program, "#undef BLOCKS_PER_SM\n#define BLOCKS_PER_SM 4\n");
    compile(&greedy);
    EXPECT(strstr(greedy.fault, "bytes spill stores"), "%s", greedy.fault);
}

int main(int argc, char **argv) {
    nvrtc = described_nvrtc();
    every_program = argc > 1 && !strcmp(argv[1], "all");
    const described_layer wide = {64, 256, 256, 14, 3, 1, 1, CVK_FORWARD},
                          few_tiles = {1, 512, 256, 16, 3, 1, 1, CVK_FORWARD};
    const described_layer stem = {64, 3, 128, 224, 7, 2, 1, CVK_FORWARD};

    for (int64_t k = 16; k <= 256; k += every_program ? 16 : 48) {
        add(&described_h100, (described_layer){64, 256, k, 14, 3, 1, 1, CVK_FORWARD}, CVK_F16, CVK_NHWC, "hopper",
            false);
        add(&described_h100, (described_layer){1, 512, k, 16, 3, 1, 1, CVK_FORWARD}, CVK_F16, CVK_NHWC, "hopper",
            false);
    }
    add(&described_h100, wide, CVK_F16, CVK_NHWC, NULL, false);
    add(&described_h100, stem, CVK_BF16, CVK_NCHW, NULL, false);
    add(&described_h100, few_tiles, CVK_F32, CVK_NCHW, NULL, false);
    add(&described_h100, (described_layer){1, 64, 32, 8, 3, 1, 1, CVK_FORWARD}, CVK_BF16, CVK_NHWC, NULL, true);
    for (int64_t taps = 3; taps <= 31; taps += 4)
        add(&described_h100, (described_layer){8, 96, 96, 56, taps, 1 + taps / 4 % 2, 96, CVK_FORWARD}, CVK_F16,
            CVK_NHWC, "stencil", false);
    for (int32_t pass = CVK_BACKWARD_DATA; pass <= CVK_BACKWARD_FILTER; pass++) {
        add(&described_h100, (described_layer){64, 256, 256, 28, 3, 2, 1, pass}, CVK_F16, CVK_NHWC, NULL, false);
        add(&described_h100, (described_layer){64, 3, 64, 224, 7, 2, 1, pass}, CVK_BF16, CVK_NHWC, NULL, false);
        add(&described_h100, (described_layer){2, 16, 96, 14, 3, 2, 1, pass}, CVK_F16, CVK_NHWC, "hopper", true);
        add(&described_a100, (described_layer){8, 64, 128, 28, 3, 2, 1, pass}, CVK_F32, CVK_NHWC, NULL, false);
    }
    add(&described_h100, wide, CVK_TF32, CVK_NHWC, "hopper", false);
    add(&described_h100, (described_layer){64, 256, 128, 14, 3, 1, 1, CVK_FORWARD}, CVK_U8, CVK_NHWC, NULL, false);
    add(&described_a100, (described_layer){8, 64, 128, 28, 3, 2, 1, CVK_BACKWARD_FILTER}, CVK_TF32, CVK_NHWC, "general",
        false);
    add(&described_h100, (described_layer){2, 64, 64, 18, 3, 1, 1, CVK_BACKWARD_DATA}, CVK_F64, CVK_NCHW, NULL, false);
    add(&described_h100, (described_layer){2, 8, 8, 38, 3, 1, 1, CVK_FORWARD}, CVK_F32, CVK_NCHW, "fourier", false);
    add_fused((described_layer){64, 64, 256, 14, 1, 1, 1, CVK_FORWARD}, (cvk_tensor){.type = CVK_F16}, CVK_RESIDUAL,
              "hopper");
    add_fused((described_layer){2, 64, 192, 16, 1, 1, 1, CVK_FORWARD}, (cvk_tensor){CVK_I8, .layout = CVK_NCHW_VECT_C4},
              CVK_SCALE, "blocks");
    add(&described_a100, (described_layer){1, 128, 8, 64, 7, 1, 1, CVK_FORWARD}, CVK_F16, CVK_NHWC, "narrow", false);
    add(&described_h100, (described_layer){1, 8, 64, 64, 13, 2, 1, CVK_BACKWARD_DATA}, CVK_F16, CVK_NHWC, "narrow",
        false);
    add(&described_h100, (described_layer){64, 96, 96, 14, 5, 1, 96, CVK_FORWARD}, CVK_F16, CVK_NCHW, "planes", false);
    add(&described_a100, (described_layer){2, 32, 32, 7, 3, 2, 32, CVK_BACKWARD_FILTER}, CVK_BF16, CVK_NCHW,
        "planes_correlate", false);
    add(&described_h100, (described_layer){64, 576, 576, 14, 3, 1, 24, CVK_FORWARD}, CVK_F16, CVK_NHWC, "groups",
        false);
    add(&described_h100, (described_layer){64, 128, 128, 28, 3, 2, 32, CVK_BACKWARD_FILTER}, CVK_BF16, CVK_NHWC,
        "groups_correlate", false);
    add(&described_a100, (described_layer){1, 32, 32, 7, 3, 1, 8, CVK_FORWARD}, CVK_F16, CVK_NCHW, "groups_planar",
        false);
    add(&described_h100, (described_layer){128, 384, 384, 14, 7, 1, 384, CVK_FORWARD}, CVK_F16, CVK_NHWC, "depthwise",
        false);
    add(&described_h100, (described_layer){8, 96, 96, 56, 3, 2, 96, CVK_BACKWARD_DATA}, CVK_F32, CVK_NHWC,
        "depthwise_tile", false);
    add(&described_a100, (described_layer){8, 512, 512, 14, 9, 1, 512, CVK_BACKWARD_FILTER}, CVK_BF16, CVK_NHWC,
        "depthwise_correlate", false);
    add_fused(stem, (cvk_tensor){.type = CVK_F16}, 0, "stem");
    add(&described_a100, (described_layer){32, 5, 3, 256, 3, 1, 1, CVK_FORWARD}, CVK_F16, CVK_NCHW, "stem_band", false);
    add(&described_h100, (described_layer){64, 3, 64, 224, 7, 2, 1, CVK_BACKWARD_FILTER}, CVK_BF16, CVK_NHWC,
        "stem_correlate", false);
    add(&described_h100, (described_layer){16, 128, 128, 128, 3, 1, 1, CVK_BACKWARD_FILTER}, CVK_F16, CVK_NHWC,
        "halo_correlate", false);
    add_fused((described_layer){1, 128, 3, 256, 3, 1, 1, CVK_FORWARD}, (cvk_tensor){CVK_BF16, .layout = CVK_NCHW},
              CVK_RESIDUAL, "strips");
    add_fused((described_layer){64, 64, 64, 56, 3, 1, 1, CVK_FORWARD}, (cvk_tensor){CVK_F16, .layout = CVK_NCHW}, 0,
              "halo_ml_*");
    add_fused((described_layer){4, 96, 96, 512, 3, 1, 1, CVK_FORWARD}, (cvk_tensor){.type = CVK_BF16}, CVK_RESIDUAL,
              "halo_ml_*");
    add(&described_h100, (described_layer){64, 128, 128, 28, 3, 1, 1, CVK_BACKWARD_DATA}, CVK_F16, CVK_NHWC,
        "halo_n*x64_teams", true);
    add(&described_h100, (described_layer){8, 32, 32, 512, 3, 1, 1, CVK_FORWARD}, CVK_BF16, CVK_NHWC, "halo_*_rows*",
        false);
    add(&described_h100, (described_layer){32, 128, 128, 56, 31, 1, 128, CVK_FORWARD}, CVK_F16, CVK_NHWC,
        "banded_4x56*", false);
    add(&described_a100, (described_layer){1, 1, 1, 14, 13, 1, 1, CVK_BACKWARD_FILTER}, CVK_BF16, CVK_NCHW,
        "banded_correlate", false);
    add_bias_gradient(CVK_NHWC);
    add_bias_gradient(CVK_NCHW);
    add(&described_a100, wide, CVK_BF16, CVK_NHWC, NULL, false);
    add(&described_rtx3090, wide, CVK_F32, CVK_NHWC, NULL, false);
    if (nvrtc.major * 100 + nvrtc.minor >= 1208) add(&described_rtx5090, wide, CVK_F16, CVK_NHWC, NULL, false);

    sample_choose(every_program                           ? EVERY_PROGRAM
                  : argc > 1 && !strcmp(argv[1], "pairs") ? EACH_PAIR
                                                          : EACH_SETTING,
                  queue);
    printf("%d programs\n", job_count);
    cvk_parallel_for(cvk_default_threads(), job_count, compile_until_none_left, NULL);
    for (const job *work = jobs; work < jobs + job_count; work++)
        EXPECT(!*work->fault, "%s for sm_%d:\n%.300s\n%s", work->kernel, work->architecture, work->program.macros,
               work->fault);
    test_a_spill_is_seen();
    return test_result();
}
