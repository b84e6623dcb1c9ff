/* What the twin keeps in a tensor map's opaque bytes. Axes go innermost first. */
#ifndef CVK_TWIN_MACHINE_TENSOR_MAP_H
#define CVK_TWIN_MACHINE_TENSOR_MAP_H

#include <stdbool.h>
#include <stdint.h>

enum { TWIN_MAP_MARK = 0x70614D54 };

typedef struct {
    uint8_t *address;
    int64_t sizes[5], strides[4]; /* strides in bytes, from the second axis on */
    uint32_t mark;
    uint16_t box[5]; /* for im2col, channels and pixels */
    int16_t lower[3], upper[3];
    uint8_t steps[5];
    uint8_t rank, element_bytes, swizzle_bytes;
    bool im2col, rounds_to_tf32;
} twin_tensor_map;

/* The bits of an im2col map's signed corners, and of a copy's unsigned offsets. */
static inline int twin_im2col_bits(int rank) { return 16 / (rank - 2); }

#endif
