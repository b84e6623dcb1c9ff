/* Properties of kernel choice that hold for any layer. */
#include <search.h>

#include "core/arithmetic.h"
#include "core/error.h"
#include "described.h"
#include "expect.h"

static void check_limits(void *user, const described_step *seen) {
    const cvk_gpu *gpu = user;
    EXPECT(described_launch_fits(gpu, &seen->launch), "%s on sm_%d", seen->recipe, gpu->architecture);
    EXPECT(gpu->architecture == CVK_HOPPER || !strstr(seen->recipe, "hopper"), "%s", seen->recipe);
    EXPECT(seen->program.length < CVK_PROGRAM_BYTES - 1 && seen->step->kernel.seconds > 0, "%s", seen->recipe);
}

static void test_launches_fit_their_cards(void) {
    const cvk_gpu *const cards[] = {&described_h100, &described_a100, &described_rtx3090};
    uint64_t seed = 1;
    for (int i = 0; i < 90; i++) {
        const int64_t unit = i % 5 ? 8 : 1, groups = i % 7 ? 1 : test_draw(&seed, 2, 32);
        const described_layer layer = {test_draw(&seed, 1, 64),
                                       groups * unit * test_draw(&seed, 1, 100),
                                       groups * unit * test_draw(&seed, 1, 100),
                                       test_draw(&seed, 1, 100),
                                       1 + 2 * test_draw(&seed, 0, 2),
                                       test_draw(&seed, 1, 3),
                                       groups,
                                       (int32_t)test_draw(&seed, CVK_FORWARD, CVK_BACKWARD_FILTER)};
        const cvk_problem problem =
            described_problem(layer, (int32_t)test_draw(&seed, CVK_F32, CVK_BF16), i % 4 ? CVK_NHWC : CVK_NCHW);
        described_visit(cards[i % 3], &problem, i % 2, check_limits, (void *)cards[i % 3]);
    }
}

/* Each count in turn is past what a grid's y holds, or past what its x holds. */
static void test_long_axes_fit_the_grid(void) {
    for (int i = 0; i < 2 * 3 * 2; i++) {
        const int64_t many = i < 6 ? 1 << 18 : INT64_C(1) << 33;
        const int32_t pass = CVK_FORWARD + i % 3;
        const described_layer layers[] = {
            {many, 8, 8, 4, 3, 1, 1, pass},
            {many, 8, 8, 8, 5, 1, 8, pass},
            {many, 32, 32, 4, 3, 1, 4, pass},
            {1, many, 8, 4, 3, 1, 1, pass},
            {1, 3, 8 * many, 8, 3, 1, 1, pass},
            {1, many, many, 8, 5, 1, many, pass},
            {1, 8 * many, 8 * many, 4, 3, 1, many, pass},
            {1, 8, 8, 1024, 3, 512, 1, pass},
        };
        for (int j = 0; j < CVK_COUNT(layers); j++) {
            const cvk_problem problem = described_problem(layers[j], CVK_F16, i / 3 % 2 ? CVK_NHWC : CVK_NCHW);
            described_visit(&described_h100, &problem, false, check_limits, (void *)&described_h100);
        }
    }
}

/* 2^30 tiles of 64 pixels, and twice as many of 32. */
static void test_the_smallest_tiles_fit_the_grid(void) {
    const described_layer layer = {256, 1 << 24, 1 << 24, 8, 3, 1, 1 << 22, CVK_FORWARD};
    const cvk_problem problem = described_problem(layer, CVK_F32, CVK_NHWC);
    described_visit(&described_h100, &problem, false, check_limits, (void *)&described_h100);
}

static void compare_with_earlier(void *repeats, const described_step *seen) {
    /* Copies pick among a few widths and depths by their size. */
    if (seen->step->primitive.kind == CVK_REARRANGE || seen->step->primitive.kind == CVK_UNFOLD) return;
    /* The stem kernels build in how the rows are aligned and how deep their ring is, which follow from the size. */
    if (!strncmp(seen->program.name, "stem", strlen("stem"))) return;
    char step[CVK_MESSAGE_BYTES];
    snprintf(step, sizeof step, "%s.cu in %s", seen->program.name, seen->recipe);
    const ENTRY *earlier = hsearch((ENTRY){step, NULL}, FIND);
    if (!earlier) {
        hsearch((ENTRY){strdup(step), strdup(seen->program.macros)}, ENTER);
        return;
    }
    ++*(int *)repeats;
    EXPECT(!strcmp(earlier->data, seen->program.macros), "%s compiles again for another size", step);
}

static void test_a_kernel_serves_every_size(described_layer layer) {
    const int64_t sizes[][2] = {{64, 56}, {63, 56}, {1, 57}, {7, 14}, {256, 9}, {2, 224}};
    int repeats = 0;
    hcreate(8192);
    for (int i = 0; i < CVK_COUNT(sizes); i++) {
        layer.n = sizes[i][0];
        layer.side = sizes[i][1];
        const cvk_problem problem = described_problem(layer, CVK_F16, CVK_NHWC);
        described_visit(&described_h100, &problem, false, compare_with_earlier, &repeats);
    }
    EXPECT(repeats > 50, "%d kernels came up again", repeats);
    hdestroy();
}

static void test_divisors(void) {
    const int64_t values[] = {1, 2, 3, 7, 56, 641, 65536, 65537, (1 << 30) - 1, 1 << 30};
    for (int i = 0; i < CVK_COUNT(values); i++) {
        const cvk_divisor narrow = cvk_make_divisor(values[i]);
        const cvk_wide_divisor wide = cvk_make_wide_divisor(values[i] << 20 | i);
        for (uint64_t below = 0; below < 3; below++) {
            const uint64_t n = (uint64_t)INT32_MAX / narrow.value * narrow.value - below;
            const uint64_t m = (uint64_t)INT64_MAX / wide.value * wide.value - below;
            EXPECT((uint32_t)((n * narrow.multiplier >> 32) + n) >> narrow.shift == n / narrow.value, "by %u",
                   narrow.value);
            EXPECT(((uint64_t)((unsigned __int128)m * wide.multiplier >> 64) + m) >> wide.shift == m / wide.value,
                   "by %llu", wide.value);
        }
    }
}

int main(void) {
    test_launches_fit_their_cards();
    test_long_axes_fit_the_grid();
    test_the_smallest_tiles_fit_the_grid();
    test_a_kernel_serves_every_size((described_layer){.c = 64, .k = 128, .taps = 3, .stride = 1, .groups = 1});
    test_a_kernel_serves_every_size((described_layer){.c = 256, .k = 96, .taps = 1, .stride = 2, .groups = 1});
    test_a_kernel_serves_every_size((described_layer){.c = 3, .k = 64, .taps = 7, .stride = 2, .groups = 1});
    test_divisors();
    return test_result();
}
