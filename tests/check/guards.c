/* Proves that the further guards can fail, and that the projection sees an offset which wraps.
 * Usage: test_check_guards [BITS], the width that offsets are cut to. 32 takes 4.3 GB, so the default is 25. */
#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check/check.h"
#include "expect.h"

typedef enum {
    SOUND,
    NEIGHBOUR_TIMES_ZERO, /* the pixel after the window, if the image has one */
    OTHER_IMAGE_TIMES_ZERO,
    NAN_SWALLOWED,
    INFINITY_SWALLOWED,
    X_TAKEN_AS_ALIGNED,
    WORKSPACE_TAKEN_AS_ALIGNED,
    REFUSES_UNALIGNED,
    REFUSES_16_BYTES,
    READS_PAST_X,
    READS_BEFORE_W,
    ORDER_VARIES,
    OFFSET_CUT
} fault;

/* A 1D convolution of one channel in f64, without padding. */
typedef struct {
    cvk_problem problem;
    fault planted;
    int offset_bits;
    int64_t launches;
} line_conv;

static double load(const line_conv *conv, const double *x, int64_t index) {
    uint64_t offset = index * sizeof *x;
    if (conv->planted == OFFSET_CUT) offset &= (UINT64_C(1) << conv->offset_bits) - 1;
    const double value = x[offset / sizeof *x];
    return (conv->planted == NAN_SWALLOWED && isnan(value)) || (conv->planted == INFINITY_SWALLOWED && isinf(value))
               ? 0
               : value;
}

static double sum_window(const line_conv *conv, const double *x, const double *w, int64_t image, int64_t start) {
    const int64_t taps = conv->problem.filter[0], length = conv->problem.input[0], first = image * length + start;
    const bool backwards = conv->planted == ORDER_VARIES && conv->launches % 7 == 0;
    double sum = 0;
    for (int64_t i = 0; i < taps; i++) {
        const int64_t tap = backwards ? taps - 1 - i : i;
        sum += load(conv, x, first + tap) * w[tap];
    }
    if (conv->planted == NEIGHBOUR_TIMES_ZERO && start + taps < length) sum += 0 * x[first + taps];
    if (conv->planted == OTHER_IMAGE_TIMES_ZERO) sum += 0 * x[(1 - image) * length + start];
    return sum;
}

static const char *launch(void *user, const check_buffers *buffers) {
    line_conv *conv = user;
    const cvk_problem *problem = &conv->problem;
    const double *x = buffers->a, *w = buffers->b;
    double *y = buffers->out;
    conv->launches++;
    if (conv->planted == REFUSES_UNALIGNED && (uintptr_t)y % 16) return "y has to be aligned";
    if (conv->planted == REFUSES_16_BYTES && (uintptr_t)y % 256 == 16) return "y has to be aligned";
    if (conv->planted == X_TAKEN_AS_ALIGNED) x -= (uintptr_t)x % 16 / sizeof *x;
    char *workspace = buffers->workspace;
    *(workspace - (conv->planted == WORKSPACE_TAKEN_AS_ALIGNED ? (uintptr_t)workspace % 32 : 0)) = 0;
    if (conv->planted == READS_PAST_X) (void)((const volatile double *)x)[problem->n * problem->input[0]];
    if (conv->planted == READS_BEFORE_W) (void)((const volatile double *)w)[-1];
    for (int64_t image = 0; image < problem->n; image++)
        for (int64_t start = 0; start + problem->filter[0] <= problem->input[0]; start += problem->stride[0])
            *y++ = sum_window(conv, x, w, image, start);
    return NULL;
}

static cvk_context *context;

static check_result run(line_conv conv, uint32_t guards, uint32_t transform) {
    conv.problem.size = sizeof conv.problem;
    conv.problem.rank = conv.problem.c = conv.problem.k = 1;
    conv.problem.x.type = CVK_F64;
    const check_subject subject = {.launch = launch,
                                   .user = &conv,
                                   .workspace_bytes = 16,
                                   .transform = transform,
                                   .transform_length = {transform ? 32 : 0},
                                   .is_deterministic = true,
                                   .further_guards = guards};
    check_result result;
    checker *check = check_create(context, &conv.problem, 7, &result);
    if (check) result = check_run(check, &subject);
    check_destroy(check);
    return result;
}

