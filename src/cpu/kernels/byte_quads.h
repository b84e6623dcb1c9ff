/* What byte_tile.h needs, over a multiply like VNNI's vpdpbusd: each lane adds the four products of its unsigned bytes
 * with its signed ones. An input with the filter's signedness is shifted by 128 to get the other. Follows a vector
 * header. */
#ifndef CVK_CPU_KERNELS_BYTE_QUADS_H
#define CVK_CPU_KERNELS_BYTE_QUADS_H

#include <stdbool.h>

typedef uint8_t staged;
enum { OUTPUTS = CVK_LANES, SHIFTS = 1 };

/* The file that includes this defines it. The sum wraps. */
CVK_INLINE vec dot_quads(vec sum, vec unsigned_bytes, vec signed_bytes);

CVK_INLINE bool is_converted(bool unsigned_input, bool unsigned_filter) { return unsigned_input == unsigned_filter; }

/* `count` is 4, 16 or a whole vector. */
CVK_INLINE void stage_piece(staged *to, const uint8_t *from, int count, bool shifts) {
    typedef uint32_t piece_4 __attribute__((aligned(1), may_alias));
    typedef uint32_t piece_16 __attribute__((vector_size(16), aligned(1), may_alias));
    typedef vec piece __attribute__((aligned(1), may_alias));
    const uint32_t signs = shifts ? 0x80808080 : 0;
    if (count == 4) {
        *(piece_4 *)to = *(const piece_4 *)from ^ signs;
    } else if (count == 16) {
        *(piece_16 *)to = *(const piece_16 *)from ^ signs;
    } else {
        *(piece *)to = *(const piece *)from ^ signs;
    }
}

CVK_INLINE vec broadcast_quad(const staged *from) {
    scalar channels;
    memcpy(&channels, from, sizeof channels);
    return vec_broadcast(channels);
}

CVK_INLINE vec load_weights(const uint8_t *from, bool is_unsigned) {
    (void)is_unsigned;
    vec weights;
    memcpy(&weights, from, sizeof weights);
    return weights;
}

CVK_INLINE vec add_products(vec sum, vec input, vec weights, bool unsigned_filter) {
    return unsigned_filter ? dot_quads(sum, weights, input) : dot_quads(sum, input, weights);
}

CVK_INLINE vec join_sums(const vec *sums) { return *sums; }

#endif
