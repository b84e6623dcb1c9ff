/* Copies, clears and gathers stretches of bytes that are too short for a call of memcpy. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_STRETCHES_H
#define CVK_CPU_KERNELS_STRETCHES_H

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/vector.h"

/* Wider pieces would cross a cache line with nearly every store. */
enum { PIECE = sizeof(vec) < 32 ? sizeof(vec) : 32 };

/* The matrix is written from start to end, but in bursts that the hardware's prefetchers do not keep up with. */
enum { WRITE_AHEAD = 2048 };

typedef uint64_t whole_piece __attribute__((vector_size(PIECE), aligned(1), may_alias));
typedef uint64_t small_piece __attribute__((vector_size(16), aligned(1), may_alias));

typedef enum { CLEARED, COPIED, MASKED } copy_kind;

typedef struct {
    char *to;
    const char *from, *mask;
    int64_t bytes;
    uint64_t padding; /* what clearing and masking leave; it repeats with every element */
} stretch;

CVK_INLINE void put_piece(stretch s, copy_kind kind, int64_t at, int size) {
    if (size == PIECE) {
        whole_piece value = (whole_piece){0} + s.padding;
        if (kind != CLEARED) value = *(const whole_piece *)(s.from + at);
        if (kind == MASKED) value = ((value ^ s.padding) & *(const whole_piece *)(s.mask + at)) ^ s.padding;
        *(whole_piece *)(s.to + at) = value;
    } else if (size == 16) {
        small_piece value = (small_piece){0} + s.padding;
        if (kind != CLEARED) value = *(const small_piece *)(s.from + at);
        if (kind == MASKED) value = ((value ^ s.padding) & *(const small_piece *)(s.mask + at)) ^ s.padding;
        *(small_piece *)(s.to + at) = value;
    } else {
        uint64_t value = s.padding, mask = UINT64_MAX;
        if (kind != CLEARED) memcpy(&value, s.from + at, size);
        if (kind == MASKED) memcpy(&mask, s.mask + at, size);
        value = ((value ^ s.padding) & mask) ^ s.padding;
        memcpy(s.to + at, &value, size);
    }
}

/* For a stretch of one or two pieces, which may overlap. */
CVK_INLINE void put_ends(stretch s, copy_kind kind, int size) {
    put_piece(s, kind, 0, size);
    put_piece(s, kind, s.bytes - size, size);
}

CVK_INLINE void put_stretch(stretch s, copy_kind kind) {
    if (s.bytes >= PIECE) {
        int64_t at = 0;
        for (; at < s.bytes - 2LL * PIECE; at += 2LL * PIECE) {
            CVK_OPAQUE(at);
            __builtin_prefetch(s.to + at + WRITE_AHEAD, 1);
            put_piece(s, kind, at, PIECE);
            put_piece(s, kind, at + PIECE, PIECE);
        }
        __builtin_prefetch(s.to + at + WRITE_AHEAD, 1);
        if (at < s.bytes - PIECE) put_piece(s, kind, at, PIECE);
        put_piece(s, kind, s.bytes - PIECE, PIECE);
    } else if (s.bytes >= 16) {
        put_ends(s, kind, 16);
    } else if (s.bytes >= 8) {
        put_ends(s, kind, 8);
    } else if (s.bytes >= 4) {
        put_ends(s, kind, 4);
    } else if (s.bytes >= 2) {
        put_ends(s, kind, 2);
    } else if (s.bytes == 1) {
        put_piece(s, kind, 0, 1);
    }
}

CVK_INLINE void copy_bytes(char *to, const char *from, int64_t bytes) {
    put_stretch((stretch){.to = to, .from = from, .bytes = bytes}, COPIED);
}

CVK_INLINE void clear_bytes(char *to, int64_t bytes, uint64_t padding) {
    put_stretch((stretch){.to = to, .bytes = bytes, .padding = padding}, CLEARED);
}

#ifdef __clang__
#define SHUFFLE(type, low, high, ...) __builtin_shufflevector((type)(low), (type)(high), __VA_ARGS__)
#else
#define SHUFFLE(type, low, high, ...) __builtin_shuffle((type)(low), (type)(high), (type){__VA_ARGS__})
#endif

/* Every other element of 2 * CVK_GATHER_BYTES. */
CVK_INLINE void put_even_elements(char *to, const char *from, int64_t size) {
    typedef uint8_t of_1 __attribute__((vector_size(16)));
    typedef uint16_t of_2 __attribute__((vector_size(16)));
    typedef uint32_t of_4 __attribute__((vector_size(16)));
    const small_piece low = ((const small_piece *)from)[0], high = ((const small_piece *)from)[1];
    small_piece even = {low[0], high[0]};
    if (size == 1)
        even = (small_piece)SHUFFLE(of_1, low, high, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    if (size == 2) even = (small_piece)SHUFFLE(of_2, low, high, 0, 2, 4, 6, 8, 10, 12, 14);
    if (size == 4) even = (small_piece)SHUFFLE(of_4, low, high, 0, 2, 4, 6);
    *(small_piece *)to = even;
}

/* Fills a stretch from elements `step` bytes apart, and touches nothing past its ends. */
CVK_INLINE void gather_sized(stretch s, int64_t step, int size) {
    int64_t at = 0;
    for (; step == 2LL * size && at + CVK_GATHER_BYTES < s.bytes; at += CVK_GATHER_BYTES)
        put_even_elements(s.to + at, s.from + 2 * at, size);
    for (int64_t from = at / size * step; at < s.bytes; at += size, from += step) {
        CVK_OPAQUE(at);
        memcpy(s.to + at, s.from + from, size);
    }
}

static void gather_elements(stretch s, int64_t step, int64_t size) {
    switch (size) {
    case 1: gather_sized(s, step, 1); break;
    case 2: gather_sized(s, step, 2); break;
    case 4: gather_sized(s, step, 4); break;
    default: gather_sized(s, step, 8); break;
    }
}

#endif