static line_conv small_with(fault planted) {
    return (line_conv){{.n = 2, .input = {24}, .filter = {5}, .stride = {1}}, .planted = planted};
}

/* Each fault passes every other guard. */
static void test_planted(void) {
    static const struct {
        fault planted;
        uint32_t guard, transform;
        const char *text; /* NULL if it must pass */
    } rows[] = {
        {SOUND, CHECK_GUARD_ALL, 0, NULL},
        {NEIGHBOUR_TIMES_ZERO, CHECK_GUARD_NANS, 0, "and does not read the nan in x["},
        {NEIGHBOUR_TIMES_ZERO, CHECK_GUARD_NANS, CVK_USES_FFT, NULL},
        {OTHER_IMAGE_TIMES_ZERO, CHECK_GUARD_NANS, CVK_USES_FFT, "and does not read the nan in x["},
        {NAN_SWALLOWED, CHECK_GUARD_NANS, 0, "and reads the nan in x["},
        {INFINITY_SWALLOWED, CHECK_GUARD_NANS, 0, "and reads the inf in x["},
        {X_TAKEN_AS_ALIGNED, CHECK_GUARD_OFFSETS, 0, "with x moved by 8 bytes"},
        {WORKSPACE_TAKEN_AS_ALIGNED, CHECK_GUARD_OFFSETS, 0, "with workspace moved by"},
        {REFUSES_UNALIGNED, CHECK_GUARD_OFFSETS, 0, NULL},
        {REFUSES_16_BYTES, CHECK_GUARD_OFFSETS, 0, "with y moved by 16 bytes"},
        {ORDER_VARIES, CHECK_GUARD_REPEATS, 0, "repeats: y has other bits"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        const line_conv conv = small_with(rows[i].planted);
        /* Against a page the workspace is aligned to 16 bytes only. */
        const uint32_t others = CHECK_GUARD_ALL & ~rows[i].guard & ~CHECK_GUARD_PAGES;
        check_result result = run(conv, others, rows[i].transform);
        EXPECT(result.status == CHECK_OK, "row %zu without its guard: %s", i, result.note);
        result = run(conv, rows[i].guard, rows[i].transform);
        EXPECT(rows[i].text ? result.status != CHECK_OK && strstr(result.note, rows[i].text)
                            : result.status == CHECK_OK,
               "row %zu: \"%s\"", i, result.note);
    }
}

static bool crashes(fault planted, uint32_t guards) {
    const pid_t child = fork();
    if (!child) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGSEGV, SIG_DFL); /* in place of a sanitizer's report */
        _exit(run(small_with(planted), guards, 0).status);
    }
    int status = 0;
    EXPECT(child > 0 && waitpid(child, &status, 0) == child && (!status || WIFSIGNALED(status)), "status %#x", status);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV;
}

static void test_pages(void) {
    EXPECT(!crashes(SOUND, CHECK_GUARD_PAGES), "without a fault");
    for (fault planted = READS_PAST_X; planted <= READS_BEFORE_W; planted++)
        EXPECT(!crashes(planted, 0) && crashes(planted, CHECK_GUARD_PAGES), "fault %d", planted);
}

/* x ends a few windows past the offset that wraps, and y has too many elements to compare one by one. */
static void test_offset_cut(int bits) {
    const int64_t stride = INT64_C(1) << (bits - 24);
    line_conv conv = {{.n = 1, .input = {((1 << 21) + 3) * stride}, .filter = {1}, .stride = {stride}},
                      OFFSET_CUT,
                      .offset_bits = bits};
    check_result result = run(conv, 0, 0);
    EXPECT(result.status == CHECK_WRONG && result.caught_by & CHECK_PROJECTION, "\"%s\"", result.note);
    conv.planted = SOUND;
    result = run(conv, 0, 0);
    EXPECT(result.status == CHECK_OK, "%s", result.note);
}

int main(int argc, char **argv) {
    const long bits = argc > 1 ? strtol(argv[1], NULL, 10) : 25;
    if (!EXPECT(bits >= 24 && bits <= 32, "BITS is from 24 to 32")) return EXIT_FAILURE;
    REQUIRE_OK(cvk_context_create(&(cvk_context_options){sizeof(cvk_context_options), 1, .device = "cpu"}, &context));
    test_pages(); /* first, as a child cannot use threads that its parent has started */
    test_planted();
    test_offset_cut((int)bits);
    cvk_context_destroy(context);
    return test_result();
}
