/* The 8-bit kernels of `contract`, on every multiply instruction that this processor has, and on AVX-512's tile shapes
 * over plain C. They must give the bits of `stencil`, which conv.c checks against plain loops. */
#include <inttypes.h>
#include <math.h>

#include "cases.h"
#include "core/arithmetic.h"
#include "expect.h"

enum { MAX_CPUS = SET_COUNT + 2 };

typedef struct {
    int count;
    cvk_cpu cpus[MAX_CPUS];
} cpu_list;

static void check_kernels(cpu_list *all, const test_case *test) {
    const cvk_primitive product = {.kind = CVK_CONTRACT, .conv = test->conv};
    for (cvk_cpu *cpu = all->cpus; cpu < all->cpus + all->count; cpu++) {
        const kernel_list list = list_kernels(cpu, &product);
        EXPECT(list.count > 0, "%s: no kernel", test->name);
        for (const cvk_kernel *kernel = list.kernels; kernel < list.kernels + list.count; kernel++) {
            EXPECT(kernel->seconds > 0 && isfinite(kernel->seconds), "%s: %s", test->name, kernel->name);
            run_case(cpu, test, product, kernel, &test->out);
            const int64_t at = first_difference(&test->out, &test->expected);
            EXPECT(at == INT64_MAX, "%s, %s by %s: %s gives %.17g for %.17g at %" PRId64, test->name,
                   cvk_type(test->in.type)->name, cvk_type(test->filter.type)->name, kernel->name,
                   get_element(&test->out, at), get_element(&test->expected, at), at);
        }
    }
}

/* The low bits of `choice` pick the signedness of the two operands. */
static void make_bytes(test_case *test, uint64_t choice) {
    retype_operands(test, choice & 1 ? CVK_U8 : CVK_I8, choice & 2 ? CVK_U8 : CVK_I8, choice);
}

static void check_against_stencil(cpu_list *all, test_case *test, bool fuses, uint64_t seed) {
    if (fuses) fuse_case(test, seed);
    if (test->fused.residual.origin) fill_tensor(&test->fused.residual, 1, &seed);
    test->conv.has_zero_point = false;
    const cvk_primitive stencil = {.kind = CVK_STENCIL, .conv = test->conv};
    const kernel_list list = list_kernels(all->cpus, &stencil);
    run_case(all->cpus, test, stencil, list.kernels, &test->expected);
    check_kernels(all, test);
}

static const table_row table[] = {
    {"dense", 1, 2, 72, 70, 9, 9, 3, 1, 1, 1, 1, CHANNELS_LAST},
    {"a tail after whole vectors", 1, 1, 131, 130, 5, 3, 2, 1, 2, 2, 1, CHANNELS_LAST},
    {"stem", 1, 1, 3, 64, 22, 11, 7, 3, 2, 1, 1, CHANNELS_LAST},
    {"one channel", 1, 1, 1, 9, 14, 14, 13, 6, 1, 1, 1, CHANNELS_LAST},
    {"long sum", 1, 1, 4501, 20, 6, 6, 1, 0, 1, 1, 1, CHANNELS_LAST},
    {"padded quads fill a chunk", 1, 1, 9, 8, 11, 2, 11, 1, 1, 1, 1, CHANNELS_LAST},
    {"many blocks", 1, 2, 18, 32, 20, 20, 1, 0, 1, 1, 1, CHANNELS_LAST},
    {"four phases", 1, 1, 22, 40, 7, 14, 3, 1, 1, 1, 2, CHANNELS_LAST},
    {"a group for each sample", 50, 1, 6, 20, 2, 2, 1, 0, 1, 1, 1, GROUPS_FIRST},
    {"all padding", 1, 1, 4, 9, 3, 5, 2, 40, 1, 1, 1, CHANNELS_LAST},
    {"far windows", 1, 2, 64, 9, 16, 3, 3, 1LL << 54, 1LL << 54, 1LL << 54, 1, CHANNELS_LAST},
};

