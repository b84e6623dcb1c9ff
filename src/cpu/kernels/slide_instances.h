/* Compiles the sliding tiles for one instruction set. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_SLIDE_INSTANCES_H
#define CVK_CPU_KERNELS_SLIDE_INSTANCES_H

#include "cpu/kernels/slide_gradient_tile.h"
#include "cpu/kernels/slide_tile.h"

static void slide_1(const cvk_slide *slide) { slide_tiles(slide, (slide_shape){.stride = 1}); }
static void slide_2(const cvk_slide *slide) { slide_tiles(slide, (slide_shape){.stride = 2}); }
static void mix_1(const cvk_slide *slide) { slide_tiles(slide, (slide_shape){.stride = 1, .mixes = true}); }
static void mix_2(const cvk_slide *slide) { slide_tiles(slide, (slide_shape){.stride = 2, .mixes = true}); }

static void gradient_1(const cvk_gradient_slide *slide) { slide_gradient(slide, (slide_shape){.stride = 1}); }
static void gradient_2(const cvk_gradient_slide *slide) { slide_gradient(slide, (slide_shape){.stride = 2}); }
static void mix_gradient_1(const cvk_gradient_slide *slide) {
    slide_gradient(slide, (slide_shape){.stride = 1, .mixes = true});
}
static void mix_gradient_2(const cvk_gradient_slide *slide) {
    slide_gradient(slide, (slide_shape){.stride = 2, .mixes = true});
}

/* The rest of a cvk_slide_kernels' initialiser. */
#define CVK_SLIDE_INSTANCES                                                                                            \
    .pixels = SLIDE_PIXELS, .slide = {{slide_1, slide_2}, {mix_1, mix_2}},                                             \
    .slide_gradient = {{gradient_1, gradient_2}, {mix_gradient_1, mix_gradient_2}}, .load_filter = load_filter,        \
    .store_filter = store_filter, .load_terms = load_terms

#endif
