/* Test data. Each value is a hash of the seed, the tensor and a 64-bit logical index, so any part of a tensor can be
 * made at any time, and no period can hide an offset that wraps. */
#ifndef CVK_CHECK_DATA_H
#define CVK_CHECK_DATA_H

#include "check/shape.h"

/* Of a real-mode value, whose magnitude is uniform in [0.5, 1). */
#define CHECK_MEAN_SQUARE (7.0 / 12)

/* A sum of random signs passes this many standard deviations less than once in 10^17. */
#define CHECK_MARGIN 9.0

/* Independent random sequences. The weights have one for each axis, and the other sets one for each tensor. */
enum {
    STREAM_REALS = 0,
    STREAM_INTEGERS = STREAM_REALS + CHECK_TENSORS,
    STREAM_SAMPLES = STREAM_INTEGERS + CHECK_TENSORS,
    STREAM_SCALE,
    STREAM_WEIGHTS,
    STREAM_EPILOGUE = STREAM_WEIGHTS + AXES
};

/* SplitMix64, entered at any index. A loop steps the state, which spares it a product. */
#define CHECK_HASH_STEP 0x9E3779B97F4A7C15U

static inline uint64_t check_hash_state(uint64_t key, uint64_t index) { return key + (index + 1) * CHECK_HASH_STEP; }

static inline uint64_t check_mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

static inline uint64_t check_hash(uint64_t key, uint64_t index) { return check_mix(check_hash_state(key, index)); }
static inline uint64_t check_key(uint64_t seed, int32_t stream) { return check_hash(check_hash(seed, 0), stream); }

typedef struct {
    uint64_t key;
    int64_t first, choices;           /* integers: one of `choices` in a row, from `first` on; 0 for reals */
    bool has_sign;                    /* integers: half of them are negated */
    bool is_negated;                  /* integers: all are, after that */
    int32_t shift;                    /* integers: all are multiplied by 2^shift */
    uint32_t zero_below;              /* integers: the share that is zeroed, times 2^32 */
    int32_t zero_point;               /* integers: is added in memory, and not by check_generate */
    uint64_t fixed_bits, random_bits; /* reals: of a double */
    /* For error bounds, before the shift. Small integers give a figure that no value's square passes. */
    double mean, mean_square;
} check_source;

/* The zero points are those of CHECK_A and CHECK_RESIDUAL, even where there is no residual. */
typedef struct {
    check_source of[CHECK_ROLES]; /* for CHECK_OUT, what a result that accumulates holds beforehand; else zeros */
    float scale, residual_scale, output_scale; /* each with its feature */
    int32_t output_shift;                      /* small integers: outputs are multiples of 2^output_shift */
} check_data;

/* What a launch on this data is told. */
check_buffers check_scalars_of(const check_shape *shape, const check_data *data);

/* The values at index, index + step, and so on. */
void check_generate(const check_source *source, int64_t index, int64_t step, int64_t count, double *values);

/* The root mean square of an output with this many products. */
double check_typical_sum(const check_data *data, int64_t products);

/* A tensor of check_fill_random: reals, or integers from the whole range of the type. */
check_source check_random_source(const check_shape *shape, check_tensor tensor, uint64_t seed);

/* Random signs, and magnitudes in [0.5, 1) times 2^scale. */
check_source check_reals(uint64_t key, int32_t digits, int32_t scale);

/* For float types, without the epilogue's share. As check_random_source, but `b` is scaled down by a power of two where
 * a result could overflow. */
check_data check_real_data(const check_shape *shape, uint64_t seed);

/* For check_bias_shape, with the same dy. */
check_data check_bias_data(const check_shape *bias, const check_data *data);

#endif
