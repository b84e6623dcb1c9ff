/* Compiles the sliding tiles for one instruction set. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_SLIDE_INSTANCES_H
#define CVK_CPU_KERNELS_SLIDE_INSTANCES_H

#include "cpu/kernels/slide_gradient_tile.h"
#include "cpu/kernels/slide_tile.h"

static void slide_own_1(const cvk_slide *job) { slide_tiles(job, CVK_OWN_LANE, 1); }
static void slide_own_2(const cvk_slide *job) { slide_tiles(job, CVK_OWN_LANE, 2); }
static void slide_permuted_1(const cvk_slide *job) { slide_tiles(job, CVK_PERMUTED_LANES, 1); }
static void slide_permuted_2(const cvk_slide *job) { slide_tiles(job, CVK_PERMUTED_LANES, 2); }
static void slide_broadcast_1(const cvk_slide *job) { slide_tiles(job, CVK_BROADCAST_LANE, 1); }
static void slide_broadcast_2(const cvk_slide *job) { slide_tiles(job, CVK_BROADCAST_LANE, 2); }

static void gradient_own_1(const cvk_gradient_slide *job) { slide_gradient(job, CVK_OWN_LANE, 1); }
static void gradient_own_2(const cvk_gradient_slide *job) { slide_gradient(job, CVK_OWN_LANE, 2); }
static void gradient_permuted_1(const cvk_gradient_slide *job) { slide_gradient(job, CVK_PERMUTED_LANES, 1); }
static void gradient_permuted_2(const cvk_gradient_slide *job) { slide_gradient(job, CVK_PERMUTED_LANES, 2); }
static void gradient_broadcast_1(const cvk_gradient_slide *job) { slide_gradient(job, CVK_BROADCAST_LANE, 1); }
static void gradient_broadcast_2(const cvk_gradient_slide *job) { slide_gradient(job, CVK_BROADCAST_LANE, 2); }

/* The rest of a cvk_slide_kernels' initialiser. */
#define CVK_SLIDE_INSTANCES                                                                                            \
    .pixels = SLIDE_PIXELS,                                                                                            \
    .slide = {{slide_own_1, slide_own_2},                                                                              \
              {slide_permuted_1, slide_permuted_2},                                                                    \
              {slide_broadcast_1, slide_broadcast_2}},                                                                 \
    .slide_gradient = {{gradient_own_1, gradient_own_2},                                                               \
                       {gradient_permuted_1, gradient_permuted_2},                                                     \
                       {gradient_broadcast_1, gradient_broadcast_2}},                                                  \
    .load_filter = load_filter, .store_filter = store_filter, .repeat_channels = repeat_channels,                      \
    .load_terms = load_terms

#endif
