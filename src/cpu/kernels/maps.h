/* What the kernels of `transform` and `fourier` are given. They work on a bundle of lines side by side. */
#ifndef CVK_CPU_KERNELS_MAPS_H
#define CVK_CPU_KERNELS_MAPS_H

#include "core/arithmetic.h"
#include "core/primitives.h"

/* Of one element of every line, in the sum type. A tile of such elements stays in L1. */
enum { CVK_BUNDLE_BYTES = 256 };

/* One side of a bundle. Offsets and steps count elements. */
typedef struct {
    int32_t type;
    int32_t lanes;  /* to read or write */
    int64_t offset; /* kept apart from the address, since padding may lie outside the tensor */
    int64_t lane_step;
    int64_t ahead; /* to a later bundle, which is fetched meanwhile: these are too many streams for the hardware */
} cvk_bundle_side;

typedef struct {
    const void *from;
    void *to;
    cvk_bundle_side source, target; /* lanes that only the target has are read as zeros */
} cvk_bundle;

typedef struct {
    int64_t step;
    cvk_range inside; /* the other elements are zeros, or are not written */
} cvk_tile_edge;

/* One tile of a cvk_transform. The bundle's offsets are those of its element (0, 0). */
typedef struct {
    cvk_bundle bundle;
    cvk_map maps[2];
    cvk_tile_edge from[2], to[2];
} cvk_tile_map;

typedef struct {
    double re, im;
} cvk_complex;

/* What is worked out once for a cvk_fourier, whose sum splits as
 * point[k][m] = after[m][k] * sum over j of roots[j k % radix] * before[j] * z[j * inner + m]. */
typedef struct {
    int32_t factors[8];                /* of the radix, ending with 0 */
    int32_t places[CVK_LARGEST_RADIX]; /* where the butterflies leave each k */
    cvk_complex roots[CVK_LARGEST_RADIX], before[CVK_LARGEST_RADIX];
    cvk_complex after[];
} cvk_fourier_table;

/* One m of one tile of a cvk_fourier. The bundle's offsets are those of the line. */
typedef struct {
    cvk_bundle bundle;
    const cvk_fourier *fourier;
    const cvk_fourier_table *table;
    int64_t tile, m;
} cvk_fourier_column;

#endif
