/* Kernel choice for cards that are described and not present. */
#ifndef CVK_TESTS_CUDA_DESCRIBED_H
#define CVK_TESTS_CUDA_DESCRIBED_H

#include "cuda/choice/choice.h"
#include "cuda/nvrtc.h"

extern const cvk_gpu described_h100, described_a100, described_rtx3090, described_rtx5090;

typedef struct {
    int64_t n, c, k, side, taps, stride, groups;
    int32_t operation;
} described_layer;

/* A square layer, padded to keep its size at stride 1. */
cvk_problem described_problem(described_layer layer, int32_t type, int32_t layout);

typedef struct {
    const char *recipe;
    const cvk_step *step;
    cvk_program program;
    cvk_launch launch;
} described_step;

/* Visits every step of every plan that the real solvers make, best plan first. */
void described_visit(const cvk_gpu *gpu, const cvk_problem *problem, bool fixed_shape,
                     void (*visit)(void *user, const described_step *step), void *user);

bool described_launch_fits(const cvk_gpu *gpu, const cvk_launch *launch);

/* Skips the test if there is none. */
cvk_nvrtc described_nvrtc(void);

#endif
