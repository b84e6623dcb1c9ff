/* Runs every kernel of a primitive, on every instruction set, and compares it with the expected tensor. */
#ifndef CVK_TESTS_CPU_KERNEL_CHECK_H
#define CVK_TESTS_CPU_KERNEL_CHECK_H

#include <inttypes.h>
#include <math.h>

#include "epilogues.h"
#include "expect.h"
#include "strides.h"

typedef struct {
    uint64_t seed;
    cvk_primitive primitive;
    tensor from, to, expected;
    double tolerance;
    int32_t zero_point;
    test_epilogue fused;
} kernel_check;

static inline void check_kernel(cvk_cpu *cpu, const kernel_check *check, const cvk_kernel *kernel, const void *filter) {
    EXPECT(kernel->seconds > 0 && isfinite(kernel->seconds), "seed %" PRIu64 ": %s", check->seed, kernel->name);
    cvk_epilogue_args args = start_run(&check->fused, &check->to);
    args.x_zero_point = check->zero_point;
    run_step(cpu, (cvk_step){.primitive = check->primitive, .kernel = *kernel},
             (cvk_operands){.a = check->from.origin, .b = filter, .result = check->to.origin, .epilogue = args});
    const int64_t at = check->tolerance ? first_error(&check->to, &check->expected, check->tolerance)
                                        : first_difference(&check->to, &check->expected);
    EXPECT(at == INT64_MAX, "seed %" PRIu64 ": %s on %d threads gives %.17g for %.17g at %" PRId64, check->seed,
           kernel->name, cpu->threads, get_element(&check->to, at), get_element(&check->expected, at), at);
}

static inline void free_check(const kernel_check *check) {
    free_epilogue(&check->fused);
    unmap_tensor(&check->from);
    unmap_tensor(&check->to);
    unmap_tensor(&check->expected);
}

/* Then frees the tensors. */
static inline void check_all_kernels(cvk_cpu *const cpus[SET_COUNT], const kernel_check *check) {
    for (int set = 0; set < SET_COUNT; set++) {
        if (!cpus[set]) continue;
        cpus[set]->threads = check->seed % 5 ? 1 : 3;
        const kernel_list list = list_kernels(cpus[set], &check->primitive);
        EXPECT(list.count > 0, "seed %" PRIu64, check->seed);
        for (int i = 0; i < list.count; i++) check_kernel(cpus[set], check, &list.kernels[i], NULL);
    }
    free_check(check);
}

/* The whole of a test program. */
static inline int test_seeds(uint64_t seeds, void (*test)(cvk_cpu *const cpus[SET_COUNT], uint64_t seed)) {
    cvk_cpu *cpus[SET_COUNT];
    for (int set = 0; set < SET_COUNT; set++) cpus[set] = open_set(set, 1);
    for (uint64_t seed = 1; seed <= seeds; seed++) test(cpus, seed);
    for (int set = 0; set < SET_COUNT; set++)
        if (cpus[set]) close_set(cpus[set]);
    return test_result();
}

#endif
