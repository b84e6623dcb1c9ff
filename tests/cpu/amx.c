/* The kernels for AMX, on a model of its instructions and on the processor's own if it has them. On exact sums they
 * must give the bits of `stencil`, which conv.c checks against plain loops. */
#include <inttypes.h>
#include <math.h>

#include "cases.h"
#include "cpu/amx.h"
#include "expect.h"

extern const cvk_amx_kernels modelled_amx_bf16, modelled_amx_bytes;

static cvk_cpu cpus[2];
static int cpu_count, runs[CVK_AMX_SOURCES];

/* The low bits of the seed pick the types, the epilogue and which end of the input is protected. */
static void check(test_case *test, uint64_t seed) {
    const bool bytes = cvk_is_integer(test->in.type);
    retype_operands(test,
                    !bytes     ? CVK_BF16
                    : seed & 1 ? CVK_U8
                               : CVK_I8,
                    !bytes     ? CVK_BF16
                    : seed & 2 ? CVK_U8
                               : CVK_I8,
                    seed);
    if (!bytes && seed % 3 == 0) set_element(&test->in, test->in.high / 2, NAN);
    if (seed & 24) fuse_case(test, seed);
    if (test->fused.residual.origin) fill_tensor(&test->fused.residual, 1, &(uint64_t){seed});
    test->conv.has_zero_point = false;
    const cvk_primitive stencil = {.kind = CVK_STENCIL, .conv = test->conv},
                        product = {.kind = CVK_CONTRACT, .conv = test->conv};
    run_case(cpus, test, stencil, list_kernels(cpus, &stencil).kernels, &test->expected);

    for (cvk_cpu *cpu = cpus; cpu < cpus + cpu_count; cpu++) {
        cpu->threads = 1 + (int32_t)(seed % 7 % 4);
        cpu->l1_bytes = 1024 << seed % 6;
        cpu->l2_bytes = 32768 << seed % 5;
        const kernel_list list = list_kernels(cpu, &product);
        for (const cvk_kernel *kernel = list.kernels; kernel < list.kernels + list.count; kernel++) {
            if (!kernel->uses_matrix_units) continue;
            runs[strstr(kernel->name, "in_place")  ? CVK_AMX_IN_PLACE
                 : strstr(kernel->name, "windows") ? CVK_AMX_WINDOWS
                                                   : CVK_AMX_SHIFTED]++;
            EXPECT(kernel->seconds > 0 && isfinite(kernel->seconds), "%s: %s", test->name, kernel->name);
            run_case(cpu, test, product, kernel, &test->out);
            const int64_t at = first_difference(&test->out, &test->expected);
            EXPECT(at == INT64_MAX, "%s, seed %" PRIu64 ": %s gives %.17g for %.17g at %" PRId64, test->name, seed,
                   kernel->name, get_element(&test->out, at), get_element(&test->expected, at), at);
        }
    }
    free_case(test);
}

static const table_row table[] = {
    {"3x3", 1, 2, 64, 70, 7, 7, 3, 1, 1, 1, 1, CHANNELS_LAST},
    {"3x3 in two steps a tap, unpadded", 1, 1, 128, 32, 8, 6, 3, 0, 1, 1, 1, CHANNELS_LAST},
    {"more zeros before than after", 1, 2, 64, 32, 6, 6, 3, 2, 1, 1, 1, CHANNELS_LAST},
    {"more zeros than taps", 1, 2, 64, 32, 3, 8, 2, 3, 1, 1, 1, CHANNELS_LAST},
    {"cropped", 1, 1, 64, 32, 9, 6, 2, -1, 1, 1, 1, CHANNELS_LAST},
    {"strided", 2, 2, 64, 32, 9, 5, 3, 1, 2, 1, 1, CHANNELS_LAST},
    {"strided and dilated", 1, 1, 64, 33, 17, 6, 3, 2, 3, 2, 1, CHANNELS_LAST},
    {"stem", 1, 1, 3, 64, 22, 11, 7, 3, 2, 1, 1, CHANNELS_LAST},
    {"wider than the image", 1, 1, 5, 32, 2, 4, 5, 3, 1, 1, 1, CHANNELS_LAST},
    {"1x1 with a part of a tile", 2, 1, 64, 96, 5, 5, 1, 0, 1, 1, 1, CHANNELS_LAST},
    {"1x1 in several blocks", 1, 2, 64, 32, 17, 17, 1, 0, 1, 1, 1, CHANNELS_LAST},
    {"1x1 with many panels", 1, 1, 192, 330, 6, 6, 1, 0, 1, 1, 1, CHANNELS_LAST},
    {"a box of many lines", 1, 1, 1, 32, 34, 3, 34, 1, 1, 1, 1, CHANNELS_LAST},
    {"all padding", 1, 1, 4, 32, 3, 5, 2, 40, 1, 1, 1, CHANNELS_LAST},
    {"far windows", 1, 2, 64, 9, 16, 3, 3, 1LL << 54, 1LL << 54, 1LL << 54, 1, CHANNELS_LAST},
};

int main(void) {
    cvk_cpu *portable = open_set(0, 1), *own = open_set(2, 1);
    cpus[cpu_count] = *portable;
    cpus[cpu_count].set.amx_bf16 = &modelled_amx_bf16;
    cpus[cpu_count++].set.amx_bytes = &modelled_amx_bytes;
    if (own && own->set.amx_bf16) {
        cpus[cpu_count++] = *own;
    } else {
        puts("skipped: this processor lacks AMX, so only the model runs");
    }

    static const int32_t results[] = {CVK_BF16, CVK_I8, CVK_BF16, CVK_U8, CVK_F32, CVK_I8, CVK_I32};
    for (uint64_t seed = 0; seed < (uint64_t)21 * CVK_COUNT(table); seed++) {
        test_case test = table_case(&table[seed / 21], false, results[seed % CVK_COUNT(results)]);
        check(&test, seed);
    }
    for (uint64_t seed = 1; seed <= 600; seed++) {
        test_case test = draw_case(seed, false, seed % 2 ? CVK_I32 : CVK_F32);
        check(&test, seed / 2);
    }
    for (int source = 0; source < CVK_AMX_SOURCES; source++)
        EXPECT(runs[source] >= 50, "%d runs of source %d", runs[source], source);
    close_set(portable);
    if (own) close_set(own);
    return test_result();
}