/* The first four choices have plain sums, and the others an epilogue. */
static void test_row(cpu_list *all, const table_row *row, uint64_t choice) {
    test_case test = table_case(row, false, choice < 4 ? CVK_I32 : CVK_I8);
    make_bytes(&test, choice);
    check_against_stencil(all, &test, choice >= 4, 8 * (row - table) + choice);
    free_case(&test);
}

/* The largest products overflow 16 bits in pairs, and 32 bits in a long enough sum. */
static void test_extremes(cpu_list *all, double value, double weight, int64_t channels) {
    const table_row row = {"extremes", 1, 1, channels, 2, 1, 1, 1, 0, 1, 1, 1, CHANNELS_LAST};
    test_case test = table_case(&row, false, CVK_I32);
    make_bytes(&test, (value > INT8_MAX) | (weight > INT8_MAX) << 1);
    memset(test.in.origin, (int)value, test.in.high + 1);
    memset(test.filter.origin, (int)weight, test.filter.high + 1);
    for (int64_t at = 0; at <= test.out.high; at++)
        set_element(&test.expected, at, add_product(CVK_I32, 0, value * weight, (double)channels));
    check_kernels(all, &test);
    free_case(&test);
}

static void test_random_cases(cpu_list *all) {
    for (uint64_t seed = 1; seed <= 300; seed++) {
        test_case test = draw_case(seed, false, CVK_I32);
        /* Tiny caches cut these small sums everywhere. */
        for (int i = 0; i < all->count; i++) all->cpus[i].l2_bytes = 1024 << seed % 7;
        make_bytes(&test, seed);
        if (test.conv.in.channel == 1 && test.conv.out.channel == 1)
            check_against_stencil(all, &test, seed % 3 == 0, ~seed);
        free_case(&test);
    }
}

/* Adds the processor unless an earlier one has its 8-bit kernels. */
static void add_cpu(cpu_list *all, const cvk_cpu *cpu, const cvk_byte_kernels *kernels) {
    for (int i = 0; i < all->count; i++)
        if (all->cpus[i].set.bytes == kernels) return;
    all->cpus[all->count] = *cpu;
    all->cpus[all->count++].set.bytes = kernels;
    printf("tested: %s_%s\n", cpu->set.i32->name, kernels->name);
}

static cpu_list list_cpus(cvk_cpu *const opened[SET_COUNT]) {
    cpu_list all = {0};
    for (int set = 0; set < SET_COUNT; set++) {
        if (!opened[set]) continue;
#ifdef __x86_64__
        if (strcmp(set_names[set], "avx2") == 0) add_cpu(&all, opened[set], &cvk_bytes_avx2);
#endif
        add_cpu(&all, opened[set], opened[set]->set.bytes);
    }
#ifdef __x86_64__
    if (!opened[1] || opened[1]->set.bytes != &cvk_bytes_avx2_vnni) puts("skipped: this processor lacks AVX-VNNI");
    if (!opened[2] || opened[2]->set.bytes != &cvk_bytes_avx512_vnni)
        puts("skipped: this processor lacks AVX-512 VNNI");
#endif
    return all;
}

int main(void) {
    static const double extremes[] = {-128, 127, 255};
    static const int64_t lengths[] = {2, 67, 140001};
    cvk_cpu *opened[SET_COUNT];
    for (int set = 0; set < SET_COUNT; set++) opened[set] = open_set(set, 2);
    cpu_list all = list_cpus(opened);
    for (const table_row *row = table; row < table + CVK_COUNT(table); row++) {
        for (uint64_t choice = 0; choice < 6; choice++) test_row(&all, row, choice);
    }
    for (int i = 0; i < all.count; i++) all.cpus[i].threads = 1;
    for (int i = 0; i < 9; i++) {
        for (int j = 0; j < 2; j++) test_extremes(&all, extremes[i / 3], extremes[i % 3], lengths[j]);
        if (i % 4 == 0) test_extremes(&all, extremes[i / 3], extremes[i % 3], lengths[2]);
    }
    test_random_cases(&all);
    for (int set = 0; set < SET_COUNT; set++)
        if (opened[set]) close_set(opened[set]);
    return test_result();
}
